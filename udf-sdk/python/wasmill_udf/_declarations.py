"""The named states that a function's type hints declare."""

from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from ._failure import UnfitError
from ._named import KINDS, MapState, NamedState, ValueState
from ._requests import MERGED, Channel, HostStore
from ._shapes import JSON_MARK, choices
from ._values import Codec


def is_named(hint: Any) -> bool:
    """Whether the hint is that of a named state."""
    return (get_origin(hint) or hint) in KINDS


def stored_codec(hint: Any) -> Codec:
    """For what a named state holds. The host keeps no null, so None needs that of JSON."""
    return Codec(Annotated[hint, JSON_MARK] if NoneType in choices(hint) else hint)


class Declaration:
    """A named state, which is the function's `number`th."""

    def __init__(self, number: int, name: str, hint: Any) -> None:
        self._number, self.name = number, name
        self._class: type[NamedState] = get_origin(hint) or hint
        is_map = self._class is MapState
        if len(get_args(hint)) != (2 if is_map else 1):
            example = f"{self._class.__name__}[{'str, int' if is_map else 'int'}]"
            raise UnfitError(f"`{name}` needs the type of what it holds, as in `{example}`")
        *keys, value = get_args(hint)
        self._keys = Codec(keys[0] if is_map else bytes)
        if self._keys.nullable or self._keys.type not in ("text", "bytes", "i64"):
            raise UnfitError(f"the keys of `{name}` must be str, bytes or int")
        if self._class is ValueState and NoneType in choices(value):
            raise UnfitError(f"leave `| None` out of `{name}`: its value is None until it is set")
        self.values = stored_codec(value)
        self.manifest: dict[str, Any] = {
            "name": name,
            "kind": KINDS[self._class],
            "type": self.values.type,
            **({"key": self._keys.type} if is_map else {}),
        }

    def connect(self, channel: Channel, is_merged: bool = False) -> NamedState:
        """The object that stands for this state of whichever key is at hand."""
        state = self._class()
        number = self._number + (MERGED if is_merged else 0)
        state._store = HostStore(channel, number, self.name, self._keys, self.values)
        return state
