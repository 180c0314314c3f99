"""The final model, LEARN(S, T): a teacher gives S, and the base is fitted to S and T."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from skactive._learn.calibration import Calibration
from skactive._learn.fit import Model, count_wrong, learn, weight_keyword
from skactive._learn.parts import states_costs
from skactive._learn.scores import lead, scaled
from skactive._stages.held_out import Beliefs, calibrate_taught, held_out_beliefs
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import take

# The least and the most of a row's belief that comes from its neighbours.
SMOOTHING = 0.7, 0.97
# A row of T counts this many times as much as one of S.
LABEL_WEIGHT = 3
# A teacher must beat the base on held-out labels by this many standard errors, over the root of the
# number of classes: the more there are, the more the shape tends to add.
LEAST_LEAD = 1.4
# The linear teacher's class totals are divided by this power of themselves.
EVENING = 0.7
# Between these many labels a class, the base's say in the linear teacher grows from none to half.
LABELS_FOR_A_SAY = 4, 12
# The most rows of S for each class. A T that is larger than this needs no S.
ROWS_PER_CLASS = 2_000
_MOST_SPARE_ROWS = 200
# The places of our own teachers. Any others follow.
_BASE, _SMOOTHED, _LINEAR = range(3)

Teacher = Callable[[np.ndarray], np.ndarray]
"""From the labelled rows that it may use to a belief in each class at each of the shape's rows."""


class FinalFit(NamedTuple):
    """The base as it was finally fitted, and a function that finds its calibration."""

    model: Model
    calibration: Callable[[], Calibration]
    rests_on_guesses: bool = False  # whether a prior was its teacher


def can_be_taught(settings: Settings, pool: Pool) -> bool:
    """Return whether the shape may have something to add to the labels."""
    is_outweighed = pool.n_labels >= ROWS_PER_CLASS * len(pool.classes)
    has_open_rows = pool.n_closed < len(pool)
    return settings.use_shape and has_open_rows and len(pool.classes) > 1 and not is_outweighed


def final_fit(
    settings: Settings,
    pool: Pool,
    shape: Shape,
    plain: FinalFit,
    extra: Sequence[Teacher] = (),
    classes: np.ndarray | None = None,
) -> FinalFit:
    """Return the base as taught by the teacher that best predicts held-out labels.

    Where the labels are too few to tell, that is the last. `plain` is the base fitted to T alone,
    and `classes` are the `extra` teachers'.
    """
    classes = pool.classes if classes is None else classes

    def all_teachers(model: Model, known: np.ndarray) -> list[Callable[[], np.ndarray]]:
        own = _own_teachers(pool, shape, classes, model, known)
        return own + [partial(each, known) for each in extra]

    def all_beliefs(known: np.ndarray) -> Iterator[np.ndarray]:
        model = learn(settings.estimator, pool.examples(known))
        return (teacher() for teacher in all_teachers(model, known))

    if shape.graph is None and not extra:
        return plain
    teachers = all_teachers(plain.model, pool.learnt)
    best, tested = len(teachers) - 1, held_out_beliefs(settings, pool, shape, all_beliefs)
    if tested:
        best = _best_teacher(settings, pool, classes, tested)
    if best == _BASE:
        return plain
    beliefs, held_out = teachers[best](), tested[best] if tested else None
    fit = taught(settings, pool, shape, beliefs, classes, held_out, plain.model)
    if best > _LINEAR:
        return fit._replace(rests_on_guesses=True)
    return _nearer_to(Examples(take(pool.X, shape.rows), classes[beliefs.argmax(1)]), fit, plain)


def _own_teachers(
    pool: Pool, shape: Shape, classes: np.ndarray, model: Model, known: np.ndarray
) -> list[Callable[[], np.ndarray]]:
    """Return functions for the beliefs of `model`, of that smoothed, and of the linear teacher.

    `model` is the base fitted to the rows `known`.
    """
    scores = cache(partial(shape.scores_of, model, pool, classes))
    base = cache(lambda: softmax(scores(), axis=1))
    given = shape.given(pool, known, classes)

    def smoothed() -> np.ndarray:
        # The fewer of the rows have labels, the further each label has to reach.
        strength = np.clip(1 - 2 * pool.n_labels / len(shape.rows), *SMOOTHING).item()
        return shape.smooth(base(), given, strength)

    def linear() -> np.ndarray:
        # With two classes this teacher is for a base that has learnt too little to have a say.
        most = 0.5 if len(classes) > 2 else 0
        say = np.interp(pool.n_labels / len(classes), LABELS_FOR_A_SAY, [0, most]).item()
        logits = (1 - say) * shape.linear_scores(given, len(classes)) + say * scores()
        chances = softmax(scaled(logits), axis=1)
        return normalize(chances / (chances.mean(axis=0) + 1e-9) ** EVENING, norm="l1")

    return [base, smoothed, linear]


def _nearer_to(inferred: Examples, *fits: FinalFit) -> FinalFit:
    """Return the fit with the fewest mistakes on S.

    Naive Bayes, for one, does not minimise its mistakes, and can make more on S for learning it.
    """
    return min(fits, key=lambda fit: count_wrong(fit.model, inferred))


def _best_teacher(
    settings: Settings, pool: Pool, classes: np.ndarray, tested: list[Beliefs]
) -> int:
    """Return the place of the teacher that gains most over the base on held-out labels.

    Rows were chosen where the base is unsure, so those where it is sure stand for more of the pool.
    """
    answers, leads = pool.classes[pool.codes[tested[_BASE].rows]], lead(tested[_BASE].values)
    is_right = np.array([classes[each.values.argmax(axis=1)] == answers for each in tested])
    weight = np.sqrt(leads / (leads.mean() or 1))
    gains = (is_right.astype(int) - is_right[_BASE]) * weight
    merit = gains.sum(axis=1) - LEAST_LEAD / len(pool.classes) ** 0.5 * row_norms(gains)
    # A label that is alone in its class cannot be tested, and counts for the last teacher.
    merit[-1] += pool.n_seen_once
    if len(pool.classes) == 2 and states_costs(settings.estimator):
        merit[_LINEAR] = -np.inf  # the user has placed the boundary on purpose
    return int(merit.argmax())


def taught(
    settings: Settings,
    pool: Pool,
    shape: Shape,
    beliefs: np.ndarray,
    classes: np.ndarray,
    held_out: Beliefs | None,
    start: Model = None,
) -> FinalFit:
    """Return the base fitted to T, and to S: the likeliest class at the shape's other rows.

    `held_out` is what the teacher believes of labelled rows when it lacks their labels. `start` is
    a fit to T, from which a solver may set out.
    """
    rng = np.random.default_rng([settings.seed, 4, pool.n_labels])
    is_taught = ~pool.is_answered(shape.rows) & (np.ptp(beliefs, axis=1) > 1e-6)
    order = rng.permutation(np.flatnonzero(is_taught))
    # A tree is right on every row that it was fitted to, so a few are kept back to calibrate on.
    spare, places = np.split(order, [min(len(order) // 10, _MOST_SPARE_ROWS)])
    places = np.sort(places[: ROWS_PER_CLASS * len(classes)])
    codes = beliefs[places].argmax(axis=1)
    if len(pool.learnt):
        codes = np.append(np.searchsorted(classes, pool.classes)[pool.codes[pool.learnt]], codes)
    examples = Examples(take(pool.X, np.append(pool.learnt, shape.rows[places])), classes[codes])
    # Repeating rows is no substitute for weights: three copies of a wrong label outvote the other
    # nearest neighbours.
    weight = np.repeat([LABEL_WEIGHT, 1], [len(pool.learnt), len(places)])
    base = settings.estimator
    model = learn(base, examples, weight if weight_keyword(base) else None, start=start)
    at_spare_rows = Beliefs(shape.rows[spare], beliefs[spare])
    return FinalFit(model, partial(calibrate_taught, model, pool, classes, held_out, at_spare_rows))
