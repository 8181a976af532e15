"""The further functions of an SDK with every kind and hook. `../kinds.test.toml` tests them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import wasmill_udf as udf


@udf.map
def echo_json(value: Any) -> Any:
    return value


@udf.key
def initial(word: str) -> str:
    return word[:1]


@udf.map(outputs={"negative": str})
def route(number: int) -> int | udf.Side:
    return udf.Side("negative", str(number)) if number < 0 else number


@udf.map
def forward(value: bytes | None, context: udf.Context) -> udf.Record[bytes | None]:
    return udf.Record(value, headers=context.headers)


@udf.map
def strip(value: str) -> udf.Record[str]:
    return udf.Record(value, key=None, time=None)


def load(files: udf.Files) -> set[str]:
    return set(files.text("stop").splitlines())


@udf.filter(open=load)
def is_rare(word: str, stop: set[str]) -> bool:
    return word not in stop


@udf.map
def now(_value: str) -> int:
    """The language's own clock, in epoch milliseconds."""
    return time.time_ns() // 1_000_000


@udf.aggregate
@dataclass
class Stats:
    sum: int = 0
    count: int = 0

    def add(self, value: int) -> None:
        """Changes the accumulator before it fails, so that the SDK has something to take back."""
        self.sum += value
        self.count += 1
        if value < 0:
            raise ValueError("asked to fail")

    def merge(self, other: "Stats") -> None:
        self.sum += other.sum
        self.count += other.count

    def result(self, context: udf.Context) -> dict[str, Any]:
        return {"count": self.count, "key": context.key, "sum": self.sum, "window": context.window}


@dataclass
class Seen:
    count: int = 0


def ring(timer: udf.Timer, state: udf.State[Seen]) -> Iterator[str]:
    count = state.value.count if state.value else 0
    yield f"{timer.tag} {timer.clock.name.lower()} {timer.time} {count}"


def from_number(count: int) -> Seen:
    """State version 1 was an i64."""
    return Seen(count)


@udf.process(on_timer=ring, state_version=2, migrate={1: from_number})
def alarm(
    order: str, context: udf.Context, state: udf.State[Seen], timers: udf.Timers
) -> Iterator[str]:
    """Counts a key's records, and takes orders. `bad` fails after a change of each sort."""
    seen = state.value = state.value or Seen()
    seen.count += 1
    yield f"{context.key} {seen.count}"
    verb, _, due = order.partition(" ")
    match verb:
        case "event":
            timers.set(udf.Clock.EVENT, int(due), "wake")
        case "processing":
            timers.set(udf.Clock.PROCESSING, int(due), "wake")
        case "cancel":
            timers.cancel(udf.Clock.EVENT, int(due), "wake")
        case "clear":
            state.value = None
        case "watermark":
            yield str(context.watermark)
        case "bad":
            timers.set(udf.Clock.EVENT, 1, "never")
            raise ValueError("asked to fail")
