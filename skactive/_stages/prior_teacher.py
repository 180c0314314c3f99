"""A prior as a teacher of the final fit, and as the source of doubt for the first questions.

It never ends a run: the stop rests on the answers alone.
"""

from functools import partial

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from skactive._learn.fit import Model, learn, weight_keyword
from skactive._learn.preflight import excusing_few_labels
from skactive._learn.scores import class_scores, lead, scaled
from skactive._stages.chooser import FIRST_QUESTIONS, choose, doubt_by_rank, is_cold
from skactive._stages.final_fit import FinalFit, taught
from skactive._stages.held_out import held_out_beliefs
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._utils.labels import union
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import take

# The prior chooses the questions, and teaches without a contest, up to this many labels a class.
LEADING_LABELS = 8
# Its questions spread over this share of the rows, those most in doubt.
BAND = 0.25
N_CANDIDATES = 2_000
# Classes are taken to be many and of like size unless one has more than this share of the guesses.
LARGEST_SMALL_CLASS = 0.12
# Their totals are evened out, but none is raised by more than the inverse of this.
LEAST_TOTAL = 0.3
# How much of a row's belief comes from its neighbours, in the prior and in the teacher.
PRIOR_SMOOTHING, TEACHER_SMOOTHING = 0.9, 0.5
# Before any answer, the trust in the prior as it was given and as it is once smoothed.
FIRST_TRUST = (0.15, 0.6)
# A prior whose two trusts add up to less than this is dropped.
LEAST_TRUST = 0.2
# An answer corrects the prior as far as a Gaussian kernel reaches, whose width is this share of
# the typical squared distance.
CORRECTION_WIDTH = 0.3
# Likely rows of each class stand in for the labels that it lacks, each with this weight.
N_STAND_INS, STAND_IN_WEIGHT = 5, 0.15
# The prior has half of the say in the teacher once it has made this many mistakes a class.
MISTAKES_TO_HALVE = 0.14
_MOST_CORRECTIONS = 1_500


def may_lead(pool: Pool) -> bool:
    """Return whether there is a prior, and the answers are still too few to do without it."""
    n_classes = 0 if pool.prior is None else len(_classes(pool))
    enough = max(LEADING_LABELS * n_classes, 2 * FIRST_QUESTIONS)
    return n_classes > 1 and pool.n_labels < enough and pool.n_closed < len(pool) / 2


class PriorTeacher:
    """What `pool.prior` and the answers together say of each of `classes` at the shape's rows."""

    def __init__(self, settings: Settings, pool: Pool, shape: Shape) -> None:
        self.settings, self.shape = settings, shape
        self.classes = _classes(pool)
        chances = softmax(pool.prior.logits(shape.rows, self.classes), axis=1)
        self._votes = np.stack([_as_votes(chances), _as_votes(_denoised(chances, shape))])
        self._latest: Model = None

    def is_for(self, pool: Pool, shape: Shape) -> bool:
        """Return whether the shape and the classes are still those that it was made for."""
        return shape is self.shape and np.array_equal(_classes(pool), self.classes)

    def is_refuted(self, pool: Pool) -> bool:
        """Return whether the prior says nothing, or the answers do not bear it out."""
        given = self.shape.given(pool, pool.labelled, self.classes)
        return not self._votes.any() or self._trust(given).sum() < LEAST_TRUST

    def questions(self, pool: Pool, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return a round of rows, on which the prior and the answers together are in doubt."""
        # Where a prior is in doubt, a good one and a bad one look alike. Typical rows test it.
        if pool.n_labels < FIRST_QUESTIONS:
            return choose(self.shape, pool, None, size, rng)
        if is_cold(pool):  # fitting the base would take time, and add nothing yet
            beliefs = self._corrected(self.shape.given(pool, pool.learnt, self.classes))
        else:
            beliefs, self._latest = self._teach(pool, pool.learnt)
        doubt = doubt_by_rank(lead(beliefs), BAND * len(beliefs))
        return choose(self.shape, pool, doubt, size, rng, N_CANDIDATES)

    def class_scores(self, pool: Pool, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the classes, and the scores at `rows` of the base as last fitted for questions."""
        if self._latest is None:
            return None
        return self.classes, class_scores(self._latest, take(pool.X, rows), self.classes)

    def beliefs(self, pool: Pool, known: np.ndarray) -> np.ndarray:
        """Return the belief in each class at the shape's rows, given the labels at `known`."""
        return self._teach(pool, known)[0]

    def final_fit(self, pool: Pool) -> FinalFit:
        """Return the base as this teacher has taught it, while the prior `may_lead`."""
        settings, shape, beliefs = self.settings, self.shape, partial(self.beliefs, pool)
        # So few labels cannot tell the teachers apart. They only serve to calibrate this one.
        tested = held_out_beliefs(settings, pool, shape, lambda known: [beliefs(known)])
        held_out = tested[0] if tested else None
        fit = taught(settings, pool, shape, beliefs(pool.learnt), self.classes, held_out)
        return fit._replace(rests_on_guesses=True)

    def _teach(self, pool: Pool, known: np.ndarray) -> tuple[np.ndarray, Model]:
        """Return the beliefs, given the labels of the rows `known`, and the base behind them."""
        shape, n_classes = self.shape, len(self.classes)
        given = shape.given(pool, known, self.classes)
        # 1. The prior's say falls with each mistake, and the more the surer of it the prior was.
        trust = self._trust(given)
        votes = np.tensordot(trust, self._votes, 1)
        answered = votes[given >= 0]
        shortfall = answered.max(axis=1) - answered[np.arange(len(answered)), given[given >= 0]]
        n_mistakes = shortfall.sum() / (trust.sum() or 1)
        say = 1 / (1 + n_mistakes / (MISTAKES_TO_HALVE * max(n_classes, FIRST_QUESTIONS)))
        logits = say * scaled(np.log(votes - votes.min(axis=1, keepdims=True) + 0.3 / n_classes))
        # 2. The base and the linear model have the rest. They also learn from stand-ins.
        rng = np.random.default_rng([self.settings.seed, 7, len(known)])
        codes = _with_stand_ins(given, self._corrected(given), rng)
        weight = np.where(given >= 0, 1, STAND_IN_WEIGHT)
        model = self._fit_base(pool, codes, weight)
        logits += (1 - say) / 2 * shape.linear_scores(codes, n_classes, weight)
        if model is not None:
            logits += (1 - say) / 2 * shape.scores_of(model, pool, self.classes)
        # 3. Smooth the blend over the shape.
        beliefs = shape.smooth(softmax(scaled(logits), axis=1), given, TEACHER_SMOOTHING)
        return _evened(beliefs) if len(known) and _has_small_classes(beliefs) else beliefs, model

    def _fit_base(self, pool: Pool, codes: np.ndarray, weight: np.ndarray) -> Model:
        """Return the base fitted to the rows that have a code; None if they are too few for it."""
        base, places = self.settings.estimator, np.flatnonzero(codes >= 0)
        examples = Examples(take(pool.X, self.shape.rows[places]), self.classes[codes[places]])
        with excusing_few_labels(len(places)):
            return learn(base, examples, weight[places] if weight_keyword(base) else None)
        return None

    def _trust(self, given: np.ndarray) -> np.ndarray:
        """Return the weights of the two kinds of votes that best predict the answers.

        This is a regression on the votes, so it is not biased by rows that were chosen for them.
        """
        votes, answers = self._votes[:, given >= 0].reshape(2, -1).T, self._answers(given).ravel()
        trust, _ = nnls(np.vstack([votes, np.eye(2)]), np.append(answers, FIRST_TRUST))
        return trust.astype(np.float32)

    def _corrected(self, given: np.ndarray) -> np.ndarray:
        """Return the trusted votes, plus their errors at the labelled rows nearby."""
        votes = np.tensordot(self._trust(given), self._votes, 1)
        points, labelled = self.shape.points, np.flatnonzero(given >= 0)
        if points is None or not len(labelled):
            return votes
        errors = self._answers(given) - votes[labelled]
        step = 1 + len(labelled) // _MOST_CORRECTIONS
        # The points' typical length is 1, so their typical squared distance is 2.
        ridge = KernelRidge(alpha=0.5, kernel="rbf", gamma=1 / (2 * CORRECTION_WIDTH))
        return votes + ridge.fit(points[labelled[::step]], errors[::step]).predict(points)

    def _answers(self, given: np.ndarray) -> np.ndarray:
        """Return the answers as votes."""
        n_classes = len(self.classes)
        return (given[given >= 0, None] == np.arange(n_classes)) - np.float32(1 / n_classes)


def _classes(pool: Pool) -> np.ndarray:
    return union(pool.prior.classes, pool.classes)


def _denoised(chances: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the prior's chances, smoothed over the shape, which also fills its gaps."""
    no_labels = np.full(len(chances), -1)
    if not _has_small_classes(chances):
        return shape.smooth(chances, no_labels, PRIOR_SMOOTHING)
    chances = shape.smooth(_evened(_evened(chances)), no_labels, PRIOR_SMOOTHING)
    if shape.points is None:
        return chances
    # A small class is mostly one cluster, so the centre of its rows says more than its name does.
    logits = scaled(np.log(chances + 1e-3 / chances.shape[1]))
    for _ in range(2):
        centres = normalize(chances.T @ shape.points)
        chances = softmax((logits + scaled(shape.points @ centres.T)) / 2, axis=1)
    return chances


def _has_small_classes(chances: np.ndarray) -> bool:
    best = chances[np.ptp(chances, axis=1) > 1e-6].argmax(axis=1)
    return bool(np.bincount(best, minlength=1).max() < LARGEST_SMALL_CLASS * len(best))


def _evened(chances: np.ndarray) -> np.ndarray:
    """Even out the classes' totals, since some names draw rows by being close to everything."""
    totals = chances.mean(axis=0).clip(min=LEAST_TOTAL / chances.shape[1])
    return normalize(chances / totals, norm="l1")


def _as_votes(chances: np.ndarray) -> np.ndarray:
    """Return each chance less the even one, so scaled that a typical row votes as a label does."""
    votes = chances - 1 / chances.shape[1]
    votes[np.ptp(chances, axis=1) < 1e-6] = 0
    highest = votes.max(axis=1)
    if not highest.any():
        return votes
    # Weighted by itself, so that rows on which the prior says next to nothing do not count.
    return votes * ((1 - 1 / chances.shape[1]) / np.average(highest, weights=highest))


def _with_stand_ins(given: np.ndarray, votes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `given`, with a class for a few open rows from the surer half of each class."""
    codes, best, sureness = given.copy(), votes.argmax(axis=1), votes.max(axis=1)
    is_guessed = (given < 0) & (sureness > 0)
    for code in np.unique(best[is_guessed]):
        members = np.flatnonzero(is_guessed & (best == code))
        sure = members[sureness[members] >= np.median(sureness[members])]
        codes[rng.permutation(sure)[:N_STAND_INS]] = code
    return codes
