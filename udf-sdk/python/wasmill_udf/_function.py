"""What all kinds of function share: config, files and migration."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _frames
from ._declarations import Declaration, is_named, stored_codec
from ._failure import UnfitError
from ._hook import Call, Hook, kind
from ._named import NamedState
from ._records import Context, Files
from ._reply import Reply
from ._requests import Channel
from ._shapes import MismatchError, Shapes
from ._values import Codec


@dataclass
class Options:
    """The arguments of a decorator."""

    name: str | None = None
    """The name to export, if not the function's own."""
    open: Call | None = None
    """Takes the config and `Files` in each instance. Its result replaces the config."""
    outputs: Mapping[str, Any] | None = None
    """The hint of each named output."""
    state_version: int = 1
    migrate: Mapping[int, Call] | None = None
    """For each older `state_version`, what makes a state of this version from one of that."""
    migrate_states: Mapping[int, Mapping[str, Call]] | None = None
    """The same as `migrate` for the values in named states, by the state's name."""
    associative: bool = False
    on_timer: Call | None = None


class Function(ABC):
    """An exported function. It is made while the module is built, and opened in each instance."""

    def __init__(self, name: str, options: Options) -> None:
        self.manifest: dict[str, Any] = {"name": options.name or name}
        self.channel = Channel()
        self._options = options
        self._hooks: list[Hook] = []
        self._shapes: dict[Any, Any] = {}
        self._context = Context()
        self._supplies: dict[type, object] = {Context: self._context}
        self._named: dict[str, NamedState] = {}
        self._opener = options.open and self._with_config(Hook(options.open, 0, (Files,)))
        self._calls: dict[Hook, Call] = {}

    def _hook(self, call: Call, values: int, offers: tuple[type, ...] = (Context,)) -> Hook:
        hook = Hook(call, values, offers)
        self._hooks.append(hook if self._opener else self._with_config(hook))
        return hook

    def _with_config(self, hook: Hook) -> Hook:
        hook.check_config()
        for hint in hook.extras.values():
            if kind(hint) is None:
                self._shapes[hint] = Shapes(strict=True).of(hint)
        return hook

    def open(self, table: Any, files: Files) -> None:
        try:
            configs = {hint: shape(table) for hint, shape in self._shapes.items()}
        except MismatchError as mismatch:
            raise UnfitError(f"config: {mismatch}") from None
        if self._opener:
            made = self._opener.bind(lambda _, hint: files if hint is Files else configs[hint])()

        def supply(name: str, hint: Any) -> object:
            if is_named(hint):
                return self._named[name]
            if special := kind(hint):
                return self._supplies[special]
            return made if self._opener else configs[hint]

        self._calls = {hook: hook.bind(supply) for hook in self._hooks}

    @abstractmethod
    def run(self, op: int, data: bytes, reply: Reply) -> None:
        """Answers any call but `OPEN`."""


class Stateful(Function):
    """A function whose state or accumulator the host keeps, and perhaps named states."""

    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name, options)
        self._declared: dict[str, Declaration] = {}

    def _declare(self, hints: Mapping[str, Any]) -> None:
        """Makes a named state of each parameter or field whose hint asks for one."""
        for name, hint in hints.items():
            if is_named(hint):
                self._declared[name] = Declaration(len(self._declared), name, hint)
                self._named[name] = self._declared[name].connect(self.channel)

    def _keep(self, state: Codec) -> None:
        """Sets the type of the plain state, once the named ones are declared."""
        self._state = state
        plain, named = self._options.migrate or {}, self._options.migrate_states or {}
        self._migrations: dict[tuple[int, str | None], tuple[Hook, Codec]] = {}
        for version, call in plain.items():
            self._add_migration(version, None, call)
        for version, calls in named.items():
            for name, call in calls.items():
                if name not in self._declared:
                    raise UnfitError(f"`{name}` in `migrate_states` is none of its named states")
                self._declared[name].manifest["migrates"] = True
                self._add_migration(version, name, call)
        self.manifest.update(
            state=state.type,
            state_version=self._options.state_version,
            migrates_from=list({**plain, **named}),
            associative=self._options.associative,
        )
        if self._declared:
            self.manifest["states"] = [each.manifest for each in self._declared.values()]

    def _add_migration(self, version: int, name: str | None, call: Call) -> None:
        hook = self._hook(call, 1, ())
        hint = hook.value(0)
        if name is not None:
            old = stored_codec(hint)
        else:
            old = self._state if hint is self._state.hint else Codec(hint)
        self._migrations[version, name] = hook, old

    def run(self, op: int, data: bytes, reply: Reply) -> None:
        if op == _frames.MIGRATE:
            self._migrate(data, reply)
        else:
            self._apply(op, data, reply)

    @abstractmethod
    def _apply(self, op: int, data: bytes, reply: Reply) -> None: ...

    def _migrate(self, data: bytes, reply: Reply) -> None:
        version = 0
        for index, tag, value, start, _ in _frames.read(data):
            if tag == _frames.STATE_VERSION and value:
                (version,) = _frames.I64.unpack(value)
            elif tag == _frames.STATE:
                attrs = dict(_frames.attributes(_frames.details(data, start)[2]))
                name = attrs[_frames.STATE_NAME].decode() if _frames.STATE_NAME in attrs else None
                try:
                    new = self._migrated(version, name, value)
                    reply.add(_frames.write(_frames.STATE, index, new))
                except BaseException as error:
                    reply.fail(index, error)

    def _migrated(self, version: int, name: str | None, value: bytes | None) -> bytes | None:
        """The new bytes of the plain state, or of a value in the named state `name`."""
        codec = self._state if name is None else self._declared[name].values
        if migration := self._migrations.get((version, name)):
            hook, old = migration
            return codec.settle_migrated(self._calls[hook](old.read(value)))
        try:
            codec.read(value)
        except UnfitError as error:
            what = "the state" if name is None else f"`{name}`"
            raise UnfitError(f"{what} of version {version} needs a migration: {error}") from None
        return value
