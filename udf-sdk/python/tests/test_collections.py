"""Named states behave like a `list` and a `dict`, in memory and through the host alike."""

import random
from collections.abc import Callable
from typing import Any

import pytest
import wasmill_udf as udf
from host_states import HostStates
from wasmill_udf._declarations import Declaration
from wasmill_udf._failure import UnfitError
from wasmill_udf._requests import Channel

Make = Callable[[Any], Any]


def with_host(hint: Any) -> tuple[Any, HostStates]:
    declaration, channel = Declaration(0, "kept", hint), Channel()
    host = HostStates([declaration.manifest])
    host.begin([(b"k", b"")])
    channel.send = host.answer
    return declaration.connect(channel), host


@pytest.fixture(params=["memory", "host"])
def make(request: pytest.FixtureRequest) -> Make:
    return lambda hint: hint() if request.param == "memory" else with_host(hint)[0]


def outcome(action: Callable[..., object], *args: object) -> object:
    try:
        return action(*args)
    except LookupError as error:
        return type(error)


BOUNDS = [None, -99, -20, -19, -3, -1, 0, 1, 5, 19, 20, 99, 1 << 70]
SLICES = [
    slice(start, stop, step) for start in BOUNDS for stop in BOUNDS for step in (None, 3, -1, -4)
]


def test_a_list_is_read_like_pythons(make: Make) -> None:
    model, items = list(range(100, 120)), make(udf.ListState[int])
    assert not items
    items += model
    for index in [*SLICES, *range(-22, 22), 1 << 70]:
        assert outcome(items.__getitem__, index) == outcome(model.__getitem__, index), index
    assert (105 in items, 5 in items, items.index(107), items.count(107)) == (True, False, 7, 1)
    for _ in range(3):
        items.extend(items)
    assert items == model * 8
    assert list(reversed(items)) == model[::-1] * 8


def test_a_list_is_trimmed_to_a_slice(make: Make) -> None:
    for part in SLICES[::4]:
        model, items = list(range(20)), make(udf.ListState[int])
        items.extend(model)
        items.trim(part.start, part.stop)
        assert items == model[part], part


def test_a_list_loses_items_only_at_its_ends(make: Make) -> None:
    for part in SLICES:
        model, items = list(range(20)), make(udf.ListState[int])
        items.extend(model)
        del model[part]
        if model in (list(range(len(model))), list(range(20 - len(model), 20))):
            del items[part]
            assert items == model, part
        else:
            with pytest.raises(ValueError, match="only at its start or its end"):
                del items[part]
    items = make(udf.ListState[str])
    items.extend("abc")
    assert [items.pop(0), items.pop(), items.pop(), outcome(items.pop)] == [*"acb", IndexError]


def test_a_lists_iterator_sees_changes(make: Make) -> None:
    def walk(items: Any) -> list[int]:
        items.extend(range(30))
        seen = []
        for item in items:
            seen.append(item)
            if item == 3:
                del items[:2]
            elif item == 29:
                items.append(77)
        return seen

    assert walk(make(udf.ListState[int])) == walk([])


KEYS: dict[type, list[Any]] = {
    int: [-(1 << 63), *range(-20, 300, 9)],
    str: ["", "é", "😀", "\uffff", *map(str, range(30))],
    bytes: [b"", *(bytes([byte]) for byte in range(0, 256, 8))],
}


@pytest.mark.parametrize("key_type", KEYS)
def test_a_map_agrees_with_a_dict(make: Make, key_type: Any) -> None:
    rng = random.Random(1)
    model: dict[Any, int] = {}
    entries = make(udf.MapState[key_type, int])
    without_value = ["__getitem__", "__delitem__", "__contains__", "get", "pop"]
    with_value = ["__setitem__", "setdefault"]
    for number in range(300):
        key = rng.choice(KEYS[key_type])
        name = rng.choice([*without_value, *with_value * 2])
        args = [key, number] if name in with_value else [key]
        assert outcome(getattr(entries, name), *args) == outcome(getattr(model, name), *args)
        ordered = sorted(model.items())
        assert list(entries.items()) == list(zip(entries, entries.values(), strict=True)) == ordered
        assert list(entries.items_from(key)) == [entry for entry in ordered if entry[0] >= key]
        assert len(entries) == len(model)
    assert entries == model
    assert list(reversed(entries)) == sorted(model, reverse=True)
    assert (None in entries, entries.get(1.5), outcome(entries.pop, ())) == (False, None, KeyError)
    entries.clear()
    assert not entries


def test_a_map_may_be_changed_while_it_is_iterated(make: Make) -> None:
    entries = make(udf.MapState[int, str])
    entries.update(dict.fromkeys(range(6), "old"))
    seen = []
    for key, value in entries.items():
        seen.append((key, value))
        del entries[key]
        if key == 1:
            del entries[2]
            entries.update({-1: "behind", 4: "new", 9: "ahead"})
    assert seen == [(0, "old"), (1, "old"), (3, "old"), (4, "new"), (5, "old"), (9, "ahead")]
    assert entries == {-1: "behind"}


def test_a_value_is_a_copy_until_it_is_assigned(make: Make) -> None:
    state = make(udf.ValueState[list[int]])
    assert state.value is None
    state.value = given = [1]
    given.append(2)
    state.value.append(3)
    assert state == udf.ValueState([1])
    state.value += [4]
    assert repr(state) == "ValueState([1, 4])"
    state.value = None
    assert state == udf.ValueState()


def test_lists_and_maps_may_hold_none(make: Make) -> None:
    items, entries = make(udf.ListState[int | None]), make(udf.MapState[str, str | None])
    items.extend([None, 1])
    entries["a"] = None
    assert (items, entries["a"], "a" in entries) == ([None, 1], None, True)


def test_an_operation_is_one_request() -> None:
    entries, map_host = with_host(udf.MapState[str, bool])
    entries["a"] = True
    assert (entries["a"], "b" in entries, len(entries)) == (True, False, 1)
    del entries["a"]
    assert [code for _, code in map_host.requests] == [1, 0, 0, 3, 2]
    items, list_host = with_host(udf.ListState[str])
    items.extend("ab")
    assert (items[1], items[0:2]) == ("b", ["a", "b"])
    items.trim(1)
    assert [code for _, code in list_host.requests] == [5, 5, 6, 6, 7]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        (1, [], "a key of `kept`: expected str, got int"),
        ("\ud800", [], "a key of `kept`: .*surrogates"),
        ("é" * 16385, [], "a key of `kept` has more than 32768 bytes"),
        ("a", ["1"], "a value of `kept`: `0`: expected an integer, got a string"),
        ("a", None, "a value of `kept`: expected an array, got null"),
    ],
    ids=range(5),
)
def test_what_does_not_fit_never_reaches_the_host(key: Any, value: Any, expected: str) -> None:
    entries, host = with_host(udf.MapState[str, list[int]])
    with pytest.raises(UnfitError, match=expected):
        entries[key] = value
    assert host.requests == []
