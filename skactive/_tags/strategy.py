"""Which rows to ask for when each has several tags, and when to stop."""

from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit, logit

from skactive._run.strategy import Conclusion, StoppingStrategy
from skactive._stages.chooser import FIRST_QUESTIONS, choose, doubt_by_rank, round_size
from skactive._stages.held_out import deal
from skactive._stages.settings import Settings
from skactive._stages.stop import Stop, Verdict, fewest_labels, share_for
from skactive._tags.calibration import best_threshold, expected_f1, fit_weights
from skactive._tags.model import TagClassifier, chances_at, final_model, held_out, learn_tags
from skactive._tags.pool import UNKNOWN, TagPool
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import take

# Doubt about a tag counts as the number of its examples to this power, so rare tags get their turn.
RARITY_POWER = -0.5
# A round spreads over about this many times as many rows, those most in doubt.
BAND = 5
# Doubling the answers gains about this many times what a fifth of them is estimated to have gained.
GAIN_OF_DOUBLING = 0.85
# The stop looks ahead to this many times the present answers, or to the whole pool.
HORIZON = 3


class _Forecast(NamedTuple):
    """The `chances` of each tag at the shape's open rows, and what some of the answers have added.

    `earlier` is the model without those answers, and `gain` the micro F1 that it would lose.
    """

    chances: np.ndarray
    earlier: TagClassifier
    gain: float


class TagStrategy(StoppingStrategy):
    """The strategy for tags.

    Each round fits the base to all answers, and to all but one fold. The answers of that fold
    calibrate both models, and how far the second falls short shows whether answers still help.
    """

    history_columns = ("gain",)

    def __init__(self, settings: Settings, epsilon: float, batch_size: int | None) -> None:
        super().__init__(settings)
        self._epsilon, self._batch_size = epsilon, batch_size
        self._fitted: tuple[tuple, TagClassifier] | None = None
        self._gain = 1.0
        self._tags_at_draw: set | None = None  # None until the stop has drawn its sample

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)
        self._shape = None
        self._stop = Stop(self.settings, share_for(self._epsilon, len(pool)))

    def _next_rows(self, pool: Pool, most: int) -> np.ndarray:
        pool, stop = cast(TagPool, pool), self._stop
        if self._tags_at_draw is not None and not set(pool.tags) <= self._tags_at_draw:
            stop.begin_again(pool)  # not all of the random rows were asked about the new tag
            self._tags_at_draw = None
        if pool.n_closed == len(pool):  # only random rows that were passed over can be left
            return stop.questions(pool, self._test)[:most]
        if self._tags_at_draw is None:
            forecast = self._forecast(pool)
            if not self._would_stop(pool, forecast):
                return self._choose(pool, forecast, most)
            self._tags_at_draw = set(pool.tags)
        n_surprises, rows = stop.sample.n_surprises, stop.questions(pool, self._test)
        if stop.sample.n_surprises > n_surprises:
            self._tags_at_draw = None
            return self.propose_more(pool, most)
        if stop.has_passed(pool):
            self.termination = "converged"
        return rows[:most]

    def propose_more(self, pool: Pool, most: int) -> np.ndarray:
        pool = cast(TagPool, pool)
        return self._choose(pool, self._forecast(pool), most)

    def conclude(self, pool: Pool) -> Conclusion:
        pool = cast(TagPool, pool)
        model = final_model(self.settings, pool, self._model(pool), self._rng(3))
        return Conclusion(model, np.zeros(len(pool), dtype=bool), pool.codes)

    def class_scores(
        self, pool: Pool, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if self._fitted is None:
            return None
        model = self._fitted[1]
        return model.classes_, model.scores(take(pool.X, positions))

    def progress(self) -> dict[str, float]:
        return {"gain": self._gain}

    def _model(self, pool: TagPool) -> TagClassifier:
        key = pool.revision, tuple(pool.tags), [each.tolist() for each in pool.unconfirmed.values()]
        if self._fitted is None or self._fitted[0] != key:
            self._fitted = key, learn_tags(self.settings, pool, pool.labelled)
        return self._fitted[1]

    def _forecast(self, pool: TagPool, hidden: np.ndarray | None = None) -> _Forecast | None:
        """Compare the model with one that lacks the `hidden` answers, by default a fold's."""
        if pool.n_labels < FIRST_QUESTIONS or not pool.tags or pool.n_closed == len(pool):
            return None
        if hidden is None:
            hidden = deal(self._rng(2, pool.n_labels).permutation(pool.labelled))[0]
        earlier = learn_tags(self.settings, pool, np.setdiff1d(pool.labelled, hidden))
        weights = fit_weights(held_out(pool, earlier, hidden))[0]
        rows = pool.askable(self._shape_for_round(pool).rows)
        now, before = (chances_at(pool, it, weights, rows) for it in (self._model(pool), earlier))
        cut = best_threshold(now)
        return _Forecast(now, earlier, expected_f1(now > cut, now) - expected_f1(before > cut, now))

    def _choose(self, pool: TagPool, forecast: _Forecast | None, most: int) -> np.ndarray:
        """Return a round of rows. A row's doubt is summed over the tags."""
        shape, size = self._shape_for_round(pool), round_size(pool, self.wanted, self._batch_size)
        doubt = None
        if forecast is not None:
            leaning = expit(logit(forecast.chances) - logit(best_threshold(forecast.chances)))
            summed = (leaning * (1 - leaning)) @ (1 + self._model(pool).counts) ** RARITY_POWER
            doubt = np.zeros(len(shape.rows))
            doubt[pool.is_askable(shape.rows)] = doubt_by_rank(-summed, BAND * size)
        return choose(shape, pool, doubt, min(size, most), self._rng(1, pool.n_closed))

    def _would_stop(self, pool: TagPool, forecast: _Forecast | None) -> bool:
        if forecast is None:
            return False
        n_doublings = float(np.log2(min(len(pool) / pool.n_closed, HORIZON)))
        self._gain = GAIN_OF_DOUBLING * forecast.gain * n_doublings
        fewest = fewest_labels(pool, self._epsilon, self.settings.delta)
        if not self._model(pool).counts.all():  # a listed tag has no example yet
            fewest *= 2
        n_unconfirmed = max(map(len, pool.unconfirmed.values()), default=0)
        return self._gain <= self._epsilon and pool.n_labels - n_unconfirmed >= fewest

    def _test(self, pool: Pool, rows: np.ndarray) -> Verdict:
        """Call random rows a surprise if they bring a tag's first example, or gain over epsilon."""
        pool = cast(TagPool, pool)
        tested = rows[np.isin(pool.source[rows], (Source.KNOWN, Source.QUERIED))]
        forecast = self._forecast(pool, tested) if 0 < len(tested) < pool.n_labels else None
        if forecast is None:
            return Verdict()
        has_new_tag = np.any((forecast.earlier.counts == 0) & (self._model(pool).counts > 0))
        scores, _, _, answers = held_out(pool, forecast.earlier, tested)
        n_wrong = np.any(((scores > 0) != answers) & (answers != UNKNOWN), axis=1).sum()
        is_surprise = has_new_tag or forecast.gain > self._epsilon
        return Verdict(bool(is_surprise), len(tested), int(n_wrong))
