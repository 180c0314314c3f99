"""Matching a file's ids and class names to the store's, also once the file has been changed."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from skactive._input.vetting import label_key
from skactive._page.classes import as_label
from skactive._page.job import Refusal
from skactive._record.identity import changed_ids
from skactive._record.record import Record
from skactive._utils.labels import classes_of
from skactive.app._files.cells import TEXT, folded
from skactive.app._files.data import Data
from skactive.app._files.formats import read_table
from skactive.app._files.identity import as_saved_again, content_ids, fingerprints
from skactive.app._terminal import counted, listed, say

# The record's preference that describes the file as the job last saw it.
_LAST_SEEN = "file"
_MOST_SHOWN = 3
_LONGEST_SHOWN = 60
_LONGEST_INTEGER = 18


class ChangedRows(ValueError):
    """Answered ids have come with other content. `examples` are a few: id, text now, answer."""

    def __init__(self, n_rows: int, examples: list[list[str]]) -> None:
        self.n_rows, self.examples = n_rows, examples
        shown = "; ".join(
            f"id {key} now reads {text[:_LONGEST_SHOWN]!r} and was answered {answer!r}"
            for key, text, answer in examples
        )
        super().__init__(
            f"{counted(n_rows, 'answered row')} cannot be recognised by content: {shown}. Pass "
            "--on-changed-row keep if the answers still apply, or --on-changed-row ask to have "
            "those rows asked again. If the ids have moved, give each row the id that it had."
        )


def matched_keys(data: Data, marks: np.ndarray, record: Record, options: Namespace) -> np.ndarray:
    """Return each row's id. A row that a spreadsheet has retyped gets back the id of its answer.

    `marks` are the rows' fingerprints. It raises if answers have lost their rows, beyond the
    number of rows that the file has lost.
    """
    keys, answered = data.keys, set(map(str, record.answers))
    stored = {str(key): it.fingerprint for key, it in (record.out | record.answers).items()}
    strays = stored.keys() - set(keys) if stored else set()
    if not strays:
        return keys
    if data.id_column:
        lost = dict(zip(strays, _retyped(strays), strict=True))
        former = _pairs(lost, keys, _retyped(keys), stored)
    else:
        former = _pairs({key: stored[key] for key in strays}, keys, marks, stored)
        if not set(data.first_columns) <= set(data.content):
            pairs = zip(keys, content_ids(data.texts[data.first_columns]), strict=True)
            former |= {key: old for key, old in pairs if old in strays and key not in stored}
        if _LAST_SEEN not in record.preferences:
            former |= _as_first_read(data, strays, options)
    if n_found := len(answered.intersection(former.values())):
        say(f"{counted(n_found, 'answer')} found again, though the rows read differently.")
    n_strays = len(strays & answered) - n_found
    seen = record.preferences.get(_LAST_SEEN, {})
    n_removed = max(seen.get("rows", 0) - len(set(keys)), 0)
    n_new = n_strays - seen.get("unmatched", 0)
    is_unexplained = n_new > n_removed or (n_new > 0 and n_strays == len(answered))
    if is_unexplained and not options.allow_unmatched:
        n_matched = len(answered) - n_strays
        cause = "The rows were edited since, or --id-column or --label-column is not what it was."
        if gone := [it for it in job_columns(record) if folded(it) not in map(folded, data.texts)]:
            cause = f"They were given on the columns {listed(gone)}, which are gone."
        raise ValueError(
            f"{f'Only {n_matched:,}' if n_matched else 'None'} of the {len(answered):,} answers in "
            f"the store can be matched to a row of {data.path}. "
            f"{cause} To join new rows to the job, pass its first file "
            "and --add. For a new job, pass another --store. To go on as it is, pass "
            "--allow-unmatched."
        )
    if n_strays:
        say(f"{counted(n_strays, 'stored answer')} left aside: the row is gone or was edited.")
    return np.array([former.get(key, key) for key in keys], dtype=object)


def settle_changed_rows(data: Data, file_row: Callable, record: Record, choice: str | None) -> None:
    """Keep or withdraw the answers whose ids now have other content. With no choice, raise."""
    in_pool, first = record.row_fingerprints or {}, data.first_columns
    marks = {key: in_pool[key] for key in record.answers if key in in_pool}
    changed = changed_ids(record, marks)
    if changed and first:  # Perhaps no cell has changed, but other columns count as content now.
        then = fingerprints(data.texts[first].iloc[list(map(file_row, changed))])
        pairs = zip(changed, then, strict=True)
        record.tie({key: marks[key] for key, mark in pairs if mark in record.contents[key]})
        changed = changed_ids(record, marks)
    if changed and data.id_column and choice is None:
        texts = data.texts[data.columns]
        examples = [
            [str(key), " · ".join(texts.iloc[file_row(key)]), _answer(record, key)]
            for key in changed[:_MOST_SHOWN]
        ]
        raise ChangedRows(len(changed), examples)
    if changed and data.id_column and choice == "ask":  # Other ids are hashes of the content.
        record.withdraw(changed)
    record.tie(marks)


def _answer(record: Record, key: Any) -> str:
    label = record.answers[key].label
    return "skipped" if label is None else ", ".join(map(str, classes_of(label)))


def note_file(data: Data, record: Record) -> None:
    """Record what it takes to find the answers' rows again once the file has changed."""
    marks, columns = record.row_fingerprints or {}, job_columns(record) or data.content
    n_strays = sum(key not in marks for key in record.answers)
    seen = {"columns": columns, "rows": len(marks), "unmatched": n_strays}
    record.set_preferences({_LAST_SEEN: seen})


def job_columns(record: Record) -> list[str]:
    """Return the columns that the job's answers were given on."""
    seen = record.preferences.get(_LAST_SEEN, {})
    return list(seen.get("columns", [])) if record.answers or record.out else []


def _retyped(keys: Iterable[str]) -> list[str]:
    return as_saved_again(pd.Series(list(keys), dtype=TEXT)).tolist()


def _pairs(lost: dict[str, Any], keys: np.ndarray, marks: Iterable, stored: dict) -> dict[str, str]:
    """Pair a row's id with a lost one that has its mark, where neither has another candidate."""
    rows = {key: mark for key, mark in zip(keys, marks, strict=True) if key not in stored}
    new, old = (pd.Series(each, dtype=object).drop_duplicates(keep=False) for each in (rows, lost))
    return new.map(dict(zip(old, old.index, strict=True))).dropna().to_dict()


def _as_first_read(data: Data, strays: set[str], options: Namespace) -> dict[str, str]:
    """Match the ids in stores of format 2, whose command read some files in another way.

    It took the first line of a list for a header, left the quotes in some TSV files, and read
    workbooks through pandas, whose version 2 spells a duration differently.
    """
    for option, value in [("header_row", 1), ("quotes", "no"), ("with_calamine", True)]:
        with suppress(ValueError):
            then = read_table(data.path, Namespace(**vars(options) | {option: value})).texts
            has_same_rows = then.index.equals(data.texts.index[-len(then) :])
            columns = [name for name in then if name in data.content or then.shape[1] == 1]
            if has_same_rows and columns:
                pairs = zip(data.keys[-len(then) :], content_ids(then[columns]), strict=True)
                former = {key: old for key, old in pairs if old in strays}
                if former:
                    return former
    return {}


def stored_ids(keys: list[str], record: Record) -> np.ndarray:
    """Return the id for each key: the one that the record has, or else one of the same type.

    In a new store whole numbers are integers, as they are for a script that reads the file.
    """
    mentioned = [entry for entry in record.entries if entry.sample_id is not None]
    standing = sorted(record.answers.values(), key=lambda entry: entry.time or "")
    stored = {str(entry.sample_id): entry.sample_id for entry in [*mentioned, *standing]}
    types = {type(row_id) for key, row_id in stored.items() if _is_integer(key)}
    as_number = str if types == {str} else int
    ids = (stored.get(key, as_number(key) if _is_integer(key) else key) for key in keys)
    return np.fromiter(ids, dtype=object, count=len(keys))


def _is_integer(key: str) -> bool:
    return key.isdecimal() and len(key) <= _LONGEST_INTEGER and str(int(key)) == key


class Spellings:
    """The label for each class name in the file or on the command line, before any rename."""

    def __init__(self, record: Record, names: list[str]) -> None:
        in_use = sorted(record.labels_in_use(), key=lambda label: isinstance(label, str))
        # A script and the page may have stored two spellings of one class, or 1 beside "1".
        first: dict[str, Any] = {}
        for label in in_use:
            first.setdefault(label_key(label), label)
        if any(isinstance(label, str) for label in first.values()):
            first = {key: str(label) for key, label in first.items()}
        self._variants = {label: first[label_key(label)] for label in in_use}
        # Former names come first, so that a label still follows its class if a rename is undone.
        self._classes = [*record.former_names(), *first.values()]
        self._labels: dict[str, Any] = {}
        for name in names:
            self.add(name)

    def __getitem__(self, name: str) -> Any:
        return self._labels[name]

    def find(self, name: str) -> Any:
        """Return the class that `name` spells, or None."""
        found = (label for label in self._classes if label_key(str(label)) == label_key(name))
        return next(found, None)

    def add(self, name: str) -> Any:
        try:
            label = self._labels[name] = as_label(name, self._classes)
        except Refusal as error:
            raise ValueError(str(error)) from error
        if label not in self._classes:
            self._classes.append(label)
        return label

    def write_to(self, record: Record) -> None:
        """Merge the record's variants, and list the classes that it lacks."""
        for variant, label in self._variants.items():
            if variant != label:
                record.rename_class(variant, label)
        labels = (record.name_now(label) for label in self._labels.values())
        new = [label for label in labels if label is not None and label not in record.classes]
        record.describe_classes(dict.fromkeys(new, ""))
