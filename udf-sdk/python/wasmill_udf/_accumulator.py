"""The accumulator of an aggregate that has named states among its fields."""

import dataclasses
import math
import typing
from collections.abc import Callable, Mapping
from typing import Any

from ._declarations import is_named
from ._failure import UnfitError
from ._named import NamedState
from ._shapes import Shapes, unalias
from ._values import Codec, read_json, write_json


def field_hints(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: unalias(hints[field.name]) for field in dataclasses.fields(cls)}


class AccumulatorCodec(Codec):
    """Keeps the plain fields as JSON. An accumulator that it makes has `states` for the others."""

    def __init__(self, cls: Any, states: Mapping[str, NamedState]) -> None:
        self._states = states
        self._plain = {name: hint for name, hint in field_hints(cls).items() if not is_named(hint)}
        self._shape = Shapes().of_class(cls, states)
        self._template = None
        if all(hint in (int, float) for hint in self._plain.values()):
            members = ",".join(f'"{name}":%a' for name in self._plain)
            self._template = f"{{{members}}}".encode()
        for field in dataclasses.fields(cls):
            make = field.default_factory
            default = make() if callable(make) and field.name in states else field.default
            if isinstance(default, NamedState) and default._store.count():
                raise UnfitError(f"a named state starts empty, so `{field.name}` must too")
        super().__init__(cls)

    def new(self) -> Any:
        return self._shape({})

    def settle(self, value: Any) -> tuple[bytes | None, Any]:
        for name, state in self._states.items():
            if getattr(value, name, None) is not state:
                raise UnfitError(f"`{name}` is a named state: change it, and do not replace it")
        # This runs after every record, and counts and sums need no JSON encoder.
        if self._template is not None:
            numbers = []
            for name, hint in self._plain.items():
                number = getattr(value, name)
                if type(number) is not hint or (hint is float and not math.isfinite(number)):
                    break
                numbers.append(number)
            else:
                return self._template % tuple(numbers), value
        return super().settle(value)

    def settle_migrated(self, value: Any) -> bytes | None:
        for name, state in self._states.items():
            given = getattr(value, name, None)
            if given is not state and isinstance(given, NamedState) and given._store.count():
                raise UnfitError(f"a migration cannot put anything into the named state `{name}`")
        return super().settle(value)[0]

    def _pair(self) -> tuple[Callable[[bytes], Any], Callable[[Any], bytes]]:
        return (
            lambda data: self._shape(read_json(data)),
            lambda value: write_json({name: getattr(value, name) for name in self._plain}),
        )
