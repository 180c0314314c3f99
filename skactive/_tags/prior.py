"""A prior for tags, on one scale."""

from typing import Any, NamedTuple

import numpy as np

from skactive._utils.rows import as_dense

_SAMPLE_ROWS = 10_000
# In standard deviations. A guess of a rare tag would else count for more than any answer.
_FURTHEST = 6


class TagPrior(NamedTuple):
    """The user's `scores`, uncopied, with a column for each of `tags`."""

    tags: list
    scores: Any
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, tags: list, scores: Any) -> "TagPrior":
        step = -(-scores.shape[0] // _SAMPLE_ROWS)
        sample = np.ma.masked_invalid(as_dense(scores[::step]))
        spreads = sample.std(axis=0).filled(0)
        return cls(tags, scores, sample.mean(axis=0).filled(0), np.where(spreads, spreads, np.inf))

    def standardised(self, rows: np.ndarray, tags: list) -> np.ndarray:
        """Return how far each row is above the typical one for each tag. A gap counts as 0."""
        scaled = np.nan_to_num((as_dense(self.scores[rows]) - self.means) / self.spreads)
        scaled = np.column_stack([scaled.clip(-_FURTHEST, _FURTHEST), np.zeros(len(rows))])
        column_of = {tag: column for column, tag in enumerate(self.tags)}
        return scaled[:, [column_of.get(tag, -1) for tag in tags]]
