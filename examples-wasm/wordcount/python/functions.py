"""Splits lines into words, and adds up counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import wasmill_udf as udf

# Words end at ASCII white space. `str.split` would also end them at a no-break space, for example.
WORD = re.compile(r"[^ \t\n\f\r]+")


@dataclass
class Config:
    """The step's `config` table."""

    lowercase: bool = False


@udf.flat_map
def split(line: str, config: Config) -> Iterator[tuple[str, int]]:
    """Yields each word as a key, with the value 1."""
    for word in WORD.findall(line.lower() if config.lowercase else line):
        yield word, 1


@udf.reduce(associative=True)
def add(total: int, count: int) -> int:
    return total + count
