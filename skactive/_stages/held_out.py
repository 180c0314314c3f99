"""Cross-validation on the labels, and the calibration of the final model that rests on it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.calibration import Calibration, fit_calibration
from skactive._learn.fit import Model, learn
from skactive._learn.preflight import excusing_few_labels
from skactive._learn.scores import widened
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import take

Outcome = TypeVar("Outcome")

_N_FOLDS = 5
# This many held-out rows give a model's accuracy to within two points.
_TESTED_ROWS = 600
# Rows that were chosen for being hard are harder than others with the same held-out scores. So a
# mistake on one counts less, and all of them weigh at most this share of the random rows.
CHOSEN_MISTAKE_WEIGHT = 0.75
CHOSEN_SHARE = 0.5
# A class with one label cannot be held out, and hints at classes with none. Their share of the
# labels, times this, is taken to be the share of mistakes that no held-out label shows.
UNSEEN_MISTAKES = 0.3
# Two numbers need no more held-out rows than this.
_ENOUGH_ROWS = 300


def folds(pool: Pool, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return a fifth of the labelled `rows` for each fold. Of many rows, fewer fifths will do.

    One row of each class is never held out, so that every fold's model knows all classes.
    """
    rows = rng.permutation(rows)
    is_set_aside = ~np.isin(rows, pool.learnt)
    rows = rows[np.lexsort((is_set_aside, pool.codes[rows]))]
    rows = rows[1:][np.diff(pool.codes[rows]) == 0]
    return deal(rows)


def deal(rows: np.ndarray) -> list[np.ndarray]:
    """Deal the rows out to the folds in turn."""
    n_folds = min(_N_FOLDS, len(rows), max(round(_N_FOLDS * _TESTED_ROWS / max(len(rows), 1)), 1))
    return [rows[first::_N_FOLDS] for first in range(n_folds)]


def cross_validate(
    pool: Pool,
    parts: list[np.ndarray],
    predict: Callable[[np.ndarray, np.ndarray], Outcome],
    n_jobs: int | None,
) -> list[Outcome]:
    """Return `predict(other labelled rows, part)` for each part; none if those rows are too few."""
    calls = (delayed(predict)(pool.learnt_except(part), part) for part in parts)
    with excusing_few_labels(pool.n_labels // 2):  # a fold has at least half of them
        return Parallel(n_jobs=n_jobs, prefer="threads")(calls)
    return []


class Beliefs(NamedTuple):
    """Positions, and the belief in each class there, formed without their own labels."""

    rows: np.ndarray
    values: np.ndarray


def held_out_beliefs(
    settings: Settings, pool: Pool, shape: Shape, teach: Callable[[np.ndarray], Iterable]
) -> list[Beliefs]:
    """Cross-validate the teachers whose beliefs `teach` gives. Too few labels give no result."""

    def held_out(known: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return np.stack([each[np.searchsorted(shape.rows, hidden)] for each in teach(known)])

    rng = np.random.default_rng([settings.seed, 3, pool.n_labels])
    parts = folds(pool, np.intersect1d(shape.rows, pool.labelled), rng)
    outcomes = cross_validate(pool, parts, held_out, settings.n_jobs)
    return [Beliefs(np.concatenate(parts), np.vstack(each)) for each in zip(*outcomes, strict=True)]


def can_be_calibrated(model: Model) -> bool:
    return hasattr(model, "predict_proba") and len(getattr(model, "classes_", ())) > 1


def calibrate_plain(settings: Settings, pool: Pool) -> Calibration:
    """Return the calibration for the base fitted to the labels alone."""

    def held_out(known: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        model = learn(settings.estimator, pool.examples(known))
        return widened(model.predict_proba(take(pool.X, hidden)), model.classes_, pool.classes)

    parts = folds(pool, pool.labelled, np.random.default_rng([settings.seed, 6, pool.n_labels]))
    if parts and len(parts[0]) >= _ENOUGH_ROWS:  # then one fit serves in place of five
        some = parts[0][:: 1 + len(parts[0]) // (5 * _ENOUGH_ROWS)]
        parts = [np.union1d(some, np.intersect1d(np.concatenate(parts), pool.drawn))]
    values = cross_validate(pool, parts, held_out, settings.n_jobs)
    if not values:
        return Calibration()
    return _fit_to_answers(pool, np.concatenate(parts), np.vstack(values), pool.classes)


def calibrate_taught(
    model: Model, pool: Pool, classes: np.ndarray, held_out: Beliefs | None, spare: Beliefs
) -> Calibration:
    """Return the calibration for a `model` that has learnt from a teacher.

    The teacher's beliefs are calibrated on the answers that were `held_out` from it. The model is
    then calibrated on the beliefs at `spare` rows, which it has not seen. That takes no fit.
    """
    if not len(spare.rows) or not can_be_calibrated(model):
        return Calibration()
    chances = spare.values
    if held_out is not None:
        chances = _fit_to_answers(pool, *held_out, classes)(chances)
    own = widened(model.predict_proba(take(pool.X, spare.rows)), model.classes_, classes)
    is_right = chances[np.arange(len(own)), own.argmax(axis=1)]
    if pool.prior is None:
        is_right = is_right * (1 - UNSEEN_MISTAKES * pool.n_seen_once / pool.n_labels)
    if len(pool.drawn):
        # The level then rests on a few random rows, so a gap within their noise is left alone.
        gap, accuracy = own.max(axis=1) - is_right, is_right.mean()
        noise = np.sqrt(accuracy * (1 - accuracy) / len(pool.drawn))
        is_right = is_right + gap * min(noise / max(abs(gap.mean()), 1e-12), 1) ** 2
    return fit_calibration(own, is_right, np.full(len(own), _ENOUGH_ROWS / len(own)))


def _fit_to_answers(
    pool: Pool, rows: np.ndarray, held_out: np.ndarray, classes: np.ndarray
) -> Calibration:
    """Fit to held-out probabilities at labelled `rows`, trusting the random rows most."""
    is_right = classes[held_out.argmax(axis=1)] == pool.classes[pool.codes[rows]]
    is_drawn = np.isin(rows, pool.drawn)
    is_chosen = ~is_drawn & (pool.source[rows] != Source.KNOWN)
    weight = np.where(is_chosen & ~is_right, CHOSEN_MISTAKE_WEIGHT, 1.0)
    if is_drawn.any() and is_chosen.any():
        weight[is_chosen] *= min(CHOSEN_SHARE * is_drawn.sum() / is_chosen.sum(), 1)
    return fit_calibration(held_out, is_right, weight)
