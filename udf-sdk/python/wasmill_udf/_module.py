"""The exported functions, behind the ABI's two calls."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _frames
from ._failure import UnfitError, reason
from ._function import Function, Options
from ._records import Files
from ._reply import Reply
from ._requests import Send


class Export(NamedTuple):
    """A decorator's note. Hints may name later classes, so they are read after the import."""

    make: Callable[[Any, Options], Function]
    target: Any
    options: Options


EXPORTS: list[Export] = []


class Module:
    def __init__(self, exports: Iterable[Export]) -> None:
        self._functions: list[Function] = []
        self.limit = sys.maxsize
        for make, target, options in exports:
            try:
                self._functions.append(make(target, options))
            except (UnfitError, NameError) as error:
                place = f"{target.__module__}.{target.__qualname__}"
                raise UnfitError(f"{place}: {reason(error)}") from None
        names = [function.manifest["name"] for function in self._functions]
        if not names:
            raise UnfitError("functions.py has no function with a decorator of wasmill_udf")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UnfitError(f"two functions are called `{repeated[0]}`; give one a `name=`")

    def connect(self, send: Send) -> None:
        """Gives named states their way to the host, which does not exist during the build."""
        for function in self._functions:
            function.channel.send = send

    def manifest(self) -> str:
        return json.dumps({"abi": 1, "functions": [each.manifest for each in self._functions]})

    def call(self, function: int, op: int, data: bytes) -> bytes:
        """The reply. Raises `FloodError` if that would be too large."""
        reply = Reply(self.limit)
        if op == _frames.OPEN:
            self._open(self._functions[function], data, reply)
        else:
            self._functions[function].run(op, data, reply)
        return b"".join(reply.parts)

    def _open(self, function: Function, data: bytes, reply: Reply) -> None:
        config, files = b"{}", {}
        for _, tag, value, start, _ in _frames.read(data):
            if tag == _frames.CONFIG and value:
                config = value
            elif tag == _frames.REPLY_LIMIT and value:
                (self.limit,) = _frames.I64.unpack(value)
            elif tag == _frames.FILE:
                files[(_frames.details(data, start)[0] or b"").decode()] = value or b""
        try:
            function.open(json.loads(config), Files(files))
        except BaseException as error:
            reply.fail(0, error)
