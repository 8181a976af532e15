"""Prepares the build of a project's functions.py. `wasmill build` runs this, and does the rest.

The slow stages do not depend on the project's code, and are cached: a base component with the
interpreter, and the packages of requirements.txt. This script writes a plan that names them.
Wasmill then imports functions.py in the base, and saves its memory as the module.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from wasmill_build import SDK, BuildError, base, packages
from wasmill_build.cache import Cache


def plan(project: Path, output: Path, cache: Cache) -> dict[str, object]:
    if not (project / "functions.py").is_file():
        raise BuildError(f"{project} has no functions.py")
    interpreter = base.get(cache)
    environment = packages.get(project / "requirements.txt", cache)
    # wasmill_build/entry.py expects these. The project and the SDK get no bytecode, since Python
    # would miss an edit that keeps a file's size within one second.
    sources = {
        "/python": interpreter / base.LIBRARY,
        "/sdk": SDK,
        "/project": project,
        "/packages": environment / packages.PACKAGES,
    }
    bytecode = {f"/bytecode/{name}": environment / "bytecode" / name for name in packages.COMPILED}
    return {
        "base": str(interpreter / base.COMPONENT),
        "base_name": "the Python interpreter",
        "activity": "importing functions.py",
        "folders": [
            {"guest": guest, "host": str(host), "writable": guest in bytecode}
            for guest, host in (sources | bytecode).items()
        ],
        "cache": cache.wasmills and str(cache.wasmills),
        "output": str(output),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="the folder that has functions.py")
    parser.add_argument("output", type=Path, help="the module to write")
    arguments = parser.parse_args()
    if "WASMILL_PLAN" not in os.environ:
        sys.exit("error: this script is one stage of a build\nhelp: run `wasmill build`")
    # It is in a temporary folder that lasts until the end of the build.
    path = Path(os.environ["WASMILL_PLAN"])
    try:
        cache = Cache(os.environ.get("WASMILL_CACHE"), scratch=path.parent)
        planned = plan(arguments.project.resolve(), arguments.output.resolve(), cache)
        path.write_text(json.dumps(planned))
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
