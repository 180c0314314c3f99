"""JSON arrays and JSON Lines: one object for each row."""

import json
import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

import numpy as np
import pandas as pd

from skactive.app._files.cells import is_missing, spelled
from skactive.app._files.table import MOST_NESTING, Table, check_size

_TOO_DEEP = f"is past the limit of {MOST_NESTING} levels of nesting."
_SHAPES = "A .jsonl file has one object on each line, and a .json file one array of objects."


def read_json_lines(file: TextIO, options: Namespace) -> Table:
    check_size(sum(1 for line in file if line.strip()))
    file.seek(0)
    lines = ((number, line) for number, line in enumerate(file, start=1) if line.strip())
    return _as_table(((at, _parsed(line, f"Line {at}")) for at, line in lines), "Line")


def read_json_array(file: TextIO, options: Namespace) -> Table:
    records = _parsed(file.read(), "It")
    if not isinstance(records, list):
        raise ValueError(f"It is no array. {_SHAPES}")
    records = [{"text": each} if isinstance(each, str) else each for each in records]
    return _as_table(enumerate(records, start=1), "Item")


def _parsed(text: str, place: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except RecursionError as error:
        raise ValueError(f"{place} {_TOO_DEEP}") from error
    except json.JSONDecodeError as error:
        line = f" on line {error.lineno}" if error.lineno > 1 else ""
        raise ValueError(f"{place} is not valid JSON{line}: {error.msg}. {_SHAPES}") from error
    except ValueError as error:
        raise ValueError(f"{place} has a number too long to read. Put it in quotes.") from error


def _as_table(records: Iterable[tuple[int, Any]], noun: str) -> Table:
    rows, names = {}, set[str]()
    for number, record in records:
        if not isinstance(record, dict):
            raise ValueError(f"{noun} {number} is no object. {_SHAPES}")
        if _is_too_deep(record):
            raise ValueError(f"{noun} {number} {_TOO_DEEP}")
        rows[number] = record
        names.update(record)
        check_size(len(rows), len(names))
    return Table(pd.DataFrame(list(rows.values()), index=list(rows), dtype=object))


def _is_too_deep(record: dict) -> bool:
    level: list[Any] = [record]
    for _ in range(MOST_NESTING):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for values in children for each in values if isinstance(each, dict | list)]
        if not level:
            return False
    return True


def write_json_lines(table: Table, file: BinaryIO) -> None:
    file.writelines(line + b"\n" for line in _objects(table.cells))


def write_json_array(table: Table, file: BinaryIO) -> None:
    file.write(b"[\n" + b",\n".join(_objects(table.cells)) + b"\n]\n")


def _objects(cells: pd.DataFrame) -> Iterator[bytes]:
    for row in zip(*(cells[name].tolist() for name in cells), strict=True):
        # NaN is what pandas puts where a record lacked a key.
        record = {
            name: _as_json(cell)
            for name, cell in zip(cells.columns.tolist(), row, strict=True)
            if not (isinstance(cell, float) and math.isnan(cell))
        }
        line = json.dumps(record, ensure_ascii=False, allow_nan=False)
        yield line.encode("utf-8", "backslashreplace")


def _as_json(value: Any) -> Any:
    """Turn what JSON has no notation for, such as a date or infinity, into text or null."""
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        return {name: _as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_json(each) for each in value]
    return None if is_missing(value) else spelled(value)
