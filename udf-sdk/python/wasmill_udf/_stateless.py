"""Functions that take one record at a time."""

from collections.abc import Callable, Iterable
from typing import Any

from ._failure import UnfitError
from ._frames import RECORD, Frame, describe, read
from ._function import Function, Options
from ._hook import Call
from ._outputs import Outputs, is_stream, yielded
from ._records import Context
from ._reply import Reply
from ._values import Codec


def each_record(
    data: bytes,
    frames: Iterable[Frame],
    reply: Reply,
    codec: Codec,
    context: Context | None,
    call: Call,
    emit: Callable[[Reply, int, Any], None] | None,
) -> None:
    """Emits what `call` makes of each record. With no `emit`, it says which records to keep."""
    parts, decode = reply.parts, codec.decode
    for index, tag, value, start, end in frames:
        if tag != RECORD:
            continue
        mark = len(parts)
        try:
            if context is not None:
                describe(context, data, start)
            result = call(codec.read(None) if value is None else decode(value))
            if emit is not None:
                emit(reply, index, result)
            elif result:
                head = data[start : start + 2] + index.to_bytes(2, "little")
                reply.add(head + data[start + 4 : end])
        except BaseException as error:
            reply.fail(index, error, mark)


class Filter(Function):
    """Also the base of the other two, which differ in what they do with the result."""

    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call.__name__, options)
        self._main = self._hook(call, 1)
        self._input = Codec(self._main.value(0))
        self._emit: Callable[[Reply, int, Any], None] | None = None
        self._wanted = self._context if self._main.takes(Context) else None
        self.manifest.update(kind="flat_map", input=self._input.type, output=self._input.type)

    def run(self, op: int, data: bytes, reply: Reply) -> None:
        call = self._calls[self._main]
        each_record(data, read(data), reply, self._input, self._wanted, call, self._emit)


class FlatMap(Filter):
    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call, options)
        outputs = Outputs(yielded(self._main.returns()), options.outputs or {})
        self._emit = outputs.emit_all
        self.manifest.update(outputs.describe())


class Map(Filter):
    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call, options)
        if is_stream(self._main.returns()):
            raise UnfitError("a generator is a `flat_map`")
        outputs = Outputs([self._main.returns()], options.outputs or {})
        self._emit = outputs.emit
        self.manifest.update(outputs.describe())
