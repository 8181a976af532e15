"""Checks parsed JSON against a type hint, and builds the dataclasses that the hint names."""

import dataclasses
import json
import typing
from collections import Counter, abc
from collections.abc import Callable, Mapping
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

from ._failure import UnfitError
from ._named import KINDS

Shape = Callable[[Any], Any]
"""Makes a hint's value of parsed JSON, or raises `MismatchError`."""

JSON_MARK = "wasmill_udf.Json"
_NAMES: dict[type, str] = {
    NoneType: "null",
    bool: "a boolean",
    int: "an integer",
    float: "a float",
    str: "a string",
    list: "an array",
    dict: "an object",
}
_SCALARS = (str, int, float, bool)
_ARRAYS = {list: list, abc.Sequence: list, tuple: tuple, set: set, frozenset: frozenset}
_OBJECTS = {dict: dict, abc.Mapping: dict, Counter: Counter}


class MismatchError(UnfitError):
    """JSON of another shape than the hint's. It gathers its path on the way out."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str] = []

    def __str__(self) -> str:
        place = f"`{'.'.join(reversed(self.path))}`: " if self.path else ""
        return f"{place}{self.args[0]}"


def unalias(hint: Any) -> Any:
    """The hint behind a NewType, a `type` statement or an annotation other than `Json`."""
    if get_origin(hint) is Annotated and JSON_MARK not in hint.__metadata__:
        return unalias(hint.__origin__)
    if isinstance(hint, typing.NewType):
        return unalias(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":
        return unalias(hint.__value__)
    return NoneType if hint is None else hint


def choices(hint: Any) -> list[Any]:
    """The members of a union, or the hint alone."""
    hint = unalias(hint)
    if get_origin(hint) in (typing.Union, UnionType):
        return [choice for member in get_args(hint) for choice in choices(member)]
    return [hint]


def has_members(hint: Any) -> bool:
    """Whether the hint is a dataclass or a TypedDict."""
    return dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__")


class Shapes:
    """Makes shapes. Strict ones refuse the members of an object that its class does not have."""

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self._classes: dict[type, Shape] = {}

    def of(self, hint: Any) -> Shape:
        hint = unalias(hint)
        origin, args = get_origin(hint) or hint, get_args(hint)
        if hint in (Any, object):
            return lambda value: value
        if origin is Annotated or _marker(hint):
            return self.of(args[0])
        if len(members := choices(hint)) > 1:
            return _union([self.of(member) for member in members])
        if origin is Literal:
            return _one_of([(arg, arg) for arg in args])
        if isinstance(hint, type) and issubclass(origin, Enum):
            return _one_of([(member.value, member) for member in origin])
        if has_members(hint):
            return self._classes.get(hint) or self.of_class(hint, {})
        if origin is tuple and args and args[-1] is not ...:
            return _tuple([self.of(arg) for arg in args])
        if origin in _ARRAYS:
            item = args[0] if args else Any
            return _array(_ARRAYS[origin], self.of(item), _unchanged(item))
        if origin in _OBJECTS:
            key, item = (*args, int)[:2] if args else (str, Any)
            return _object(_OBJECTS[origin], _key(key), self.of(item), _unchanged(item))
        if hint is float:
            return lambda value: float(value) if type(value) is int else _expect(float, value)
        if hint in _NAMES:
            return lambda value: value if type(value) is hint else _expect(hint, value)
        if origin in KINDS:
            raise UnfitError(
                f"a {origin.__name__} must itself be a parameter of a process function "
                "or a field of an aggregate"
            )
        raise UnfitError(f"{hint} has no JSON form; use a dataclass, a TypedDict or plain values")

    def of_class(self, cls: Any, supplied: Mapping[str, object]) -> Shape:
        """The shape of a class with members. Those that are `supplied` are not in the JSON."""
        members: dict[str, Shape] = {}
        hints = typing.get_type_hints(cls, include_extras=True)
        is_dict = not dataclasses.is_dataclass(cls)
        fields = () if is_dict else dataclasses.fields(cls)
        needed = _required_keys(cls, hints) if is_dict else _required_fields(cls)
        needed = [name for name in needed if name not in supplied]
        later = [field.name for field in fields if not field.init]
        strict = self._strict

        def shape(value: Any) -> Any:
            _expect(dict, value)
            if strict and (unknown := [name for name in value if name not in members]):
                known = ", ".join(f"`{name}`" for name in members) or "none"
                raise MismatchError(f"unknown key `{unknown[0]}`, expected {known}")
            for name in needed:
                if name not in value:
                    raise MismatchError(f"missing key `{name}`")
            given = {**value} if is_dict else {**supplied}
            for name, member in members.items():
                if name in value:
                    given[name] = _within(name, member, value[name])
            if is_dict:
                return given
            if not later:
                return cls(**given)
            rest = {name: given.pop(name) for name in later if name in given}
            made = cls(**given)
            for name, item in rest.items():
                object.__setattr__(made, name, item)
            return made

        # Known before its members are, since they may refer to the class itself.
        self._classes[cls] = shape
        for name in hints if is_dict else [field.name for field in fields]:
            if name not in supplied:
                members[name] = self.of(hints[name])
        return shape


def _marker(hint: Any) -> str | None:
    """Which of a TypedDict's markers wraps the hint. By name, as Python 3.10 has none of them."""
    name = getattr(get_origin(hint), "_name", None)
    return name if name in ("Required", "NotRequired", "ReadOnly") else None


def _required_keys(cls: Any, hints: dict[str, Any]) -> list[str]:
    # `__required_keys__` misses the markers in hints that are strings.
    return [
        name
        for name, hint in hints.items()
        if _marker(hint) == "Required"
        or (name in cls.__required_keys__ and _marker(hint) != "NotRequired")
    ]


def _required_fields(cls: Any) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(cls)
        if field.init and field.default is field.default_factory is dataclasses.MISSING
    ]


def _expect(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise MismatchError(f"expected {_NAMES[kind]}, got {_NAMES[type(value)]}")
    return value


def _within(place: object, shape: Shape, value: Any) -> Any:
    try:
        return shape(value)
    except MismatchError as mismatch:
        mismatch.path.append(str(place))
        raise


def _union(shapes: list[Shape]) -> Shape:
    def shape(value: Any) -> Any:
        problems = []
        for choice in shapes:
            try:
                return choice(value)
            except MismatchError as mismatch:
                problems.append(str(mismatch))
        raise MismatchError(", or ".join(problems))

    return shape


def _one_of(options: list[tuple[Any, Any]]) -> Shape:
    def shape(value: Any) -> Any:
        for spelling, meaning in options:
            if type(value) is type(spelling) and value == spelling:
                return meaning
        raise MismatchError(f"expected one of {json.dumps([option[0] for option in options])}")

    return shape


def _tuple(shapes: list[Shape]) -> Shape:
    def shape(value: Any) -> Any:
        if len(_expect(list, value)) != len(shapes):
            raise MismatchError(f"expected {len(shapes)} items, got {len(value)}")
        return tuple(_within(at, shapes[at], item) for at, item in enumerate(value))

    return shape


def _unchanged(hint: Any) -> frozenset[type]:
    """The types that the hint's shape passes as they are, so that many can be checked in C."""
    hint = unalias(hint)
    return frozenset(_NAMES if hint is Any else [hint] if hint in _SCALARS else [])


def _array(make: Any, item_shape: Shape, unchanged: frozenset[type]) -> Shape:
    def shape(value: Any) -> Any:
        if unchanged.issuperset(map(type, _expect(list, value))):
            return make(value)
        return make([_within(at, item_shape, item) for at, item in enumerate(value)])

    return shape


def _object(make: Any, key: Shape, item_shape: Shape, unchanged: frozenset[type]) -> Shape:
    def shape(value: Any) -> Any:
        _expect(dict, value)
        if key is str and unchanged.issuperset(map(type, value.values())):
            return make(value)
        return make({key(name): _within(name, item_shape, item) for name, item in value.items()})

    return shape


def _key(hint: Any) -> Shape:
    def integer(name: str) -> int:
        try:
            return int(name)
        except ValueError:
            raise MismatchError(f"expected an integer as the key `{name}`") from None

    if unalias(hint) not in (str, int, Any):
        raise UnfitError(f"the keys of a JSON object are str or int, not {hint}")
    return integer if unalias(hint) is int else str
