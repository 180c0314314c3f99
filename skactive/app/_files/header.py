"""From the rows of a sheet or a delimited file to named columns."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, dropwhile, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skactive.app._files.cells import as_series, spelled, spelled_column, tidied_column
from skactive.app._files.table import Table, check_size
from skactive.app._terminal import listed

Row = tuple[int, Sequence[Any]]  # its number in the file, and its cells
FIRST_ROWS = 50
_MOST_TITLE_ROWS = 10
# Small batches are gone again before Python's garbage collector has to look at them twice.
_ROWS_IN_A_BATCH = 256


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def find_header(rows: list[Row], options: Namespace) -> int:
    """Return the header's position among the first rows that are not blank.

    It is the first row, unless a title stands above a wider table: rows of one cell, or narrow
    rows that a blank line sets apart.
    """
    if options.header_row or options.no_header:
        return 0
    for at in range(1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        (before, _), (number, cells), (after, _) = rows[at - 1 : at + 2]
        is_wider = all(_width(title) < _width(cells) for _, title in rows[:at])
        are_names = all(isinstance(it, str) and any(map(str.isalpha, it)) for it in cells)
        if before + 1 < number == after - 1 and is_wider and are_names and not is_prose(cells):
            return at
    n_filled = [sum(map(is_filled, cells)) for _, cells in rows]
    first = rows[0][1]
    wide = [at for at, count in enumerate(n_filled[:_MOST_TITLE_ROWS]) if count > 1]
    # pandas leaves the name of its row numbers blank, so ",text" is a header.
    if not wide or wide[0] == 0 or (len(first) == 2 and not is_filled(first[0])):
        return 0
    header = wide[0]
    # Excel takes a first line such as "sep=;" for an instruction.
    stands_apart = rows[header][0] > rows[header - 1][0] + 1 or first[0] == "sep="
    is_wide = [
        count > 1 or len(cells) > len(first) or stands_apart
        for count, (_, cells) in zip(n_filled[header + 1 :], rows[header + 1 :], strict=True)
    ]
    if sum(is_wide) <= len(is_wide) / 2 or is_prose(rows[header][1]):
        return 0
    return header


def _width(cells: Sequence[Any]) -> int:
    return max((at for at, cell in enumerate(cells, start=1) if is_filled(cell)), default=0)


def is_prose(cells: Sequence[Any]) -> bool:
    """Tell whether the cells are rather one sentence, cut at its commas."""
    return all(isinstance(cell, str) and cell.startswith(" ") for cell in cells[1:])


def under_header(rows: Iterator[Row], options: Namespace, *, is_sheet: bool) -> Table:
    """Return the table below the header.

    `rows` holds no blank rows. In a sheet, unlike a delimited file, they may be of any length.
    """
    rows = dropwhile(lambda row: row[0] < (options.header_row or 1), rows)
    first = list(islice(rows, FIRST_ROWS))
    if not first:
        raise ValueError("It has no rows of data.")
    position = find_header(first, options)
    number, header = first[position]
    check_size(1, sum(map(is_filled, header)))
    names = [""] * len(header) if options.no_header else [spelled(cell) for cell in header]
    below = first[position + (not options.no_header) :]
    notes = [f"Row {number} is the header, and what is above it a title."] if position else []
    if not options.header_row:
        names, n_more = _survey_header(names, [cells for _, cells in below[:2]])
        notes += [f"Row {at} is part of the header." for at, _ in below[:n_more]]
        below = below[n_more:]
    body = chain(below, rows) if is_sheet else _no_wider_than(first[position], chain(below, rows))
    grid = _as_grid(body, _width(header), is_text=not is_sheet)
    columns = _named_columns(grid, names, number, options, notes)
    cells = grid[list(columns)].set_axis(list(columns.values()), axis=1)
    return Table(cells, notes=tuple(notes), positions=tuple(columns))


def _survey_header(names: list[str], below: list[Sequence[Any]]) -> tuple[list[str], int]:
    """Return the columns' names, and how many of the rows below them are still the header."""
    second, third = ([spelled(cell) for cell in cells] for cells in [*below, [""], [""]][:2])
    # Qualtrics has the questions in the second row and, except in workbooks, their ids below.
    if any(cell.startswith('{"ImportId"') for cell in third):
        return names, 2
    if "ResponseId" in names and "Response ID" in second:
        return names, 1
    if names[0] != "Respondent ID" or is_filled(second[0]):
        return names, 0
    # SurveyMonkey names a question over its first column only, and has its options in row two.
    named, question = [], ""
    for name, option in zip_longest(names, second, fillvalue=""):
        question = name or question
        named.append(name or f"{question} {option}")
    return named, 1


def _no_wider_than(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header[1])
    for number, cells in rows:
        if len(cells) > width and any(map(is_filled, cells[width:])):
            column = next(at for at in range(width, len(cells)) if is_filled(cells[at]))
            raise ValueError(
                f"Row {number} has {cells[column][:40]!r} in column {column + 1}, but row "
                f"{header[0]} ends at column {width}. If a title stands above the header, pass "
                f"the header's number, such as --header-row {number}. Otherwise name the column, "
                "put quotes around texts that hold the separator, or pass --separator."
            )
        yield number, cells


def _as_grid(rows: Iterator[Row], width: int, *, is_text: bool) -> pd.DataFrame:
    """Gather rows in batches, so that a file past a limit is refused early and in little memory."""
    numbers: list[int] = []
    chunks: dict[int, list] = {position: [] for position in range(width)}
    as_chunk = partial(pa.array, type=pa.large_string()) if is_text else tuple
    for batch in iter(lambda: list(islice(rows, _ROWS_IN_A_BATCH)), []):
        columns = list(zip_longest(*(cells for _, cells in batch), fillvalue=""))
        for position in range(width, len(columns)):
            if position not in chunks and any(map(is_filled, columns[position])):
                chunks[position] = [as_chunk([""] * len(numbers))]
        for position, column in chunks.items():
            cells = columns[position] if position < len(columns) else [""] * len(batch)
            column.append(as_chunk(cells))
        numbers += [number for number, _ in batch]
        check_size(len(numbers), len(chunks))
    if not numbers:
        raise ValueError("It has no rows of data.")
    index = pd.Index(np.array(numbers))
    grid = {
        position: as_series(pa.concat_arrays(column), index)
        if is_text
        else pd.Series(list(chain(*column)), index, dtype=object)
        for position, column in sorted(chunks.items())
    }
    return pd.DataFrame(grid)


def _named_columns(
    grid: pd.DataFrame, header: list[str], number: int, options: Namespace, notes: list[str]
) -> dict[int, str]:
    """Name each column that is not blank, by its position. Adds to the notes."""
    names, unnamed = dict[int, str](), []
    for position in grid:
        name = header[position] if position < len(header) else ""
        if name.strip():
            names[position] = name
            continue
        filled = grid.index[(tidied_column(spelled_column(grid[position])) != "").to_numpy(bool)]
        if filled.empty:
            continue
        holds_row_numbers = not (names or options.no_header)  # pandas and R leave those unnamed
        names[position] = name if holds_row_numbers else f"column {position + 1}"
        if holds_row_numbers or options.no_header:
            continue
        is_doubtful = len(filled) > len(grid) / 2 or sum(map(is_filled, header)) == 1
        if is_doubtful and not options.header_row:
            raise ValueError(
                f"Column {position + 1} has no name in row {number}. If a title stands above the "
                f"header, pass the header's number, such as --header-row {filled[0]}. To read "
                f"the file as it is, pass --header-row {number}."
            )
        unnamed.append(names[position])
    if unnamed:
        notes.append(f"The header has no name for what is now called {listed(unnamed)}.")
    return names
