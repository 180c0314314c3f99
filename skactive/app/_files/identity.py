"""What identifies a row. Stores hold these ids and fingerprints, so neither may ever change."""

import re
from collections.abc import Callable
from functools import partial
from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skactive.app._files import cells
from skactive.app._files.cells import apply_where, as_arrow, as_series, folded

_ROWS_AT_ONCE = 50_000
_NOT_CANONICAL = rf"{cells.UNTIDY}|^-?\d+(,\d+|\.\d*0)$"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?$"
# 1,234 alone may be a fraction, and is taken for one.
_IN_THOUSANDS = re.compile(r"(-?\d{1,3}([ ',.])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", re.ASCII)
_MAY_BE_RETYPED = r"^(?i:true|false)$|^(-?\d|[A-Z][a-z]{2,8} \d).{2,34}$"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*"
_TIME = re.compile(
    r"(?:(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})[ T]?)?"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)? ?(?P<half>[AaPp][Mm])?)?",
    re.ASCII,
)
# In a CSV file, Excel writes whole numbers below this in full, and at least six digits of others.
_LARGEST_WHOLE = 1e11
_DIGITS = 6


def content_ids(texts: pd.DataFrame) -> np.ndarray:
    """Return an id for each row from its cells.

    The order of rows and columns, empty cells, and the file's format make no difference.
    """
    return _digests(texts, partial(apply_where, _NOT_CANONICAL, _canonical), size=12)


def fingerprints(texts: pd.DataFrame) -> np.ndarray:
    """Return a hash of each row that stays the same when a spreadsheet saves the file again."""
    return _digests(texts, as_saved_again, size=8)


def _digests(texts: pd.DataFrame, reduced: Callable, size: int) -> np.ndarray:
    """Hash each row, as one line for each cell that is not empty: its column, a tab, its text."""
    digests: list[str] = []
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        parts: list[pa.Array | str] = []
        for name in sorted(texts, key=folded):
            values = as_arrow(reduced(texts[name].iloc[start : start + _ROWS_AT_ONCE]))
            # Neither a name nor a value can hold a tab or a line end, so no two rows read the same.
            line = [f"{folded(name)}\t", values, "\n"]
            is_empty = pc.equal(pc.binary_length(values), 0)
            has_gaps = pc.any(is_empty).as_py()
            parts += [pc.if_else(is_empty, values, cells.concatenated(line))] if has_gaps else line
        rows = cells.concatenated(parts).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        digests += [blake2b(row, digest_size=size).hexdigest() for row in rows]
    return np.array(digests, dtype=object)


def _canonical(text: str) -> str:
    """Return the text that goes into a row's id, in which 2,50 and 2.5 are the same."""
    text = cells.tidied(text)
    if not re.fullmatch(r"-?\d+[.,]\d+", text):
        return text
    whole, fraction = text.replace(",", ".").split(".")
    # Three digits may be thousands, and 1,000 is not 1.
    fraction = fraction if len(fraction) == 3 else fraction.rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def as_saved_again(texts: pd.Series) -> pd.Series:
    """Reduce each cell to what survives a spreadsheet, which retypes numbers, dates and truths."""
    is_number = cells.matches(texts, _NUMBER)
    if not is_number.all():
        texts = apply_where(_MAY_BE_RETYPED, _plainly, cells.tidied_column(texts))
        is_number = cells.matches(texts, _NUMBER)
    array = as_arrow(texts)
    numerals = array if is_number.all() else pc.filter(array, is_number)
    numbers = pc.replace_substring(numerals, ",", ".").cast(pa.float64()).to_numpy()
    codes = pa.array(_number_codes(numbers)).cast(array.type)
    changed = codes if is_number.all() else pc.replace_with_mask(array, is_number, codes)
    return as_series(changed, texts.index)


def _number_codes(numbers: np.ndarray) -> np.ndarray:
    """Return an integer for each: 1,000 times its leading digits, plus their power of ten."""
    size = np.abs(numbers).clip(1e-200, 1e200)
    power = np.floor(np.log10(size)) - (_DIGITS - 1)
    # Spreadsheets round a half up, and the margin keeps binary fractions from deciding that.
    digits = np.floor(size / 10.0**power + 0.5 + 1e-7)
    has_carried = digits >= 10**_DIGITS
    digits, power = np.where(has_carried, digits / 10, digits), power + has_carried
    is_long_and_whole = (power > 0) & (size < _LARGEST_WHOLE)
    digits = np.where(is_long_and_whole, np.floor(size + 0.5), digits)
    power = np.where(is_long_and_whole, 0, power)
    return (np.sign(numbers) * (1000 * digits + power + 500)).astype(np.int64)


def _plainly(text: str) -> str:
    """Drop what spreadsheets change: case, thousands marks, seconds, and the form of a date."""
    if text.isalpha():
        return text.lower()
    number = _IN_THOUSANDS.fullmatch(text)
    if number and not re.fullmatch(r"-?\d+[.,]\d+", text):
        return number[1].replace(number[2], "") + (number[3] or "")
    time = _TIME.fullmatch(text)
    if not time:
        return text
    hour, minute = int(time["hour"] or 0), int(time["minute"] or 0)
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].lower() == "pm")
    if not time["date"]:
        return f"{hour}:{minute}"
    parts = re.findall("[0-9]+|[A-Za-z]+", time["date"])
    year = parts.pop(0 if parts[0].isdecimal() and len(parts[0]) == 4 else -1)
    day_and_month = [_MONTHS.index(it[:3].lower()) + 1 if it.isalpha() else int(it) for it in parts]
    return f"{int(year) % 100} {sorted(day_and_month)} {hour}:{minute}"
