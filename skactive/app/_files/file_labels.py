"""The labels that a file holds already: a class a row, or tags in a list or with a separator."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from skactive._input.vetting import label_key
from skactive.app._files import exported
from skactive.app._files.cells import GAPS_AMONG_LABELS, TEXT, choices_in, folded, matches, tidied
from skactive.app._files.table import MOST_CLASSES
from skactive.app._terminal import counted, listed, say

# scikit-learn and screening tools mark a row without a label by -1.
_MAY_BE_GAPS = GAPS_AMONG_LABELS | {"-1", "-1.0"}
_LONGEST_LIST = 20_000
_SHARE_OF_TAGGED_CELLS = 0.1
_MOST_CLASSES_PER_ROW = 0.8
_FEW_ROWS = 10
# These stand between tags. doccano's is #, which is also part of tags such as C# and #sale.
_SEPARATORS = [r"\|", ";", ",", r"(?<=\S)#(?=\w)"]
_ANY_SEPARATOR = "|".join(_SEPARATORS)
_LIKE_TAGS = "looks like several tags. For several tags a row, pass --tags."
_LIST_STARTS = ("[", '{"')


class Classes:
    """Class names. The first spelling of one stands for all that differ in case or spaces."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names: dict[str, str] = {}
        for name in names:
            self.add(name)

    def __contains__(self, name: str) -> bool:
        return label_key(name) in self._names

    def add(self, name: str) -> str:
        if len(self._names) == MOST_CLASSES and name not in self:
            raise ValueError(f"The labels are past the limit of {MOST_CLASSES} classes.")
        return self._names.setdefault(label_key(name), as_name(name))

    @property
    def names(self) -> list[str]:
        return list(self._names.values())


def as_name(text: str) -> str:
    # pandas saves whole numbers as 1.0 once their column has a gap.
    return re.sub(r"^(-?\d+)\.0$", r"\1", tidied(text))


def read_label_column(
    table: pd.DataFrame, column: str, given: Classes, has_tags: bool
) -> tuple[np.ndarray, dict[str, np.ndarray], Classes]:
    """Return each row's label or None, an export's unconfirmed tags, and the classes.

    With `has_tags`, a label is a tuple of names. The classes are those given, or else those found.
    """
    if f"{column} (2)" in table:
        raise ValueError(f"Two columns are named {column!r}. Rename one.")
    is_export, texts = folded(column) in exported.COLUMNS, table[column]
    if is_export:
        texts = exported.labels_from_people(table, column)
    elif matches(texts, "ASReview_(relevant|irrelevant|not_seen)").any():
        # ASReview adds its decision to a reference's other notes.
        texts = texts.str.extract("(ASReview_(?:ir)?relevant)", expand=False).fillna("")
    codes, distinct = pd.factorize(texts)
    cells, counts = [tidied(cell) for cell in distinct], np.bincount(codes)
    separator = separator_in(cells, given) if has_tags else None
    classes, labels = Classes(given.names), np.full(len(cells), None)
    for code in np.argsort(-counts, kind="stable"):  # The commonest spelling names a class.
        try:
            cell = cells[code]
            read = tags_in(cell, given, separator) if has_tags else class_in(cell, given, is_export)
        except ValueError as error:
            raise ValueError(f"Row {texts.index[np.argmax(codes == code)]} {error}") from error
        if isinstance(read, list):
            labels[code] = tuple(sorted(set(map(classes.add, read))))
        elif read:
            labels[code] = classes.add(read)
    n_empty = counts[pd.isna(labels)].sum()
    if has_tags and n_empty and not is_export:
        say(f"{counted(n_empty, 'empty cell')} of {column!r}: not labelled. For no tag, write [].")
    if not given.names:
        if has_tags:
            _check_one_separator(classes)
        elif not is_export:
            _check_one_class_a_cell(pd.Series(labels[codes], texts.index).dropna())
        # In this order, a class keeps its key on the page as the counts change.
        classes = Classes(sorted(classes.names, key=label_key))
    unconfirmed = _read_unconfirmed(table, classes) if has_tags and is_export else {}
    return labels[codes], unconfirmed, classes


def class_in(cell: str, given: Classes, is_export: bool = False) -> str | None:
    """Return the class in a cell, or None for a gap. An error's message follows "Row 5"."""
    # Other tools export even a single label as a list.
    items = None if cell in given else _parse_list(cell)
    name, *others = [cell] if items is None else list(dict.fromkeys(map(str, items))) or [""]
    may_be_gap = folded(name) in _MAY_BE_GAPS and not is_export
    if items and isinstance(items[0], dict | list):
        problem = "is a record and no class. Check --label-column."
    elif others:
        problem = _LIKE_TAGS
    elif not tidied(name) or (may_be_gap and given.names and name not in given):
        return None
    elif name in given or not (given.names or may_be_gap):
        return name
    else:
        doubt = "is not in --classes" if given.names else "may be a class or a gap"
        problem = f"{doubt}. List every class in --classes, or correct the cell."
    raise ValueError(f"has the label {cell[:60]!r}, which {problem}")


def tags_in(cell: str, given: Classes, separator: str | None) -> list[str] | None:
    """Return the tags in a cell, or None if it has no answer. Errors are as for `class_in`."""
    if cell in given:
        return [cell]
    if not cell or folded(cell) in GAPS_AMONG_LABELS:
        return None
    found, is_list = f"has the tags {cell[:60]!r}.", cell.startswith(_LIST_STARTS)
    if len(cell) > _LONGEST_LIST:
        raise ValueError(f"{found} That is too long for tags. Check --label-column.")
    items = _parse_list(cell) if is_list else re.split(separator, cell) if separator else [cell]
    if items is None or not all(type(item) in (str, int) for item in items):
        raise ValueError(f'{found} Write a list as ["billing", "urgent"], or as billing|urgent.')
    if len(set(items)) < len(items) and set(items) <= {0, 1}:
        raise ValueError(f"{found} That marks tags, but does not name them.")
    names = [name for item in items if (name := tidied(str(item)))]
    for name in names:
        if name not in given and (given.names or folded(name) == "none"):
            doubt = "is not in --classes" if given.names else "may be a tag, or mean no tag"
            raise ValueError(
                f"{found} {name!r} {doubt}. List every tag in --classes, or correct the cell: [] "
                "says that no tag applies."
            )
    return names if names or is_list else None


def separator_in(cells: list[str], given: Classes) -> str | None:
    """Return the pattern that stands between the tags in these cells, if any does."""
    unlisted = [cell for cell in cells if cell not in given and not cell.startswith(_LIST_STARTS)]
    return next((it for it in _SEPARATORS if any(re.search(it, cell) for cell in unlisted)), None)


def _read_unconfirmed(table: pd.DataFrame, tags: Classes) -> dict[str, np.ndarray]:
    """Return by tag the rows of an export whose labels say nothing about it."""
    found: dict[str, list[int]] = {}
    for row, cell in enumerate(table.get(exported.UNCONFIRMED, [])):
        for name in tags_in(tidied(cell), Classes([]), None) or ():
            found.setdefault(tags.add(name), []).append(row)
    return {name: np.array(rows) for name, rows in found.items()}


def check_are_classes(known: np.ndarray, column: str) -> None:
    """Refuse measurements and free text. One example of each class, among other rows, is fine."""
    labels = pd.Series(known).dropna()
    names = labels.drop_duplicates().astype(TEXT)
    is_nearly_full = len(labels) > max(len(known) / 2, _FEW_ROWS)
    if matches(names, r"^-?\d*[.,]\d*[1-9]").any() and not matches(names, r"\pL").any():
        found = "continuous values"
    elif is_nearly_full and len(names) > _MOST_CLASSES_PER_ROW * len(labels):
        found = "a new value in nearly every row"
    else:
        return
    raise ValueError(
        f"The column {column!r} holds {found}, such as {listed(names[:3])}. Name another "
        "--label-column or, if those are the classes, list them in --classes."
    )


def _parse_list(cell: str) -> list | None:
    """Return the items of a list as JSON, Python or NumPy writes it, or None for other text.

    For Label Studio's annotations, those are the choices.
    """
    if re.match(r'\[?\{"', cell):
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
            return choices_in(value) if re.search('"(choices|result)":', cell) else [value]
    if not (cell.startswith("[") and cell.endswith("]") and len(cell) <= _LONGEST_LIST):
        return None
    # NumPy prints a list without commas, and Python would join its texts into one.
    with_commas = re.sub(r"""(?<!\\)(['"])\s+(['"])""", r"\1, \2", cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(items := ast.literal_eval(with_commas), list):
            return items
    return None


def _check_one_class_a_cell(labels: pd.Series) -> None:
    """Refuse a column with many names such as "a;b", whose parts all occur in other names too."""
    parts = {name: set(map(folded, re.split(_ANY_SEPARATOR, name))) for name in labels.unique()}
    n_names = Counter(part for each in parts.values() for part in each)
    shared = {part for part, count in n_names.items() if count > 1}
    joined = [name for name, each in parts.items() if len(each) > 1 and each <= shared]
    tagged = labels[labels.isin(joined)]
    if len(tagged) > _SHARE_OF_TAGGED_CELLS * len(labels):
        raise ValueError(
            f"Row {tagged.index[0]} has the label {tagged.iloc[0][:60]!r}, which {_LIKE_TAGS} If "
            "it is one class, list every class in --classes."
        )


def _check_one_separator(tags: Classes) -> None:
    for name in tags.names:
        parts = re.split(_ANY_SEPARATOR, name)
        if len(parts) > 1 and all(part in tags for part in parts):
            raise ValueError(
                f"The column of tags has more than one separator, as in {name!r}. Use one "
                "throughout. If that is one tag, list every tag in --classes."
            )
