"""Reads JSON events such as `{"user":"u1","amount":250,"ts":1700000000000}`."""

from dataclasses import dataclass

import wasmill_udf as udf


@dataclass
class Event:
    user: str
    amount: int
    ts: int


@udf.map
def parse(event: Event) -> udf.Record[int]:
    return udf.Record(event.amount, key=event.user, time=event.ts)


@udf.reduce(associative=True)
def add(total: int, amount: int) -> int:
    return total + amount
