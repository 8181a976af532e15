"""Functions that take one record at a time."""

import random
import struct
from collections.abc import Iterator
from typing import Any

import pytest
import wasmill_udf as udf
from rig import ERROR, RECORD, WATERMARK, Frame, Guest, answers, attr, i64, reason
from wasmill_udf._reply import FloodError

seen: list[dict[str, Any]] = []
script: list[Any] = []


@udf.filter
def observe(value: bytes | None, context: udf.Context) -> bool:
    seen.append({"value": value, **vars(context)})
    return True


@udf.flat_map(outputs={"notes": str})
def play(_line: str) -> Iterator[tuple[str, int] | udf.Record[int] | udf.Side]:
    for item in script:
        if isinstance(item, BaseException):
            raise item
        yield item


@udf.flat_map
def flood(text: str) -> Iterator[tuple[str, int]]:
    while True:
        yield text, 1


def played(*items: object, limit: int = 1 << 20, records: int = 1) -> list[Frame]:
    script[:] = items
    return Guest(play, limit=limit).send(*[b""] * records)


@pytest.mark.parametrize("seed", range(20))
def test_any_frame_is_read_and_a_filter_forwards_it_whole(seed: int) -> None:
    rng = random.Random(seed)

    def maybe(value: Any) -> Any:
        return rng.choice([None, value])

    frames = [
        Frame(
            rng.choice([RECORD, RECORD, WATERMARK, 200]),
            maybe(rng.randbytes(rng.randrange(300))),
            maybe(rng.randbytes(rng.randrange(3))),
            maybe(rng.randrange(-(1 << 63), 1 << 63)),
            maybe(attr(77, rng.randbytes(rng.randrange(9)))),
            rng.randrange(1 << 16),
        )
        for _ in range(300)
    ]
    records = [each._replace(input=at) for at, each in enumerate(frames) if each.tag == RECORD]
    seen.clear()
    assert Guest(observe).call(*frames) == records
    assert [(s["value"], s["key_bytes"], s["time"]) for s in seen] == [r[1:4] for r in records]


def test_attributes_reach_the_context_of_their_own_record_only() -> None:
    attrs = attr(1, struct.pack("<qqI", -5, 5, 2)) + attr(2, b"\1\0\0\0ab") + attr(3, b"a")
    attrs += attr(4, bytes(12)) + attr(5, b"old") + attr(6, b"\3\0\0\0")
    seen.clear()
    Guest(observe).call(Frame(RECORD, attrs=attrs), Frame(RECORD))
    names = ["window", "headers", "previous_key", "input_index"]
    assert [[each[name] for name in names] for each in seen] == [
        [udf.Window(-5, 5, 2), [("a", b"b"), ("a", None)], "old", 3],
        [None, [], None, 0],
    ]


def test_pairs_are_written_whatever_their_size() -> None:
    rng = random.Random(1)
    numbers = [-(1 << 63), (1 << 63) - 1, 0, -1]
    pairs = [("".join(rng.choices("aé€\0", k=size)), rng.choice(numbers)) for size in range(200)]
    assert played(*pairs, records=2) == [
        Frame(RECORD, i64(number), key.encode(), input=at) for at in (0, 1) for key, number in pairs
    ]


def test_a_record_sets_or_clears_what_it_would_inherit() -> None:
    assert played(
        udf.Record(1),
        udf.Record(2, key=b"\xff", time=-7, headers=[("a", b"b"), ("c", None)]),
        udf.Record(3, key=None, time=None),
        udf.Side("notes", udf.Record("x", key="")),
    ) == [
        Frame(RECORD, i64(1)),
        Frame(RECORD, i64(2), b"\xff", -7, attr(2, b"\1\0\0\0ab") + attr(3, b"c")),
        Frame(RECORD, i64(3), clears=48),
        Frame(1, b"x", b""),
    ]


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (("a", 1 << 63), "the output: the number does not fit in an i64"),
        (("a", 1.5), "the output: expected int, got float"),
        (("a", None), "the output: expected int, got NoneType"),
        ((5, 1), "the output: expected str or bytes as the key, got int"),
        (("\ud800", 1), "surrogates not allowed"),
        (udf.Record(1, time=1 << 63), "a time must be an int"),
        (udf.Side("other", "x"), "`other` is not among the decorator's `outputs`"),
        (udf.Side("notes", 1), "the output: expected str, got int"),
        (SystemExit(3), "SystemExit: 3"),
        (KeyboardInterrupt(), "KeyboardInterrupt"),
        (ValueError("\ud800"), "ValueError: \\ud800"),
        (ModuleNotFoundError(name="wave"), "add `import wave` at the top level"),
    ],
)
def test_a_failure_takes_back_the_output_and_names_the_line(item: object, expected: str) -> None:
    reply = played(("first", 1), udf.Side("notes", "x"), item)
    assert expected in reason(reply)
    assert (reply[0].key or b"").startswith(b"play at test_records.py:")


def test_output_that_was_taken_back_does_not_count_against_the_limit() -> None:
    reply = played(*[("key", 1)] * 40, ValueError(), limit=1000, records=3)
    assert answers(reply) == [(at, ERROR, None) for at in range(3)]


@pytest.mark.parametrize("size", [1, 500])
def test_a_flood_ends_the_call(size: int) -> None:
    with pytest.raises(FloodError):
        Guest(flood, limit=10_000).send(b"x" * size)


def divide(number: int) -> int:
    return 1 // number


@udf.map
def risky(number: int) -> int:
    if number < 0:
        return risky(number)
    try:
        return divide(number)
    except ZeroDivisionError as error:
        raise ValueError("no zero") from error


@udf.map
def nested(number: int) -> int:
    return divide(number)


def test_a_traceback_has_the_users_frames_with_their_source() -> None:
    (error,) = Guest(nested).send(i64(0))
    inner, outer = divide.__code__.co_firstlineno + 1, nested.__code__.co_firstlineno + 2
    assert (error.key or b"").decode().split("\n") == [
        f"divide at test_records.py:{inner}: return 1 // number",
        f"nested at test_records.py:{outer}: return divide(number)",
    ]


def test_recursion_fails_one_record_with_a_short_traceback() -> None:
    deep, zero, fine = Guest(risky).send(i64(-1), i64(0), i64(1))
    assert reason([deep]).startswith("RecursionError")
    assert (deep.key or b"").count(b"\n") < 3
    assert reason([zero]).startswith("ValueError: no zero (caused by ZeroDivisionError")
    assert fine == Frame(RECORD, i64(1), input=2)
