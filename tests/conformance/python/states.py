"""The functions of an SDK with named states. `../states.test.toml` tests them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import wasmill_udf as udf


def spaced(items: Iterable[object]) -> str:
    return " ".join(map(str, items))


def pairs(entries: Iterable[tuple[object, object]]) -> list[str]:
    return [f"{key}={value}" for key, value in entries]


def flush(_timer: udf.Timer, items: udf.ListState[int]) -> Iterator[str]:
    yield spaced(items)
    items.clear()


@udf.process(on_timer=flush)
def store(
    command: str,
    last: udf.ValueState[str],
    items: udf.ListState[int],
    index: udf.MapState[str, int],
    ranks: udf.MapState[int, str],
    timers: udf.Timers,
) -> Iterator[str]:
    """Carries out one operation on a named state for each record."""
    match command.split():
        case ["set", text]:
            last.value = text
        case ["unset"]:
            last.clear()
        case ["get"]:
            yield last.value or "none"
        case ["push", number]:
            items.append(int(number))
        case ["fill", count]:
            items.extend(range(int(count)))
        case ["len"]:
            yield str(len(items))
        case ["range", start, stop]:
            yield spaced(items[int(start) : int(stop)])
        case ["trim", start, stop]:
            items.trim(int(start), int(stop))
        case ["sum"]:
            yield str(sum(items))
        case ["clear"]:
            items.clear()
        case ["put", key, number]:
            index[key] = int(number)
        case ["at", key]:
            yield str(index.get(key, "none"))
        case ["del", key]:
            yield "false" if index.pop(key, None) is None else "true"
        case ["size"]:
            yield str(len(index))
        case ["entries"]:
            yield spaced(pairs(index.items()))
        case ["rank", number, text]:
            ranks[int(number)] = text
        case ["ranks", start]:
            yield spaced(pairs(ranks.items_from(int(start))))
        case ["flush", time]:
            timers.set(udf.Clock.EVENT, int(time))
        case ["spoil" | "crash"]:
            last.value = "spoilt"
            items.append(-1)
            index["spoilt"] = -1
            if command == "crash":
                os._exit(1)
            raise ValueError("asked to fail")
        case _:
            raise ValueError("unknown command")


def mark_old(label: str) -> str:
    return f"v1:{label}"


@udf.process(state_version=2, migrate_states={1: {"labels": mark_old}})
def relabel(label: str, labels: udf.ListState[str], kept: udf.ValueState[int]) -> Iterator[str]:
    labels.append(label)
    yield spaced([kept.value or 0, *labels])


@udf.aggregate
@dataclass
class Visitors:
    count: int = 0
    seen: udf.MapState[str, int] = field(default_factory=udf.MapState)

    def add(self, value: str) -> None:
        self.count += 1
        self.seen[value] = self.seen.get(value, 0) + 1
        if value == "fail":
            raise ValueError("asked to fail")

    def merge(self, other: "Visitors") -> None:
        self.count += other.count
        for value, times in other.seen.items():
            self.seen[value] = self.seen.get(value, 0) + times

    def result(self) -> str:
        return spaced([self.count, *pairs(self.seen.items())])


@udf.process
def bulky(count: str, state: udf.State[list[int]]) -> Iterator[int]:
    """Grows a plain state in place. A negative count fails after a change."""
    if state.value is None:
        state.value = []
    if int(count) < 0:
        state.value.append(0)
        raise ValueError("asked to fail")
    state.value.extend(range(int(count)))
    yield len(state.value)


@udf.process
def is_new(_value: str, state: udf.State[int]) -> Iterator[int]:
    yield int(state.value is None)
    state.value = 1
