"""The columns that `export` and `predict` add to a table, and what they say when it is read."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from skactive._input.vetting import label_key
from skactive.app._files.cells import folded
from skactive.app._files.table import Table
from skactive.app._terminal import counted, say

LABEL = "skactive_label"
SOURCE = "skactive_source"
CONFIDENCE = "skactive_confidence"
LABELER = "skactive_labeler"
MODEL_LABEL = "skactive_model_label"
FILE = "skactive_file"
UNCONFIRMED = "skactive_unconfirmed"
CHECK = "skactive_check"
NOTE = "skactive_note"
SECOND_OPINION = "skactive_second_opinion"
COLUMNS = [LABEL, SOURCE, CONFIDENCE, LABELER, MODEL_LABEL, FILE, UNCONFIRMED, CHECK, NOTE]
COLUMNS += [SECOND_OPINION]
# The values of the column SOURCE.
FROM_PEOPLE = ["known", "queried"]
FROM_MODEL = ["inferred", "predicted"]
FROM_LANGUAGE_MODEL = "language_model"


def with_labels(
    table: Table, label: Any, source: Any, confidence: Any, labeler: Any, unreadable: np.ndarray
) -> Table:
    """Add the export's columns, in place of those of an earlier export, whose notes stay.

    Where a row's picture is `unreadable`, what the model made of it is left out.
    """
    label = np.fromiter((list(it) if isinstance(it, tuple) else it for it in label), dtype=object)
    columns = {LABEL: label, SOURCE: source, LABELER: labeler}
    added = pd.DataFrame(columns, table.cells.index, dtype=object)
    added.insert(2, CONFIDENCE, confidence.round(4))
    is_guess = unreadable & added[SOURCE].isin(FROM_MODEL)
    added.loc[is_guess, [LABEL, SOURCE, CONFIDENCE]] = [None, "unreadable", np.nan]
    # A label that differs from this copy has been corrected, and counts when the export is read.
    added[MODEL_LABEL] = added[LABEL].where(~added[SOURCE].isin(FROM_PEOPLE), None)
    kept = [name for name in table.cells if name in (FILE, NOTE) or name not in COLUMNS]
    return table._replace(cells=pd.concat([table.cells[kept], added], axis=1))


def labels_from_people(table: pd.DataFrame, column: str) -> pd.Series:
    """Return an export's labels without the model's. One that was edited since is a person's."""
    if folded(column) != LABEL or SOURCE not in table:
        raise ValueError(
            f"An export's labels need --label-column {LABEL}, and the column {SOURCE}, which "
            "tells people's labels from the model's."
        )
    texts, spelling = table[column], cache(label_key)
    is_corrected = texts.map(spelling) != table.get(MODEL_LABEL, texts).map(spelling)
    is_taken = table[SOURCE].isin(FROM_PEOPLE) | is_corrected
    if not is_taken.all():
        say(
            f"Leaving out {counted((~is_taken).sum(), 'label')} of the model's that show no "
            "correction. To take one, set its source to known."
        )
    return texts.where(is_taken, "")
