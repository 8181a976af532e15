"""What a named state is kept in: the host, or memory in a unit test."""

import bisect
import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

ABSENT: Any = object()
"""No such entry. None will not do, since a JSON value may be None."""

_FIRST_PAGE = 16
_LARGEST_PAGE = 4096


class Store(ABC):
    """The operations of the ABI on one named state. A value is a map whose one key is empty.

    Reads give values in their stored form, so that one which is not used is not decoded.
    """

    decode: Callable[[Any], Any]
    """Makes a value of its stored form."""
    writes = 0
    """Tells an iterator that the page which it holds may be out of date."""

    @abstractmethod
    def get(self, key: Any) -> Any:
        """The stored value, or `ABSENT`."""

    @abstractmethod
    def put(self, key: Any, value: Any) -> None: ...

    @abstractmethod
    def remove(self, key: Any) -> bool:
        """Whether the key was there."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def append(self, item: Any) -> None: ...

    @abstractmethod
    def trim(self, start: int, stop: int) -> None: ...

    @abstractmethod
    def range(self, start: int, most: int) -> list[Any]:
        """Some of a list's items from `start` on. Only an empty page is the end."""

    @abstractmethod
    def scan(self, start: Any, is_after: bool, most: int) -> list[tuple[Any, Any]]:
        """Some of a map's entries from, or after, the key `start`, which may be `ABSENT`."""

    def items(self, start: int = 0, stop: int = sys.maxsize) -> Iterator[Any]:
        """A list's items between two positions, each as it is when its turn comes."""
        most = _FIRST_PAGE
        while start < stop and (page := self.range(start, min(most, stop - start))):
            writes, most = self.writes, min(most * 4, _LARGEST_PAGE)
            for item in page:
                yield self.decode(item)
                start += 1
                if self.writes != writes:
                    most = 1
                    break

    def entries(self, start: Any = ABSENT) -> Iterator[tuple[Any, Any]]:
        """A map's keys and stored values, each as it is when its turn comes."""
        most, is_after = _FIRST_PAGE, False
        while page := self.scan(start, is_after, most):
            writes, most, is_after = self.writes, min(most * 4, _LARGEST_PAGE), True
            for entry in page:
                yield entry
                start = entry[0]
                if self.writes != writes:
                    most = 1
                    break


class MemoryStore(Store):
    """Copies what goes in and out, as the host does, so that a test shows a change that is lost."""

    def __init__(self) -> None:
        self.decode = copy.deepcopy
        self._entries: dict[Any, Any] = {}
        self._keys: list[Any] = []
        self._items: list[Any] = []

    def get(self, key: Any) -> Any:
        return self._entries.get(key, ABSENT)

    def put(self, key: Any, value: Any) -> None:
        if not isinstance(key, str | bytes | int):
            raise TypeError(f"a map's key is a str, bytes or an int, not {type(key).__name__}")
        self.writes += 1
        if key not in self._entries:
            bisect.insort(self._keys, key)
        self._entries[key] = copy.deepcopy(value)

    def remove(self, key: Any) -> bool:
        if key not in self._entries:
            return False
        self.writes += 1
        del self._entries[key], self._keys[bisect.bisect_left(self._keys, key)]
        return True

    def count(self) -> int:
        return len(self._entries) + len(self._items)

    def clear(self) -> None:
        self.writes += 1
        self._entries, self._keys, self._items = {}, [], []

    def append(self, item: Any) -> None:
        self.writes += 1
        self._items.append(copy.deepcopy(item))

    def trim(self, start: int, stop: int) -> None:
        self.writes += 1
        self._items = self._items[start:stop]

    def range(self, start: int, most: int) -> list[Any]:
        return self._items[start : start + most]

    def scan(self, start: Any, is_after: bool, most: int) -> list[tuple[Any, Any]]:
        find = bisect.bisect_right if is_after else bisect.bisect_left
        first = 0 if start is ABSENT else find(self._keys, start)
        return [(key, self._entries[key]) for key in self._keys[first : first + most]]
