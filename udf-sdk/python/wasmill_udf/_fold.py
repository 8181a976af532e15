"""Runs of a `reduce` or an `aggregate`."""

import contextlib
import re
from abc import abstractmethod
from collections.abc import Iterator
from types import NoneType
from typing import Any

from ._accumulator import AccumulatorCodec, field_hints
from ._failure import UnfitError
from ._frames import MERGE, RECORD, RESULT, SCAN, STATE, Frame, describe, read, write
from ._function import Options, Stateful
from ._hook import Call
from ._numbers import NumberFold
from ._outputs import Outputs, is_stream, yielded
from ._records import Context
from ._reply import Reply
from ._shapes import MismatchError
from ._stateless import each_record
from ._values import NUMBERS, Codec

_EMPTY = object()
"""No accumulator yet. None will not do, since a JSON value may be None."""


class Fold(Stateful):
    _wants_context = False

    @abstractmethod
    def _step(self, total: Any, tag: int, value: bytes | None) -> Any:
        """The accumulator after a record or a merge."""

    def _fold(self, scan: bool, data: bytes, reply: Reply, at: int = 0, index: int = 0) -> None:
        # Writing JSON after every record would cost its whole size each time. But a failure
        # makes the run start again, and a write to a named state must not be repeated.
        hopeful = not scan and self._state.type == "json" and not self._named
        for state, steps in _runs(read(data, at, index)):
            frame = self._all_at_once(data, state, steps) if hopeful and len(steps) > 1 else None
            if frame is None:
                self._one_by_one(scan, data, state, steps, reply)
            else:
                reply.add(frame)

    def _all_at_once(self, data: bytes, state: bytes | None, steps: list[Frame]) -> bytes | None:
        """The answer to a run in which nothing fails."""
        with contextlib.suppress(BaseException):
            total = _EMPTY if state is None else self._state.decode(state)
            for step in steps:
                total = self._take(total, data, step)
            return write(STATE, steps[-1][0], self._state.settle(total)[0])
        return None

    def _one_by_one(
        self, scan: bool, data: bytes, state: bytes | None, steps: list[Frame], reply: Reply
    ) -> None:
        total, unsent = _EMPTY, None
        for step in steps:
            self.channel.input = step[0]
            try:
                if total is _EMPTY and state is not None:
                    total = self._state.decode(state)
                state, total = self._state.settle(self._take(total, data, step))
            except BaseException as error:
                if unsent is not None:
                    reply.add(write(STATE, unsent, state))
                reply.fail(step[0], error)
                # The step may have changed the accumulator, so the next reads it anew.
                total, unsent = _EMPTY, None
                continue
            if scan:
                reply.add(write(STATE, step[0], state))
            else:
                unsent = step[0]
        if unsent is not None:
            reply.add(write(STATE, unsent, state))

    def _take(self, total: Any, data: bytes, step: Frame) -> Any:
        _, tag, value, start, _ = step
        if self._wants_context:
            describe(self._context, data, start)
        return self._step(total, tag, value)


def _runs(frames: Iterator[Frame]) -> Iterator[tuple[bytes | None, list[Frame]]]:
    state = None
    steps: list[Frame] = []
    for frame in frames:
        if frame[1] == STATE:
            yield state, steps
            state, steps = frame[2], []
        elif frame[1] in (RECORD, MERGE):
            steps.append(frame)
    yield state, steps


class Reduce(Fold):
    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call.__name__, options)
        main = self._main = self._hook(call, 2)
        codec = Codec(main.value(0))
        if codec.nullable or not main.value(0) == main.value(1) == main.returns():
            raise UnfitError("a reduce takes two values of one type, never None, and gives a third")
        self._keep(codec)
        self._wants_context = main.takes(Context)
        is_plain = codec.type in NUMBERS and not self._wants_context
        self._numbers = NumberFold(codec) if is_plain else None
        self.manifest.update(kind="reduce", input=codec.type, output=codec.type)

    def _apply(self, op: int, data: bytes, reply: Reply) -> None:
        done = (0, 0)
        if self._numbers:
            done = self._numbers.fold(self._calls[self._main], op == SCAN, data, reply.parts)
        self._fold(op == SCAN, data, reply, *done)

    def _step(self, total: Any, tag: int, value: bytes | None) -> Any:
        following = self._state.read(value)
        return following if total is _EMPTY else self._calls[self._main](total, following)


class Aggregate(Fold):
    def __init__(self, cls: Any, options: Options) -> None:
        snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        super().__init__(snake_case, options)
        if not all(hasattr(cls, name) for name in ("__dataclass_fields__", "add", "result")):
            raise UnfitError("an aggregate is a dataclass with the methods `add` and `result`")
        self._declare(field_hints(cls))
        self._new: Call = cls
        if self._named:
            others = {
                name: each.connect(self.channel, is_merged=True)
                for name, each in self._declared.items()
            }
            own = AccumulatorCodec(cls, self._named)
            self._new = own.new
            self._other: Codec = AccumulatorCodec(cls, others)
            self._keep(own)
        else:
            self._other = Codec(cls)
            self._keep(self._other)
        try:
            self._new()
        except (TypeError, MismatchError) as error:
            raise UnfitError("each field of an aggregate needs a default") from error
        self._add = self._hook(cls.add, 2)
        if self._add.returns() is not NoneType:
            raise UnfitError("`add` changes the accumulator in place, and returns None")
        self._merge = self._hook(cls.merge, 2, ()) if hasattr(cls, "merge") else None
        self._result = self._hook(cls.result, 1)
        self._input = Codec(self._add.value(1))
        self._wants_context = self._add.takes(Context)
        returns = self._result.returns()
        outputs = Outputs(
            yielded(returns) if is_stream(returns) else [returns], options.outputs or {}
        )
        self._emit = outputs.emit_all if is_stream(returns) else outputs.emit
        self.manifest.update(
            outputs.describe(), kind="aggregate", input=self._input.type, merge=bool(self._merge)
        )

    def _apply(self, op: int, data: bytes, reply: Reply) -> None:
        self.channel.is_read_only = op == RESULT
        if op == RESULT:
            context = self._context if self._result.takes(Context) else None
            frames, result = self.channel.follow(read(data)), self._calls[self._result]
            each_record(data, frames, reply, self._state, context, result, self._emit)
        else:
            self._fold(op == SCAN, data, reply)

    def _step(self, total: Any, tag: int, value: bytes | None) -> Any:
        if total is _EMPTY:
            total = self._new()
        if tag == RECORD:
            self._calls[self._add](total, self._input.read(value))
        elif self._merge:
            self._calls[self._merge](total, self._other.read(value))
        return total
