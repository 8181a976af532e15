"""The frames of the record ABI."""

import struct
from collections.abc import Iterable, Iterator

from ._failure import UnfitError
from ._records import Context, Header, Window

OPEN, APPLY, SCAN, RESULT, MIGRATE = range(5)

RECORD, WATERMARK, CLOCK = 0, 64, 67
STATE, MERGE, TIMER, CANCEL, ERROR, DEFER, UNSAVED = range(80, 87)
CONFIG, FILE, REPLY_LIMIT, STATE_VERSION = range(96, 100)

KEY, NULL, TIME, ATTRS, CLEAR_KEY, CLEAR_TIME = (1 << bit for bit in range(6))

WINDOW, HEADER, NULL_HEADER, POSITION, PREVIOUS_KEY, UNION_INPUT, STATE_NAME = range(1, 8)

MAX_TIMER_TAG = 256

HEAD = struct.Struct("<BBHII")
I64 = struct.Struct("<q")
_U32 = struct.Struct("<I")
_SHAPE = struct.Struct("<BB2xII")
_ATTR = struct.Struct("<BI")
_WINDOW = struct.Struct("<qqI")

Frame = tuple[int, int, bytes | None, int, int]
"""A frame's index, tag and value, and where it starts and ends."""


def read(data: bytes, at: int = 0, index: int = 0) -> Iterator[Frame]:
    """The frames of a call, from the one at `at`, which has the number `index`."""
    shape, end = _SHAPE.unpack_from, len(data)
    while at < end:
        start = at
        tag, flags, key_size, size = shape(data, at)
        at += 12 + key_size + size
        if flags <= KEY:
            value: bytes | None = data[at - size : at]
        else:
            at += 8 if flags & TIME else 0
            value = None if flags & NULL else data[at - size : at]
            if flags & ATTRS:
                at += 4 + _U32.unpack_from(data, at)[0]
        yield index, tag, value, start, at
        index += 1


def details(data: bytes, at: int) -> tuple[bytes | None, int | None, bytes]:
    """The key, timestamp and attributes of the frame at `at`."""
    _, flags, key_size, size = _SHAPE.unpack_from(data, at)
    at += 12
    time, attrs = None, b""
    if flags & TIME:
        time = I64.unpack_from(data, at)[0]
        at += 8
    key = data[at : at + key_size] if flags & KEY else None
    if flags & ATTRS:
        at += key_size + size + 4
        attrs = data[at : at + _U32.unpack_from(data, at - 4)[0]]
    return key, time, attrs


def attributes(attrs: bytes) -> Iterator[tuple[int, bytes]]:
    """The tag and body of each attribute."""
    at = 0
    while at < len(attrs):
        tag, size = _ATTR.unpack_from(attrs, at)
        at += 5 + size
        yield tag, attrs[at - size : at]


def describe(context: Context, data: bytes, start: int) -> None:
    """Makes `context` that of the frame at `start`."""
    context.key_bytes, context.time, attrs = details(data, start)
    context.window = context.previous_key = None
    context.input_index = 0
    context.headers = headers = []
    for tag, body in attributes(attrs) if attrs else ():
        if tag == WINDOW:
            context.window = Window(*_WINDOW.unpack(body))
        elif tag == HEADER:
            split = 4 + _U32.unpack_from(body)[0]
            headers.append(Header(body[4:split].decode(errors="replace"), body[split:]))
        elif tag == NULL_HEADER:
            headers.append(Header(body.decode(errors="replace"), None))
        elif tag == PREVIOUS_KEY:
            context.previous_key = body.decode(errors="replace")
        elif tag == UNION_INPUT:
            context.input_index = _U32.unpack(body)[0]


def write(
    tag: int,
    index: int,
    value: bytes | None,
    key: bytes | None = None,
    time: int | None = None,
    attrs: bytes = b"",
    flags: int = 0,
) -> bytes:
    """A frame that answers input `index`."""
    if value is None:
        flags, value = flags | NULL, b""
    body = value
    if key is not None:
        flags, body = flags | KEY, key + body
    if time is not None:
        flags, body = flags | TIME, pack_time(time) + body
    if attrs:
        flags, body = flags | ATTRS, body + _U32.pack(len(attrs)) + attrs
    return HEAD.pack(tag, flags, index, len(key) if key else 0, len(value)) + body


def pack_time(time: int) -> bytes:
    try:
        return I64.pack(time)
    except struct.error:
        raise UnfitError("a time must be an int of epoch milliseconds that fits an i64") from None


def pack_headers(headers: Iterable[tuple[str, bytes | None]]) -> bytes:
    attrs = []
    for name, value in headers:
        if not isinstance(name, str) or not isinstance(value, bytes | None):
            raise UnfitError("a header must be a str name with a value of bytes or None")
        body = name.encode()
        if value is not None:
            body = _U32.pack(len(body)) + body + value
        attrs.append(_ATTR.pack(NULL_HEADER if value is None else HEADER, len(body)) + body)
    return b"".join(attrs)
