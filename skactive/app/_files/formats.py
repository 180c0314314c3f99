"""The formats: from a file or a folder to a table of its cells as they are, and back to a file."""

import gzip
import io
import os
import re
import shutil
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import chardet
import pandas as pd
import pyarrow
import pyarrow.parquet

from skactive.app._files import references
from skactive.app._files.cells import spelled, spelled_column
from skactive.app._files.delimited import read_delimited, write_delimited
from skactive.app._files.json import (
    read_json_array,
    read_json_lines,
    write_json_array,
    write_json_lines,
)
from skactive.app._files.pictures import read_folder
from skactive.app._files.references import write_references
from skactive.app._files.table import MOST_BYTES, MOST_CHARACTERS, Table, cell_too_long, check_size
from skactive.app._files.tools import as_its_tool_means
from skactive.app._files.workbooks import read_other_workbook, read_xlsx, write_xlsx
from skactive.app._terminal import progress


class Format(NamedTuple):
    """A format is known by its mark or, failing that, by one of its endings.

    The mark is a pattern for the start of a file. One of bytes stands for a binary format, whose
    reader gets a binary file. Other readers get a text file.
    """

    endings: str
    mark: bytes | str | None
    read: Callable[[Any, Namespace], Table]


def _read_parquet(file: io.BytesIO, options: Namespace) -> Table:
    parquet = pyarrow.parquet.ParquetFile(file)
    check_size(parquet.metadata.num_rows, len(parquet.schema_arrow))
    cells = parquet.read().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return Table(cells.set_axis(cells.index + 1))


FORMATS = [
    Format(".csv", None, partial(read_delimited, usual=",")),
    Format(".tsv .tab", None, partial(read_delimited, usual="\t")),
    Format(".txt", None, partial(read_delimited, usual=None)),
    Format(".xls .ods", rb"\xd0\xcf\x11\xe0|PK\x03\x04(?s:.{26})mimetype", read_other_workbook),
    Format(".xlsx .xlsm", rb"PK\x03\x04", read_xlsx),
    Format(".parquet", rb"PAR1\x15", _read_parquet),
    Format(".jsonl .ndjson", r'\s*\{\s*".*\}\s*?[\r\n]\s*\{\s*"', read_json_lines),
    Format(".json", r'\s*\[\s*\{\s*"', read_json_array),
    # Databases put a few lines before the first reference. In quotes, it is the cell of a table.
    Format(".ris", r'(?:(?:[^"]|"[^"]*")*?[\r\n])?TY  - \w', references.read_ris),
    Format(".nbib", r"\s*PMID- ?\d+\s+[A-Z ]{4}- ", references.read_pubmed),
    Format(".ciw", r"\s*FN .*\s+VR \d", references.read_web_of_science),
]
_BYTES_WITH_THE_MARK = 100_000
# With the code pages of DOS and ISO too, chardet misreads some English files from Excel.
_ENCODINGS_IN_USE = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC


def read_table(path: Path, options: Namespace) -> Table:
    if not path.exists():
        raise ValueError(f"There is no file {path}.")
    try:
        with progress(f"Reading {path.name}"):
            table = read_folder(path) if path.is_dir() else _read_file(path, options)
            if table.cells.empty:
                raise ValueError("It has no rows of data.")
            table = as_its_tool_means(table)
            check_size(*table.cells.shape)
            texts = {name: spelled_column(table.cells[name]) for name in table.cells}
            for lengths in (column.str.len() for column in texts.values()):
                if lengths.max() > MOST_CHARACTERS:
                    raise cell_too_long(lengths.idxmax())
            return table._replace(texts=pd.DataFrame(texts))
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"Cannot read {path}. {error}") from error


def _read_file(path: Path, options: Namespace) -> Table:
    name, content = path.name.lower(), _content_of(path)
    guess = chardet.detect(content, encoding_era=_ENCODINGS_IN_USE, max_bytes=len(content))
    encoding = options.encoding or guess["encoding"] or "utf-8"
    try:
        # This codec also drops the mark that Windows puts before UTF-8.
        codec = "utf-8-sig" if re.fullmatch("(?i)utf-?8", encoding) else encoding
        start = content[:_BYTES_WITH_THE_MARK].decode(codec, "ignore")
        form = _format_of(Path(name.removesuffix(".gz")).suffix, content, start)
        if isinstance(form.mark, bytes):
            return _read_binary(form, content, options)
        table = form.read(io.TextIOWrapper(io.BytesIO(content), codec, newline=""), options)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"It is not {encoding} text ({error}). Name its --encoding.") from error
    table = table._replace(is_from_spreadsheet=not re.fullmatch("(?i)utf-?8|ascii", encoding))
    if options.encoding or re.match("(?i)utf|ascii", encoding):
        return table
    word = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}|$", content.decode(codec))
    return table.with_notes(
        f"Read as {encoding}, it has words such as {word and word[0]!r}. If that looks wrong, "
        "pass --encoding (Windows-1252 is Western European)."
    )


def _content_of(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        file.seek(MOST_BYTES)
        if file.read(1):
            raise ValueError("It is past the limit of 1 GB.")
        file.seek(0)
        if content := file.read():
            return content
    raise ValueError("It is empty.")


def _format_of(ending: str, content: bytes, start: str) -> Format:
    for form in FORMATS:
        subject: Any = content if isinstance(form.mark, bytes) else start
        if form.mark and re.match(form.mark, subject):
            return form
    for form in FORMATS:
        if ending in form.endings.split():
            return form
    endings = " ".join(form.endings for form in FORMATS)
    raise ValueError(f"Its name must end in one of {endings}, or in that and .gz.")


def _read_binary(form: Format, content: bytes, options: Namespace) -> Table:
    try:
        return form.read(io.BytesIO(content), options)
    except ValueError:
        raise
    except Exception as error:  # The libraries raise errors of a dozen types on damaged files.
        raise ValueError(f"It is damaged, locked, or no {form.endings} file: {error}") from error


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
