"""The stages of build.py."""

import sys
from pathlib import Path

SDK = Path(__file__).resolve().parent.parent


class BuildError(Exception):
    """What to tell the user."""


def log(level: str, text: str) -> None:
    print(f"{level}: {text}", file=sys.stderr)
