"""The model for tags: one copy of the base for each tag, and a calibration that they share."""

from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.calibration import FrozenClassifier
from skactive._learn.fit import Model, learn
from skactive._learn.parts import uses_labels
from skactive._learn.scores import class_scores
from skactive._stages.held_out import cross_validate, deal
from skactive._stages.settings import Settings
from skactive._tags.calibration import HeldOut, best_threshold, calibrated, fit_weights
from skactive._tags.pool import UNKNOWN, TagPool
from skactive._utils.chunks import map_chunks
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, as_rows, n_rows, take

# A forest or a few neighbours give probabilities of 0 and 1, which no sample can bear out.
_LEAST_CHANCE = 1e-3
# A prior shapes the final model if it lowers the held-out loss by this share.
LEAST_PRIOR_GAIN = 0.02
_FEWEST_ROWS = 10
_SAMPLE_ROWS = 4_000


class TagClassifier(FrozenClassifier):
    """A fitted classifier of tags: the ``estimator_`` of a MultiLabelLearner.

    Like a learner's ``calibrated_estimator_``, it is the part to save, and cannot be refitted.

    `encoder` holds the base's first steps that use no labels, which all tags share. `estimators`
    has the rest for each tag, or None where all answers agree. `counts` are each tag's examples.
    """

    def __init__(
        self,
        encoder: Model,
        estimators: list,
        classes: np.ndarray,
        counts: np.ndarray,
        weights: np.ndarray | None = None,
        threshold: float = 0.5,
    ) -> None:
        self.encoder = encoder
        self.estimators = estimators
        self.classes = classes
        self.counts = counts
        self.weights = weights
        self.threshold = threshold

    def predict(self, X: Any) -> np.ndarray:
        return (self.predict_proba(X) > self.threshold).astype(int)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = np.concatenate(list(map_chunks(self.scores, as_rows(X))))
        chances = expit(calibrated(self.weights, scores, self.counts))
        is_constant = np.array([each is None for each in self.estimators], dtype=bool)
        chances[:, is_constant] = self.counts[is_constant] > 0
        return chances

    def scores(self, X: Rows) -> np.ndarray:
        """Return the base's own log-odds of each tag, or its margins if it has no probabilities."""
        X = X if self.encoder is None else self.encoder.transform(X)
        scores = np.zeros((n_rows(X), len(self.estimators)))
        scores[:, self.counts > 0] = -logit(_LEAST_CHANCE)
        for column, model in enumerate(self.estimators):
            if model is not None:
                scores[:, column] = _log_odds(model, X)
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def learn_tags(
    settings: Settings, pool: TagPool, rows: np.ndarray, answers: np.ndarray | None = None
) -> TagClassifier:
    """Fit the base to each tag, at the rows where it is known. `answers` replace the pool's."""
    X, answers = take(pool.X, rows), pool.answers(rows) if answers is None else answers
    encoder, rest = _split(settings.estimator)
    if encoder is not None:
        X = as_rows(encoder.fit_transform(X))
    with config_context(skip_parameter_validation=True):  # the trial fit has done it
        fits = (delayed(_learn_tag)(rest, X, each) for each in answers.T)
        models = Parallel(n_jobs=settings.n_jobs)(fits)
    return TagClassifier(encoder, models, np.array(pool.tags), np.sum(answers == 1, axis=0))


def _learn_tag(estimator: Model, X: Rows, answers: np.ndarray) -> Model:
    rows = np.flatnonzero(answers != UNKNOWN)
    if len(np.unique(answers[rows])) < 2:
        return None
    known = X if len(rows) == len(answers) else take(X, rows)
    return learn(estimator, Examples(known, answers[rows].astype(int)))


def _split(estimator: Model) -> tuple[Model, Model]:
    """Return a copy of a Pipeline's first steps that use no labels, if any, and the rest."""
    if not isinstance(estimator, Pipeline):
        return None, estimator
    steps = [step for _, step in estimator.steps[:-1]]
    n_shared = next((at for at, step in enumerate(steps) if uses_labels(step)), len(steps))
    rest = estimator[-1] if n_shared == len(steps) else estimator[n_shared:]
    return clone(estimator[:n_shared]) if n_shared else None, rest


def _log_odds(model: Model, X: Rows) -> np.ndarray:
    if isinstance(model, LogisticRegression):
        return model.decision_function(X)
    if hasattr(model, "predict_proba"):
        chances = np.nan_to_num(model.predict_proba(X)[:, 1])
        return logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    return np.diff(class_scores(model, X, np.arange(2)))[:, 0]


def held_out(pool: TagPool, model: TagClassifier, rows: np.ndarray) -> HeldOut:
    """Return what a model that was fitted without these labelled rows says of them."""
    scores = model.scores(take(pool.X, rows))
    counts = np.broadcast_to(model.counts, scores.shape)
    return HeldOut(scores, counts, pool.guesses(rows), pool.answers(rows))


def chances_at(
    pool: TagPool, model: TagClassifier, weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return each tag's calibrated chance at rows of the pool, to which the prior adds."""
    scores = model.scores(take(pool.X, rows))
    return expit(calibrated(weights, scores, model.counts, pool.guesses(rows)))


def final_model(
    settings: Settings, pool: TagPool, model: TagClassifier, rng: np.random.Generator
) -> TagClassifier:
    """Calibrate `model`, which is fitted to all answers, and let the prior add what it can."""

    def predict(known: np.ndarray, hidden: np.ndarray) -> HeldOut:
        return held_out(pool, learn_tags(settings, pool, known), hidden)

    has_enough = pool.n_labels >= _FEWEST_ROWS and pool.tags
    parts = deal(rng.permutation(pool.labelled)) if has_enough else []
    outcomes = cross_validate(pool, parts, predict, None)  # learn_tags uses the jobs
    if not outcomes:
        return model
    scores, counts, guesses, answers = map(np.vstack, zip(*outcomes, strict=True))
    tested = HeldOut(scores, counts, None if pool.prior is None else guesses, answers)
    weights, loss = fit_weights(tested._replace(guesses=None))
    rows = rng.choice(len(pool), min(len(pool), _SAMPLE_ROWS), replace=False)
    if tested.guesses is not None:
        blend, blended_loss = fit_weights(tested)
        rest = np.setdiff1d(rows, pool.labelled)
        is_useful = blended_loss < (1 - LEAST_PRIOR_GAIN) * loss
        if is_useful and len(rest) > max(pool.n_labels // 2, _FEWEST_ROWS):
            return _learn_from_blend(settings, pool, model, blend, rng.permutation(rest))
    model = TagClassifier(model.encoder, model.estimators, model.classes, model.counts, weights)
    model.threshold = best_threshold(model.predict_proba(take(pool.X, rows)))
    return model


def _learn_from_blend(
    settings: Settings, pool: TagPool, model: TagClassifier, blend: np.ndarray, rest: np.ndarray
) -> TagClassifier:
    """Fit the base to what the model and the prior together say of unlabelled rows.

    New rows come without a prior, so this is how it reaches them.
    """
    spare, taught = np.split(rest, [len(rest) // 10])
    rows = np.concatenate([spare, taught, pool.labelled])
    chances = chances_at(pool, model, blend, rows)
    threshold = best_threshold(chances[: len(rest)])
    marks, answers = (chances > threshold).astype(np.int8), pool.answers(pool.labelled)
    marks[len(rest) :] = np.where(answers == UNKNOWN, marks[len(rest) :], answers)
    student = learn_tags(settings, pool, rows[len(spare) :], marks[len(spare) :])
    # Its marks are no answers, so it is calibrated to the blend's chances on rows that it lacks.
    scores = student.scores(take(pool.X, spare))
    student.weights = fit_weights(HeldOut(scores, student.counts, None, chances[: len(spare)]))[0]
    student.threshold = threshold
    return student
