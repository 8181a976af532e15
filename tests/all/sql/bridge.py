"""Runs the SQL on standard input in DuckDB, and prints a line of JSON for each query.

A line is an array of arrays: the names of the columns, and then each row. A float is written with
an exponent, and an exact number never is.
"""

import json
import math
import sys
from decimal import Decimal

import duckdb


def to_json(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.17e}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{to_json(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, allow_nan=False)


def main() -> None:
    # The wheel has all the extensions that the tests use, so none may be downloaded.
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    for statement in database.extract_statements(sys.stdin.buffer.read().decode()):
        try:
            rows = database.execute(statement).fetchall()
        except duckdb.Error as error:
            sys.exit(f"{error}\nin: {statement.query}")
        if statement.type == duckdb.StatementType.SELECT:
            print(to_json([[column[0] for column in database.description], *rows]))


if __name__ == "__main__":
    main()
