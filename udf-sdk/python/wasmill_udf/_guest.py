"""The component's exports. Only `wasmill_build/entry.py` imports this, inside Wasm.

The build calls `start` once and saves the interpreter's memory, from which every instance starts.
An instance has no files, so what is not imported by the end of `start` never can be.
"""

import gc
import importlib
import json
import linecache
import logging
import random
import sys

from wit_world.imports import host

from . import _failure
from ._frames import OPEN
from ._module import EXPORTS, Module
from ._reply import FloodError

# What the standard library imports only when it is first needed, and what users often do.
_LAZY = """
    _colorize _pylong _strptime ast base64 bisect calendar copy csv datetime decimal difflib
    fractions hashlib heapq ipaddress locale math numbers pprint reprlib statistics string
    string.templatelib textwrap tokenize unicodedata urllib.parse uuid warnings zlib
"""
_ENCODINGS = """
    ascii cp1252 cp437 idna iso8859_15 latin_1 punycode raw_unicode_escape unicode_escape utf_16
    utf_16_be utf_16_le utf_32 utf_32_be utf_32_le utf_8_sig
"""
_LEVELS = (logging.INFO, logging.WARNING, logging.ERROR)
# From the address of a bytes object to its content. Its basic size counts a final NUL.
_BYTES_OFFSET = bytes.__basicsize__ - 1


class LoadError(Exception):
    """The project cannot be imported. The text is the whole report."""


class _JobLog(logging.Handler):
    is_open = False

    def emit(self, record: logging.LogRecord) -> None:
        # There is no host to call while the module is built.
        if self.is_open:
            level = sum(record.levelno >= least for least in _LEVELS)
            text = self.format(record).encode(errors="backslashreplace").decode()
            for line in text.split("\n") if record.exc_info else [text]:
                host.log(level, line)


def _span(data: bytes) -> tuple[int, int]:
    """The address and length by which the host reads `data`, which the caller must keep alive.

    `wasmill_build/spans.py` says why the bytes are not passed as they are.
    """
    return id(data) + _BYTES_OFFSET, len(data)


def _ask_state(request: bytes) -> bytes:
    answer: bytes = host.state(_span(request))
    return answer


def _load(project: str, packages: str) -> Module:
    """Imports the user's code."""
    try:
        importlib.import_module("functions")
        return Module(EXPORTS)
    except BaseException as error:
        reason = _failure.reason(error)[:2000].replace(project + "/", "")
        report = "\n    ".join([reason, *_failure.trace(error)[:10]])
        with open(f"{packages}/wasmill-native.json") as native:
            raise LoadError(report + _failure.import_help(report, json.load(native))) from None


def _keep_sources(project: str) -> None:
    """Keeps the project's lines for tracebacks. With no time stamp, an entry is never dropped."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None)
        if isinstance(path, str) and path.startswith(project + "/"):
            lines = linecache.getlines(path)
            linecache.cache[path] = (sum(map(len, lines)), None, lines, path)


class World:
    def __init__(self, module: Module, log: _JobLog) -> None:
        self._module, self._log = module, log
        # The host reads the reply after `call` has returned.
        self._reply = b""

    def manifest(self) -> str:
        return self._module.manifest()

    def call(self, function: int, op: int, frames: bytes) -> tuple[int, int]:
        self._reply = b""
        if op == OPEN:
            self._log.is_open = True
            random.seed()
        try:
            self._reply = self._module.call(function, op, frames)
        except FloodError:
            mebibytes, rest = divmod(self._module.limit, 1 << 20)
            size = f"{self._module.limit} bytes" if rest else f"{mebibytes}MiB"
            host.fail(f"the record's output passed the `max_output` limit of {size}")
            raise
        return _span(self._reply)


def start(project: str, packages: str) -> World:
    """Loads the project from its folder, with its dependencies in `packages`."""
    log = _JobLog()
    logging.basicConfig(level=logging.DEBUG, format="%(message)s", handlers=[log])
    module = _load(project, packages)
    module.connect(_ask_state)
    for name in _LAZY.split() + [f"encodings.{name}" for name in _ENCODINGS.split()]:
        importlib.import_module(name)
    _keep_sources(project)
    # Or else each instance's first collection would walk, and so copy, all of this memory.
    gc.collect()
    gc.freeze()
    return World(module, log)
