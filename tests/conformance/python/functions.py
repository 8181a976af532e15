"""The functions that every SDK's conformance module has. `../basics.test.toml` tests them."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

import kinds  # noqa: F401 - importing it exports its functions
import states  # noqa: F401
import wasmill_udf as udf

WORD = re.compile(r"[^ \t\n\f\r]+")


@udf.map
def echo_text(value: str) -> str:
    return value


@udf.map
def echo_i64(value: int) -> int:
    return value


@udf.map
def echo_f64(value: float) -> float:
    return value


@udf.map
def echo_bytes(value: bytes) -> bytes:
    return value


@dataclass
class Config:
    greeting: str
    times: int = 1


@udf.flat_map
def greet(name: str, config: Config) -> Iterator[str]:
    """Emits before it fails, so that the SDK has something to take back."""
    logging.info("greeting %s", name)
    for _ in range(config.times):
        yield f"{config.greeting} {name}"
    if name == "bad":
        raise ValueError("asked to fail")
    if name == "crash":
        raise RuntimeError("asked to crash")
    while name == "spin":
        pass
    while name == "flood":
        yield "x" * 1024


@udf.map
def stamp(value: str, context: udf.Context) -> udf.Record[str]:
    """Emits `KEY@TIME` under the value as its key, a millisecond later."""
    time = context.time or 0
    return udf.Record(f"{context.key}@{time}", key=value, time=time + 1)


@udf.reduce
def join(joined: str, following: str) -> str:
    if following == "bad":
        raise ValueError("asked to fail")
    return f"{joined},{following}"


@udf.map
def bare(line: str) -> int:
    """The word count's loop without its output, as the benchmark's peer."""
    words = 0
    for _ in WORD.findall(line):
        words += 1
    return words
