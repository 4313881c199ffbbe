"""Loads a page in headless Chromium and gives what its script made of it."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest

VOID_TAGS = {"meta", "link"}


class Page(HTMLParser):
    """`text[id]` is the text inside each element that has an id; `tags` lists every element."""

    def __init__(self, dom):
        super().__init__()
        self.text, self.tags, self.open_ids = {}, [], []
        self.feed(dom)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag not in VOID_TAGS:
            self.open_ids.append(dict(attrs).get("id"))

    def handle_endtag(self, tag):
        self.open_ids.pop()

    def handle_data(self, data):
        for name in filter(None, self.open_ids):
            self.text[name] = self.text.get(name, "") + data + "|"


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}; see tools/packages.txt")


def render(url, folder):
    """Also leaves `folder`/page.png, for a person to look at."""
    done = subprocess.run(
        [need("chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-dev-shm-usage",
         f"--user-data-dir={folder}/profile", "--enable-logging=stderr", "--hide-scrollbars",
         "--virtual-time-budget=3500", "--window-size=1280,1300",
         f"--screenshot={folder}/page.png", "--dump-dom", url],
        capture_output=True, text=True, timeout=120, check=True)
    assert ":CONSOLE" not in done.stderr, done.stderr
    return Page(done.stdout)
