"""Folders that are made once, and shared by a user's builds."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import log

_MAX_IDLE_SECONDS = 30 * 24 * 3600

Fill = Callable[[Path], None]


class Cache:
    """The folder `python` in Wasmill's cache. Without that, entries last for one build."""

    def __init__(self, wasmills: str | None, scratch: Path) -> None:
        self.wasmills = _private(Path(wasmills)) if wasmills else None
        self._scratch = scratch
        self._folder = (self.wasmills or scratch) / "python"

    def entry(self, kind: str, inputs: list[bytes], fill: Fill) -> Path:
        """The folder for these inputs. `fill` makes its content, if no other build has."""
        digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
        entry = self._folder / f"{kind}-{digest[:32]}"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with open(entry.with_suffix(".lock"), "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log("info", f"waiting for another build, which has the lock on {entry}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not entry.is_dir():
                self._remove_idle()
                # A build that is killed leaves no half of an entry.
                with tempfile.TemporaryDirectory(prefix="partial-", dir=self._folder) as partial:
                    _filled(Path(partial, kind), fill).rename(entry)
            os.utime(entry)
        return entry

    def temporary(self, kind: str, fill: Fill) -> Path:
        """A folder for this build alone."""
        return _filled(self._scratch / kind, fill)

    def _remove_idle(self) -> None:
        for entry in self._folder.iterdir():
            # Another build may remove it first.
            with contextlib.suppress(OSError):
                if entry.is_dir() and time.time() - entry.stat().st_mtime > _MAX_IDLE_SECONDS:
                    shutil.rmtree(entry.rename(entry.with_suffix(".removed")))
                    entry.with_suffix(".lock").unlink()


def _filled(folder: Path, fill: Fill) -> Path:
    folder.mkdir()
    fill(folder)
    return folder


def _private(folder: Path) -> Path | None:
    """What is in the folder ends up in modules, so nobody else may write to it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError("other users can write to it")
        if not os.access(folder, os.W_OK):
            raise PermissionError("it is read-only")
    except OSError as error:
        log("warning", f"not using the cache in {folder}: {error}")
        return None
    return folder
