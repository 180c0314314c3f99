"""What an audit has shown, kept in the record for as long as all that it rests on stays the same.

A statement is never deleted. Whether it stands is worked out from the rows' content, the answers
and the job's settings whenever it is read, so every reader sees it withdrawn at the same moment.
"""

import json
from typing import Any, NamedTuple

import numpy as np

from skactive._record.pool_record import PoolRecord
from skactive._record.state import model_name
from skactive._record.store_file import Entry
from skactive._utils.fingerprints import digest


class Statement(NamedTuple):
    """`values` are its figures, and `labels` those that it is about, one for each row of X.

    `trusted` are the rows whose labels came from y, and so were not checked. `withdrawn` is None
    while it stands, and else what has changed: "rows", "settings" or "answers".
    """

    values: dict[str, Any]
    labels: np.ndarray
    trusted: np.ndarray
    withdrawn: str | None
    number: int


def make_statement(
    view: PoolRecord,
    kind: str,
    values: dict[str, Any],
    labels: np.ndarray,
    known: np.ndarray,
    *,
    survives_merges: bool = False,
) -> None:
    """Keep a statement in the store, if there is one. `values` must survive a trip through JSON.

    It rests on `known`, the label of each row that has one. One with an "error_bound" vouches for
    `labels`, and also falls once more of them have proved wrong than that allows. It falls with a
    merge of two classes unless it survives those, as a bound on errors does.
    """
    if not view.record.is_store:
        return
    is_known = np.not_equal(known, None)  # type: ignore[call-overload]
    labels = np.where(is_known, known, labels.astype(object))[view.order].tolist()
    classes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    is_stored, is_skip = _stored(view)
    details = {
        "kind": kind,
        "model": model_name(view.author),
        "values": values,
        "rows": view.content,
        "settings": _settings(view),
        "classes": list(classes),
        "codes": [classes[label] for label in labels],
        "answered": np.flatnonzero((is_known & is_stored & ~is_skip)[view.order]).tolist(),
        "trusted": np.flatnonzero((is_known & (is_skip | ~is_stored))[view.order]).tolist(),
        "survives merges": survives_merges,
    }
    view.record.note("statement", **details)


def statements(view: PoolRecord, kind: str, known: np.ndarray) -> list[Statement]:
    """Return the statements of one kind, oldest first, whether they stand or not.

    They are those that were made against the view's oracle: people, or one and the same model.
    `known` is each row's label now, or None.
    """
    view.record.refresh()
    entries = [
        each
        for each in view.record.statements
        if each.details["kind"] == kind and each.details.get("model") == model_name(view.author)
    ]
    return [_judged(view, entry, known) for entry in entries]


def _judged(view: PoolRecord, entry: Entry, known: np.ndarray) -> Statement:
    details, order = entry.details, view.order
    labels = np.full(len(order), None)
    if details["rows"] != view.content:
        return Statement(details["values"], labels, order[:0], "rows", entry.number)
    classes = (tuple(each) if isinstance(each, list) else each for each in details["classes"])
    labels[order] = np.fromiter(classes, dtype=object)[details["codes"]]
    rests_on = order[details["answered"] + details["trusted"]]
    has_changed = (known[rests_on] != labels[rests_on]).any()
    if "error_bound" in details["values"]:
        is_known = np.not_equal(known, None)  # type: ignore[call-overload]
        n_wrong = np.count_nonzero(np.where(is_known, known != labels, _stored(view)[1]))
        has_changed |= n_wrong > round(details["values"]["error_bound"] * len(order))
        labels[is_known] = known[is_known]
    withdrawn = "answers" if has_changed else None
    if details["settings"] != _settings(view):
        withdrawn = "settings"
    return Statement(details["values"], labels, order[details["trusted"]], withdrawn, entry.number)


def _stored(view: PoolRecord) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows have an answer in the record, and which of those answers are skips."""
    is_stored, is_skip = np.zeros((2, len(view.keys)), dtype=bool)
    rows = view.answered()
    is_stored[rows], is_skip[rows] = True, [view.entry(row).label is None for row in rows]
    return is_stored, is_skip


def _settings(view: PoolRecord) -> str:
    chosen = {name: value for name, value in view.record.settings.items() if value is not None}
    return digest(json.dumps(chosen, sort_keys=True).encode())
