"""The decorators. Each works bare or with options, and returns what it was given."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ._fold import Aggregate, Reduce
from ._function import Function, Options
from ._hook import Call
from ._module import EXPORTS, Export
from ._process import Process
from ._stateless import Filter, FlatMap, Map

F = TypeVar("F", bound=Call)
P = ParamSpec("P")


class Decorator(Generic[P]):
    """Exports a function of one kind. `options` has the signature of the options that it takes."""

    def __init__(self, make: Callable[[Any, Options], Function], options: Callable[P, Options]):
        self._make, self._options = make, options

    @overload
    def __call__(self, target: F, /) -> F: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Callable[[F], F]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and callable(args[0]) and not kwargs:
            return self._export(args[0], Options())
        options = self._options(*args, **kwargs)
        return lambda target: self._export(target, options)

    def _export(self, target: F, options: Options) -> F:
        EXPORTS.append(Export(self._make, target, options))
        return target


def _plain_options(*, name: str | None = None, open: Call | None = None) -> Options:
    return Options(name, open)


def _emitting_options(
    *, name: str | None = None, open: Call | None = None, outputs: Mapping[str, Any] | None = None
) -> Options:
    return Options(name, open, outputs)


def _reduce_options(
    *,
    name: str | None = None,
    open: Call | None = None,
    associative: bool = False,
    state_version: int = 1,
    migrate: Mapping[int, Call] | None = None,
) -> Options:
    return Options(name, open, None, state_version, migrate, associative=associative)


def _aggregate_options(
    *,
    name: str | None = None,
    open: Call | None = None,
    outputs: Mapping[str, Any] | None = None,
    associative: bool = False,
    state_version: int = 1,
    migrate: Mapping[int, Call] | None = None,
    migrate_states: Mapping[int, Mapping[str, Call]] | None = None,
) -> Options:
    return Options(name, open, outputs, state_version, migrate, migrate_states, associative)


def _process_options(
    *,
    on_timer: Call | None = None,
    name: str | None = None,
    open: Call | None = None,
    outputs: Mapping[str, Any] | None = None,
    state_version: int = 1,
    migrate: Mapping[int, Call] | None = None,
    migrate_states: Mapping[int, Mapping[str, Call]] | None = None,
) -> Options:
    return Options(name, open, outputs, state_version, migrate, migrate_states, on_timer=on_timer)


flat_map = Decorator(FlatMap, _emitting_options)
"""Exports a generator that yields any number of outputs for a record."""

map = Decorator(Map, _emitting_options)
"""Exports a function that returns one output for a record. A job runs it as a `flat_map`."""

filter = Decorator(Filter, _plain_options)
"""Exports a function that says whether to keep a record. A job runs it as a `flat_map`."""

key = Decorator(Map, _plain_options)
"""Exports a function that returns a record's key, for `key_by = { function = "..." }`."""

reduce = Decorator(Reduce, _reduce_options)
"""Exports a function that folds two values into one of the same type."""

aggregate = Decorator(Aggregate, _aggregate_options)
"""Exports a dataclass that is an accumulator, with `add`, `result` and perhaps `merge`."""

process = Decorator(Process, _process_options)
"""Exports a generator that has a `State`, named states and `Timers` for each key."""
