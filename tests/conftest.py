"""Fixtures and options for every test that pytest runs."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
OPT_IN_MARKERS = ("slow", "pci")


class Weir:
    """Runs the built program, from the top of the checkout unless `cwd` says otherwise."""

    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return str(self.path)

    def __call__(self, *args, status=0, timeout=60, **options):
        """Returns the finished process. It must exit with `status`; None accepts any but a signal.

        Other options go to subprocess.run().
        """
        options = {"cwd": ROOT, "text": True, "capture_output": True, **options}
        done = subprocess.run([self.path, *map(str, args)], timeout=timeout, **options)
        assert done.returncode >= 0, f"weir died of signal {-done.returncode}:\n{done.stderr}"
        if status is not None:
            assert done.returncode == status, f"weir exited with {done.returncode}:\n{done.stderr}"
        return done

    run = __call__

    def json(self, *args, **options):
        """Adds --json and returns the one document on standard output."""
        return json.loads(self(*args, "--json", **options).stdout)


@pytest.fixture(scope="session")
def root():
    """The top of the checkout."""
    return ROOT


@pytest.fixture(scope="session")
def weir():
    """build/weir, or the program that $WEIR names."""
    path = Path(os.environ.get("WEIR", ROOT / "build" / "weir")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} is not built; run tools/test", pytrace=False)
    return Weir(path)


@pytest.fixture(scope="session")
def shared():
    """Real captures and reference results, which are kept outside the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real captures and reference results in ../shared")
    return folder


def pytest_addoption(parser):
    for marker in OPT_IN_MARKERS:
        parser.addoption(f"--{marker}", action="store_true", help=f"also run the {marker} tests")


def pytest_collection_modifyitems(config, items):
    for marker in OPT_IN_MARKERS:
        if config.getoption(marker):
            continue
        skip = pytest.mark.skip(reason=f"runs only with tools/test --{marker}")
        for item in items:
            if item.get_closest_marker(marker):
                item.add_marker(skip)
