"""CSV, TSV and plain text. The header decides the separator, and the rest is read strictly."""

import codecs
import csv
import html
import io
import re
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, TextIO

import pandas as pd

from skactive.app._files.cells import TEXT, apply_where, as_arrow, concatenated, spelled_column
from skactive.app._files.exported import LABEL
from skactive.app._files.header import FIRST_ROWS, Row, find_header, is_prose, under_header
from skactive.app._files.table import MOST_CHARACTERS, MOST_ROWS, Table, cell_too_long, check_size

# Where two fit as well, the earlier one is less likely to be part of a column's name.
_SEPARATORS = "\t;,|"
_QUOTED_CELL = re.compile(rf'(?<![^{_SEPARATORS}\r\n ])"(?:[^"]++|"")++"')
_NEARLY_ALL = 0.9
_QUOTES_ADVICE = "If quotes are plain letters in this file, pass --quotes no."
# Spreadsheets run such text as a formula, unless it is a number or an apostrophe stands before it.
_FORMULA = re.compile(r"(?![-+]?[.,]*\d[\d.,]*([eE][-+]?\d+)?\Z)'*(\s*[=+\-@]|[\t\r])")
# A pattern in Arrow's syntax for the cells that may be such text, or may need quotes.
_NOT_PLAIN = r"""^([^!-~]|['=+@]|-$|-.*[^\d.]|-\D)|["\r\n,\t]"""
_ROWS_AT_ONCE = 50_000


def read_delimited(file: TextIO, options: Namespace, usual: str | None) -> Table:
    """Read a table. With no `usual` separator, the file may also be a text on each line."""
    csv.field_size_limit(MOST_CHARACTERS)
    start = file.read(MOST_CHARACTERS)
    separator = _separator(start, usual, options)
    if separator is None:
        return _read_lines(file)
    first = _first_rows(start, separator, options)
    header = first[find_header(first, options)][1] if first else []
    dialect = {
        "delimiter": separator,
        "strict": True,
        "quoting": csv.QUOTE_NONE if options.quotes == "no" else csv.QUOTE_MINIMAL,
        "skipinitialspace": any(cell.startswith(" ") for cell in header[1:]),
    }
    n_lines = sum(1 for _ in islice(_lines(file), 2 * MOST_ROWS))
    if n_lines > MOST_ROWS:  # counting rows takes no memory, and keeping them would
        check_size(sum(1 for _ in islice(_rows(file, dialect), MOST_ROWS + 2)) - 1)
    table = under_header(_rows(file, dialect), options, is_sheet=False)
    if separator == "\t" and not options.quotes and n_lines > table.cells.index[-1]:
        _refuse_quote_across_rows(file, dialect)
    if LABEL in table.cells:
        cells = table.cells.apply(partial(apply_where, "^'", _without_apostrophe))
        return Table(cells.rename(columns=_without_apostrophe), notes=table.notes)
    return table


def _lines(file: TextIO) -> TextIO:
    file.seek(0)
    return file


def _rows(file: TextIO, dialect: dict[str, Any]) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(_lines(file), **dialect), start=1):
            if "".join(cells).strip():
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            raise ValueError(f"{cell_too_long(number + 1)} Is a quote left open?") from error
        raise ValueError(
            f"Row {number + 1} has a quote that is not closed or not doubled. {_QUOTES_ADVICE}"
        ) from error


def _first_rows(start: str, separator: str, options: Namespace) -> list[Row]:
    """Return the first rows from the header's on, forgiving what a strict reading will report."""
    rows = _rows(io.StringIO(start, newline=""), {"delimiter": separator})
    return list(islice((it for it in rows if it[0] >= (options.header_row or 1)), FIRST_ROWS))


def _separator(start: str, usual: str | None, options: Namespace) -> str | None:
    """Return the separator that divides the header, or None for a text on each line.

    If several do, it is one under which most rows are as wide, with the header nearest the top.
    """
    if options.separator:
        return options.separator.replace("tab", "\t")
    is_list = usual is None and not options.header_row
    unquoted = start if options.quotes == "no" else _QUOTED_CELL.sub("cell", start)
    unquoted = html.unescape(unquoted.replace("&quot;", ""))  # &amp; ends in no separator
    ranks = {}
    for separator in _SEPARATORS:
        rows = _first_rows(unquoted, separator, options)
        if not rows:
            continue
        n_titles = find_header(rows, options)
        header, *body = [cells for _, cells in rows[n_titles:]]
        share = sum(len(cells) == len(header) for cells in body) / max(len(body), 1)
        # Texts in a single column may hold separators, but hardly all the same number.
        may_be_texts = n_titles or (is_list and separator != "\t")
        if len(header) > 1 and not (may_be_texts and (share < _NEARLY_ALL or is_prose(header))):
            ranks[separator] = (share >= 0.5, not is_prose(header), -n_titles, share)
    if usual == "\t" and usual in ranks and ranks[usual][0]:
        return usual
    return max(ranks, key=ranks.__getitem__, default=None if is_list else usual or ",")


def _refuse_quote_across_rows(file: TextIO, dialect: dict[str, Any]) -> None:
    """Refuse a quoted cell whose lines each look like a row.

    Many programs write TSV without quoting, and two stray quotes would then swallow rows.
    """
    for number, cells in _rows(file, dialect):
        lines = re.split("\r\n?|\n", "\t".join(cells))
        tabs = [line.count("\t") for line in lines if line]
        if len(tabs) > 1 and min(tabs) >= len(cells) - 1 > 0:
            raise ValueError(
                f"Row {number} opens a quote that closes lines later, though each of those "
                f"lines could be a row. {_QUOTES_ADVICE} Otherwise pass --quotes yes."
            )


def _read_lines(file: TextIO) -> Table:
    check_size(sum(1 for line in _lines(file) if line.strip()))
    lines = {at: line.rstrip("\r\n") for at, line in enumerate(_lines(file), 1) if line.strip()}
    note = "Each line is a text. If it is a table with a header, pass --header-row 1."
    return Table(pd.DataFrame({"text": pd.Series(lines, dtype=TEXT)}), notes=(note,))


def _without_apostrophe(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def write_delimited(table: Table, file: BinaryIO, separator: str) -> None:
    """Write what the csv module would. Arrow's own writer is as quick, but quotes every text."""

    def escaped(text: str) -> str:
        text = f"'{text}" if _FORMULA.match(text) else text
        needs_quotes = re.search(f'["\r\n{separator}]', text)
        return '"{}"'.format(text.replace('"', '""')) if needs_quotes else text

    def write(cells: pd.DataFrame) -> None:
        texts = (apply_where(_NOT_PLAIN, escaped, spelled_column(cells[name])) for name in cells)
        lines = concatenated(map(as_arrow, texts), separator).to_numpy(zero_copy_only=False)
        file.write("\r\n".join([*lines, ""]).encode())

    file.write(codecs.BOM_UTF8 if table.is_from_spreadsheet else b"")
    write(pd.DataFrame([list(table.cells)], dtype=object))
    for start in range(0, len(table.cells), _ROWS_AT_ONCE):
        write(table.cells.iloc[start : start + _ROWS_AT_ONCE])
