"""The labels that a job is to check, from a column of its file or from `autolabel`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skactive._record.statements import make_statement, statements
from skactive.app._files.cells import GAPS, GAPS_AMONG_LABELS, folded, tidied
from skactive.app._files.table import MOST_CLASSES
from skactive.app._terminal import counted, listed, say

if TYPE_CHECKING:
    from skactive.app._job.project import Project

_AUTOLABEL = "autolabel"


class Suggestions:
    """A label or None for each row of the file, by the names of the record's entry `since`."""

    def __init__(self, project: "Project", in_file: Any, since: int, confidence: Any) -> None:
        self._project, self._since, self.confidence = project, since, confidence
        self._in_file, self._in_pool = in_file, in_file[project.file_rows]

    def at(self, position: int) -> Any:
        return self._project.record.name_now(self._in_pool[position], self._since)

    def usual_corrections(self, position: int) -> list:
        """Return the classes that people gave to rows with this suggestion, the commonest first."""
        own, answers = self._in_pool[position], self._project.answers().items()
        counts = Counter(answer.label for row, answer in answers if self._in_pool[row] == own)
        return [label for label, _ in counts.most_common() if label is not None]

    def labels(self, *, of_file: bool = False) -> np.ndarray:
        """Return the pool's suggestions or those of the file, in which equal rows may differ."""
        then = self._in_file if of_file else self._in_pool
        now = {label: self._project.record.name_now(label, self._since) for label in set(then)}
        return np.fromiter(map(now.get, then), dtype=object)


def in_column(project: "Project", column: str, confidence_column: str | None) -> Suggestions:
    """Read a column's labels. Once a job has classes, other values are gaps."""
    texts = project.data.texts[project.data.named(column)].tolist()
    counts = Counter(text for text in texts if tidied(text))
    if not (project.options.classes or project.record.classes):
        names = [text for text, _ in counts.most_common() if folded(text) not in GAPS_AMONG_LABELS]
        if len(names) > MOST_CLASSES:
            raise ValueError(f"{column!r} has too many different values for classes.")
        for name in names:
            project.spellings.add(tidied(name))
    labels = {text: project.spellings.find(text) for text in counts}
    strays = [text for text, label in labels.items() if label is None]
    if len(strays) == len(counts):
        raise ValueError(f"The column {column!r} holds no label of this job, so none to check.")
    if strays:
        n_rows = counted(sum(counts[text] for text in strays), "row")
        say(f"No suggestion for {n_rows}: {listed(strays)} in {column!r} is no class.")
    confidence = None if confidence_column is None else _numbers(project, confidence_column)
    return Suggestions(project, np.fromiter(map(labels.get, texts), dtype=object), 0, confidence)


def keep_autolabels(project: "Project", labels: np.ndarray) -> None:
    """Keep the labels of `autolabel` as a statement that rests on no answer.

    So a person checks the very labels that were written out, and no correction moves the others.
    """
    make_statement(project.view(), _AUTOLABEL, {}, labels, project.as_y({}), survives_merges=True)
    project.suggestions = from_autolabel(project)


def from_autolabel(project: "Project") -> Suggestions:
    """Return the labels that were kept for these rows and settings, or else the model's answers."""
    found = statements(project.view(), _AUTOLABEL, project.as_y({}))
    kept = [each for each in found if each.withdrawn is None]
    labels = kept[-1].labels if kept else project.as_y({})
    for row, answer in project.model_answers().items():
        if labels[row] is None or answer.number > kept[-1].number:
            labels[row] = answer.label
    return Suggestions(project, labels[project.pool_rows], project.record.length, None)


def _numbers(project: "Project", column: str) -> np.ndarray:
    texts = project.data.texts[project.data.named(column)].iloc[project.file_rows].astype(object)
    plain = texts.mask(texts.map(folded).isin(GAPS), "").str.strip(" %").str.replace(",", ".")
    numbers = pd.to_numeric(plain, errors="coerce")
    is_unread = numbers.isna() & (plain != "")
    if is_unread.any():
        row = is_unread.idxmax()
        raise ValueError(f"Row {row} has {texts[row]!r} in {column!r}. A confidence is a number.")
    return numbers.to_numpy(dtype=float)
