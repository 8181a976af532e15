"""How often a plain state is decoded and encoded, and what counts as a write."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import pytest
import wasmill_udf as udf
from rig import (
    CLOCK,
    DEFER,
    ERROR,
    RECORD,
    STATE,
    TIMER,
    UNSAVED,
    WATERMARK,
    Frame,
    Guest,
    answers,
    run,
)

LARGE = json.dumps({"lines": ["x" * 256]}).encode()
MADE: list[object] = []


@udf.aggregate
@dataclass
class History:
    lines: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        MADE.append(self)

    def add(self, line: str) -> None:
        self.lines.append(line)

    def result(self) -> int:
        return len(self.lines)


def ring(_timer: udf.Timer, state: udf.State[History]) -> None:
    state.value = History(["x" * 256])


@udf.process(on_timer=ring)
def note(line: str, state: udf.State[History], timers: udf.Timers) -> Iterator[int]:
    if line == "idle":
        return
    assert state.value is not None
    if line == "look":
        yield len(state.value.lines)
    elif line == "assign":
        state.value = state.value
    else:
        state.value.add(line)
    if line == "timer":
        timers.set(udf.Clock.EVENT, 10)
    elif line == "spoil":
        state.value.lines.append(1)  # type: ignore[arg-type]
    elif line == "bad":
        raise ValueError("asked to fail")


def noted(*events: str | Frame, state: bytes = LARGE, clock: bytes = b"\1") -> list[Frame]:
    return Guest(note).call(Frame(CLOCK, clock, time=0), *run(b"k", state, *events))


def tags(reply: list[Frame]) -> list[int]:
    return [frame.tag for frame in reply]


def test_a_large_state_is_given_once_for_a_run() -> None:
    MADE.clear()
    reply = noted("a", Frame(WATERMARK, time=3), "idle", "b", "idle", *run(b"j", LARGE, "c"))
    assert tags(reply) == [UNSAVED, UNSAVED, UNSAVED, STATE, STATE]
    assert [json.loads(each.value or b"")["lines"][1:] for each in reply[3:]] == [["a", "b"], ["c"]]
    # For each run: the old state, and the new one as it is checked against its hint.
    assert len(MADE) == 4


def test_an_aggregate_is_decoded_and_encoded_once_for_a_run() -> None:
    guest = Guest(History)
    MADE.clear()
    assert tags(guest.call(*run(b"k", LARGE, *"abcde"))) == [STATE]
    assert len(MADE) == 2


def test_a_state_is_given_at_once_if_it_is_small_or_the_host_wants_that() -> None:
    assert tags(noted("a", "b", state=b"{}")) == [STATE, STATE]
    assert tags(noted("a", "b", clock=b"")) == [STATE, STATE]
    assert tags(noted("x" * 256, "a", "b", state=b"{}")) == [STATE, UNSAVED, STATE]


def test_a_state_is_given_before_and_after_a_timer_and_before_a_deferred_record() -> None:
    assert tags(noted("a", "b", Frame(TIMER, b"\0", time=1), "c")) == [UNSAVED, *[STATE] * 3]
    reply = noted("a", "timer", Frame(WATERMARK, time=10), "b")
    assert tags(reply) == [UNSAVED, STATE, TIMER, DEFER]


@pytest.mark.parametrize("events", [["a", "bad", "b"], ["spoil", "a"]])
def test_a_failure_after_unsaved_ends_the_run(events: list[str]) -> None:
    assert tags(noted(*events, *run(b"j", LARGE, "c"))) == [UNSAVED, ERROR, STATE]


def test_a_failure_before_unsaved_is_undone() -> None:
    assert answers(noted("bad", "look"))[:2] == [(2, ERROR, None), (3, RECORD, b"\1" + bytes(7))]


def test_assigning_an_equal_value_is_a_write_and_reading_is_none() -> None:
    reply = noted("idle", "look", "assign", "look", state=b'{"lines":[]}')
    assert tags(reply) == [RECORD, STATE, RECORD]
