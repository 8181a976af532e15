"""The project's environment: the packages of its requirements.txt, and room for bytecode."""

import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

from . import BuildError, log
from .cache import Cache

PACKAGES = "packages"
# The guest's folders that have one in `bytecode`. Each environment compiles the standard library
# for itself, so that a package cannot change it for the projects that do without that package.
COMPILED = ("python", PACKAGES)
# The packages that have lost native code, by import name. wasmill_udf/_guest.py reads it.
NATIVE = "wasmill-native.json"

_COMMENT = re.compile(rb"(^|\s)#.*")
_INDEX_OPTION = re.compile(
    rb"(-i|--(hash|pre|require-hashes|trusted-host|(extra-)?index-url|(no|only)-binary))\b.*"
)
_NAME_AND_VERSIONS = re.compile(rb"(?!.*\.(whl|zip|tgz|tar)\b)\w[^/@$]*")


def get(requirements: Path, cache: Cache) -> Path:
    """The folder that has `PACKAGES`."""
    text = requirements.read_bytes() if requirements.is_file() else b""
    lines = [kept for line in text.splitlines() if (kept := _COMMENT.sub(b"", line).strip())]

    def fill(folder: Path) -> None:
        for name in COMPILED:
            (folder / "bytecode" / name).mkdir(parents=True)
        (folder / PACKAGES).mkdir()
        native = _install(requirements, folder / PACKAGES) if lines else {}
        (folder / PACKAGES / NATIVE).write_text(json.dumps(native))

    if all(map(is_from_an_index, lines)):
        # pip picks the versions that fit the Python which runs it.
        environment = cache.entry("environment", [sys.version.encode(), *lines], fill)
    else:
        environment = cache.temporary("environment", fill)
    for name in sorted(set(json.loads((environment / PACKAGES / NATIVE).read_text()).values())):
        log("warning", f"{name} is in the module without its native extension")
    return environment


def is_from_an_index(line: bytes) -> bool:
    """Whether a line names no file, folder or URL, whose content could change unnoticed."""
    return bool(_INDEX_OPTION.fullmatch(line) or _NAME_AND_VERSIONS.fullmatch(line))


def _install(requirements: Path, folder: Path) -> dict[str, str]:
    """Returns the packages that have native code, by import name.

    Such a package is still tried, since many fall back on pure Python.
    """
    log("info", f"installing the packages of {requirements.name}")
    options = ["--quiet", "--disable-pip-version-check", "--no-compile", "--no-warn-conflicts"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", str(folder)]
    if subprocess.run([*command, "-r", requirements.name], cwd=requirements.parent).returncode:
        raise BuildError(f"pip could not install {requirements}")
    native = {}
    for package in importlib.metadata.distributions(path=[str(folder)]):
        for file in package.files or []:
            if file.suffix in (".so", ".dylib"):
                native[file.parts[0].partition(".")[0]] = package.name
                (folder / file).unlink(missing_ok=True)
    return native
