"""The first step of the command's model: from a file's raw columns to typed ones.

1,234 and 01/02/2024 each have two readings, and neither is guessed. The column's other cells decide
between them, or else an option.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator, TransformerMixin

from skactive._input.vetting import label_key
from skactive.app._files import cells
from skactive.app._files.cells import GAPS, apply_where, as_arrow, folded, matches, tidied_column
from skactive.app._files.pictures import SUFFIXES, located
from skactive.app._terminal import listed

UNUSED = {
    "identifier": "nearly every row has its own value",
    "constant": "all rows have the same value",
    "unclear date": "the day may come before or after the month: pass --date-order",
}
_PICTURE = rf"(?i).({'|'.join(map(re.escape, SUFFIXES))})$"
_ADDRESS = r"^\w+://"
_GAP = rf"^((?i:{'|'.join(sorted(GAPS))})|-?(?i:inf|infinity)|-|\?|#[A-Z/0]+[!?]|)$"
_LIKE_A_NUMBER = r"^[^A-Za-z]+([eE][-+]?\d+)?$"
_CODE = r"^[!-~]*\d[!-~]*$"
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|index|no\.?|nr\.?))|.*[a-z]I[Dd]|#")
# A column keeps its kind and its convention despite a few cells that are mistyped.
_MOST = 0.9
_WORDS_IN_A_TEXT = 3
_LONG_COUNT = 50
_SAMPLE = 2000
_ADVICE = {
    "number": "a comma may mark decimals or thousands. Pass --decimal , or --decimal .",
    "date": "the day may come before or after the month. Pass --date-order dmy or mdy.",
}
_NAME = r"[A-Za-z]{3,9}\.?"  # of a month or a weekday
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|(?:{_NAME},? )?(?:\d\d?[-/ ]{_NAME}[-/ ]\d\d(?:\d\d)?|{_NAME} \d\d?,? \d{{4}})"
)
# A time zone is dropped: the weekday and the hour that matter are the local ones.
_TIME = r"(?:,?[ T](\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([AaPp][Mm])? ?(?:Z|UTC|GMT|[-+][\d:]+)?)?"
_LARGEST = 1e30  # trees work in single precision


class ParsedColumn(NamedTuple):
    values: pd.Series  # numbers or dates
    convention: str | None  # the decimal mark or the date order, if that is known
    unclear: object = None  # the number of a row whose cell still has two readings


class ColumnReader(TransformerMixin, BaseEstimator):
    """Find out what each column holds, and read it as numbers, dates, categories, text or paths.

    `transform` finds its columns by name, in any order, whether they are typed or text.
    `folder` is where relative paths of pictures start. `conventions_` has the decimal mark or date
    order that each column was seen to have.
    """

    def __init__(
        self,
        keep_identifiers: bool = False,
        decimal: str | None = None,
        date_order: str | None = None,
        folder: str = ".",
    ) -> None:
        self.keep_identifiers = keep_identifiers
        self.decimal = decimal
        self.date_order = date_order
        self.folder = folder

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.kinds_: dict[str, str] = {}
        self.conventions_: dict[str, str | None] = {}
        for name in X:
            texts = cells.spelled_column(X[name])
            self.kinds_[name] = self._kind(name, texts)
            if self.kinds_[name] in ("number", "date"):
                self._fit_values(name, texts)
        if "," in self.conventions_.values():  # Beside 2,5 in any column, 2.000 is two thousand.
            self.conventions_ |= dict.fromkeys(self.named("number"), ",")
            for name in self.named("number"):
                self._fit_values(name, cells.spelled_column(X[name]))
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return self.read(X)[0]

    def named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds_.items() if kind in kinds]

    def used(self) -> list[str]:
        return [name for name, kind in self.kinds_.items() if kind not in UNUSED]

    def read(self, X: pd.DataFrame, folders: np.ndarray | None = None) -> tuple[pd.DataFrame, dict]:
        """Read the columns that are used. With `folders`, each row has its own `folder`.

        Also count, by column, the cells that are neither gaps nor of the column's kind.
        """
        if not hasattr(X, "columns"):
            raise ValueError(f"X must be a data frame with the columns {listed(self.used())}.")
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        present = {folded(str(name)): name for name in X}
        if missing := [name for name in self.used() if folded(name) not in present]:
            raise ValueError(f"There is no column {listed(missing)} for the model in {listed(X)}.")
        values, n_unread = {}, {}
        for name in self.used():
            kind, texts = self.kinds_[name], cells.spelled_column(X[present[folded(name)]])
            if kind in ("number", "date"):
                values[name], _, row = self._reading(name, texts)
                if row is not None:
                    cell = f"Row {row} has {texts[row]!r} in the column {name!r}"
                    raise ValueError(f"{cell}, where {_ADVICE[kind]}")
                unread = texts[values[name].isna().to_numpy()]
                n_unread[name] = int((~matches(tidied_column(unread), _GAP)).sum())
            elif kind == "picture":
                starts = [Path(self.folder)] * len(texts) if folders is None else folders
                paths = list(map(str, map(located, starts, texts.tolist())))
                values[name] = pd.Series(paths, texts.index, object).mask(matches(texts, _GAP), "")
            else:
                texts = tidied_column(cells.readable_column(texts))
                if kind != "text":  # Gaps are one category, since pandas may read "NA" as a gap.
                    texts = apply_where(_GAP, lambda text: "", apply_where("", label_key, texts))
                values[name] = texts.astype(object)
        return pd.DataFrame(values, X.index), n_unread

    def _reading(self, name: str, texts: pd.Series) -> ParsedColumn:
        if self.kinds_[name] == "number":
            return read_numbers(texts, self.decimal, self.conventions_.get(name))
        return read_dates(tidied_column(texts), self.date_order, self.conventions_.get(name))

    def _fit_values(self, name: str, texts: pd.Series) -> None:
        values, self.conventions_[name], unclear = self._reading(name, texts)
        if self.kinds_[name] == "date" and unclear is not None:
            self.kinds_[name] = "unclear date"
        elif self.kinds_[name] == "number" and not self.keep_identifiers:
            counts_rows = len(values) >= _LONG_COUNT and (np.diff(np.sort(values)) == 1).all()
            self.kinds_[name] = "identifier" if counts_rows else "number"

    def _kind(self, name: str, texts: pd.Series) -> str:
        filled = np.flatnonzero(texts != "")
        sample = tidied_column(texts.iloc[filled[:: max(len(filled) // _SAMPLE, 1)]])
        sample = sample[~matches(sample, _GAP)]

        def mostly(pattern: str) -> bool:
            return len(sample) > 0 and matches(sample, pattern).mean() >= _MOST

        def is_read(column: ParsedColumn) -> bool:
            return column.values.count() >= _MOST * len(sample)

        def is_distinct() -> bool:
            given = tidied_column(texts)[~matches(texts, _GAP)]
            return given.nunique() > len(given) / 2

        if mostly(_PICTURE) and not mostly(_ADDRESS):
            return "picture"
        if sample.nunique() < 2 and (len(filled) == 0 or tidied_column(texts).nunique() < 2):
            return "constant"
        if not self.keep_identifiers and _ID_NAME.fullmatch(cells.tidied(name)) and is_distinct():
            return "identifier"
        if mostly(f"^({_DATE}){_TIME}$") and is_read(read_dates(sample, None)):
            return "date"
        if mostly(_LIKE_A_NUMBER) and is_read(read_numbers(sample, self.decimal)):
            return "number"
        if is_distinct():
            return "identifier" if mostly(_CODE) and not self.keep_identifiers else "text"
        return "text" if _are_sentences(sample) else "category"


def _are_sentences(texts: pd.Series) -> bool:
    """Count words by their spaces or, in scripts without spaces, as one for three letters."""
    n_unspaced = texts.astype(object).str.count("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")
    n_words = texts.str.count(" ") + 1 + n_unspaced / 3
    return len(texts) > 0 and n_words.mean() >= _WORDS_IN_A_TEXT


def read_numbers(texts: pd.Series, given: str | None, usual: str | None = None) -> ParsedColumn:
    """`given` is the decimal mark for sure, and `usual` is assumed where no cell tells."""
    if "," not in (given, usual):
        with suppress(pa.ArrowInvalid):  # most columns are plain, and Arrow reads those at once
            array = as_arrow(texts)
            plain = pc.if_else(pc.equal(array, ""), None, array)
            values = _bounded(plain).set_axis(texts.index)
            has_fractions = (np.modf(values.to_numpy())[0] > 0).any()
            return ParsedColumn(values, "." if has_fractions else given or usual)
    codes, distinct = pd.factorize(texts)
    bare = pd.Series(distinct).str.normalize("NFKC").astype(texts.dtype)
    bare = bare.str.replace("[\\s'’$€£¥%]", "", regex=True).str.replace("−", "-")  # noqa: RUF001
    # Accountants write a negative number in brackets, or with its sign at the end.
    bare = bare.str.replace(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$", r"-\1\2", regex=True)
    readings = {mark: _numbers(bare, mark).take(codes).set_axis(texts.index) for mark in ".,"}
    if not matches(bare, ",").any():
        usual = usual or "."
    return _settled(readings, given, usual)


def _numbers(texts: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    is_number = matches(texts, rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    plain = texts.str.replace(group, "", regex=False).str.replace(decimal, ".", regex=False)
    return _bounded(as_arrow(plain.where(is_number)))


def _bounded(numerals: pa.Array) -> pd.Series:
    values = numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), np.nan))


def read_dates(texts: pd.Series, given: str | None, usual: str | None = None) -> ParsedColumn:
    """`given` is "dmy" or "mdy" for sure, and `usual` is assumed where no cell tells."""
    parts = texts.astype(object).str.extract(f"^({_DATE}){_TIME}$", flags=re.ASCII)
    hours, minutes = (parts[at].astype(float).fillna(0) for at in (1, 2))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["PM", "pm"]))
    time = pd.to_timedelta(60 * hours + minutes, unit="min")
    codes, days = pd.factorize(parts[0].fillna(""))
    readings = {}
    for order in ("dmy", "mdy"):
        dates = pd.Series([_day(day, order) for day in days], dtype="datetime64[ns]")
        readings[order] = dates.take(codes).set_axis(texts.index) + time
    return _settled(readings, given, usual)


def _day(text: str, order: str) -> pd.Timestamp:
    first, second, *_ = [*re.split("[-/.]", text), ""]
    is_short = first.isdecimal() and second.isdecimal() and len(first) <= 2
    # Nobody writes the month first with dots.
    is_day_first = is_short and (order == "dmy" or "." in text)
    if is_short and int(second if is_day_first else first) > 12:
        return pd.NaT
    day = pd.to_datetime(text, format="mixed", dayfirst=is_day_first, errors="coerce")
    return day if pd.Timestamp("1678") < day < pd.Timestamp("2262") else pd.NaT


def _settled(readings: dict[str, pd.Series], given: str | None, usual: str | None) -> ParsedColumn:
    """Choose between two readings by the cells that have only one."""
    if given:
        return ParsedColumn(readings[given], given)
    one, other = readings.values()
    votes = [(one.notna() & other.isna()).sum(), (other.notna() & one.isna()).sum()]
    convention = None if any(votes) else usual
    if max(votes) > _MOST * sum(votes):
        convention = list(readings)[np.argmax(votes)]
    if convention:
        return ParsedColumn(readings[convention].fillna(one).fillna(other), convention)
    differs = one.notna() & other.notna() & (one != other)
    return ParsedColumn(one.fillna(other), None, differs.idxmax() if differs.any() else None)
