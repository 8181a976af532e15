"""One of the user's callables, and what its type hints ask for."""

import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any, get_origin

from ._failure import UnfitError
from ._keyed import State, Timer, Timers
from ._named import KINDS
from ._records import Context, Files
from ._shapes import has_members, unalias

Call = Callable[..., Any]

_SPECIAL = (Context, Files, State, Timer, Timers, *KINDS)


class Hook:
    """A callable whose first `values` parameters are values, and the rest are told by hint."""

    def __init__(self, call: Call, values: int, offers: tuple[type, ...] = ()) -> None:
        self._call = call
        self.name: str = call.__name__
        if inspect.iscoroutinefunction(call) or inspect.isasyncgenfunction(call):
            raise UnfitError(f"`{self.name}` cannot be async")
        self._hints = typing.get_type_hints(call, include_extras=True)
        parameters = inspect.signature(call).parameters.values()
        for each in parameters:
            if each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                raise UnfitError(f"`{each.name}` of `{self.name}` must be a plain parameter")
        self._names = [each.name for each in parameters]
        if len(self._names) < values:
            raise UnfitError(f"`{self.name}` needs at least {values} parameter(s)")
        self._values = values
        self.extras = {name: self._hint(name) for name in self._names[values:]}
        for hint in self.extras.values():
            if kind(hint) is not None and kind(hint) not in offers:
                raise UnfitError(f"`{self.name}` cannot take a {hint.__name__}")

    def value(self, position: int) -> Any:
        """The hint of a parameter."""
        return self._hint(self._names[position])

    def returns(self) -> Any:
        """The hint of the result."""
        return self._hint("return")

    def takes(self, special: type) -> bool:
        return any(kind(hint) is special for hint in self.extras.values())

    def check_config(self) -> None:
        """Refuses a parameter that could never be given a config table."""
        for name, hint in self.extras.items():
            is_table = has_members(hint) or (get_origin(hint) or hint) in (dict, Mapping, Any)
            if kind(hint) is None and not is_table:
                raise UnfitError(
                    f"`{name}` of `{self.name}` would be the config, "
                    "which must be a dataclass, a TypedDict or a dict"
                )

    def bind(self, supply: Callable[[str, Any], object]) -> Call:
        """The callable with only its values left to give. `supply` takes a name and a hint."""
        call, extras = self._call, [supply(*extra) for extra in self.extras.items()]
        if not extras:
            return call
        if self._values == len(extras) == 1:
            # The commonest case, at a third of the cost of a call with stars.
            (extra,) = extras
            return lambda value: call(value, extra)
        return lambda *values: call(*values, *extras)

    def _hint(self, name: str) -> Any:
        if name not in self._hints:
            what = "the result" if name == "return" else f"`{name}`"
            raise UnfitError(f"{what} of `{self.name}` needs a type hint")
        return unalias(self._hints[name])


def kind(hint: Any) -> type | None:
    """Which of the SDK's own classes a hint names. Any other parameter is the config."""
    cls: type = get_origin(hint) or hint
    return cls if cls in _SPECIAL else None
