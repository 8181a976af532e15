"""What a function is told about a record, and what it can say about those that it emits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import EllipsisType
from typing import Generic, NamedTuple, TypeVar

T_co = TypeVar("T_co", covariant=True)

NO_WATERMARK = -(1 << 63)


class Header(NamedTuple):
    """One of a record's headers. Names may repeat."""

    name: str
    value: bytes | None


class Window(NamedTuple):
    """A time window, with its exclusive end and how often it has fired before for this key."""

    start: int
    end: int
    firing: int = 0


@dataclass(slots=True)
class Record(Generic[T_co]):
    """An output with more than a value. `...` inherits the input's key or time; None clears it."""

    value: T_co
    _: KW_ONLY
    key: str | bytes | EllipsisType | None = ...
    time: int | EllipsisType | None = ...
    headers: Iterable[tuple[str, bytes | None]] = ()


@dataclass(slots=True)
class Side:
    """A value or a `Record` for one of the decorator's named `outputs`."""

    output: str
    item: object


class Context:
    """What is known of the record in hand. The same object describes the next record too."""

    def __init__(
        self,
        *,
        key: str | bytes | None = None,
        time: int | None = None,
        window: Window | None = None,
        headers: Sequence[Header] = (),
        previous_key: str | None = None,
        input_index: int = 0,
        watermark: int = NO_WATERMARK,
        processing_time: int | None = None,
    ) -> None:
        self.key_bytes = key.encode() if isinstance(key, str) else key
        """The key's exact bytes."""
        self.time = time
        """The timestamp, in epoch milliseconds."""
        self.window = window
        """The window, in an aggregate's `result` or for a record that a window produced."""
        self.headers = headers
        """The record's headers, in their order."""
        self.previous_key = previous_key
        """The key that the record had before the step's `key_by` replaced it."""
        self.input_index = input_index
        """Which entry of the step's `input` list the record came by, counting from 0."""
        self.watermark = watermark
        """In `process`, how far event time has come. The smallest i64 before any watermark."""
        self.processing_time = processing_time
        """In `process`, the time that processing timers are measured against."""

    @property
    def key(self) -> str:
        """The key as text, which is empty if there is none."""
        return (self.key_bytes or b"").decode(errors="replace")


class Files:
    """The module's named `files`, as an `open` hook receives them."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    def text(self, name: str) -> str:
        """The file called `name` in the job, as UTF-8 text less a byte order mark."""
        try:
            return self.bytes(name).decode().removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            raise ValueError(f"file `{name}`: {error}") from None

    def bytes(self, name: str) -> bytes:
        """The bytes of the file called `name` in the job."""
        if name not in self._files:
            raise LookupError(f"the module has no file `{name}`; add it to `files`")
        return self._files[name]
