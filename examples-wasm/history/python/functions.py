"""Keeps each key's history in named states, so that a record's cost does not grow with it."""

from collections.abc import Iterator

import wasmill_udf as udf


@udf.process
def distinct(value: str, seen: udf.MapState[str, bool]) -> Iterator[int]:
    """Emits how many different values the key has had."""
    seen[value] = True
    yield len(seen)


@udf.process
def append(value: str, items: udf.ListState[str]) -> Iterator[int]:
    """Adds the value to the key's list, and emits its length."""
    items.append(value)
    yield len(items)
