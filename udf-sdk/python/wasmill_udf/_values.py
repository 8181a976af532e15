"""Type hints as the ABI's value types."""

import dataclasses
import functools
import json
import struct
from collections.abc import Callable
from enum import Enum
from types import NoneType
from typing import Annotated, Any, NoReturn, TypeVar, Union

from ._failure import UnfitError
from ._shapes import JSON_MARK, Shapes, choices

T = TypeVar("T")

Json = Annotated[T, JSON_MARK]
"""`Json[int]` travels as JSON, where a bare `str`, `int` or `float` would not."""

NUMBERS = {"i64": "q", "f64": "d"}
"""The `struct` codes of the types that have a fixed size."""

_TYPES: dict[Any, str] = {str: "text", int: "i64", float: "f64", bytes: "bytes"}


class Codec:
    """Reads and writes the values of one hint. A null value is None on both sides."""

    def __init__(self, hint: Any) -> None:
        members = choices(hint)
        present = [member for member in members if member is not NoneType]
        if not present:
            raise UnfitError("None is not a type of value")
        self.hint: Any = Union[tuple(present)]  # noqa: UP007 - built from a list
        self.nullable = len(present) < len(members)
        self.type = _TYPES.get(self.hint, "json")
        decode, encode = self._pair()
        self.decode: Callable[[bytes], Any] = decode
        self.encode: Callable[[Any], bytes | None] = encode
        if self.nullable:
            self.encode = lambda value: None if value is None else encode(value)

    def read(self, data: bytes | None) -> Any:
        if data is not None:
            return self.decode(data)
        if self.nullable:
            return None
        raise UnfitError("the value is null; add `| None` to the hint to accept that")

    def settle(self, value: Any) -> tuple[bytes | None, Any]:
        """A state's bytes, and what they read back as. One that would not is refused now."""
        try:
            data = self.encode(value)
            return data, self.read(data)
        except UnfitError as error:
            raise UnfitError(f"the new state: {error}") from None

    def settle_migrated(self, value: Any) -> bytes | None:
        """The bytes of a state that a migration has made."""
        return self.settle(value)[0]

    def _pair(self) -> tuple[Callable[[bytes], Any], Callable[[Any], bytes]]:
        if self.type == "text":
            return _read_text, _write_text
        if self.type == "bytes":
            return bytes, _write_bytes
        if self.type == "json":
            shape = Shapes().of(self.hint)
            return lambda data: shape(read_json(data)), write_json
        return _number(self.type)


def _wrong(expected: str, value: object) -> UnfitError:
    return UnfitError(f"expected {expected}, got {type(value).__name__}")


def _read_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise UnfitError(f"the value is not UTF-8 at byte {error.start}") from None


def _write_text(value: object) -> bytes:
    if not isinstance(value, str):
        raise _wrong("str", value)
    return value.encode()


def _write_bytes(value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise _wrong("bytes", value)
    return bytes(value)


def _number(name: str) -> tuple[Callable[[bytes], Any], Callable[[Any], bytes]]:
    layout = struct.Struct("<" + NUMBERS[name])

    def decode(data: bytes) -> Any:
        if len(data) != 8:
            raise UnfitError(f"the value is not an {name}")
        return layout.unpack(data)[0]

    def encode(value: Any) -> bytes:
        try:
            return layout.pack(value)
        except (struct.error, OverflowError):
            if isinstance(value, int):
                raise UnfitError(f"the number does not fit in an {name}") from None
            raise _wrong("int" if name == "i64" else "float", value) from None

    return decode, encode


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


@functools.cache
def _field_names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def _simplify(value: Any) -> Any:
    """What to write for a value that `json` does not know."""
    cls: type = type(value)
    if dataclasses.is_dataclass(cls):
        return {name: getattr(value, name) for name in _field_names(cls)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, set | frozenset):
        # In an order of their own, so that equal sets give equal bytes.
        return sorted(value, key=repr)
    raise TypeError(f"it holds a {cls.__name__}")


_parse = json.JSONDecoder(parse_constant=_refuse_constant).decode
_print = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify
).encode


def read_json(data: bytes) -> Any:
    text = _read_text(data)
    try:
        return _parse(text)
    except ValueError as error:
        raise UnfitError(f"the value is not JSON: {error}") from None


def write_json(value: Any) -> bytes:
    try:
        return _print(value).encode()
    except (TypeError, ValueError) as error:
        raise UnfitError(f"the value cannot be written as JSON: {error}") from None
