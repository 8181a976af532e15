"""What a `process` function keeps for each key."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, NamedTuple, TypeVar

from ._frames import MAX_TIMER_TAG, pack_time

T = TypeVar("T")


@dataclass
class State(Generic[T]):
    """The one value that the host keeps for the current key.

    Assign to `value` or change it in place. None means that the key has no state.
    """

    value: T | None = None


class WatchedState(State[Any]):
    """The `State` that a job supplies. It notes what the function does with `value`."""

    def __init__(self) -> None:
        self.held: Any = None
        self.is_read = self.is_assigned = False

    @property
    def value(self) -> Any:
        self.is_read = True
        return self.held

    @value.setter
    def value(self, value: Any) -> None:
        self.held, self.is_assigned = value, True


class Clock(Enum):
    """Which time a timer follows: the records' own, which the watermark moves, or the machine's."""

    EVENT = 0
    PROCESSING = 1


class Timer(NamedTuple):
    """A timer of one key. Two timers with the same fields are the same timer."""

    clock: Clock
    time: int
    tag: str = ""


class Timers:
    """Sets and cancels the current key's timers. Setting a timer twice makes it fire once."""

    def __init__(self) -> None:
        # The last word on each timer, in the order of first mention: True to set, False to cancel.
        self._changes: dict[Timer, bool] = {}

    def set(self, clock: Clock, time: int, tag: str = "") -> None:
        """Calls `on_timer` when `clock` reaches `time`, in epoch milliseconds."""
        self._changes[_checked(clock, time, tag)] = True

    def cancel(self, clock: Clock, time: int, tag: str = "") -> None:
        """Cancels the timer that was set with the same arguments, if there is one."""
        self._changes[_checked(clock, time, tag)] = False

    def pending(self) -> list[Timer]:
        """The timers that were set and not cancelled, for a unit test."""
        return [timer for timer, is_set in self._changes.items() if is_set]


def _checked(clock: Clock, time: int, tag: str) -> Timer:
    """Fails at the caller's line, where writing the timer's frame would fail later."""
    if not isinstance(clock, Clock):
        raise TypeError("a timer's clock is Clock.EVENT or Clock.PROCESSING")
    if not isinstance(tag, str) or len(tag.encode()) > MAX_TIMER_TAG:
        raise ValueError(f"a timer's tag is text of at most {MAX_TIMER_TAG} bytes")
    pack_time(time)
    return Timer(clock, time, tag)
