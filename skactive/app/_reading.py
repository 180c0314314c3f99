"""From a file to a table whose cells are as the file has them."""

import csv
import io
import json
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import chardet
import clevercsv
import pandas as pd
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError

from skactive.app._cells import EXPORTED, folded, restored, spelled
from skactive.app._terminal import listed, say

MOST_ROWS = 2_000_000
MOST_BYTES = 10**9
_DIALECT_SAMPLE = 30_000
_ONE_A_LINE = "JSON Lines has one whole object on each line, and no array around them."
_NEAR_TIE = 0.95
_ENCODINGS = [
    *["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"],
    *[f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))],
    *["gb18030", "big5"],
]


class Table(NamedTuple):
    """`cells` is indexed by the row's number in the file, for messages."""

    cells: pd.DataFrame
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    is_from_spreadsheet: bool = False


def read_table(path: Path, options: Namespace) -> Table:
    reader = _READERS.get(path.suffix.lower())
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    if reader is None:
        raise ValueError(f"The name of {path} must end in one of {', '.join(_READERS)}.")
    if not 0 < (size := path.stat().st_size) <= MOST_BYTES:
        raise ValueError(f"{path} is " + ("past the limit of 1 GB." if size else "empty."))
    try:
        table = reader(path, options)
        _check_shape(table.cells)
    except (ValueError, CalamineError, pyarrow.ArrowException) as error:
        raise ValueError(f"Cannot read {path}. {error}") from error
    return table


def _check_shape(cells: pd.DataFrame) -> None:
    if cells.empty:
        raise ValueError("It has no rows of data.")
    names = cells.columns.map(folded)
    if names.has_duplicates:
        repeated = cells.columns[names.duplicated()][0]
        raise ValueError(
            f"Two columns are named {repeated!r}. Rename one or, if the column names are on a "
            "later row, pass its number as --header-row."
        )


def _check_length(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise ValueError(f"It is past the limit of {MOST_ROWS:,} rows. Split it, or take a sample.")


def _encoding_of(data: bytes) -> str:
    guesses = chardet.detect_all(
        data, ignore_threshold=True, max_bytes=len(data), include_encodings=_ENCODINGS
    )
    close = _NEAR_TIE * guesses[0]["confidence"]
    names = [each["encoding"] or "utf-8" for each in guesses if each["confidence"] >= close]
    if names[1:] and len({data.decode(name, "replace") for name in names}) > 1:
        raise ValueError(
            f"It is not UTF-8, and its code page could be {' or '.join(names)}. Pass the right "
            "one as --encoding (Windows-1252 is Western European), or save it as UTF-8."
        )
    return names[0]


def _decoded(path: Path, encoding: str | None) -> tuple[str, str]:
    data = path.read_bytes()
    name = encoding or _encoding_of(data)
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"It is not {name} text ({error}). Save it as UTF-8, or name its --encoding."
        ) from error
    if not (encoding or name.lower().startswith("utf") or text.isascii()):
        say(f"Reading {path.name} as {name}. If its letters look wrong, pass --encoding.")
    return text, name.lower()


def _lines(text: str) -> Iterable[str]:
    return io.StringIO(text, newline="")


def _read_delimited(path: Path, options: Namespace) -> Table:
    text, encoding = _decoded(path, options.encoding)
    above = list(islice(_lines(text[:_DIALECT_SAMPLE]), max((options.header_row or 1) - 1, 0)))
    sample = text[sum(map(len, above)) :][:_DIALECT_SAMPLE]
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    separators = (options.separator or ",;\t|").replace("tab", "\t")
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(separators))
    separator = separators if options.separator else (dialect and dialect.delimiter) or usual
    # Many programs write tab-separated text with no quoting, and a quote is then a plain letter.
    is_unquoted = separator == "\t" and '"' in sample and dialect and not dialect.quotechar

    def reader() -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(
            _lines(text),
            delimiter=separator,
            quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=f"{separator} " in sample.partition("\n")[0],
            strict=True,
        )

    csv.field_size_limit(MOST_BYTES)
    rows: list[list[str]] = []
    try:
        if text.count("\n") + text.count("\r") > MOST_ROWS:  # counting is quicker than keeping
            _check_length(sum(1 for _ in islice(filter(None, reader()), MOST_ROWS + 2)) - 1)
        rows.extend(reader())
    except csv.Error as error:
        raise ValueError(
            f"Row {len(rows) + 1} has a quote that is not closed or not doubled ({error})."
        ) from error
    grid = pd.DataFrame(dict(enumerate(zip_longest(*rows, fillvalue=""))), dtype=object)
    cells = _under_header(grid, options.header_row or 1)
    if EXPORTED[0] in cells:
        cells = cells.map(restored).rename(columns=restored).astype(object)
    return Table(cells, is_from_spreadsheet=encoding not in ("utf-8", "ascii"))


def _read_workbook(path: Path, options: Namespace) -> Table:
    with pd.ExcelFile(path, engine="calamine") as book:
        sheet = options.sheet or book.sheet_names[0]
        if sheet not in book.sheet_names:
            raise ValueError(f"It has no sheet {sheet!r}, only {listed(book.sheet_names)}.")
        if not options.sheet and len(book.sheet_names) > 1:
            say(f"Reading the first sheet of {listed(book.sheet_names)}. --sheet picks another.")
        grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    return Table(_under_header(grid, options.header_row or 1), is_from_spreadsheet=True)


def _under_header(grid: pd.DataFrame, header_row: int) -> pd.DataFrame:
    """The rows below the header, without the blank rows and columns of a spreadsheet."""
    grid = grid.set_axis(grid.index + 1).loc[header_row:]
    filled = grid.map(lambda cell: not isinstance(cell, str) or cell.strip() != "").astype(bool)
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    if grid.empty:
        return grid
    header = grid.index[0]
    # The first column may have no name: pandas and R write their row numbers so.
    for column in grid.columns[1:]:
        if not filled.at[header, column]:
            row = filled[column].idxmax()
            raise ValueError(
                f"Row {row} has {spelled(grid.at[row, column])[:40]!r} in column {column + 1}, "
                f"which has no name in the header, row {header}. If a title stands above the "
                f"header, pass the header's number, such as --header-row {row}. Otherwise name "
                "the column, put quotes around texts that hold the separator, or pass --separator."
            )
    return grid.iloc[1:].set_axis([spelled(name) for name in grid.iloc[0]], axis=1)


def _read_json_lines(path: Path, options: Namespace) -> Table:
    text, _ = _decoded(path, options.encoding)
    _check_length(sum(1 for line in _lines(text) if line.strip()))
    records = {}
    for number, line in enumerate(_lines(text), start=1):
        if line.strip():
            try:
                records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"Line {number}: {error.msg}. {_ONE_A_LINE}") from error
            if not isinstance(records[number], dict):
                raise ValueError(f"Line {number} is no object. {_ONE_A_LINE}")
    return Table(pd.DataFrame(list(records.values()), index=list(records), dtype=object))


def _read_parquet(path: Path, options: Namespace) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        _check_length(file.metadata.num_rows)
        cells = file.read().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return Table(cells.set_axis(cells.index + 1))


_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _read_json_lines),
    ".parquet": _read_parquet,
}
