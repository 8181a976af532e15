"""Drives the SDK as the host does, with frame code of its own."""

import json
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from host_states import HostStates
from wasmill_udf._module import EXPORTS, Module

APPLY, SCAN, RESULT, MIGRATE = 1, 2, 3, 4
RECORD, WATERMARK, CLOCK = 0, 64, 67
STATE, MERGE, TIMER, CANCEL, ERROR, DEFER, UNSAVED = range(80, 87)


class Frame(NamedTuple):
    tag: int
    value: bytes | None = b""
    key: bytes | None = None
    time: int | None = None
    attrs: bytes | None = None
    input: int = 0
    clears: int = 0


class RefusedError(Exception):
    """What `OPEN` answered."""


def i64(number: int) -> bytes:
    return number.to_bytes(8, "little", signed=True)


def attr(tag: int, body: bytes) -> bytes:
    return bytes([tag]) + len(body).to_bytes(4, "little") + body


def run(key: bytes, state: bytes | None, *events: str | Frame) -> list[Frame]:
    """A key's state and its events, of which a text is a record."""
    frames = [Frame(RECORD, each.encode()) if isinstance(each, str) else each for each in events]
    return [Frame(STATE, state, key), *frames]


def encode(frames: Iterable[Frame]) -> bytes:
    data = b""
    for tag, value, key, time, attrs, index, _ in frames:
        present = [key is not None, value is None, time is not None, attrs is not None]
        flags = sum(1 << bit for bit, is_set in enumerate(present) if is_set)
        data += struct.pack("<BBHII", tag, flags, index, len(key or b""), len(value or b""))
        data += (b"" if time is None else i64(time)) + (key or b"") + (value or b"")
        data += b"" if attrs is None else struct.pack("<I", len(attrs)) + attrs
    return data


def decode(data: bytes) -> list[Frame]:
    def take(size: int) -> bytes:
        nonlocal data
        assert size <= len(data)
        taken, data = data[:size], data[size:]
        return taken

    frames = []
    while data:
        tag, flags, index, key_size, size = struct.unpack("<BBHII", take(12))
        time = struct.unpack("<q", take(8))[0] if flags & 4 else None
        key = take(key_size) if flags & 1 else None
        value = None if flags & 2 else take(size)
        attrs = take(struct.unpack("<I", take(4))[0]) if flags & 8 else None
        frames.append(Frame(tag, value, key, time, attrs, index, flags & 48))
    assert [frame.input for frame in frames] == sorted(frame.input for frame in frames)
    return frames


def module(*targets: object) -> Module:
    return Module(export for export in EXPORTS if export.target in targets)


class Guest:
    """An instance with one function open."""

    def __init__(
        self, target: object, config: object = None, limit: int = 1 << 20, **files: bytes
    ) -> None:
        self._module = module(target)
        self.manifest: dict[str, Any] = json.loads(self._module.manifest())["functions"][0]
        self.states = HostStates(self.manifest.get("states", []))
        self._module.connect(self.states.answer)
        table = json.dumps(config or {}).encode()
        named = [Frame(97, content, name.encode()) for name, content in files.items()]
        if refusal := self.call(Frame(96, table), Frame(98, i64(limit)), *named, op=0):
            raise RefusedError(reason(refusal))

    def call(self, *frames: Frame, op: int = APPLY) -> list[Frame]:
        owners, key = [], b""
        for frame in frames:
            if frame.tag == STATE or op == RESULT:
                key = frame.key or b""
            owners.append((key, frame.key or b""))
        self.states.begin(owners)
        return decode(self._module.call(0, op, encode(frames)))

    def send(self, *values: bytes | None) -> list[Frame]:
        return self.call(*(Frame(RECORD, value) for value in values))


def reason(reply: list[Frame]) -> str:
    """The text of a reply that is one error."""
    (frame,) = reply
    assert frame.tag == ERROR
    return (frame.value or b"").decode()


def answers(reply: list[Frame]) -> list[tuple[int, int, bytes | None]]:
    """Each frame's input, tag and value, with no value for an error."""
    return [(each.input, each.tag, None if each.tag == ERROR else each.value) for each in reply]
