"""Builds a project's functions.py, with its requirements.txt, as a WebAssembly component."""

import argparse
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SDK = Path(__file__).resolve().parent

# componentize-py shows its search paths to the guest as /0, /1 and so on.
ENTRY = """\
import sys
sys.dont_write_bytecode = True
from wasmill_udf._guest import start
WitWorld = start(project="/1")
"""
FENCE = "\n--- wasmill ---\n"
COMPONENTIZE = "import componentize_py; componentize_py.script()"

# componentize-py 0.25 copies each `list<u8>` that leaves the guest, and never frees the copy. The
# canonical ABI passes a list as it does a pair of an address and a length. So the guest is built
# to give such pairs, and the component is then told that they are lists.
SPANS = {
    "request: list<u8>": "request: tuple<u32, u32>",
    "frames: list<u8>) -> list<u8>": "frames: list<u8>) -> tuple<u32, u32>",
}
# In the binary format of components.
PREAMBLE_SIZE = 8
TYPE_SECTION = 7
PAIR_OF_U32, LIST_OF_U8 = b"\x6f\x02\x79\x79", b"\x70\x7d"


class BuildError(Exception):
    """What to tell the user."""


def check_toolchain() -> None:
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


def install(requirements: Path, folder: Path) -> dict[str, str]:
    """Installs the dependencies. Returns the packages that have native code, by import name.

    Such a package is still tried, since many fall back on pure Python.
    """
    lines = requirements.read_bytes().splitlines() if requirements.is_file() else []
    if not any(line.partition(b"#")[0].strip() for line in lines):
        return {}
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


def explain(output: str, native: dict[str, str]) -> str:
    """The guest's own report of a failed import, or else all that the tool said."""
    if output.count(FENCE) < 2:
        return f"componentize-py failed:\n{output.partition('Stack backtrace:')[0].strip()}"
    report = output.split(FENCE)[1]
    if "ModuleNotFoundError" not in report and "ImportError" not in report:
        return report
    for module, package in native.items():
        if f"'{module}" in report or f" at {module}/" in report:
            return f"{report}\nhelp: {package} needs a native extension, which cannot run in Wasm"
    return f"{report}\nhelp: list dependencies in requirements.txt; they must be pure Python"


def wit_with_spans() -> str:
    wit = (SDK / "wasmill.wit").read_text()
    for as_list, as_span in SPANS.items():
        wit = wit.replace(as_list, as_span)
    return wit


def spans_as_lists(component: bytes) -> bytes:
    """The component that was built for `wit_with_spans`, with the types of wasmill.wit."""
    parts, at, found = [component[:PREAMBLE_SIZE]], PREAMBLE_SIZE, 0
    while at < len(component):
        section = component[at]
        size, start = read_leb128(component, at + 1)
        at = start + size
        body = component[start:at]
        if section == TYPE_SECTION:
            found += body.count(PAIR_OF_U32)
            body = body.replace(PAIR_OF_U32, LIST_OF_U8)
        parts += [bytes([section]), leb128(len(body)), body]
    if found != len(SPANS):
        raise BuildError("componentize-py wrote a component with other types than expected")
    return b"".join(parts)


def read_leb128(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def leb128(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


def build(project: Path, output: Path) -> None:
    if not (project / "functions.py").is_file():
        raise BuildError(f"{project} has no functions.py")
    if not output.parent.is_dir():
        raise BuildError(f"there is no folder {output.parent} for the module")
    check_toolchain()
    with tempfile.TemporaryDirectory(prefix="wasmill-") as scratch:
        app, environment = Path(scratch, "app"), Path(scratch, "env")
        packages = Path(scratch, "packages")
        packages.mkdir()
        (environment / "lib" / "site-packages").mkdir(parents=True)
        native = install(project / "requirements.txt", packages)
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(SDK / "wasmill_udf", app / "wasmill_udf", ignore=skipped)
        (app / "wasmill_entry.py").write_text(ENTRY)
        wit, built = Path(scratch, "wasmill.wit"), Path(scratch, "module.wasm")
        wit.write_text(wit_with_spans())
        world = ["-d", str(wit), "-w", "functions"]
        paths = ["-p", str(app), "-p", str(project), "-p", str(packages), "-o", str(built)]
        result = subprocess.run(
            [sys.executable, "-c", COMPONENTIZE, *world, "componentize", *paths, "wasmill_entry"],
            # An empty environment, or the tool would add this Python's own packages.
            env={**os.environ, "VIRTUAL_ENV": str(environment)},
            cwd=scratch,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            raise BuildError(explain(result.stderr, native))
        # In one step, as a job with `--watch` may be reading the file.
        partial = output.with_name(f".{output.name}.partial")
        partial.write_bytes(spans_as_lists(built.read_bytes()))
        partial.replace(output)
    for name in sorted(set(native.values())):
        print(f"warning: {name} is in the module without its native extension", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="the folder that has functions.py")
    parser.add_argument("output", type=Path, help="the module to write")
    arguments = parser.parse_args()
    try:
        build(arguments.project.resolve(), arguments.output.resolve())
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
