"""The host's side of the requests on named states, for `rig`. It undoes nothing."""

import struct
from typing import Any

# Fewer than any request asks for, as when an answer has reached its size.
MOST_IN_AN_ANSWER = 7


class HostStates:
    def __init__(self, declared: list[dict[str, Any]]) -> None:
        self._declared = declared
        self.held: dict[tuple[bytes, str], Any] = {}
        """The list or dict of bytes for each owner and state's name."""
        self.requests: list[tuple[int, int]] = []
        """The input and code of each request of the last call."""
        self._owners: list[tuple[bytes, bytes]] = []

    def begin(self, owners: list[tuple[bytes, bytes]]) -> None:
        """Starts a call. For each frame: whose states it has, and whose a `MERGE` brings."""
        self._owners, self.requests = owners, []

    def answer(self, request: bytes) -> bytes:
        code, number, index = struct.unpack_from("<BBH", request)
        assert not self.requests or self.requests[-1][0] <= index
        self.requests.append((index, code))
        is_merged, state = number >> 7, self._declared[number & 127]
        place = self._owners[index][is_merged], state["name"]
        held = self.held.setdefault(place, [] if state["kind"] == "list" else {})
        if code == 3:
            return struct.pack("<Q", len(held))
        if code == 4:
            held.clear()
            return b""
        if state["kind"] == "list":
            return on_list(held, code, request[4:])
        return on_map(held, code, request[4:], state.get("key") == "i64")


def on_list(items: list[bytes], code: int, body: bytes) -> bytes:
    if code == 6:
        start, most = struct.unpack("<QI", body)
        return sized(items[start:][: min(most, MOST_IN_AN_ANSWER)])
    if code == 5:
        items.append(body)
    else:
        assert code == 7
        items[:] = items[slice(*struct.unpack("<QQ", body))]
    return b""


def on_map(entries: dict[bytes, bytes], code: int, body: bytes, has_numbers: bool) -> bytes:
    def order(key: bytes) -> Any:
        return struct.unpack("<q", key) if has_numbers else key

    if code == 0:
        return b"\1" + entries[body] if body in entries else b""
    if code == 2:
        return b"" if entries.pop(body, None) is None else b"\1"
    (number,), rest = struct.unpack_from("<I", body), body[4:]
    if code == 1:
        entries[rest[:number]] = rest[number:]
        return b""
    assert code == 8
    keys = sorted(entries, key=order)
    if rest != b"\0":
        keys = [key for key in keys if order(key) >= order(rest[1:]) and b"\2" + key != rest]
    page = keys[: min(number, MOST_IN_AN_ANSWER)]
    return sized([part for key in page for part in (key, entries[key])])


def sized(parts: list[bytes]) -> bytes:
    return b"".join(struct.pack("<I", len(part)) + part for part in parts)
