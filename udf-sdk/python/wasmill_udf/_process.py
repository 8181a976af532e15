"""Runs of a `process` function."""

import math
from types import NoneType
from typing import Any, get_args

from ._declarations import is_named
from ._failure import UnfitError
from ._frames import (
    CANCEL,
    CLOCK,
    DEFER,
    RECORD,
    STATE,
    TIMER,
    UNSAVED,
    WATERMARK,
    Frame,
    describe,
    details,
    read,
    write,
)
from ._function import Options, Stateful
from ._hook import Call, Hook, kind
from ._keyed import Clock, State, Timer, Timers, WatchedState
from ._named import KINDS
from ._outputs import Outputs, yielded
from ._records import NO_WATERMARK, Context
from ._reply import Reply
from ._shapes import choices
from ._values import Codec

_LARGE_STATE = 256
"""The bytes from which a state is encoded once for a run, and not after every record."""


class _Run:
    """A key's state so far, and what the host could not know of its timers when it called."""

    def __init__(self, key: bytes | None, state: bytes | None) -> None:
        self.key, self.state = key, state
        self.is_decoded = self.has_cancelled = False
        self.is_unsaved = False
        """The last event was answered with `UNSAVED`, so `state` is out of date."""
        self.has_failed_write = False
        """An event wrote a named state and failed, so the host will discard what follows."""
        self.is_over = False
        """The host will offer the remaining events again."""
        self.earliest_set = [math.inf, math.inf]

    def is_outdated(self, tag: int, watermark: int, now: int | None) -> bool:
        """Whether the next event in the call may no longer be the key's next event."""
        event, processing = self.earliest_set
        return (
            self.has_failed_write
            or (self.has_cancelled and tag == TIMER)
            or event <= watermark
            or processing <= (now or 0)
        )


class Process(Stateful):
    def __init__(self, call: Call, options: Options) -> None:
        super().__init__(call.__name__, options)
        offers = (Context, State, Timers, *KINDS)
        self._main = self._hook(call, 1, offers)
        self._on_timer = self._hook(options.on_timer, 1, offers) if options.on_timer else None
        if self._main.takes(Timers) and not self._on_timer:
            raise UnfitError("it takes Timers, so its decorator needs `on_timer`")
        hooks = [hook for hook in (self._main, self._on_timer) if hook]
        self._declare(_named_hints(hooks))
        hints = [hint for hook in hooks for hint in hook.extras.values()]
        states = {get_args(hint) for hint in hints if kind(hint) is State}
        if len(states) > 1 or () in states:
            raise UnfitError("its State needs one type in all hooks, as in `State[int]`")
        (state,) = states.pop() if states else (bytes,)
        if NoneType in choices(state):
            raise UnfitError("leave `| None` out of State: its value is None for a new key anyway")
        self._keep(Codec(state))
        self._input = Codec(self._main.value(0))
        items = [item for hook in hooks for item in yielded(hook.returns())]
        self._outputs = Outputs(items, options.outputs or {})
        self._cell = WatchedState()
        self._timers = Timers()
        self._allows_unsaved = False
        self._supplies.update({State: self._cell, Timers: self._timers})
        self.manifest.update(self._outputs.describe(), kind="process", input=self._input.type)

    def _apply(self, op: int, data: bytes, reply: Reply) -> None:
        context, channel, run = self._context, self.channel, _Run(None, None)
        self._allows_unsaved = False
        for frame in read(data):
            index, tag, value, start, _ = frame
            if tag == STATE:
                run = _Run(details(data, start)[0], value)
            elif tag == WATERMARK:
                context.watermark = _watermark(data, start)
            elif tag == CLOCK:
                context.processing_time = details(data, start)[1]
                self._allows_unsaved = value == b"\1"
            elif tag not in (RECORD, TIMER) or run.is_over:
                continue
            elif run.is_outdated(tag, context.watermark, context.processing_time):
                reply.add(write(DEFER, index, b""))
                run.is_over = True
            else:
                describe(context, data, start)
                context.key_bytes = run.key
                channel.input, channel.has_written = index, False
                mark = len(reply.parts)
                try:
                    self._event(run, data, frame, reply)
                except BaseException as error:
                    reply.fail(index, error, mark)
                    run.is_decoded = False
                    run.is_over = run.is_unsaved
                    run.has_failed_write = channel.has_written
                self._timers._changes.clear()

    def _event(self, run: _Run, data: bytes, frame: Frame, reply: Reply) -> None:
        index, tag, value, _, end = frame
        cell, context = self._cell, self._context
        if not run.is_decoded:
            cell.held = None if run.state is None else self._state.decode(run.state)
            run.is_decoded = True
        cell.is_read = cell.is_assigned = False
        if tag == RECORD:
            self._outputs.emit_all(reply, index, self._calls[self._main](self._input.read(value)))
        elif self._on_timer and value:
            due = Timer(Clock(value[0]), context.time or 0, value[1:].decode(errors="replace"))
            self._outputs.emit_all(reply, index, self._calls[self._on_timer](due))
        timers = self._timer_frames(run, index) if self._timers._changes else ()
        # Only JSON can be changed in place.
        if cell.is_assigned or run.is_unsaved or (cell.is_read and self._state.type == "json"):
            is_large = run.state is not None and len(run.state) >= _LARGE_STATE
            can_wait = is_large and self._allows_unsaved and tag == RECORD
            if can_wait and self._record_follows(run, data, end):
                reply.add(write(UNSAVED, index, b""))
                run.is_unsaved = True
            else:
                self._save(run, index, reply)
        for timer in timers:
            reply.add(timer)

    def _timer_frames(self, run: _Run, index: int) -> list[bytes]:
        frames = []
        for (clock, time, label), is_set in self._timers._changes.items():
            body = bytes([clock.value]) + label.encode()
            frames.append(write(TIMER if is_set else CANCEL, index, body, time=time))
            if is_set:
                run.earliest_set[clock.value] = min(run.earliest_set[clock.value], time)
            else:
                run.has_cancelled = True
        return frames

    def _record_follows(self, run: _Run, data: bytes, at: int) -> bool:
        """Whether the run's next event, from `at` on, is a record that will not be deferred."""
        watermark = self._context.watermark
        for _, tag, _, start, _ in read(data, at):
            if tag == WATERMARK:
                watermark = _watermark(data, start)
            elif tag == RECORD:
                return not run.is_outdated(tag, watermark, self._context.processing_time)
            elif tag in (STATE, TIMER):
                break
        return False

    def _save(self, run: _Run, index: int, reply: Reply) -> None:
        cell, state = self._cell, None
        if cell.held is not None:
            state, cell.held = self._state.settle(cell.held)
        # Only the bytes tell of a change in place. An equal value that was assigned renews `ttl`.
        if cell.is_assigned or run.is_unsaved or state != run.state:
            reply.add(write(STATE, index, state))
            run.state, run.is_unsaved = state, False


def _named_hints(hooks: list[Hook]) -> dict[str, Any]:
    """The hooks' named states. Parameters with the same name are the same state."""
    hints: dict[str, Any] = {}
    for hook in hooks:
        for name, hint in hook.extras.items():
            if is_named(hint) and hints.setdefault(name, hint) != hint:
                raise UnfitError(f"the state `{name}` needs one type in all hooks")
    return hints


def _watermark(data: bytes, start: int) -> int:
    time = details(data, start)[1]
    return NO_WATERMARK if time is None else time
