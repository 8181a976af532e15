"""Write Wasmill's functions in Python.

    import wasmill_udf as udf

    @udf.flat_map
    def split(line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

A decorator exports a function and leaves it as it is, so tests call it without Wasm. Its type
hints give the types of its values, and say what each further parameter is.
"""

from ._decorators import aggregate, filter, flat_map, key, map, process, reduce
from ._keyed import Clock, State, Timer, Timers
from ._named import ListState, MapState, ValueState
from ._records import Context, Files, Header, Record, Side, Window
from ._values import Json

__all__ = [
    "Clock",
    "Context",
    "Files",
    "Header",
    "Json",
    "ListState",
    "MapState",
    "Record",
    "Side",
    "State",
    "Timer",
    "Timers",
    "ValueState",
    "Window",
    "aggregate",
    "filter",
    "flat_map",
    "key",
    "map",
    "process",
    "reduce",
]
