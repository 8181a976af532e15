"""Functions with named states: their manifests, runs and migrations."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest
import wasmill_udf as udf
from rig import (
    DEFER,
    ERROR,
    MERGE,
    MIGRATE,
    RECORD,
    RESULT,
    STATE,
    TIMER,
    Frame,
    Guest,
    answers,
    attr,
    i64,
    module,
    reason,
    run,
)
from wasmill_udf._failure import UnfitError


def drain(_timer: udf.Timer, last: udf.ValueState[str], lines: udf.ListState[str]) -> Iterator[str]:
    yield f"{last.value} {'+'.join(lines)}"


@udf.process(on_timer=drain, state_version=3, migrate_states={1: {}})
def collect(line: str, lines: udf.ListState[str], sizes: udf.MapState[int, bool]) -> None:
    if line == "early":
        raise ValueError("asked to fail")
    lines.append(line)
    sizes[len(line)] = True
    if line == "late":
        raise ValueError("asked to fail")


def test_parameters_of_all_hooks_declare_states_by_name() -> None:
    assert Guest(collect).manifest["states"] == [
        {"name": "lines", "kind": "list", "type": "text"},
        {"name": "sizes", "kind": "map", "key": "i64", "type": "json"},
        {"name": "last", "kind": "value", "type": "text"},
    ]


def test_each_event_reaches_its_own_keys_states() -> None:
    guest = Guest(collect)
    due = Frame(TIMER, b"\0", time=1)
    reply = guest.call(*run(b"a", None, "x", "yz", due), *run(b"b", None, due, "w"))
    assert answers(reply) == [(3, RECORD, b"None x+yz"), (5, RECORD, b"None ")]
    assert guest.states.held[b"b", "sizes"] == {i64(1): b"true"}


def test_a_run_is_deferred_after_a_failed_write_and_goes_on_after_any_other_failure() -> None:
    guest = Guest(collect)
    reply = guest.call(*run(b"a", None, "early", "x", "late", "y", "z"), *run(b"b", None, "w"))
    assert answers(reply) == [(1, ERROR, None), (3, ERROR, None), (4, DEFER, b"")]
    assert {index for index, _ in guest.states.requests} == {2, 3, 7}


def with_words(old: "Tally") -> "Tally":
    return Tally(udf.ListState(["lost"] * old.count), old.count + 1)


@udf.aggregate(state_version=2, migrate={1: with_words})
@dataclass(slots=True)
class Tally:
    words: udf.ListState[str]
    count: int = 0
    weight: float = 0.0

    def add(self, word: str) -> None:
        self.count += 1
        if word == "early":
            raise ValueError("asked to fail")
        if word == "infinite":
            self.weight = float("inf")
        elif word == "replace":
            self.words = udf.ListState()
        else:
            self.words.append(word)
            self.weight += 0.5

    def merge(self, other: "Tally") -> None:
        self.count += other.count
        self.words += other.words
        if other.count == 0:
            other.words.clear()

    def result(self) -> str:
        if self.count == 0:
            self.words.clear()
        return " ".join(self.words)


def test_an_aggregate_undoes_a_failure_without_running_an_input_twice() -> None:
    guest = Guest(Tally)
    reply = guest.call(*run(b"k", None, "a", "b", "early", "infinite", "replace", "c"))
    assert answers(reply) == [
        (2, STATE, b'{"count":2,"weight":1.0}'),
        *((index, ERROR, None) for index in (3, 4, 5)),
        (6, STATE, b'{"count":3,"weight":1.5}'),
    ]
    assert guest.states.held[b"k", "words"] == [b"a", b"b", b"c"]
    assert reason(reply[3:4]) == "`words` is a named state: change it, and do not replace it"


def test_merge_and_result_read_states_and_cannot_write_them() -> None:
    guest = Guest(Tally)
    guest.call(*run(b"other", None, "b", "c"))
    guest.call(*run(b"k", None, "a", Frame(MERGE, b'{"count":2}', b"other")))
    totals = [Frame(RECORD, b'{"count":1}', key) for key in (b"k", b"other")]
    assert answers(guest.call(*totals, op=RESULT)) == [(0, RECORD, b"a b c"), (1, RECORD, b"b c")]
    refusal = guest.call(Frame(RECORD, b"{}", b"k"), op=RESULT)
    assert reason(refusal) == "`words` in `result` can only be read"
    refusal = guest.call(*run(b"k", None, Frame(MERGE, b"{}", b"other")))
    assert reason(refusal) == "`words` of the other accumulator can only be read"


@udf.aggregate
@dataclass
class Mixed:
    recent: list[str] = field(default_factory=list)
    seen: udf.MapState[str, bool] = field(default_factory=udf.MapState, init=False)

    def add(self, word: str) -> None:
        self.recent.append(word)
        self.seen[word[1]] = True

    def result(self) -> int:
        return len(self.seen)


def test_a_plain_list_beside_a_named_state_is_restored_after_a_failure() -> None:
    guest = Guest(Mixed)
    assert answers(guest.call(*run(b"k", None, "ab", "x", "cd")))[1:] == [
        (2, ERROR, None),
        (3, STATE, b'{"recent":["ab","cd"]}'),
    ]
    assert guest.states.requests == [(1, 1), (3, 1)]


def test_an_aggregate_runs_without_the_host() -> None:
    first, second = Tally(udf.ListState(["a"])), Tally(udf.ListState())
    second.add("b")
    first.merge(second)
    assert first == Tally(udf.ListState(["a", "b"]), count=1)


def as_text(number: int) -> str:
    return f"#{number}"


@udf.process(state_version=3, migrate_states={1: {"tags": as_text}, 2: {}})
def tag(
    text: str, count: udf.State[int], tags: udf.ListState[str], kept: udf.ValueState[str]
) -> None:
    tags.append(text)


def migrated(target: object, version: int, value: bytes, name: bytes | None = None) -> list[Frame]:
    state = Frame(STATE, value, attrs=name and attr(7, name))
    return Guest(target).call(Frame(99, i64(version)), state, op=MIGRATE)


def test_a_migration_keeps_what_it_has_no_function_for() -> None:
    manifest = Guest(tag).manifest
    assert manifest["migrates_from"] == [1, 2]
    assert [state.get("migrates") for state in manifest["states"]] == [True, None]
    assert answers(migrated(tag, 1, i64(4), b"tags")) == [(1, STATE, b"#4")]
    assert answers(migrated(tag, 2, b"#5", b"tags")) == [(1, STATE, b"#5")]
    assert answers(migrated(tag, 1, i64(6))) == [(1, STATE, i64(6))]
    assert reason(migrated(tag, 2, b"six")).startswith("the state of version 2 needs a migration")


def test_an_accumulators_migration_has_only_its_plain_fields() -> None:
    assert answers(migrated(Tally, 1, b"{}")) == [(1, STATE, b'{"count":1,"weight":0.0}')]
    assert "cannot put anything into" in reason(migrated(Tally, 1, b'{"count":1}'))


def process_with(hint: Any, **options: Any) -> Any:
    def target(_value: str, lines: Any) -> None: ...

    target.__annotations__["lines"] = hint
    return udf.process(**options)(target)


@udf.map
def stateless(value: str, seen: udf.MapState[str, bool]) -> bool:
    return value in seen


@udf.aggregate
@dataclass
class Prefilled(Mixed):
    best: udf.ValueState[int] = field(default_factory=lambda: udf.ValueState(0))


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (process_with(udf.MapState), r"as in `MapState\[str, int\]`"),
        (process_with(udf.MapState[float, int]), "must be str, bytes or int"),  # type: ignore[type-var]
        (process_with(udf.ValueState[int | None]), r"leave `\| None` out of `lines`"),
        (process_with(udf.ListState[udf.ListState[int]]), "a ListState must itself be"),
        (process_with(udf.ListState[int], on_timer=drain), "`lines` needs one type in all hooks"),
        (process_with(udf.ListState[str], migrate_states={1: {"line": as_text}}), "`line` in"),
        (stateless, "`stateless` cannot take a MapState"),
        (Prefilled, "starts empty, so `best` must too"),
    ],
)
def test_a_wrong_declaration_fails_the_build(target: object, expected: str) -> None:
    with pytest.raises(UnfitError, match=expected):
        module(target)
