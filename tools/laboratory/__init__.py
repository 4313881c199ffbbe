"""The parts of tools/lab."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60  # Seconds.


class LabError(Exception):
    """A failure that the user can act on: it is shown without a traceback."""


def run(*command: str | Path, text: str | None = None) -> str:
    """Returns what the command prints, given `text` to read."""
    try:
        done = subprocess.run(command, input=text or "", capture_output=True, text=True,
                              timeout=PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LabError(str(error)) from None
    if done.returncode != 0:
        raise LabError(f"{' '.join(map(str, command))}:\n{done.stdout}{done.stderr}".strip())
    return done.stdout


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"timed out waiting for {what}")
        time.sleep(0.05)
