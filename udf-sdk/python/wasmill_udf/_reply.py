"""A call's reply."""

from . import _failure
from ._frames import ERROR, write


class FloodError(BaseException):
    """The reply has passed `max_output`. It ends the whole call, not one record."""


class Reply:
    """The frames so far, and how many more bytes there may be."""

    __slots__ = ("parts", "room")

    def __init__(self, limit: int) -> None:
        self.parts: list[bytes] = []
        self.room = limit

    def add(self, frame: bytes) -> None:
        self.parts.append(frame)
        self.room -= len(frame)
        if self.room < 0:
            raise FloodError

    def fail(self, index: int, error: BaseException, mark: int | None = None) -> None:
        """Fails input `index`, and takes back the parts from `mark` on."""
        if isinstance(error, FloodError):
            raise error
        if mark is not None:
            self.room += sum(map(len, self.parts[mark:]))
            del self.parts[mark:]
        reason = _failure.reason(error) + _failure.advice(error)
        trace = "\n".join(_failure.trace(error))
        # The host keeps no more of a reason than this.
        self.parts.append(write(ERROR, index, _bytes(reason[:8192]), _bytes(trace) or None))


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
