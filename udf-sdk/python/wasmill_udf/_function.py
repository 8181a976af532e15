"""What all kinds of function share: config, files and migration."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _frames
from ._failure import UnfitError
from ._hook import Call, Hook, kind
from ._records import Context, Files
from ._reply import Reply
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
    associative: bool = False
    on_timer: Call | None = None


class Function(ABC):
    """An exported function. It is made while the module is built, and opened in each instance."""

    def __init__(self, name: str, options: Options) -> None:
        self.manifest: dict[str, Any] = {"name": options.name or name}
        self._options = options
        self._hooks: list[Hook] = []
        self._shapes: dict[Any, Any] = {}
        self._context = Context()
        self._supplies: dict[type, object] = {Context: self._context}
        self._opener = options.open and self._with_config(Hook(options.open, 0, (Files,)))
        self._calls: dict[Hook, Call] = {}

    def _hook(self, call: Call, values: int, offers: tuple[type, ...] = (Context,)) -> Hook:
        hook = Hook(call, values, offers)
        self._hooks.append(hook if self._opener else self._with_config(hook))
        return hook

    def _with_config(self, hook: Hook) -> Hook:
        hook.check_config()
        for hint in hook.extras:
            if kind(hint) is None:
                self._shapes[hint] = Shapes(strict=True).of(hint)
        return hook

    def open(self, table: Any, files: Files) -> None:
        try:
            configs = {hint: shape(table) for hint, shape in self._shapes.items()}
        except MismatchError as mismatch:
            raise UnfitError(f"config: {mismatch}") from None
        if self._opener:
            made = self._opener.bind(lambda hint: files if hint is Files else configs[hint])()

        def supply(hint: Any) -> object:
            if special := kind(hint):
                return self._supplies[special]
            return made if self._opener else configs[hint]

        self._calls = {hook: hook.bind(supply) for hook in self._hooks}

    @abstractmethod
    def run(self, op: int, data: bytes, reply: Reply) -> None:
        """Answers any call but `OPEN`."""


class Stateful(Function):
    """A function whose state or accumulator the host keeps."""

    def _keep(self, state: Codec) -> None:
        self._state = state
        hooks = {
            old: self._hook(call, 1, ()) for old, call in (self._options.migrate or {}).items()
        }
        self._migrations = {old: (hook, Codec(hook.value(0))) for old, hook in hooks.items()}
        self.manifest.update(
            state=state.type,
            state_version=self._options.state_version,
            migrates_from=list(hooks),
            associative=self._options.associative,
        )

    def run(self, op: int, data: bytes, reply: Reply) -> None:
        if op == _frames.MIGRATE:
            self._migrate(data, reply)
        else:
            self._apply(op, data, reply)

    @abstractmethod
    def _apply(self, op: int, data: bytes, reply: Reply) -> None: ...

    def _migrate(self, data: bytes, reply: Reply) -> None:
        version = 0
        for index, tag, value, _, _ in _frames.read(data):
            if tag == _frames.STATE_VERSION and value:
                (version,) = _frames.I64.unpack(value)
            elif tag == _frames.STATE:
                try:
                    hook, old = self._migrations[version]
                    new, _ = self._state.settle(self._calls[hook](old.read(value)))
                    reply.add(_frames.write(_frames.STATE, index, new))
                except BaseException as error:
                    reply.fail(index, error)
