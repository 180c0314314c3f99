"""A pool whose labels are tuples of tags, and the prior for it."""

from typing import Any

import numpy as np

from skactive._input.tags import as_matrix
from skactive._utils.pool import Pool
from skactive._utils.rows import Rows, as_dense

UNKNOWN = -1
_SAMPLE_ROWS = 10_000
# In standard deviations. A guess of a rare tag would else count for more than any answer.
_FURTHEST = 6


class TagPrior:
    """The user's `scores`, uncopied, with a column for each of `tags`."""

    def __init__(self, tags: list, scores: Any) -> None:
        self.tags, self.scores = tags, scores
        step = -(-scores.shape[0] // _SAMPLE_ROWS)
        sample = np.ma.masked_invalid(as_dense(scores[::step]))
        spreads = sample.std(axis=0).filled(0)
        self.means, self.spreads = sample.mean(axis=0).filled(0), np.where(spreads, spreads, np.inf)

    def standardised(self, rows: np.ndarray, tags: list) -> np.ndarray:
        """Return how far each row is above the typical one for each tag. A gap counts as 0."""
        scaled = np.nan_to_num((as_dense(self.scores[rows]) - self.means) / self.spreads)
        scaled = np.column_stack([scaled.clip(-_FURTHEST, _FURTHEST), np.zeros(len(rows))])
        column_of = {tag: column for column, tag in enumerate(self.tags)}
        return scaled[:, [column_of.get(tag, -1) for tag in tags]]


class TagPool(Pool):
    """A pool with tags.

    Its `classes` are the combinations of tags that were given, so a run treats it as any pool. The
    run keeps `tags` and `unconfirmed` up to date. The latter has, by tag, the labelled rows whose
    answers say nothing about it. `is_one_class` is for a y with one class a row.
    """

    def __init__(self, X: Rows, prior: TagPrior | None, is_one_class: bool) -> None:
        super().__init__(X)
        self.prior, self.is_one_class = prior, is_one_class
        self.tags: list = []
        self.unconfirmed: dict[Any, np.ndarray] = {}

    def answers(self, rows: np.ndarray) -> np.ndarray:
        """Return 1, 0 or `UNKNOWN` for each of these labelled rows and each tag."""
        matrix = as_matrix(self.classes[self.codes[rows]], self.tags)
        for column, tag in enumerate(self.tags):
            if tag in self.unconfirmed:
                matrix[np.isin(rows, self.unconfirmed[tag]), column] = UNKNOWN
        return matrix

    def guesses(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.prior is None else self.prior.standardised(rows, self.tags)
