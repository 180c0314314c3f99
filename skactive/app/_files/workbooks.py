"""Workbooks, read and written with their cells' types and number formats."""

import datetime
import io
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import openpyxl
import pandas as pd
import xlsxwriter
from openpyxl.utils.escape import unescape
from python_calamine import SheetVisibleEnum
from xlsxwriter.exceptions import FileCreateError

from skactive.app._files.cells import spelled
from skactive.app._files.header import Row, is_filled, under_header
from skactive.app._files.table import Table
from skactive.app._terminal import listed

_EXCEL_DIGITS = 15


def read_xlsx(file: BinaryIO, options: Namespace) -> Table:
    """Read row by row, so that one stray cell far down the sheet costs nothing."""
    if hasattr(options, "with_calamine"):  # as the ids in stores of format 2 were made
        return read_other_workbook(file, options)
    formats: dict[tuple[int, int], str] = {}
    # openpyxl warns of the parts that it skips, such as drop-down lists. None holds a value.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        sheets = {each.title: each.sheet_state == "visible" for each in book.worksheets}
        name, notes = _pick_sheet(sheets, options)
        book[name].reset_dimensions()  # some programs state them wrongly
        rows = _without_blanks(_values(book[name].iter_rows(), formats))
        table = under_header(rows, options, is_sheet=True)
    names = dict(zip(table.positions, table.cells, strict=True))
    named = {(row, names[at]): form for (row, at), form in formats.items() if at in names}
    return table.with_notes(*notes)._replace(is_from_spreadsheet=True, number_formats=named)


def read_other_workbook(file: BinaryIO, options: Namespace) -> Table:
    with pd.ExcelFile(file, engine="calamine") as book:
        about = book.book.sheets_metadata
        sheets = {each.name: each.visible == SheetVisibleEnum.Visible for each in about}
        name, notes = _pick_sheet(sheets, options)
        grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
    table = under_header(_without_blanks(grid.to_numpy().tolist()), options, is_sheet=True)
    return table.with_notes(*notes)._replace(is_from_spreadsheet=True)


def _pick_sheet(is_visible: dict[str, bool], options: Namespace) -> tuple[str, list[str]]:
    if options.sheet and options.sheet not in is_visible:
        raise ValueError(f"It has no sheet {options.sheet!r}, only {listed(is_visible)}.")
    name = options.sheet or max(is_visible, key=is_visible.__getitem__)  # the first visible one
    if options.sheet or len(is_visible) == 1:
        return name, []
    return name, [f"Reading the sheet {name!r} of {listed(is_visible)}. --sheet picks another."]


def _values(rows: Iterable[tuple], formats: dict[tuple[int, int], str]) -> Iterator[list]:
    """Yield each row's values, and put their number formats in `formats`."""
    for number, cells in enumerate(rows, start=1):
        values = []
        for column, cell in enumerate(cells):
            value = cell.value
            if value is None or cell.data_type == "e":  # an error, such as #DIV/0!, is a gap
                value = ""
            elif isinstance(value, str):
                value = unescape(value) if "_x" in value else value
            elif isinstance(value, float) and value.is_integer():
                value = int(value)
            if value != "" and cell.has_style and cell.number_format != "General":
                formats[number, column] = cell.number_format
            values.append(value)
        yield values


def _without_blanks(rows: Iterable[list]) -> Iterator[Row]:
    """Number the rows, and leave out blank rows and the blank cells at the end of a row."""
    for number, cells in enumerate(rows, start=1):
        while cells and not is_filled(cells[-1]):
            cells.pop()
        if cells:
            yield number, cells


def write_xlsx(table: Table, file: BinaryIO) -> None:
    content = io.BytesIO()
    # On a full disk, xlsxwriter leaves its temporary files behind and its archive open.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "use_zip64": True, "tmpdir": folder}
        try:
            with xlsxwriter.Workbook(content, settings) as book:
                _fill(book, table)
        except FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # closes the archive while it still can be
            raise cause from None
    file.write(content.getbuffer())


def _fill(book: Any, table: Table) -> None:
    sheet, cells = book.add_worksheet(), table.cells
    if len(cells) >= sheet.xls_rowmax:
        raise ValueError("The table is too large for Excel. Export it as .csv or .parquet.")
    style = cache(lambda form: book.add_format({"num_format": form}) if form else None)
    names, bold = list(cells), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(names) - 1, 20)
    for column, name in enumerate(names):
        sheet.write_string(0, column, name, bold)
    rows = zip(cells.index, *(cells[name].tolist() for name in names), strict=True)
    for row, (number, *values) in enumerate(rows, start=1):
        for column, value in enumerate(values):
            if not spelled(value):
                continue
            write, value, usual_format = _writer(sheet, value)
            form = table.number_formats.get((number, names[column]), usual_format)
            if write(row, column, value, style(form)):
                raise ValueError(f"Row {number} has a text too long for Excel. Export it as .csv.")


def _writer(sheet: Any, value: Any) -> tuple[Any, Any, str]:
    """Pick the method, value and format by type, since `sheet.write` makes formulas of texts."""
    if isinstance(value, bool):
        return sheet.write_boolean, value, ""
    if isinstance(value, int | float | Decimal) and abs(value) < 10**_EXCEL_DIGITS:
        return sheet.write_number, value, ""
    if isinstance(value, datetime.timedelta):
        return sheet.write_number, value / datetime.timedelta(days=1), "[h]:mm:ss"
    has_zone = bool(getattr(value, "tzinfo", None))
    if isinstance(value, datetime.time) and not has_zone:
        return sheet.write_datetime, value, "hh:mm:ss"
    if isinstance(value, datetime.date) and not has_zone and value.year > 1900:
        has_time = " " in spelled(value)
        return sheet.write_datetime, value, "yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd"
    return sheet.write_string, spelled(value), ""
