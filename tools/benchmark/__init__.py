"""The parts of tools/bench."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A failure that the user can act on: it is shown without a traceback."""
