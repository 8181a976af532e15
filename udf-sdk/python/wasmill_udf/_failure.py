"""An exception as the reason and the traceback of a failed record."""

import itertools
import linecache
import os
import sys
import traceback

_SDK = os.path.dirname(__file__)
_STDLIB = os.path.dirname(linecache.__file__)
_MOST_FRAMES = 40
_LONGEST_SOURCE = 160
_FROZEN = "a module holds only what was loaded while it was built, so"


class UnfitError(ValueError):
    """A value, config or type hint that the SDK cannot use. Its text is the whole reason."""


def reason(error: BaseException) -> str:
    """The exception and its direct cause, with advice where Wasm is why it happened."""
    text = _summary(error)
    if error.__cause__ is not None:
        text += f" (caused by {_summary(error.__cause__)})"
    return text


def advice(error: BaseException) -> str:
    """What to add to the reason of an error that the same code would not raise outside Wasm."""
    if isinstance(error, ModuleNotFoundError):
        return f"; {_FROZEN} add `import {error.name}` at the top level of functions.py"
    if type(error) is LookupError and _summary(error).startswith("LookupError: unknown encoding"):
        return f"; {_FROZEN} call `codecs.lookup` for it at the top level of functions.py"
    return ""


def import_help(report: str, native: dict[str, str]) -> str:
    """What to add to a build's report. `native` has the packages that lost their native code."""
    if "ModuleNotFoundError" not in report and "ImportError" not in report:
        return ""
    for module, package in native.items():
        if f"'{module}" in report or f" at {module}/" in report:
            return f"\nhelp: {package} needs a native extension, which cannot run in Wasm"
    return "\nhelp: list dependencies in requirements.txt; they must be pure Python"


def trace(error: BaseException) -> list[str]:
    """The frames of the user's code and its dependencies, innermost first."""
    steps = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_name, frame.f_code.co_filename, line) for frame, line in steps]
    own = [place for place in reversed(places) if _is_users(place[1])]
    lines = []
    for (name, path, line), repeats in itertools.groupby(own):
        source = linecache.getline(path, line or 0).strip()[:_LONGEST_SOURCE]
        lines.append(f"{name} at {_short(path)}:{line}" + (f": {source}" if source else ""))
        if more := len(list(repeats)) - 1:
            lines.append(f"the same frame {more} more times")
    if len(lines) > _MOST_FRAMES:
        half = _MOST_FRAMES // 2
        lines[half:-half] = [f"{len(lines) - _MOST_FRAMES} more frames"]
    return lines


def _summary(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = "(its __str__ failed)"
    if isinstance(error, UnfitError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _is_users(path: str) -> bool:
    return not path.startswith((_SDK + os.sep, _STDLIB + os.sep, "<frozen "))


def _short(path: str) -> str:
    """The path below the folder that it was imported from."""
    roots = [root + os.sep for root in sys.path if path.startswith(root + os.sep)]
    return path.removeprefix(max(roots, key=len, default=""))
