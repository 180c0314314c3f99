"""A file as a pool: its columns by name, an id for each row, and the labels that it holds."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from skactive._labels.spelling import label_key
from skactive.app._cells import EXPORTED, GAPS, canonical, folded, spelled, tidied
from skactive.app._reading import read_table
from skactive.app._terminal import counted, listed, say

FROM_PEOPLE = ["known", "queried"]
# The names under which pandas, R and pyarrow save row numbers, which sorting a file may change.
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|__index_level_\d+__")


class Classes:
    """Class names. The first spelling of one stands for all that differ in case or spaces."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names: dict[str, str] = {}
        for name in names:
            self.add(name)

    def __contains__(self, name: str) -> bool:
        return label_key(name) in self._names

    def add(self, name: str) -> str:
        return self._names.setdefault(label_key(name), _as_name(name))

    @property
    def names(self) -> list[str]:
        return list(self._names.values())


def _as_name(text: str) -> str:
    # pandas saves whole numbers as 1.0 once their column has a gap.
    return re.sub(r"^(-?\d+)\.0$", r"\1", tidied(text))


class Data:
    """The rows of one file.

    Attributes
    ----------
    texts : DataFrame
        Every cell as text.
    columns : list of str
        Those to show and learn from.
    keys : ndarray of str
        Each row's id. Rows with the same one are equal, and are one question.
    known : ndarray of object
        Each row's label in the file, or None.
    """

    def __init__(self, options: Namespace) -> None:
        self.path = options.file
        self.table = read_table(self.path, options)
        self.texts = _as_texts(self.table.cells)
        label_column = options.label_column and self.named(options.label_column)
        id_column = options.id_column and self.named(options.id_column)
        suggesting = [getattr(options, f"{it}_column", None) for it in ("suggested", "confidence")]
        suggesting = [self.named(name) for name in suggesting if name]
        content = [
            name
            for name in self.texts
            if name != label_column
            and name not in suggesting
            and folded(name) not in EXPORTED
            and not _ROW_NUMBERS.fullmatch(folded(name))
        ]
        self.columns = self._chosen(options.columns, content, id_column)
        self.keys = self._ids(id_column, content) if id_column else _digests(self.texts[content])
        self._content = [name for name in content if name != id_column]
        self.classes = Classes(_split(options.classes or []))
        self.known = self._labels(label_column) if label_column else np.full(len(self.keys), None)
        say(f"{self.path.name}: {counted(len(self.keys), 'row')}.")
        if not label_column and EXPORTED[0] in self.texts:
            say("It is an export. To keep people's labels, pass --label-column skactive_label")

    def fingerprints(self, rows: np.ndarray) -> list[str]:
        """Return a hash of the content of each of these rows, without its id."""
        return _digests(self.texts[self._content].iloc[rows]).tolist()

    def named(self, wanted: str) -> str:
        for name in self.texts:
            if folded(name) == folded(wanted):
                return name
        raise ValueError(
            f"{self.path} has no column {wanted!r}. Its columns are {listed(self.texts)}. If "
            "those are not the column names, pass --header-row, --sheet or --separator."
        )

    def _chosen(self, wanted: list[str] | None, content: list[str], id_column: str) -> list[str]:
        if not wanted:
            chosen = [name for name in content if name != id_column]
        else:
            is_whole = set(map(folded, wanted)) <= set(map(folded, self.texts))
            chosen = list(dict.fromkeys(map(self.named, wanted if is_whole else _split(wanted))))
        if barred := [name for name in chosen if name not in content]:
            raise ValueError(f"--columns cannot hold {barred[0]!r}: it has labels, not content.")
        if not chosen:
            raise ValueError(
                f"{self.path} has no column to show besides ids and labels: {listed(self.texts)}."
            )
        return chosen

    def _ids(self, column: str, content: list[str]) -> np.ndarray:
        ids = self.texts[column].map(_as_name)
        if (blank := ids == "").any():
            raise ValueError(f"Row {blank.idxmax()} has no id in the column {column!r}.")
        shared = ids[ids.duplicated(keep=False)]
        rows = pd.Series(_digests(self.texts.loc[shared.index, content]), shared.index)
        if (differs := rows != rows.groupby(shared).transform("first")).any():
            repeated = shared[differs.idxmax()]
            raise ValueError(
                f"Rows {(shared == repeated).idxmax()} and {differs.idxmax()} differ, but have "
                f"the same id {repeated!r}. Give each its own, or leave out --id-column."
            )
        return ids.to_numpy(dtype=object)

    def _labels(self, column: str) -> np.ndarray:
        texts = self.texts[column]
        if folded(column) in EXPORTED:
            if folded(column) != EXPORTED[0] or EXPORTED[1] not in self.texts:
                raise ValueError(
                    "An export's labels need --label-column skactive_label, and the column "
                    "skactive_source, which tells people's labels from the model's."
                )
            texts = texts.where(self.texts[EXPORTED[1]].isin(FROM_PEOPLE), "")
        classes = self.classes
        is_closed = bool(classes.names)
        names: dict[str, str | None] = {}
        for text, _ in Counter(texts).most_common():
            is_new = text not in classes
            may_be_gap = folded(text) in GAPS - {"none"} and folded(column) not in EXPORTED
            if not tidied(text) or (is_new and is_closed and may_be_gap):
                names[text] = None
            elif is_new and (is_closed or may_be_gap):
                raise ValueError(
                    f"Row {(texts == text).idxmax()} has the label {text!r}, which "
                    + ("is not in --classes. " if is_closed else "may be a class or a gap. ")
                    + "List every class in --classes, or correct the cell."
                )
            else:
                names[text] = classes.add(text)
        if not is_closed:  # a class keeps its key on the page as the counts change
            self.classes = Classes(sorted(classes.names, key=label_key))
        return np.array([names[text] for text in texts], dtype=object)


def _split(arguments: list[str]) -> list[str]:
    """`--classes a,b` means `--classes a b`. Among several arguments, a comma is part of a name."""
    names = arguments[0].split(",") if len(arguments) == 1 else arguments
    return [name for name in names if name.strip()]


def _as_texts(cells: pd.DataFrame) -> pd.DataFrame:
    columns = {name: [spelled(cell) for cell in cells[name].tolist()] for name in cells}
    return pd.DataFrame(columns, index=cells.index, dtype=object)


def _digests(texts: pd.DataFrame) -> np.ndarray:
    """Ids from content. Stores hold them, so this must never change.

    The order of rows and columns, empty cells, and the way a file was saved make no difference.
    """
    columns = [_entries(folded(name), texts[name]) for name in sorted(texts, key=folded)]
    rows = ("".join(row).encode() for row in zip(*columns, strict=True))
    return np.array([blake2b(row, digest_size=12).hexdigest() for row in rows], dtype=object)


def _entries(name: str, texts: Iterable[str]) -> Iterable[str]:
    # Neither part can hold a tab or a line end, so no two rows read the same.
    return (f"{name}\t{value}\n" if value else "" for value in map(canonical, texts))
