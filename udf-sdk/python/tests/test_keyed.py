"""Functions whose state the host keeps."""

import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import pytest
import rig
import wasmill_udf as udf
from rig import (
    APPLY,
    CANCEL,
    CLOCK,
    DEFER,
    ERROR,
    MERGE,
    MIGRATE,
    RECORD,
    RESULT,
    SCAN,
    STATE,
    TIMER,
    WATERMARK,
    Frame,
    Guest,
    answers,
    attr,
    i64,
    reason,
)

LARGEST = (1 << 63) - 1


@udf.reduce
def subtract(total: int, number: int) -> int:
    if number == 13:
        raise ValueError("unlucky")
    return total - number


@pytest.mark.parametrize("op", [APPLY, SCAN])
@pytest.mark.parametrize("seed", range(150))
def test_a_reduce_of_numbers_agrees_with_a_model(seed: int, op: int) -> None:
    rng = random.Random(seed)
    usual_time, oddity = rng.choice([None, 5]), rng.choice([0, 0.005, 0.05])

    def usually(value: object, *others: object) -> object:
        return rng.choice(others) if rng.random() < oddity else value

    frames: list[Frame] = []
    scanned: list[tuple[int, int, bytes | None]] = []
    needed = set()
    for _ in range(rng.randrange(12)):
        key = rng.randbytes(rng.randrange(200 if oddity else 20))
        total = rng.choice([None, rng.randrange(100), -(1 << 40)])
        frames.append(Frame(STATE, None if total is None else i64(total), key))
        last = None
        for _ in range(rng.randrange(1, 5)):
            number = usually(rng.randrange(12), 13, None, LARGEST, -LARGEST)
            assert isinstance(number, int | None)
            shape = [usually(key, None, b"k"), usually(usual_time, None, 9), usually(None, b"")]
            value = None if number is None else i64(number)
            frames.append(Frame._make([usually(RECORD, MERGE), value, *shape, 77, 0]))
            new = number if total is None or number is None else total - number
            is_unlucky = number == 13 and total is not None
            if new is not None and -LARGEST - 1 <= new <= LARGEST and not is_unlucky:
                total, last = new, (len(frames) - 1, STATE, i64(new))
                scanned.append(last)
            else:
                scanned.append((len(frames) - 1, ERROR, None))
                needed.add(scanned[-1])
        needed |= {last} if last else set()
    reply = answers(Guest(subtract).call(*frames, op=op))
    assert reply == [each for each in scanned if op == SCAN or each in needed or each in reply]


def test_a_sum_that_passes_i64_on_its_way_fails_that_record() -> None:
    run = [Frame(STATE, i64(LARGEST), b"k"), *(Frame(RECORD, i64(n), b"k") for n in (-1, 1))]
    assert answers(Guest(subtract).call(*run)) == [(1, ERROR, None), (2, STATE, i64(LARGEST - 1))]


@udf.reduce(associative=True)
def larger(first: float, second: float) -> float:
    return max(first, second)


def test_a_reduce_of_floats() -> None:
    values = [struct.pack("<d", number) for number in (0.5, 1e300, -2.0)]
    run = [Frame(STATE, None, b"k"), *(Frame(RECORD, value, b"k") for value in values)]
    assert answers(Guest(larger).call(*run)) == [(3, STATE, values[1])]


@udf.aggregate
@dataclass
class AllWords:
    words: list[str] = field(default_factory=list)

    def add(self, word: str) -> None:
        self.words.append(word)
        if word == "bad":
            raise ValueError("asked to fail")

    def merge(self, other: "AllWords") -> None:
        self.words += other.words

    def result(self, context: udf.Context) -> Iterator[str]:
        for word in self.words:
            yield f"{context.key} {word} {context.window and context.window.end}"


def test_an_aggregate_takes_back_a_failed_change() -> None:
    guest = Guest(AllWords)
    assert (guest.manifest["name"], guest.manifest["merge"]) == ("all_words", True)
    first = [Frame(STATE, None, b"k"), Frame(MERGE, b'{"words":["a"]}'), Frame(RECORD, b"b")]
    second = [first[0], *(Frame(RECORD, word) for word in (b"c", b"bad", b"d"))]
    assert answers(guest.call(*first, *second)) == [
        (2, STATE, b'{"words":["a","b"]}'),
        (4, STATE, b'{"words":["c"]}'),
        (5, ERROR, None),
        (6, STATE, b'{"words":["c","d"]}'),
    ]


def test_an_aggregate_merges_between_records() -> None:
    merge, bad = Frame(MERGE, b'{"words":["m"]}'), Frame(RECORD, b"bad")
    run = [Frame(STATE, None, b"k"), bad, merge, Frame(RECORD, b"a"), merge, bad, merge]
    assert answers(Guest(AllWords).call(*run)) == [
        (1, ERROR, None),
        (4, STATE, b'{"words":["m","a","m"]}'),
        (5, ERROR, None),
        (6, STATE, b'{"words":["m","a","m","m"]}'),
    ]


def test_an_aggregates_result_knows_its_window() -> None:
    window = attr(1, struct.pack("<qqI", 0, 5, 0))
    reply = Guest(AllWords).call(Frame(RECORD, b'{"words":["a"]}', b"k", 4, window), op=RESULT)
    assert answers(reply) == [(0, RECORD, b"k a 5")]


def ring(timer: udf.Timer, context: udf.Context) -> Iterator[str]:
    yield f"{context.key} {timer.tag} {timer.time} {context.watermark} {context.processing_time}"


def from_count(count: int) -> list[str]:
    return ["?"] * (1 // count)


@udf.process(on_timer=ring, state_version=3, migrate={1: from_count})
def obey(order: str, timers: udf.Timers, state: udf.State[list[str]]) -> Iterator[str]:
    if order == "look":
        yield ",".join(state.value or [])
        return
    orders = state.value = state.value or []
    orders.append(order)
    if order in ("set", "bad"):
        timers.set(udf.Clock.EVENT, 10, "t" * (300 if order == "bad" else 1))
    elif order == "cancel":
        timers.cancel(udf.Clock.PROCESSING, 20)
    elif order == "clear":
        state.value = None
    elif order == "spoil":
        orders.append(1)  # type: ignore[arg-type]


def obeyed(*events: str | Frame) -> list[Frame]:
    frames = rig.run(b"k", b'["x"]', Frame(WATERMARK, time=3), *events)
    return Guest(obey).call(Frame(CLOCK, time=7), *frames)


def test_a_state_is_written_when_it_changes_and_restored_after_a_failure() -> None:
    assert answers(obeyed("look", "a", "bad", "spoil", "look", "clear", "look")) == [
        (3, RECORD, b"x"),
        (4, STATE, b'["x","a"]'),
        (5, ERROR, None),
        (6, ERROR, None),
        (7, RECORD, b"x,a"),
        (8, STATE, None),
        (9, RECORD, b""),
    ]
    assert reason(obeyed("spoil")) == "the new state: `2`: expected a string, got an integer"


def test_timers_are_set_cancelled_and_delivered() -> None:
    due = Frame(TIMER, b"\1tag", time=2)
    assert [each for each in obeyed(due, "set", "cancel") if each.tag != STATE] == [
        Frame(RECORD, b"k tag 2 3 7", input=3),
        Frame(TIMER, b"\0t", time=10, input=4),
        Frame(CANCEL, b"\1", time=20, input=5),
    ]


def test_the_rest_of_a_run_is_deferred_once_a_new_timer_is_due() -> None:
    reply = obeyed("set", Frame(WATERMARK, time=10), "a", "b", Frame(STATE, None, b"j"), "look")
    assert answers(reply)[2:] == [(5, DEFER, b""), (8, RECORD, b"")]


def test_a_migration_reads_the_old_type_from_its_hint() -> None:
    guest = Guest(obey)
    assert (guest.manifest["state_version"], guest.manifest["migrates_from"]) == (3, [1])
    reply = guest.call(Frame(99, i64(1)), Frame(STATE, i64(1)), Frame(STATE, i64(0)), op=MIGRATE)
    assert answers(reply) == [(1, STATE, b'["?"]'), (2, ERROR, None)]


def test_every_kind_runs_without_the_host() -> None:
    state, timers = udf.State(["x"]), udf.Timers()
    assert list(obey("set", timers, state)) == []
    assert (state.value, timers.pending()) == (["x", "set"], [udf.Timer(udf.Clock.EVENT, 10, "t")])
    words = AllWords()
    words.add("a")
    assert list(words.result(udf.Context(key="k", window=udf.Window(0, 5)))) == ["k a 5"]
    assert subtract(5, 3) == 2
