"""How good a model is, and how many rows each class has, from one random sample."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skactive._learn.fit import predict_all
from skactive._unwrap import fitted_learner
from skactive._utils.chunks import map_chunks
from skactive._utils.labels import union
from skactive._utils.parameters import check_fraction, check_integer, check_seed
from skactive._utils.rows import NO_ROWS, take
from skactive.audit._answers import AuditResult
from skactive.audit._audited import AuditedPool, open_answers, read_pool
from skactive.audit._bounds import Sample, ask_for_sample
from skactive.audit._evaluation import Evaluation, by_class
from skactive.audit._figures import ClassFigures, on_new_rows, share_of_hits
from skactive.audit._scores import Evidence
from skactive.audit._tag_evaluation import TagEvaluation, evaluate_tags

# How far cross-validation on rows that a learner chose is off, as a share of the errors it finds.
_CROSS_VALIDATION_STD = 0.2
# Beyond this many rows, further folds and further inferred labels only cost time.
_MANY_ROWS = 5_000


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    n_samples: int = 200,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> Evaluation | TagEvaluation:
    """Measure a model's predictions and the classes' shares, by asking for a random sample.

    The rows that the model was given are counted exactly, and the sample is drawn from the others.
    The figures on the rows of X are proven, but include the rows that the model has learnt. For
    the figures on new rows, those are cross-validated. See :ref:`evaluate` for an example.

    The model is not changed, and an interruption is handled as in :func:`certify_labels`.

    Parameters
    ----------
    model : estimator
        A fitted learner, a Pipeline that ends in one, or a finished search over either.
    X : array, sparse matrix, data frame or list, with n_rows rows
        The rows that ``model`` was fitted on, in the same order, or new rows.
    y : array-like of shape (n_rows,), default=None
        As in :func:`certify_labels`.
    n_samples : int, default=200
        The size of the sample. With the same seed, a larger sample extends a smaller one. If no
        more rows than that are unasked, the figures are exact.
    delta : float, default=0.05
        For each interval, the accepted risk that it misses the truth.
    sample_id, random_state
        As in :func:`certify_labels`.

    Returns
    -------
    evaluation : Evaluation or TagEvaluation
        The second for a :class:`~skactive.MultiLabelLearner`, whose ``y`` is as in its ``fit``.
    """
    _check_settings(n_samples, delta, random_state)
    learner, X, rows = fitted = fitted_learner(model, X, allows_tags=True)
    if learner._has_tags:
        return evaluate_tags(fitted, y, sample_id, n_samples, delta, random_state)
    predicted = predict_all(learner, X, learner.n_jobs)
    if learner._is_pool(rows):
        audited = read_pool(fitted, y, sample_id, "evaluate")
        unseen, learnt = _as_if_new(audited)
    else:
        answers = open_answers(fitted, y, sample_id, "evaluate", is_pool=False)
        audited = AuditedPool(learner, X, answers, np.zeros(len(predicted), dtype=bool), predicted)
        unseen, learnt = predicted, NO_ROWS
    confidence, sample = _score_and_sample(audited, predicted, n_samples, random_state)

    answers = audited.answers
    rows, answered = answers.labelled()
    classes = union(learner._fitted_vocabulary().classes, answered)
    true = np.full(len(predicted), -1)
    true[rows] = np.searchsorted(classes, answered)
    in_pool = ClassFigures(sample, np.searchsorted(classes, predicted), true, len(classes))
    new = ClassFigures(sample, np.searchsorted(classes, unseen), true, len(classes))
    # The folds' models lack what the learner took from unlabelled rows, so the bias grows with
    # those, and with the share of all errors that cross-validation found.
    n_cross_validated = np.count_nonzero((new.is_wrong & sample.is_labelled)[learnt])
    share = min(n_cross_validated / np.fmax(len(true) - new.confusion.trace(), 1), 1)
    bias = _CROSS_VALIDATION_STD * share * (1 - len(learnt) / len(true))
    widened = partial(on_new_rows, bias=bias, delta=delta)
    named = list(zip(classes.tolist(), new.classes, strict=True))
    return Evaluation(
        accuracy_on_new_rows=widened(new.accuracy(delta), len(true)),
        precision_on_new_rows={k: widened(it.precision(delta), it.n_predicted) for k, it in named},
        recall_on_new_rows={k: widened(it.recall(delta), it.size) for k, it in named},
        accuracy=in_pool.accuracy(delta),
        macro_f1=in_pool.macro_f1(delta),
        **by_class(classes.tolist(), in_pool.classes, delta),
        classes=classes,
        confusion=in_pool.confusion,
        confidence=confidence,
        delta=delta,
        _sample=sample,
        _is_wrong=in_pool.is_wrong,
        **answers.account(),
    )


@dataclass(frozen=True, eq=False)
class ErrorEstimate(AuditResult):
    """The result of :func:`estimate_error`. Errors are shares of all rows of X.

    Attributes
    ----------
    error : float
        The estimated share of ``transduction_`` that differs from what the oracle would say.
        NaN if the oracle skipped the whole sample.
    low, high : float
        The true share lies between them with probability at least ``1 - delta``. Rows that the
        oracle skips count as right in ``low`` and as wrong in ``high``.
    n_queries, queried_indices, known_labels, agreement_with
        As in :class:`Certificate`.
    """

    error: float
    low: float
    high: float


def estimate_error(
    learner: Any,
    X: Any,
    y: Any = None,
    *,
    n_samples: int = 200,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> ErrorEstimate:
    """Estimate the error of ``transduction_`` by asking for a uniform sample of the unasked rows.

    This is one minus the accuracy of :func:`evaluate`, for ``transduction_`` in place of the
    predictions, as an :class:`ErrorEstimate`. The parameters are the same, but ``X`` must be the
    rows that ``learner`` was fitted on. With the same seed, the two share one sample.
    """
    _check_settings(n_samples, delta, random_state)
    audited = read_pool(fitted_learner(learner, X), y, sample_id, "estimate_error")
    predicted = predict_all(audited.learner, audited.X, audited.learner.n_jobs)
    _, sample = _score_and_sample(audited, predicted, n_samples, random_state)
    answers = audited.answers
    errors = sample.count(answers.labels != audited.labels)
    # Stored answers that the learner did not learn from may have mended transduction_ already.
    # They can be an earlier sample's, so they are taken off afterwards, as a known number.
    n_mended = errors.least - sample.count(answers.labels != audited.learner.transduction_).least
    errors = errors._replace(
        given_hits=errors.given_hits - n_mended,
        least=errors.least - n_mended,
        most=errors.most - n_mended,
    )
    return ErrorEstimate(*share_of_hits(errors, delta), **answers.account())


def _check_settings(n_samples: int, delta: float, random_state: Any) -> None:
    check_integer(n_samples, "n_samples", least=1)
    check_fraction(delta, "delta")
    check_seed(random_state)


def _as_if_new(audited: AuditedPool) -> tuple[np.ndarray, np.ndarray]:
    """Return a prediction for each row by a model that has not learnt it, and the labelled rows.

    Leaving the labelled rows out would not do, since they are the hard ones. And a final model
    may have learnt the other rows too, with the labels that a prior or their neighbours gave them.
    """
    learner, rng = audited.learner, np.random.default_rng(0)
    labels, source = learner._unaudited()
    labelled, unseen = np.flatnonzero(np.isin(source, ("known", "queried"))), labels.copy()
    cross_fit = partial(Evidence.cross_fitted, audited.base(rng), n_jobs=learner.n_jobs)
    if len(labelled) < len(labels) > 1:
        rows = rng.permutation(len(labels))[:_MANY_ROWS]
        unseen[:] = cross_fit(audited.X, rows, labels[rows], n_folds=5).best()
    if len(labelled) > 1:  # by the other labels alone, since a row's own has shaped all the rest
        X, n_folds = take(audited.X, labelled), 10 if len(labelled) <= _MANY_ROWS else 4
        held_out = cross_fit(X, np.arange(len(labelled)), labels[labelled], n_folds=n_folds)
        unseen[labelled] = held_out.best()
    return unseen, labelled


def _score_and_sample(
    audited: AuditedPool, predicted: np.ndarray, n_samples: int, random_state: Any
) -> tuple[np.ndarray, Sample]:
    """Return the confidence in each prediction, and a sample drawn after both were fixed."""
    learner = audited.learner
    if hasattr(learner, "predict_proba"):
        chances = np.vstack(
            list(map_chunks(learner.predict_proba, audited.X, n_jobs=learner.n_jobs))
        )
        scores = chances[np.arange(len(predicted)), np.searchsorted(learner.classes_, predicted)]
    else:
        scores = audited.leads(predicted)
    confidence = np.nan_to_num(scores.astype(float), nan=0.0)
    # Coarse ranks, so that a difference in the last digits does not cost a new sample.
    ranks = rankdata(confidence.round(4), method="dense")
    sample = ask_for_sample(
        audited.answers, audited.is_given, n_samples, random_state, audited.labels, predicted, ranks
    )
    return confidence, sample
