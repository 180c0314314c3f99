"""From a table to a file, in the format that its name ends in."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow
import pyarrow.parquet

from skactive.app._files.cells import spelled, spelled_column
from skactive.app._files.delimited import write_delimited
from skactive.app._files.json import write_json_array, write_json_lines
from skactive.app._files.references import write_references
from skactive.app._files.table import Table
from skactive.app._files.workbooks import write_xlsx
from skactive.app._terminal import progress


def formats_for(table: Table) -> list[str]:
    """Return the extensions under which this table can be written."""
    is_ris = len(table.references) == len(table.cells)
    return [extension for extension in WRITERS if is_ris or extension != ".ris"]


def check_output(path: Path, inputs: Iterable[Path | None], extensions: Iterable[str] = ()) -> None:
    """Refuse a path that cannot be written. By default it may end as any table does."""
    if path.suffix.lower() not in (extensions := extensions or WRITERS):
        raise ValueError(f"The name of {path} must end in one of {', '.join(extensions)}.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent}.")
    for each in inputs:
        if each and each.exists() and path.exists() and path.samefile(each):
            raise ValueError(f"{path} is an input, and is never overwritten. Pick another name.")


def write_table(table: Table, path: Path) -> None:
    replace_file(path, partial(WRITERS[path.suffix.lower()], table))


def replace_file(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Leave the old file or the whole new one, whatever happens. Its permissions stay."""
    target = path.resolve()
    partial_file = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with progress(f"Writing {path.name}"), partial_file.open("wb") as file:
            if target.exists():
                shutil.copymode(target, partial_file)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial_file.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial_file.unlink(missing_ok=True)


def _write_parquet(table: Table, file: BinaryIO) -> None:
    columns = {name: _with_one_type(table.cells[name]) for name in table.cells}
    pyarrow.parquet.write_table(pyarrow.table(columns), file)


def _with_one_type(column: pd.Series) -> pyarrow.Array:
    """Give the column one type. A workbook's empty cells are "", also among numbers."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return pyarrow.array(column)
    cells = [it if spelled(it) else None for it in column] if column.dtype == object else column
    with suppress(pyarrow.ArrowException, OverflowError, UnicodeError):
        array = pyarrow.array(cells)
        if "struct<>" not in str(array.type):  # Parquet cannot hold an empty JSON object
            return array
    return pyarrow.array([text or None for text in spelled_column(column)])


WRITERS: dict[str, Callable[[Table, BinaryIO], None]] = {
    ".csv": partial(write_delimited, separator=","),
    ".tsv": partial(write_delimited, separator="\t"),
    ".xlsx": write_xlsx,
    ".jsonl": write_json_lines,
    ".json": write_json_array,
    ".parquet": _write_parquet,
    ".ris": write_references,
}
