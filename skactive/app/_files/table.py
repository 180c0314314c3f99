"""A file's content as a table, and the limits on its size."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

MOST_BYTES = 10**9
MOST_ROWS = 2_000_000
MOST_COLUMNS = 1_000
MOST_CELLS = 100_000_000
MOST_CHARACTERS = 1_000_000  # in one cell
MOST_NESTING = 50
MOST_CLASSES = 500


class Table(NamedTuple):
    """The cells of a file, and what is needed to write them back as they were."""

    cells: pd.DataFrame  # indexed by each row's number in the file, for messages
    texts: pd.DataFrame = pd.DataFrame()  # the same cells as text, with "" for a gap
    notes: tuple[str, ...] = ()  # how the file was read, where there was a choice
    main_columns: tuple[str, ...] = ()  # those to learn from by default, where the format tells
    is_from_spreadsheet: bool = False  # Then a CSV export gets the mark that Excel needs for UTF-8.
    number_formats: Mapping[tuple, str] = {}  # of a workbook's cells, by row number and column name
    positions: tuple[int, ...] = ()  # the place of each column in a sheet
    references: tuple[str, ...] = ()  # for each row, the lines of its RIS record up to the end tag

    def with_notes(self, *notes: str) -> "Table":
        return self._replace(notes=(*self.notes, *notes))


def check_size(n_rows: int, n_columns: int = 1) -> None:
    if n_columns > MOST_COLUMNS:
        raise ValueError(f"It is past the limit of {MOST_COLUMNS:,} columns. See --vectors.")
    if n_rows > MOST_ROWS or n_rows * n_columns > MOST_CELLS:
        limit = f"{MOST_ROWS:,} rows" if n_rows > MOST_ROWS else f"{MOST_CELLS:,} cells"
        raise ValueError(f"It is past the limit of {limit}. Split it, or take a sample.")


def cell_too_long(row: object) -> ValueError:
    return ValueError(f"Row {row} has a cell past the limit of {MOST_CHARACTERS:,} characters.")
