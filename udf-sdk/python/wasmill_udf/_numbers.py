"""The quick way through a `reduce` of i64 or f64.

Calls into `struct` are most of the time that a frame takes in Wasm. Since all values have eight
bytes, one call can read a value with the head of the next frame, or a state with its first record.
"""

import contextlib
import struct
from typing import Any

from ._frames import KEY, NULL, RECORD, STATE, TIME
from ._hook import Call
from ._values import NUMBERS, Codec

# A frame's tag and flags, read as one number.
_STATE = STATE | KEY << 8
_NO_STATE = STATE | (KEY | NULL) << 8
_PLAIN = RECORD | KEY << 8
_TIMED = RECORD | (KEY | TIME) << 8
_END = 0xFFFF
_HEAD = "H2xI"
_SHORT_KEYS = 128


class NumberFold:
    def __init__(self, codec: Codec) -> None:
        code = NUMBERS[codec.type]
        self._codec = codec
        self._step = struct.Struct(f"<{code}{_HEAD}").unpack_from
        self._answer = struct.Struct(f"<BxH4xI{code}").pack
        # From a run's start to the head after its first record, by the size of its key.
        self._openings = {
            (has_state, time_size): [
                struct.Struct(
                    f"<{12 + size}x{code if has_state else ''}"
                    f"{_HEAD}{4 + time_size + size}x{code}{_HEAD}"
                ).unpack_from
                for size in range(_SHORT_KEYS)
            ]
            for has_state in (False, True)
            for time_size in (0, 8)
        }

    def fold(self, call: Call, scan: bool, data: bytes, parts: list[bytes]) -> tuple[int, int]:
        """Answers runs up to the first that has a failure or an unusual frame in it.

        Returns where that run starts, and its index, for the general way to go on from there.
        """
        data += b"\xff" * 16
        head, size = struct.unpack_from(f"<{_HEAD}", data)
        first = 12 + size + (8 if head == _STATE else 0)
        time_size = 8 if data[first + 1 : first + 2] == bytes([KEY | TIME]) else 0
        record, stride = (_TIMED if time_size else _PLAIN), 20 + time_size
        resumed, fresh = self._openings[True, time_size], self._openings[False, time_size]
        step, answer, check, cls = self._step, self._answer, self._codec.encode, self._codec.hint
        low, high = cls(-(1 << 29)), cls(1 << 29)
        start = index = 0
        mark = len(parts)
        total: Any
        with contextlib.suppress(BaseException):
            while True:
                if head == _STATE:
                    total, shape, key_size, value, head, following = resumed[size](data, start)
                    if shape != record or key_size != size:
                        break
                    total = call(total, value)
                    at = start + size + size + stride + 12
                elif head == _NO_STATE:
                    shape, key_size, total, head, following = fresh[size](data, start)
                    if shape != record or key_size != size:
                        break
                    at = start + size + size + stride + 4
                else:
                    break
                # `at` is where the value of the record number `last` is.
                size, last = following, index + 1
                while True:
                    if type(total) is not cls or not low < total < high:
                        check(total)
                    if head != record:
                        break
                    if scan:
                        parts.append(answer(STATE, last, 8, total))
                    at += stride + size
                    value, head, size = step(data, at)
                    total = call(total, value)
                    last += 1
                if head != _STATE and head != _NO_STATE and head != _END:
                    break
                parts.append(answer(STATE, last, 8, total))
                start, index, mark = at + 8, last + 1, len(parts)
        del parts[mark:]
        return start, index
