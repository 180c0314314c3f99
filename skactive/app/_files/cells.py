"""What a cell says, whichever program saved it.

Each rule is a function of one cell. For whole columns, `apply_where` calls it only on the cells
that it could change, which Arrow finds many times faster than Python can visit them.
"""

import datetime
import json
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import html_text
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Among labels, "none" may well be a class.
GAPS_AMONG_LABELS = {"na", "n/a", "nan", "null", "#n/a"}
GAPS = GAPS_AMONG_LABELS | {"none"}
TEXT = pd.StringDtype("pyarrow")

# Patterns for whole columns are in Arrow's syntax. This one finds what `tidied` could change.
UNTIDY = r"[^ -~]|^ | $|  "
# Text that only mentions a tag, as a bug report may, is no HTML.
_HTML = r"(?is)^\s*<(!doctype|html|body|div|p|table|ul|ol|h\d|span)\b.*</\w+>|[\w.!?>]<br ?/?>"


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or value != value


def spelled(value: Any) -> str:
    """Return the cell as text."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        return spelled(value.tolist())
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if is_missing(value):
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def tidied(text: str) -> str:
    """Drop stray spaces and halves of emoji, and put each accented letter in one form."""
    # pandas takes two texts for equal if they agree up to a NUL.
    text = text.encode("utf-8", "replace").decode().replace("\0", " ")
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Return what two spellings of one name have in common."""
    return tidied(text).casefold()


def choices_in(value: Any) -> list:
    """Return what was chosen in a part of Label Studio's annotations."""
    if isinstance(value, dict) and isinstance(value.get("choices"), list):
        return value["choices"]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [choice for part in parts for choice in choices_in(part)]


def as_arrow(texts: pd.Series) -> pa.Array:
    array = pa.array(texts, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def as_series(texts: pa.Array, index: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(texts), index)


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Tell which texts contain a pattern. Arrow's syntax is RE2, which takes linear time."""
    return pc.match_substring_regex(as_arrow(texts), pattern).to_numpy(zero_copy_only=False)


def apply_where(pattern: str, rule: Callable[[str], str], texts: pd.Series) -> pd.Series:
    """Apply a rule to the texts that contain a pattern, once for each distinct text."""
    array = as_arrow(texts)
    is_affected = pc.match_substring_regex(array, pattern)
    if not pc.any(is_affected).as_py():
        return texts
    affected = array.filter(is_affected).dictionary_encode()
    results = pa.array(map(rule, affected.dictionary.to_pylist()), array.type)
    changed = pc.replace_with_mask(array, is_affected, results.take(affected.indices))
    return as_series(changed, texts.index)


def concatenated(parts: Iterable[pa.Array | str], between: str = "") -> pa.Array:
    """Join columns of text row by row. A str stands for a column that holds it in every row."""
    text = pa.large_string()
    return pc.binary_join_element_wise(
        *(pa.scalar(part, text) if isinstance(part, str) else part for part in [*parts, between])
    )


def spelled_column(cells: pd.Series) -> pd.Series:
    if cells.dtype == np.float64:  # Spelling a float is slow, and many repeat.
        codes, distinct = pd.factorize(cells.to_numpy().view(np.int64))
        spellings = pa.array(map(spelled, distinct.view(float).tolist()), pa.large_string())
        return as_series(spellings.take(codes), cells.index)
    if pd.api.types.infer_dtype(cells) in ("string", "empty"):
        with suppress(UnicodeError):
            return as_series(as_arrow(cells).fill_null(""), cells.index)
    texts = [spelled(cell).encode("utf-8", "replace").decode() for cell in cells.tolist()]
    return as_series(pa.array(texts, pa.large_string()), cells.index)


def tidied_column(texts: pd.Series) -> pd.Series:
    return apply_where(UNTIDY, tidied, texts)


def readable_column(texts: pd.Series) -> pd.Series:
    """Turn the cells that hold HTML into the text that a browser would show."""
    if ord("<") not in np.frombuffer(as_arrow(texts).buffers()[2] or b"", np.uint8):
        return texts  # Searching the column's bytes is far quicker than matching each cell.
    return apply_where(_HTML, lambda html: html_text.extract_text(html) or html, texts)
