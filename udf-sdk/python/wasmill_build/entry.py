"""The base component's main module. It runs only inside Wasm.

componentize-py runs the top level, once for all projects. `wasmill build` calls `initialize` for
each build, with the folders that build.py has named.
"""

import os
import sys

import wit_world.imports.host  # noqa: F401 (for the SDK, which will not see its file)
from componentize_py_types import Err


def _copy_tree(source: str, target: str) -> None:
    """shutil would stay in every instance's memory."""
    for entry in os.scandir(source):
        path = f"{target}/{entry.name}"
        if not entry.is_dir():
            with open(entry, "rb") as original, open(path, "wb") as copy:
                copy.write(original.read())
        elif entry.name != "__pycache__":
            os.mkdir(path)
            _copy_tree(entry.path, path)


# The standard library is inside componentize-py, which shows it only to this code.
_copy_tree("/python", "/1")


class WitWorld:
    # componentize-py makes an instance for each export, and looks up its method at every call.
    manifest: object
    call: object

    def initialize(self) -> None:
        sys.path_importer_cache.clear()
        sys.pycache_prefix = "/bytecode"
        sys.path[:] = ["/python", "/sdk"]
        from wasmill_udf import _guest

        sys.path[1:] = ["/project", "/packages"]
        try:
            world = _guest.start(project="/project", packages="/packages")
        except _guest.LoadError as error:
            raise Err(str(error)) from None
        WitWorld.manifest, WitWorld.call = world.manifest, world.call
