"""Runs of a `process` function."""

import math
from types import NoneType
from typing import Any, get_args

from ._failure import UnfitError
from ._frames import (
    CANCEL,
    CLOCK,
    DEFER,
    RECORD,
    STATE,
    TIMER,
    WATERMARK,
    describe,
    details,
    read,
    write,
)
from ._function import Options, Stateful
from ._hook import Call, kind
from ._keyed import Clock, State, Timer, Timers
from ._outputs import Outputs, yielded
from ._records import NO_WATERMARK, Context
from ._reply import Reply
from ._shapes import choices
from ._values import Codec


class _Run:
    """A key's state so far, and what the host could not know of its timers when it called."""

    def __init__(self, key: bytes | None, state: bytes | None) -> None:
        self.key, self.state = key, state
        self.is_read = self.is_deferred = self.has_cancelled = False
        self.earliest_set = [math.inf, math.inf]

    def is_outdated(self, tag: int, context: Context) -> bool:
        """Whether the next event in the call may no longer be the key's next event."""
        event, processing = self.earliest_set
        return (
            (self.has_cancelled and tag == TIMER)
            or event <= context.watermark
            or processing <= (context.processing_time or 0)
        )


class Process(Stateful):
    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call.__name__, options)
        offers = (Context, State, Timers)
        self._main = self._hook(call, 1, offers)
        self._on_timer = self._hook(options.on_timer, 1, offers) if options.on_timer else None
        if self._main.takes(Timers) and not self._on_timer:
            raise UnfitError("it takes Timers, so its decorator needs `on_timer`")
        hooks = [hook for hook in (self._main, self._on_timer) if hook]
        states = {get_args(hint) for hook in hooks for hint in hook.extras if kind(hint) is State}
        if len(states) > 1 or () in states:
            raise UnfitError("its State needs one type in all hooks, as in `State[int]`")
        (state,) = states.pop() if states else (bytes,)
        if NoneType in choices(state):
            raise UnfitError("leave `| None` out of State: its value is None for a new key anyway")
        self._keep(Codec(state))
        self._input = Codec(self._main.value(0))
        items = [item for hook in hooks for item in yielded(hook.returns())]
        self._outputs = Outputs(items, options.outputs or {})
        self._cell: State[Any] = State()
        self._timers = Timers()
        self._supplies.update({State: self._cell, Timers: self._timers})
        self.manifest.update(self._outputs.describe(), kind="process", input=self._input.type)

    def _apply(self, op: int, data: bytes, reply: Reply) -> None:
        context, run = self._context, _Run(None, None)
        for index, tag, value, start, _ in read(data):
            if tag == STATE:
                run = _Run(details(data, start)[0], value)
            elif tag == WATERMARK:
                time = details(data, start)[1]
                context.watermark = NO_WATERMARK if time is None else time
            elif tag == CLOCK:
                context.processing_time = details(data, start)[1]
            elif tag not in (RECORD, TIMER) or run.is_deferred:
                continue
            elif run.is_outdated(tag, context):
                reply.add(write(DEFER, index, b""))
                run.is_deferred = True
            else:
                describe(context, data, start)
                context.key_bytes = run.key
                mark = len(reply.parts)
                try:
                    self._event(run, index, tag, value, reply)
                except BaseException as error:
                    reply.fail(index, error, mark)
                    run.is_read = False
                self._timers._changes.clear()

    def _event(self, run: _Run, index: int, tag: int, value: bytes | None, reply: Reply) -> None:
        cell, context = self._cell, self._context
        if not run.is_read:
            cell.value = None if run.state is None else self._state.decode(run.state)
            run.is_read = True
        if tag == RECORD:
            self._outputs.emit_all(reply, index, self._calls[self._main](self._input.read(value)))
        elif self._on_timer and value:
            due = Timer(Clock(value[0]), context.time or 0, value[1:].decode(errors="replace"))
            self._outputs.emit_all(reply, index, self._calls[self._on_timer](due))
        # The value may have been changed in place, which only its bytes can tell.
        state = None
        if cell.value is not None:
            state, cell.value = self._state.settle(cell.value)
        if state != run.state:
            reply.add(write(STATE, index, state))
            run.state = state
        for (clock, time, label), is_set in self._timers._changes.items():
            body = bytes([clock.value]) + label.encode()
            reply.add(write(TIMER if is_set else CANCEL, index, body, time=time))
            if is_set:
                run.earliest_set[clock.value] = min(run.earliest_set[clock.value], time)
            else:
                run.has_cancelled = True
