"""Named states: values, lists and maps that a function reads and writes in parts."""

import operator
import sys
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    Sequence,
    ValuesView,
)
from typing import Any, Generic, TypeVar, overload

from ._store import ABSENT, MemoryStore, Store

K = TypeVar("K", bound=str | bytes | int)
T = TypeVar("T")

_REVERSED_PAGE = 64


class NamedState:
    """One that the user makes is in memory. Those that the SDK supplies are kept by the host."""

    def __init__(self) -> None:
        self._store: Store = MemoryStore()

    def clear(self) -> None:
        """Removes all that it holds."""
        self._store.clear()


class ValueState(NamedState, Generic[T]):
    """One value of the current key, which is fetched only when it is read."""

    def __init__(self, value: T | None = None) -> None:
        super().__init__()
        self.value = value

    @property
    def value(self) -> T | None:
        """A copy of the value, so assign it again after a change. None means no value."""
        stored = self._store.get(b"")
        return None if stored is ABSENT else self._store.decode(stored)

    @value.setter
    def value(self, value: T | None) -> None:
        if value is None:
            self._store.remove(b"")
        else:
            self._store.put(b"", value)

    def __eq__(self, other: object) -> bool:
        return self.value == other.value if isinstance(other, ValueState) else NotImplemented

    def __repr__(self) -> str:
        return f"ValueState({self.value!r})"


class ListState(NamedState, Sequence[T]):
    """A list of the current key. It grows at its end, and shrinks at either end.

    An item that is read is a copy, and a slice is a plain `list`.
    """

    def __init__(self, items: Iterable[T] = ()) -> None:
        super().__init__()
        self.extend(items)

    def append(self, item: T) -> None:
        self._store.append(item)

    def extend(self, items: Iterable[T]) -> None:
        for item in list(self) if items is self else items:
            self._store.append(item)

    def __iadd__(self, items: Iterable[T]) -> "ListState[T]":
        self.extend(items)
        return self

    def trim(self, start: int | None = None, stop: int | None = None) -> None:
        """Keeps only `self[start:stop]`. `trim(-10)` keeps the last ten items."""
        kept = self._positions(slice(start, stop))
        self._store.trim(kept.start, max(kept.start, kept.stop))

    def pop(self, index: int = -1) -> T:
        """Removes and returns the last item, or with 0 the first."""
        item = self[index]
        del self[index]
        return item

    def __delitem__(self, index: int | slice) -> None:
        size = len(self)
        if isinstance(index, slice):
            gone = range(size)[index]
        elif -size <= index < size:
            gone = range(size)[index % size :][:1]
        else:
            raise IndexError("list index out of range")
        if not gone:
            return
        first, last = sorted((gone[0], gone[-1]))
        if last - first >= len(gone) or (first > 0 and last < size - 1):
            raise ValueError("a ListState can lose items only at its start or its end")
        if first == 0:
            self._store.trim(last + 1, size)
        else:
            self._store.trim(0, first)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            wanted = self._positions(index)
            if not wanted:
                return []
            first, last = sorted((wanted[0], wanted[-1]))
            return list(self._store.items(first, last + 1))[:: wanted.step]
        position = operator.index(index)
        if position < 0:
            position += len(self)
        if 0 <= position < sys.maxsize and (page := self._store.range(position, 1)):
            item: T = self._store.decode(page[0])
            return item
        raise IndexError("list index out of range")

    def _positions(self, part: slice) -> range:
        """Those that a slice names. They may go past the end, which saves asking for the length."""
        is_forward = all((bound or 0) >= 0 for bound in (part.start, part.stop, part.step))
        return range(sys.maxsize if is_forward else len(self))[part]

    def __len__(self) -> int:
        return self._store.count()

    def __iter__(self) -> Iterator[T]:
        return self._store.items()

    def __reversed__(self) -> Iterator[T]:
        for stop in range(len(self), 0, -_REVERSED_PAGE):
            yield from reversed(self[max(stop - _REVERSED_PAGE, 0) : stop])

    def __eq__(self, other: object) -> bool:
        return self[:] == other[:] if isinstance(other, list | ListState) else NotImplemented

    def __repr__(self) -> str:
        return f"ListState({self[:]!r})"


class MapState(NamedState, MutableMapping[K, T]):
    """A map of the current key, in the order of its keys. It may be changed while it is iterated.

    A value that is read is a copy, so assign it again after a change.
    """

    def __init__(self, entries: Mapping[K, T] | Iterable[tuple[K, T]] = ()) -> None:
        super().__init__()
        self.update(entries)

    def __getitem__(self, key: K) -> T:
        stored = self._store.get(key)
        if stored is ABSENT:
            raise KeyError(key)
        value: T = self._store.decode(stored)
        return value

    def __setitem__(self, key: K, value: T) -> None:
        self._store.put(key, value)

    def __delitem__(self, key: K) -> None:
        if not self._store.remove(key):
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return self._store.get(key) is not ABSENT

    def __len__(self) -> int:
        return self._store.count()

    def __iter__(self) -> Iterator[K]:
        return (key for key, _ in self._store.entries())

    def __reversed__(self) -> Iterator[K]:
        # The host scans only forwards.
        return reversed(list(self))

    def items(self) -> ItemsView[K, T]:
        return _Items(self)

    def values(self) -> ValuesView[T]:
        return _Values(self)

    def items_from(self, start: K) -> Iterator[tuple[K, T]]:
        """The entries whose key is `start` or comes after it."""
        decode = self._store.decode
        return ((key, decode(stored)) for key, stored in self._store.entries(start))

    def __repr__(self) -> str:
        return f"MapState({dict(self.items())!r})"


class _Items(ItemsView[Any, Any]):
    """Reads in pages, where the standard view would look up every key."""

    _mapping: MapState[Any, Any]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._mapping.items_from(ABSENT)


class _Values(ValuesView[Any]):
    _mapping: MapState[Any, Any]

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping.items())


KINDS: dict[type, str] = {ValueState: "value", ListState: "list", MapState: "map"}
"""What the manifest calls each class."""
