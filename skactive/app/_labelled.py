"""The labelled table: every row of the file, with a label and where that came from."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skactive import MultiLabelLearner
from skactive._labels.tags import as_matrix, as_tuples
from skactive._tags.model import TagClassifier
from skactive.app._cells import (
    CONFIDENCE,
    EXPORTED,
    FILE,
    LABEL,
    LABELER,
    MODEL_LABEL,
    SOURCE,
    tidied_column,
)
from skactive.app._file_labels import FROM_PEOPLE
from skactive.app._table import Table
from skactive.app._terminal import progress

if TYPE_CHECKING:
    from skactive.app._project import Project

ROWS_AT_ONCE = 10_000


def labelled_table(project: "Project", vouched: np.ndarray | None) -> Table:
    """`vouched` are the pool's labels that a statement is about, or that are being checked.

    They replace the model's, except where they are None.
    """
    data, pool_rows = project.data, project.pool_rows
    label, source, confidence, labeler = (it[pool_rows] for it in _pool_labels(project, vouched))
    # Rows with one id are one question, but a person vouches only for what they saw or wrote.
    is_answered = (source == "queried") & _is_as_shown(project)
    source[np.isin(source, FROM_PEOPLE) & ~is_answered] = "inferred"
    labeler[~is_answered] = None
    classes = {name: project.as_label(name) for name in set(data.known) - {None}}
    known = np.fromiter(map(classes.get, data.known), dtype=object, count=len(label))
    is_known = pd.notna(known) & project.trusts_file & ~is_answered
    label[is_known], source[is_known], confidence[is_known] = known[is_known], "known", 1
    confidence[is_answered] = 1
    if LABELER in data.texts:
        labeler[is_known] = [name or None for name in data.texts[LABELER][is_known]]
    return with_labels(data.table, label, source, confidence, labeler)


def with_labels(
    table: Table, label: np.ndarray, source: Any, confidence: np.ndarray, labeler: Any
) -> Table:
    """Add the export's columns, in place of those of an earlier export."""
    index = table.cells.index
    label = np.fromiter((list(it) if isinstance(it, tuple) else it for it in label), dtype=object)
    columns = {LABEL: label, SOURCE: source, LABELER: labeler}
    added = pd.DataFrame({name: pd.Series(it, index, object) for name, it in columns.items()})
    added.insert(2, CONFIDENCE, confidence.round(4))
    # A label that differs from this copy has been corrected, and counts when the export is read.
    added[MODEL_LABEL] = added[LABEL].where(~added[SOURCE].isin(FROM_PEOPLE), None)
    kept = [name for name in table.cells if name == FILE or name not in EXPORTED]
    return table._replace(cells=pd.concat([table.cells[kept], added], axis=1))


def has_tags(classifier: Any) -> bool:
    return isinstance(classifier, MultiLabelLearner | TagClassifier)


def as_labels(predicted: np.ndarray, classifier: Any) -> np.ndarray:
    """Return a class or a tuple of tags for each row."""
    is_matrix = has_tags(classifier)
    return as_tuples(predicted, classifier.classes_) if is_matrix else predicted.astype(object)


def confidence_in(labels: np.ndarray, classifier: Any, X: Any) -> np.ndarray:
    """Return the classifier's probability for each row's label, or NaN if it gives none."""
    if not hasattr(classifier, "predict_proba"):
        return np.full(len(labels), np.nan)
    if has_tags(classifier):  # the probability of the tag that it is least sure of, on or off
        chances, tags = classifier.predict_proba(X), classifier.classes_.tolist()
        return np.where(as_matrix(labels, tags), chances, 1 - chances).min(axis=1, initial=1)
    columns = pd.Index(classifier.classes_).get_indexer(labels)
    probabilities = classifier.predict_proba(X)[np.arange(len(labels)), columns]
    return np.where(columns < 0, 0.0, probabilities.astype(float))


def _pool_labels(project: "Project", vouched: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Return the label, source, confidence and labeler of each row of the pool."""
    model, labels = project.final_model(), project.labels()
    label, source = as_labels(model.transduction_, model), model.label_source_.astype(object)
    if vouched is not None:
        differs = pd.notna(vouched) & (vouched != label)
        label[differs], source[differs] = vouched[differs], "predicted"
    if project.suggestions is not None:
        is_suggested = label == project.suggestions.labels()
        source = np.where(is_suggested, "suggested", "predicted").astype(object)
    given = [row for row, each in labels.items() if each is not None]
    label[given], source[given] = project.as_y(labels)[given], "known"
    labeler = np.full(len(label), None)
    for row, answer in project.answers().items():
        if answer.label is not None:
            source[row], labeler[row] = "queried", answer.labeler
    confidence = np.empty(len(label))
    with progress("Predicting", len(label)) as bar:
        for start in range(0, len(label), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            confidence[rows] = confidence_in(label[rows], model, project.X[rows])
            bar.update(len(label[rows]))
    return label, source, confidence, labeler


def _is_as_shown(project: "Project") -> np.ndarray:
    """Tell which rows read as the one that the page shows for their id. 3.10 has the id of 3.1."""
    shown = project.file_rows[project.pool_rows]
    is_same = shown == np.arange(len(shown))
    copies = np.flatnonzero(~is_same)
    is_same[copies] = True
    for name in project.data.columns if len(copies) else []:
        own, other = (project.data.texts[name].iloc[rows] for rows in (copies, shown[copies]))
        is_same[copies] &= tidied_column(own).to_numpy() == tidied_column(other).to_numpy()
    return is_same
