"""What a run needs from a strategy, and what those for an ordinary classifier share."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from skactive._learn.calibration import Calibration
from skactive._learn.fit import Model
from skactive._learn.scores import class_scores, lead
from skactive._stages.chooser import SMALLEST_ROUND, choose, round_size
from skactive._stages.final_fit import FinalFit, can_be_taught, final_fit
from skactive._stages.held_out import calibrate_plain
from skactive._stages.plausible import Fits, Plausible
from skactive._stages.prior_teacher import PriorTeacher, may_lead
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._stages.stop import RandomCheck, RandomSample, Stop
from skactive._stages.surprise import SurpriseTest
from skactive._utils.chunks import one_blas_thread
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS, take

_SAMPLE_ROWS = 10_000
# A strategy looks for a second class in its own way until it has had this many answers.
_ANSWERS_BEFORE_SAMPLING = 100
_BATCH_OF_SAMPLE = 50


def has_only_one_class(pool: Pool) -> bool:
    """Return whether it is time to look for a second class in a random sample, and then give up.

    No model can be fitted to one class, so no strategy would stop before the pool is used up.
    """
    if len(pool.classes) != 1:
        return False
    return np.isin(pool.source, (Source.QUERIED, Source.SKIPPED)).sum() >= _ANSWERS_BEFORE_SAMPLING


def share_of_second_class(pool: Pool) -> float:
    """Return the smallest share of the pool that a second class is looked for in."""
    return 0.01 if pool.declared is None or len(pool.declared) < 2 else 0.002


class Conclusion(NamedTuple):
    """The final model, and labels inferred for the rows where `inferred` is True.

    `codes` index the pool's classes. The run withdraws an inferred label that `model` contradicts.
    """

    model: Model
    inferred: np.ndarray
    codes: np.ndarray


class Strategy(ABC):
    """A way of choosing the rows to ask for, and of making a model from their answers.

    It holds plain data only, so that a run can be pickled between any two calls.
    """

    history_columns: tuple[str, ...] = ()
    """The keys of `progress`."""

    takes_revisions = False
    """Whether it copes with labels that it did not ask for, and with changed ones.

    If not, the job begins again with a fresh copy whenever that happens.
    """

    wanted = 0
    """About how many rows the caller would like from the next proposal; 0 for no wish."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.termination = "exhausted"
        self.rows_seen = 0

    @property
    def stop_is_lasting(self) -> bool:
        """Whether its stop stands when answers change, and in later runs of the job."""
        return self.takes_revisions and self.termination != "one_class"

    @abstractmethod
    def begin(self, pool: Pool) -> None:
        """Take up a pool: the whole data, or the next chunk of a stream."""

    @abstractmethod
    def propose(self, pool: Pool, most: int) -> np.ndarray:
        """Return the positions of up to `most` (at least 1) rows to ask for; none when it is done.

        The rows of the last proposal are answered, skipped, held for a late answer, or open again.
        A strategy may infer labels in `pool`, and sets `termination` when it is done.
        """

    def propose_more(self, pool: Pool, most: int) -> np.ndarray:
        """Return rows to ask for although it is done: those on which its model is least sure."""
        rows = pool.sample_open(_SAMPLE_ROWS, self._rng(9, pool.n_closed))
        if len(rows) and len(pool.classes) > 1:
            scores = class_scores(self.conclude(pool).model, take(pool.X, rows), pool.classes)
            rows = rows[np.argsort(lead(scores))]
        return rows[: min(most, max(self.wanted, pool.n_labels // 10, 10))]

    def can_conclude(self, pool: Pool) -> bool:
        """Return whether there is anything to learn from."""
        return pool.n_labels > 0

    @abstractmethod
    def conclude(self, pool: Pool) -> Conclusion:
        """Return the result if the run ended now. Later proposals are not affected."""

    def prepare_scores(self, pool: Pool) -> None:  # noqa: B027
        """Fit a model for `class_scores` if no round has needed one yet. No question changes."""

    def class_scores(
        self, pool: Pool, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the classes and their scores at these rows, from the latest fit if it has one."""
        return None

    def calibration(self, pool: Pool, model: Model) -> Calibration:
        """Return the calibration for `model`, the final one, which has probabilities."""
        return calibrate_plain(self.settings, pool)

    def random_check(self, pool: Pool) -> RandomCheck | None:
        """Return what the random rows showed, if all are answered and the model passed."""
        return None

    def progress(self) -> dict[str, float]:
        """Return this strategy's entries in `history_` for the last proposal."""
        return {}

    def _rng(self, *purpose: int) -> np.random.Generator:
        """Return a generator that depends on the seed and `purpose`, and on no earlier draw."""
        return np.random.default_rng([self.settings.seed, *purpose])


class StoppingStrategy(Strategy):
    """A strategy that chooses rows by the pool's shape, and stops on a random sample."""

    takes_revisions = True
    _stop: Stop
    _shape: Shape | None = None

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        self.termination = "exhausted"  # an earlier stop no longer counts if the run goes on
        if not has_only_one_class(pool):
            return self._next_rows(pool, most)
        if pool.n_closed < len(pool):
            self.termination = "one_class"
        sample = RandomSample(self.settings, share_of_second_class(pool))
        return sample.draw(pool)[:_BATCH_OF_SAMPLE]

    @abstractmethod
    def _next_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Do as `propose` does, when there is no need to look for a second class."""

    def random_check(self, pool: Pool) -> RandomCheck | None:
        return self._stop.report(pool)

    def _current_shape(self, pool: Pool) -> Shape:
        if self._shape is None or self._shape.is_outdated(pool):
            return Shape(self.settings, pool, self._rng(4, pool.n_closed))
        return self._shape

    def _shape_for_round(self, pool: Pool) -> Shape:
        """Return the shape and keep it. Only rounds do, so looking at a run changes nothing."""
        self._shape = self._current_shape(pool)
        return self._shape


class FittedStrategy(StoppingStrategy):
    """A strategy that starts with typical rows or a prior's, and ends in the final fit."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._fits = Fits(settings)
        self._test = SurpriseTest(settings, self._fits)
        self._early: Plausible | None = None  # for scores, while the questions need no model
        self._prior: PriorTeacher | None = None
        self._final: tuple[tuple[int, int], FinalFit] | None = None

    def _next_rows(self, pool: Pool, most: int) -> np.ndarray:
        if may_lead(pool) and not self._stop.is_under_way:
            prior = self._trusted_prior(pool, self._shape_for_round(pool))
            if prior is not None:
                size = min(round_size(pool, self.wanted), most)
                return prior.questions(pool, size, self._rng(1, pool.n_closed))
        return self._propose(pool, most)

    @abstractmethod
    def _propose(self, pool: Pool, most: int) -> np.ndarray:
        """Do as `propose` does, by the learner's own algorithm."""

    @abstractmethod
    def _settled(self, pool: Pool, plausible: Plausible) -> np.ndarray:
        """Return for every row the code on which the plausible models agree, or -1."""

    def can_conclude(self, pool: Pool) -> bool:
        if pool.n_labels or not may_lead(pool):
            return pool.n_labels > 0
        return self._trusted_prior(pool, self._current_shape(pool)) is not None

    @one_blas_thread()
    def conclude(self, pool: Pool) -> Conclusion:
        model, _, rests_on_guesses = self._final_fit(pool)
        # What rests on a guess is predicted, and never inferred.
        may_infer = pool.n_closed < len(pool) and not rests_on_guesses
        plausible = self._fits.current(pool) if may_infer else None
        if plausible is None:
            return Conclusion(model, np.zeros(len(pool), dtype=bool), pool.codes)
        codes = np.where(pool.is_askable(), self._settled(pool, plausible), -1)
        return Conclusion(model, codes >= 0, codes)

    def calibration(self, pool: Pool, model: Model) -> Calibration:
        return self._final_fit(pool).calibration()

    def prepare_scores(self, pool: Pool) -> None:
        if self._fits.latest is None and not may_lead(pool):
            self._early = self._fits.without(pool, NO_ROWS)

    def class_scores(
        self, pool: Pool, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        latest = self._fits.latest or self._early
        if latest is None and self._prior is not None:
            return self._prior.class_scores(pool, positions)
        return None if latest is None else (latest.classes, latest.scores(pool.X, positions))

    def _final_fit(self, pool: Pool) -> FinalFit:
        state = pool.revision, pool.n_closed
        if self._final is None or self._final[0] != state:
            self._final = state, self._fit_anew(pool)
        return self._final[1]

    def _fit_anew(self, pool: Pool) -> FinalFit:
        is_teachable, prior = can_be_taught(self.settings, pool), None
        if is_teachable or may_lead(pool):
            shape = self._current_shape(pool)
            prior = self._trusted_prior(pool, shape)
        if prior is not None and may_lead(pool):
            return prior.final_fit(pool)
        calibrate = partial(calibrate_plain, self.settings, pool)
        plain = FinalFit(self._fits.plain_model(pool), calibrate)
        if not is_teachable:
            return plain
        if prior is None:
            return final_fit(self.settings, pool, shape, plain)
        teacher = partial(prior.beliefs, pool)
        return final_fit(self.settings, pool, shape, plain, [teacher], prior.classes)

    def _trusted_prior(self, pool: Pool, shape: Shape) -> PriorTeacher | None:
        """Return the prior's teacher, unless there is no prior or the answers refute it."""
        if pool.prior is None:
            return None
        if self._prior is None or not self._prior.is_for(pool, shape):
            self._prior = PriorTeacher(self.settings, pool, shape)
        return None if self._prior.is_refuted(pool) else self._prior

    def _typical_rows(self, pool: Pool, size: int) -> np.ndarray:
        """Return rows to ask for while there is no model.

        Typical rows lie where the pool is dense, so they can all miss a large class that is spread
        thinly. While they have shown a single class, every other row is random.
        """
        rng = self._rng(1, pool.n_closed)
        is_one_sided = len(pool.classes) == 1 and pool.n_labels >= SMALLEST_ROUND
        n_random = (size + pool.n_closed % 2) // 2 if is_one_sided else 0
        typical = choose(self._shape_for_round(pool), pool, None, size - n_random, rng)
        others = pool.sample_open(size, rng)
        return np.append(typical, others[~np.isin(others, typical)])[:size]
