"""Type hints, JSON and config."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Any, Literal, NewType, TypedDict

import pytest
import wasmill_udf as udf
from rig import Guest, RefusedError, module, reason
from wasmill_udf._failure import UnfitError
from wasmill_udf._values import Codec


class Color(Enum):
    RED = "red"


class Label(TypedDict):
    text: str


@dataclass
class Node:
    size: int
    weight: float = 0.0
    children: "list[Node]" = field(default_factory=list)
    color: Color | None = None
    mode: Literal["a", 1] = "a"
    span: tuple[int, str] = (0, "")
    tags: set[str] = field(default_factory=set)
    counts: Counter[int] = field(default_factory=Counter)
    labels: dict[str, Label] = field(default_factory=dict)
    derived: int = field(default=0, init=False)


def some_node(rng: random.Random, depth: int) -> Node:
    text = "".join(rng.choices('aé"\\\n😀', k=rng.randrange(5)))
    node = Node(
        rng.randrange(-(1 << 63), 1 << 63),
        rng.uniform(-1e300, 1e300),
        [some_node(rng, depth - 1) for _ in range(rng.randrange(depth))],
        rng.choice([None, Color.RED]),
        span=(depth, text),
        tags=set(text),
        counts=Counter(rng.choices(range(-3, 3), k=4)),
        labels={text: {"text": text}},
    )
    node.derived = rng.randrange(9)
    return node


@pytest.mark.parametrize("seed", range(20))
def test_json_reads_back_as_it_was(seed: int) -> None:
    node = some_node(random.Random(seed), 4)
    assert Codec(Node).settle(node)[1] == node


@pytest.mark.parametrize(
    ("hint", "name"),
    [
        (str | None, "text"),
        (NewType("UserId", int), "i64"),
        (Annotated[float, "metres"], "f64"),
        (bytes, "bytes"),
        (udf.Json[int], "json"),
        (bool, "json"),
        (int | str, "json"),
    ],
)
def test_a_hint_gives_the_value_type(hint: Any, name: str) -> None:
    assert Codec(hint).type == name


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (None, "the value is null"),
        (b"\xff", "not UTF-8 at byte 0"),
        (b"{} x", "the value is not JSON: Extra data"),
        (b'{"size":1,"weight":NaN}', "NaN is no JSON number"),
        (b"null", "expected an object, got null"),
        (b"{}", "missing key `size`"),
        (b'{"size":1.0}', "`size`: expected an integer, got a float"),
        (b'{"size":true}', "`size`: expected an integer, got a boolean"),
        (b'{"size":1,"children":[{"size":"1"}]}', "`children.0.size`: expected an integer"),
        (b'{"size":1,"mode":true}', '`mode`: expected one of ["a", 1]'),
        (b'{"size":1,"span":[1]}', "`span`: expected 2 items, got 1"),
        (b'{"size":1,"labels":{"a":{}}}', "`labels.a`: missing key `text`"),
    ],
)
def test_a_value_that_does_not_fit_is_explained(data: bytes | None, expected: str) -> None:
    with pytest.raises(UnfitError) as caught:
        Codec(Node).read(data)
    assert expected in str(caught.value)


def test_further_members_are_ignored_by_a_dataclass_and_kept_by_a_dict() -> None:
    assert Codec(Node).read(b'{"size":1,"more":2}') == Node(1)
    assert Codec(Label).read(b'{"text":"","more":2}') == {"text": "", "more": 2}


def test_json_null_is_no_null_value() -> None:
    assert Codec(Any).settle(None) == (b"null", None)
    assert Codec(Label | None).settle(None) == (None, None)


@dataclass
class Config:
    greeting: str
    label: Label | None = None


def load(files: udf.Files, config: Config) -> str:
    return config.greeting + files.text("ending")


@udf.map(open=load, name="hail")
def greet(name: str, pattern: str) -> list[str]:
    return [pattern, name]


def test_open_makes_the_parameter_of_config_and_files() -> None:
    guest = Guest(greet, {"greeting": "hi"}, ending="\ufeff!".encode())
    assert guest.manifest["name"] == "hail"
    assert json.loads(guest.send(b"you")[0].value or b"") == ["hi!", "you"]
    assert "null" in reason(guest.send(None))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, "config: missing key `greeting`"),
        ({"greeting": 1}, "config: `greeting`: expected a string, got an integer"),
        ({"greting": ""}, "config: unknown key `greting`, expected `greeting`, `label`"),
        ({"greeting": "", "label": {"text": "", "x": 1}}, "`label`: unknown key `x`"),
        ({"greeting": ""}, "the module has no file `ending`"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(config: object, expected: str) -> None:
    with pytest.raises(RefusedError, match=expected):
        Guest(greet, config)


@udf.map
def unhinted(value) -> str:  # type: ignore[no-untyped-def]
    return str(value)


@udf.flat_map
def single(value: str) -> str:
    return value


@udf.map
def streaming(value: str) -> Iterator[str]:
    yield value


@udf.map
def imaginary(value: complex) -> str:
    return str(value)


@udf.filter
def tuned(value: str, shortest: int = 3) -> bool:
    return len(value) >= shortest


@udf.filter
def stateful(_value: str, state: udf.State[int]) -> bool:
    return state.value is None


@udf.reduce
def mixed(total: int, text: str) -> int:
    return total + len(text)


@udf.process
def deaf(time: int, timers: udf.Timers) -> None:
    timers.set(udf.Clock.EVENT, time)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (unhinted, "`value` of `unhinted` needs a type hint"),
        (single, "hint `Iterator"),
        (streaming, "a generator is a `flat_map`"),
        (imaginary, "has no JSON form"),
        (tuned, "`shortest` of `tuned` would be the config"),
        (stateful, "`stateful` cannot take a State"),
        (mixed, "two values of one type"),
        (deaf, "needs `on_timer`"),
    ],
)
def test_a_wrong_definition_fails_the_build(target: Any, expected: str) -> None:
    with pytest.raises(UnfitError, match=f"^test_values.{target.__name__}: .*{expected}"):
        module(target)
