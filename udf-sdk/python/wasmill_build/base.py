"""The base: a component with the interpreter and entry.py, and a copy of its standard library."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import SDK, BuildError, log, spans
from .cache import Cache

COMPONENT, LIBRARY = "base.wasm", "library"

_HERE = Path(__file__).parent
_COMPONENTIZE = "import componentize_py; componentize_py.script()"
_WORLD = """
world base {
    include functions;
    export initialize: func() -> result<_, string>;
}
"""


def get(cache: Cache) -> Path:
    """The folder that has `COMPONENT` and `LIBRARY`."""
    sources = [SDK / "wasmill.wit", _HERE / "base.py", _HERE / "entry.py", _HERE / "spans.py"]
    inputs = [_toolchain_version().encode(), *(source.read_bytes() for source in sources)]
    return cache.entry("base", inputs, _build)


def _toolchain_version() -> str:
    pin = (SDK / "requirements.txt").read_text().strip()
    name, _, version = pin.partition("==")
    try:
        found = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        found = "none"
    if found.split(".")[:2] != version.split(".")[:2]:
        raise BuildError(
            f"the build needs {name} {version}, and this Python has {found}\n"
            f"help: {sys.executable} -m pip install {pin}"
        )
    return found


def _build(folder: Path) -> None:
    log("info", "preparing the Python interpreter, which later builds will reuse")
    (folder / LIBRARY).mkdir()
    with tempfile.TemporaryDirectory(prefix="wasmill-") as scratch:
        app, environment = Path(scratch, "app"), Path(scratch, "env")
        (environment / "lib" / "site-packages").mkdir(parents=True)
        app.mkdir()
        shutil.copy(_HERE / "entry.py", app / "wasmill_entry.py")
        wit, built = Path(scratch, "wasmill.wit"), Path(scratch, COMPONENT)
        wit.write_text(spans.in_wit((SDK / "wasmill.wit").read_text()) + _WORLD)
        world = ["-d", str(wit), "-w", "base"]
        # The guest sees these folders as /0 and /1.
        paths = ["-p", str(app), "-p", str(folder / LIBRARY), "-o", str(built)]
        result = subprocess.run(
            [sys.executable, "-c", _COMPONENTIZE, *world, "componentize", *paths, "wasmill_entry"],
            # An empty environment, or the tool would add this Python's own packages.
            env={**os.environ, "VIRTUAL_ENV": str(environment)},
            cwd=scratch,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            said = result.stderr.partition("Stack backtrace:")[0].strip()
            raise BuildError(f"componentize-py failed:\n{said}")
        (folder / COMPONENT).write_bytes(spans.as_lists(built.read_bytes()))
