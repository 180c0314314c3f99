"""How often a stream asks: which rows are in doubt, and how many others are checked at random."""

import math
from typing import Any

import numpy as np

from skactive._sampler.drift import UNSURE_CHECK, Memory
from skactive._sampler.promise import Promise
from skactive._stages.chooser import FIRST_QUESTIONS

# The share of rows that are checked is this number over the labels in the fit, but no less than
# finds a class of a third of the rows within a thousand.
CHECKS, FEWEST_CHECKS, MOST_CHECKS = 12, 0.01, 0.08
# At a sign of drift, this share is checked. A stale model asks for at most as many for doubt.
STALE_SHARE = 0.15
# The band of doubt narrows as the root of the labels, once there are this many for each class.
WIDEST_BAND, LABELS_FOR_WIDEST_BAND = 0.45, 50
# Plausible models can be wrong together, so this share over the root of the rows seen is asked for
# in any case. Like the band, it is multiplied by the normal quantile of delta.
LEAST_CERTAIN = 0.3
# Under `max_query_rate`, this many questions can be saved up, to be spent at a sign of drift.
MOST_SAVED = 50
# Checks then get this share of the questions, or all once there is this much evidence of a drift.
CHECKED_SHARE, FIRST_SIGN = 0.3, 1.0
# Without plausible models, every row is asked for until this many were, and then ever fewer.
_BLIND_QUESTIONS = 100
_RANKED_ROWS = 2_048


class Rates:
    """`saved` are the questions that `max_query_rate` has allowed and that were not asked."""

    def __init__(self, z: float) -> None:
        self._z = z
        self.n_rows, self.n_questions, self.saved = 0, 0, 0.0
        self._latest, self._ranked, self._n_unranked = [np.empty(0)], np.zeros(1), 0

    def plan(
        self, memory: Memory, promise: Promise | None, rate: float | None, n_waiting: int
    ) -> tuple[float, float, float]:
        """Return the chance of a check, and the certainties below which to ask and to doubt."""
        fit = memory.fit
        if fit is None or memory.n_labels < FIRST_QUESTIONS or fit.plausible is None:
            chance = max(_BLIND_QUESTIONS / max(self.n_questions, _BLIND_QUESTIONS), FEWEST_CHECKS)
            chance = max(chance, promise.shares()[0]) if promise else chance
            return min(chance, self._allowed(rate, memory)), 0.0, math.inf
        n_labels = len(fit.examples.y) + n_waiting
        narrowing = math.sqrt(LABELS_FOR_WIDEST_BAND * len(fit.classes) / n_labels)
        band = self._z * WIDEST_BAND * min(narrowing, 1)
        chance = min(max(CHECKS / n_labels, FEWEST_CHECKS), MOST_CHECKS)
        # The least and the most that are asked for doubt, as shares of the rows.
        least = min(LEAST_CERTAIN * self._z / math.sqrt(self.n_rows + 1), STALE_SHARE)
        most = STALE_SHARE if memory.is_stale else 1.0
        if promise is not None:
            needed, share = promise.shares()
            chance, least = max(needed, FEWEST_CHECKS), max(least, share)
            most = least
        if memory.is_suspect:
            chance = max(chance, STALE_SHARE)
        if rate is not None:
            allowed = self._allowed(rate, memory)
            # Where the model knows little or may have changed, evenly spread rows teach it most.
            is_lost = self.quantile(0.5) <= band or memory.evidence > FIRST_SIGN
            chance = allowed if is_lost else min(chance, CHECKED_SHARE * allowed)
            most = min(most, allowed - chance)
        cut = min(max(band, self.quantile(least)), self.quantile(most))
        return chance, cut if most else 0.0, band

    def _allowed(self, rate: float | None, memory: Memory) -> float:
        """Return the share of rows to plan for. It is below the rate until some are saved."""
        boost = (3 if memory.is_suspect else 0.3) * min(self.saved / MOST_SAVED, 1)
        return 1.0 if rate is None else min(rate * (0.8 + boost), 1.0)

    def grant(self, n_rows: int, n_wanted: int, rate: float | None) -> int:
        """Count more rows, and return how many of the questions about them the rate allows."""
        if rate is not None:
            self.saved = min(self.saved, MOST_SAVED) + rate * n_rows
            n_wanted = min(n_wanted, int(self.saved))
            self.saved -= n_wanted
        self.n_rows += n_rows
        self.n_questions += n_wanted
        return n_wanted

    def rank(self, certainty: np.ndarray) -> None:
        """Take these rows into `quantile`. Once there are many, a few more can wait."""
        self._latest.append(certainty)
        self._n_unranked += len(certainty)
        if self._n_unranked >= min(self.n_rows // 32, 2 * _RANKED_ROWS):
            size = min(max(self.n_rows // 4, len(certainty), 64), _RANKED_ROWS)
            self._latest = [np.concatenate(self._latest)[-size:]]
            self._ranked, self._n_unranked = np.sort(self._latest[0]), 0

    def kind(self, is_check: Any, certainty: Any) -> Any:
        """Return why a row is asked for, or why each of several is."""
        return is_check * (UNSURE_CHECK + (certainty > self.quantile(0.5)))

    def quantile(self, share: float) -> float:
        """Return the certainty below which this share of the latest rows lay."""
        return self._ranked.item(int(share * len(self._ranked))) if share < 1 else math.inf
