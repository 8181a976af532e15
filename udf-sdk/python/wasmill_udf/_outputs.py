"""Writes what a function yields or returns as frames."""

import struct
from collections import abc
from collections.abc import Iterable, Mapping, Sequence
from types import GeneratorType, NoneType, TracebackType
from typing import Any, Union, get_args, get_origin

from ._failure import UnfitError
from ._frames import CLEAR_KEY, CLEAR_TIME, HEAD, KEY, RECORD, pack_headers, write
from ._records import Record, Side
from ._reply import FloodError, Reply
from ._shapes import choices
from ._values import NUMBERS, Codec

_STREAMS = (abc.Iterator, abc.Iterable, abc.Generator)
_PLAIN = frozenset((str, int, float, bytes, dict, list))
_SHORT_KEYS = 128
_pack_head = HEAD.pack


def is_stream(hint: Any) -> bool:
    """Whether the hint is that of a generator."""
    return get_origin(hint) in _STREAMS


def yielded(hint: Any) -> list[Any]:
    """The hints of the items that a function with any number of outputs gives."""
    items = []
    for choice in choices(hint):
        if get_origin(choice) in (*_STREAMS, list, abc.Sequence):
            items.append(get_args(choice)[0])
        elif choice is not NoneType:
            raise UnfitError(f"it gives any number of records, so hint `Iterator[T]`, not {hint}")
    return items


class Output:
    """One output, whose items are values, (key, value) pairs or `Record`s."""

    def __init__(self, tag: int, hints: Sequence[Any]) -> None:
        self._tag = tag
        self.has_pairs = False
        values = []
        for item in (choice for hint in hints for choice in choices(hint)):
            origin, args = get_origin(item), get_args(item)
            if item is Record:
                raise UnfitError("`Record` needs the type of its value, as in `Record[int]`")
            if origin is tuple and len(args) == 2 and args[0] in (str, bytes) and args[1] != ...:
                self.has_pairs = True
                values.append(args[1])
            elif item is not Side:
                values.append(args[0] if origin is Record else item)
        # The manifest needs a type even for an output that gets no records.
        self.codec = Codec(Union[tuple(values)] if values else bytes)  # noqa: UP007

    def frame(self, index: int, item: Any) -> bytes:
        encode = self.codec.encode
        if isinstance(item, Record):
            key, time = item.key, item.time
            return write(
                self._tag,
                index,
                encode(item.value),
                None if key is None or key is ... else _key(key),
                None if time is ... else time,
                pack_headers(item.headers) if item.headers else b"",
                (CLEAR_KEY if key is None else 0) | (CLEAR_TIME if time is None else 0),
            )
        if self.has_pairs and isinstance(item, tuple) and len(item) == 2:
            return write(self._tag, index, encode(item[1]), _key(item[0]))
        return write(self._tag, index, encode(item))


class Outputs:
    """A function's main output, and its named ones."""

    def __init__(self, hints: Sequence[Any], named: Mapping[str, Any]) -> None:
        self._main = Output(RECORD, hints)
        self._encode = self._main.codec.encode
        self._named = {name: Output(tag, [named[name]]) for tag, name in enumerate(named, 1)}
        self.emit_all = self._emit_each
        """Writes all items that a function gave for one input."""
        code = NUMBERS.get(self._main.codec.type)
        if code and self._main.has_pairs:
            self.emit_all = self._emit_keyed_numbers
            self._packers = [struct.Struct(f"<III{n}s{code}").pack for n in range(_SHORT_KEYS)]

    def describe(self) -> dict[str, Any]:
        named = [{"name": name, "type": each.codec.type} for name, each in self._named.items()]
        return {"output": self._main.codec.type, "outputs": named}

    def emit(self, reply: Reply, index: int, item: Any, source: object = None) -> None:
        """Writes one item, which `source` gave."""
        try:
            if type(item) in _PLAIN and (value := self._encode(item)) is not None:
                frame = _pack_head(RECORD, 0, index, 0, len(value)) + value
            elif not isinstance(item, Side):
                frame = self._main.frame(index, item)
            elif item.output in self._named:
                frame = self._named[item.output].frame(index, item.item)
            else:
                raise UnfitError(f"`{item.output}` is not among the decorator's `outputs`")
        except (UnfitError, UnicodeEncodeError) as error:
            raise UnfitError(f"the output: {error}").with_traceback(_paused_at(source)) from None
        reply.add(frame)

    def _emit_each(self, reply: Reply, index: int, items: Iterable[Any] | None) -> None:
        for item in items or ():
            self.emit(reply, index, item, items)

    def _emit_keyed_numbers(self, reply: Reply, index: int, items: Iterable[Any] | None) -> None:
        """The same with one `pack` a frame, as calls are what costs time in Wasm."""
        parts, room, packers = reply.parts, reply.room, self._packers
        head = RECORD + (KEY << 8) + index * 65536
        try:
            for item in items or ():
                try:
                    key, value = item
                    key = key.encode()
                    size = len(key)
                    parts.append(packers[size](head, size, 8, key, value))
                except Exception:  # Another sort of item, a long key, or a mistake to explain.
                    reply.room = room
                    self.emit(reply, index, item, items)
                    room = reply.room
                    continue
                room -= 20 + size
                if room < 0:
                    raise FloodError
        finally:
            reply.room = room


def _key(key: object) -> bytes:
    if isinstance(key, str):
        return key.encode()
    if isinstance(key, bytes):
        return key
    raise UnfitError(f"expected str or bytes as the key, got {type(key).__name__}")


def _paused_at(source: object) -> TracebackType | None:
    """A traceback that points at the `yield` which a generator has just run."""
    if isinstance(source, GeneratorType) and (frame := source.gi_frame):
        return TracebackType(None, frame, frame.f_lasti, frame.f_lineno)
    return None
