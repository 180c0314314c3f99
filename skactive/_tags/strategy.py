"""Which rows to ask for when each has several tags, and when to stop."""

from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit, logit

from skactive._run.strategy import Strategy
from skactive._tags import constants
from skactive._tags.calibration import best_threshold, calibrated, expected_f1, fit_weights
from skactive._tags.final_fit import final_model, fit_rows, held_out
from skactive._tags.model import TagClassifier
from skactive._tags.pool import UNKNOWN, TagPool
from skactive._utils.nearness import as_points, similarities
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS, take
from skactive._version_spaces.constants import FIRST_QUESTIONS
from skactive._version_spaces.final_fit import Conclusion
from skactive._version_spaces.random_sample import (
    SMALLEST_REGION,
    RandomCheck,
    RandomSample,
    share_for,
)
from skactive._version_spaces.settings import Settings
from skactive._version_spaces.start import TypicalRows

_SMALLEST_ROUND, _LARGEST_ROUND = 10, 500
_SCORED_ROWS, _PROBES, _MOST_CANDIDATES = 10_000, 2_000, 1_000
# In a search, a row that another fold has paid for counts as this much more doubtful.
_PREFERENCE = 3
# However small the batches, a model is kept only each time that the answers have grown this much.
_GROWTH_TO_KEEP = 1.1


class _Fit(NamedTuple):
    rows: np.ndarray
    model: TagClassifier


class _Belief(NamedTuple):
    """The `chances` of each tag at some open `rows`, and the `model` that they come from.

    `lesser` lacks some of the answers, and `gain` is the micro F1 that it is expected to lose.
    """

    model: TagClassifier
    lesser: TagClassifier
    rows: np.ndarray
    chances: np.ndarray
    gain: float


class TagStrategy(Strategy):
    """Each round fits the base to all answers, and compares it with an earlier round's model.

    That one is tested on the answers that it lacks, which calibrates both. How far it falls short
    of the new one is the `gain`: the micro F1 that those answers have brought.
    """

    history_columns = ("gain",)
    takes_revisions = True

    def __init__(self, settings: Settings, epsilon: float, batch_size: int | None) -> None:
        super().__init__(settings)
        self._epsilon = epsilon
        self._largest_round = min(batch_size or _LARGEST_ROUND, _LARGEST_ROUND)
        self._typical = TypicalRows(settings.estimator)
        self._fitted: tuple[tuple, TagClassifier] | None = None
        self._earlier: list[_Fit] = []
        self._gains = [1.0]
        self._is_checking = False
        self._tags_at_draw: set = set()
        self._agreed: tuple[list, int, int] | None = None  # the tags, and rows tested and wrong

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)
        self._sample = RandomSample(self.settings, share_for(self._epsilon, len(pool)))

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        pool = cast(TagPool, pool)
        if self._agreed is not None and not set(pool.tags) <= set(self._agreed[0]):
            self._sample.begin_next(pool)  # its rows were not asked about the new tag
            self._agreed, self._gains = None, [1.0]
        if self._is_checking or self._agreed is not None:
            unasked = self._sample.draw(pool)
            if not self._sample.is_answered(pool):
                return unasked[:most]
            if self._is_checking and not set(pool.tags) <= self._tags_at_draw:
                self._sample.begin_next(pool)  # not all of its rows were asked about the new tag
                self._is_checking, self._gains = False, [1.0]
                return self.propose(pool, most)
            belief = self._judge(pool) if self._is_checking else None
            if belief is not None:
                return self._choose(pool, belief, most)
            self.termination = "converged"
            return NO_ROWS
        if pool.n_closed == len(pool):
            return self._sample.draw(pool)[:most]  # rows that were passed over, if any
        if pool.n_labels < FIRST_QUESTIONS or not pool.tags:
            return self._typical_rows(pool, most)
        belief = self._believe(pool, self._earlier_fit(pool))
        self._gains.append(belief.gain)
        if np.mean(self._gains[-2:]) <= self._epsilon and self._has_looked_enough(pool, belief):
            self._is_checking, self._tags_at_draw = True, set(pool.tags)
            unasked = self._sample.draw(pool)
            return unasked[:most] if len(unasked) else self.propose(pool, most)
        return self._choose(pool, belief, most)

    def propose_more(self, pool: Pool, most: int) -> np.ndarray:
        pool = cast(TagPool, pool)
        if pool.n_labels < FIRST_QUESTIONS or not pool.tags or pool.n_closed == len(pool):
            return self._typical_rows(pool, most)
        return self._choose(pool, self._believe(pool, self._earlier_fit(pool)), most)

    def conclude(self, pool: Pool) -> Conclusion:
        pool = cast(TagPool, pool)
        model = final_model(self.settings, pool, self._model(pool), self._rng(3))
        return Conclusion(model, np.zeros(len(pool), dtype=bool), pool.codes)

    def progress(self) -> dict[str, float]:
        return {"gain": self._gains[-1]}

    def random_check(self, pool: Pool) -> RandomCheck | None:
        if self._agreed is None or not self._sample.is_answered(pool):
            return None
        return self._sample.report(pool, *self._agreed[1:])

    # Learning.

    def _model(self, pool: TagPool) -> TagClassifier:
        key = pool.revision, tuple(pool.tags), [each.tolist() for each in pool.unconfirmed.values()]
        if self._fitted is None or self._fitted[0] != key:
            self._fitted = key, fit_rows(self.settings, pool, pool.labelled)
        return self._fitted[1]

    def _fit_to(self, pool: TagPool, rows: np.ndarray) -> _Fit:
        return _Fit(rows, fit_rows(self.settings, pool, rows))

    def _earlier_fit(self, pool: TagPool) -> _Fit:
        """Return a model that lacks the last part of the answers, and keep the present one.

        If there is none, as after labels that were known or after a new tag, one is fitted.
        """
        most = int((1 - constants.HELD_OUT_SHARE) * pool.n_labels)
        fits = [
            fit
            for fit in self._earlier
            if fit.model.classes_.tolist() == pool.tags and 2 * len(fit.rows) >= pool.n_labels
        ]
        if not any(len(fit.rows) <= most for fit in fits):
            rows = self._rng(2, pool.n_labels).permutation(pool.labelled)[:most]
            fits.insert(0, self._fit_to(pool, np.sort(rows)))
        if pool.n_labels >= _GROWTH_TO_KEEP * len(fits[-1].rows):
            fits.append(_Fit(pool.labelled, self._model(pool)))
        self._earlier = fits[sum(len(fit.rows) <= most for fit in fits) - 1 :]
        return self._earlier[0]

    def _believe(self, pool: TagPool, earlier: _Fit) -> _Belief:
        model, lesser = self._model(pool), earlier.model
        left_out = np.setdiff1d(pool.labelled, earlier.rows)
        weights = fit_weights(held_out(pool, lesser, left_out))[0]
        rng = self._rng(1, pool.n_closed)
        rows = pool.sample_open(_SCORED_ROWS, rng)
        rows = np.append(rows, np.setdiff1d(pool.askable(pool.preferred), rows))
        if not len(rows):
            return _Belief(model, lesser, rows, np.empty((0, len(pool.tags))), 0.0)
        chances = _chances(pool, model, weights, rows)
        before, now = _chances(pool, lesser, weights, rows[:_PROBES]), chances[:_PROBES]
        cut = best_threshold(now)
        gain = expected_f1(now > cut, now) - expected_f1(before > cut, now)
        return _Belief(model, lesser, rows, chances, gain)

    # Stopping.

    def _has_looked_enough(self, pool: TagPool, belief: _Belief) -> bool:
        """As for one class a row, it takes the answers that would meet a region of mass epsilon."""
        mass = max(self._epsilon, SMALLEST_REGION / len(pool))
        fewest = -np.log(self.settings.delta) / mass
        n_unconfirmed = max(map(len, pool.unconfirmed.values()), default=0)
        return pool.n_labels - n_unconfirmed >= fewest * (1 if belief.model.counts.all() else 2)

    def _judge(self, pool: TagPool) -> _Belief | None:
        """Test the model on the random rows. If they are a surprise, return the new belief.

        They are if they bring the first example of a tag, or alone gain more than epsilon.
        """
        self._is_checking = False
        rows = self._sample.rows(pool)
        tested = rows[np.isin(pool.source[rows], (Source.KNOWN, Source.QUERIED))]
        n_wrong = 0
        if 0 < len(tested) < pool.n_labels:
            belief = self._believe(pool, self._fit_to(pool, np.setdiff1d(pool.labelled, tested)))
            has_new_tag = np.any((belief.lesser.counts == 0) & (belief.model.counts > 0))
            if len(belief.rows) and (has_new_tag or belief.gain > self._epsilon):
                self._sample.begin_next(pool)
                self._gains.append(1.0)
                return belief
            scores, _, _, answers = held_out(pool, belief.lesser, tested)
            n_wrong = int(np.any(((scores > 0) != answers) & (answers != UNKNOWN), axis=1).sum())
        self._agreed = list(pool.tags), len(tested), n_wrong
        return None

    # Choosing rows.

    def _round_size(self, pool: Pool, most: int) -> int:
        size = max(_SMALLEST_ROUND, int(constants.GROWTH * pool.n_labels))
        return min(max(min(size, self._largest_round), self.wanted), _LARGEST_ROUND, most)

    def _typical_rows(self, pool: Pool, most: int) -> np.ndarray:
        return self._typical.take(pool, self._round_size(pool, most), self._rng(1, pool.n_closed))

    def _choose(self, pool: TagPool, belief: _Belief, most: int) -> np.ndarray:
        """Return varied rows from among those with the most doubt, summed over the tags."""
        size, counts = self._round_size(pool, most), belief.model.counts
        if not len(belief.rows):
            return NO_ROWS
        n_random = 0 if counts.all() else int(constants.LOOKING_SHARE * size)
        rows, chances = belief.rows[n_random:], belief.chances[n_random:]
        leaning = expit(logit(chances) - logit(best_threshold(belief.chances[:_PROBES])))
        doubt = (leaning * (1 - leaning)) @ (1 + counts) ** constants.RARITY_POWER
        doubt[np.isin(rows, pool.preferred)] *= _PREFERENCE
        n_candidates = min(constants.CANDIDATES_PER_ROW * size, _MOST_CANDIDATES)
        best = np.argsort(-doubt, kind="stable")[:n_candidates]
        if len(best) > size:
            X, encoder = take(pool.X, rows[best]), belief.model.encoder
            points = as_points(X if encoder is None else encoder.transform(X))
            if points is None:  # raw text, for one, has no distances
                points = chances[best].astype(np.float32)
            best = best[_cover(similarities(points, len(best)), doubt[best] ** 2, size)]
        return np.append(rows[best[: size - n_random]], belief.rows[:n_random])


def _chances(
    pool: TagPool, model: TagClassifier, weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    scores = model.scores(take(pool.X, rows))
    return expit(calibrated(weights, scores, model.counts, pool.guesses(rows)))


def _cover(kernel: np.ndarray, weight: np.ndarray, size: int) -> list[int]:
    """Pick in turn the row that stands for the most weight that no earlier one stands for."""
    covered, weight = np.zeros(len(weight), dtype=kernel.dtype), weight.astype(kernel.dtype)
    gains = kernel @ weight
    chosen: list[int] = []
    while len(chosen) < size:
        # A gain can only fall, so only the row with the highest needs a new look.
        row = int(gains.argmax())
        gains[row] = np.maximum(kernel[row] - covered, 0) @ weight
        if gains[row] >= gains.max():
            chosen.append(row)
            covered, gains[row] = np.maximum(covered, kernel[row]), -1
    return chosen
