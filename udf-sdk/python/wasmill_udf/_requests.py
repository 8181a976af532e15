"""A named state's operations as requests to the host."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._failure import UnfitError
from ._frames import Frame
from ._store import ABSENT, Store
from ._values import Codec

Send = Callable[[bytes], bytes]
"""The import `state`, which answers one request."""

GET, PUT, REMOVE, COUNT, CLEAR, APPEND, RANGE, TRIM, SCAN = range(9)
MERGED = 128
"""Added to a state's number: that of the accumulator which a `MERGE` frame brings."""
MAX_MAP_KEY = 32 << 10

_pack_head = struct.Struct("<BBH").pack
_pack_sized = struct.Struct("<BBHI").pack
_pack_range = struct.Struct("<BBHQI").pack
_pack_trim = struct.Struct("<BBHQQ").pack
_unpack_size = struct.Struct("<I").unpack_from


def _no_host(_request: bytes) -> bytes:
    raise UnfitError("a named state cannot be used while the module is built")


class Channel:
    """What one function's requests share."""

    def __init__(self) -> None:
        self.send: Send = _no_host
        self.input = 0
        """The index of the frame at hand, which tells the host whose state is meant."""
        self.is_read_only = False
        self.has_written = False

    def follow(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The same frames. Requests are for the one that was taken last."""
        for frame in frames:
            self.input = frame[0]
            yield frame


class HostStore(Store):
    """Holds nothing itself: the host keeps a call's writes, and undoes those of a failed record."""

    def __init__(self, channel: Channel, number: int, name: str, keys: Codec, values: Codec):
        self._channel, self._number, self._name = channel, number, name
        self._keys, self._values = keys, values
        self.decode = values.decode

    def get(self, key: Any) -> Any:
        try:
            data = self._key(key)
        except UnfitError:  # As in a dict, a key that cannot be there is not there.
            return ABSENT
        channel = self._channel
        answer = channel.send(_pack_head(GET, self._number, channel.input) + data)
        return answer[1:] if answer else ABSENT

    def put(self, key: Any, value: Any) -> None:
        data = self._key(key)
        head = _pack_sized(PUT, self._number, self._channel.input, len(data))
        self._write(head + data + self._value(value))

    def remove(self, key: Any) -> bool:
        try:
            data = self._key(key)
        except UnfitError:
            return False
        return bool(self._write(_pack_head(REMOVE, self._number, self._channel.input) + data))

    def count(self) -> int:
        answer = self._channel.send(_pack_head(COUNT, self._number, self._channel.input))
        return int.from_bytes(answer, "little")

    def clear(self) -> None:
        self._write(_pack_head(CLEAR, self._number, self._channel.input))

    def append(self, item: Any) -> None:
        self._write(_pack_head(APPEND, self._number, self._channel.input) + self._value(item))

    def trim(self, start: int, stop: int) -> None:
        self._write(_pack_trim(TRIM, self._number, self._channel.input, start, stop))

    def range(self, start: int, most: int) -> list[Any]:
        request = _pack_range(RANGE, self._number, self._channel.input, start, most)
        return _split(self._channel.send(request))

    def scan(self, start: Any, is_after: bool, most: int) -> list[tuple[Any, Any]]:
        begin = b"\0" if start is ABSENT else (b"\2" if is_after else b"\1") + self._key(start)
        request = _pack_sized(SCAN, self._number, self._channel.input, most) + begin
        parts = _split(self._channel.send(request))
        return list(zip(map(self._keys.decode, parts[::2]), parts[1::2], strict=True))

    def _write(self, request: bytes) -> bytes:
        channel = self._channel
        # The host would trap, which leaves no traceback.
        if channel.is_read_only or self._number >= MERGED:
            place = "in `result`" if channel.is_read_only else "of the other accumulator"
            raise UnfitError(f"`{self._name}` {place} can only be read")
        channel.has_written = True
        self.writes += 1
        return channel.send(request)

    def _key(self, key: Any) -> bytes:
        try:
            data = self._keys.encode(key) or b""
        except (UnfitError, UnicodeEncodeError) as error:
            raise UnfitError(f"a key of `{self._name}`: {error}") from None
        if len(data) > MAX_MAP_KEY:
            raise UnfitError(f"a key of `{self._name}` has more than {MAX_MAP_KEY} bytes")
        return data

    def _value(self, value: Any) -> bytes:
        """Its bytes. JSON that would not read back is refused, or every later read would fail."""
        codec = self._values
        if codec.hint is bool and type(value) is bool:  # A map that serves as a set.
            return b"true" if value else b"false"
        try:
            data = codec.encode(value) or b""
            if codec.type == "json":
                codec.decode(data)
        except (UnfitError, UnicodeEncodeError) as error:
            raise UnfitError(f"a value of `{self._name}`: {error}") from None
        return data


def _split(answer: bytes) -> list[bytes]:
    """The parts of an answer, each of which is behind its length."""
    parts, at, end = [], 0, len(answer)
    while at < end:
        start = at + 4
        at = start + _unpack_size(answer, at)[0]
        parts.append(answer[start:at])
    return parts
