"""`evaluate` for a model of tags. Theorem 6 of the proofs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skactive._input.tags import all_tags, as_matrix, as_tuples
from skactive._unwrap import Unwrapped
from skactive._utils.chunks import map_chunks
from skactive._utils.rows import n_rows
from skactive.audit._answers import Answers
from skactive.audit._audited import enter_given_rows, open_answers
from skactive.audit._bounds import Sample, ask_for_sample
from skactive.audit._evaluation import SampleResult, by_class
from skactive.audit._figures import Figures, Interval, within

_LEVELS = np.linspace(0, 1, 1001)
# The shares of its wealth that a bet stakes on each row. The test averages over these bets.
_STAKES = np.array([0.999, 0.9, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.01])


@dataclass(frozen=True, eq=False, repr=False)
class TagEvaluation(SampleResult):
    """The result of :func:`evaluate` for a :class:`~skactive.MultiLabelLearner`.

    It prints as a table. Its intervals hold as those of an :class:`Evaluation` do, whatever the
    tags of a skipped row are, and whether or not a tag applies where it is unconfirmed.

    Attributes
    ----------
    micro_f1, macro_f1 : Interval
        Over the model's ``classes_``. In the second, a tag that is never predicted scores 0.
    shares, precision, recall : dict from tag to Interval
        As in :class:`Evaluation`, also for any tags that only the answers name. The sample has
        picked those, so their intervals are not proven.
    delta, n_samples, n_skipped, n_queries, queried_indices, known_labels, agreement_with
        As in :class:`Evaluation`. Each of the known labels is a tuple of tags. Pass on the array
        itself, since a copy does not know which tags are unconfirmed.
    """

    micro_f1: Interval
    macro_f1: Interval

    def __repr__(self) -> str:
        return self._as_text({"micro F1": self.micro_f1, "macro F1": self.macro_f1}, "tag")


def evaluate_tags(
    fitted: Unwrapped, y: Any, sample_id: Any, n_samples: int, delta: float, random_state: Any
) -> TagEvaluation:
    learner, X, rows = fitted
    if learner._is_one_class or not len(learner.classes_):
        raise ValueError("This model has no tags to measure: it learnt one class a row, or none.")
    predicted = np.vstack(list(map_chunks(learner.predict, X))).astype(bool)
    holds_pool = learner._is_pool(rows)
    target = learner._read_truth(y, rows)
    answers = open_answers(
        fitted, y, sample_id, "evaluate", is_pool=holds_pool, known_tags=target.labels
    )
    is_given, from_model = np.zeros((2, n_rows(X)), dtype=bool)
    if holds_pool:
        source = learner.label_source_
        is_given, taken = enter_given_rows(learner, answers, source, partial(_given_tags, learner))
        from_model[taken] = True
    answers.find_unconfirmed = partial(_unconfirmed, learner, answers, target.gaps, from_model)
    sample = ask_for_sample(answers, is_given, n_samples, random_state, np.packbits(predicted))

    unconfirmed, n_learnt = answers.find_unconfirmed(), len(learner.classes_)
    tags = list(unconfirmed)
    predicted = np.pad(predicted, ((0, 0), (0, len(tags) - n_learnt)))
    true = np.zeros_like(predicted)
    true[sample.is_labelled] = as_matrix(answers.labels[sample.is_labelled], tags)
    is_known = np.repeat(sample.is_labelled[:, None], len(tags), axis=1)
    for k, rows in enumerate(unconfirmed.values()):
        is_known[rows, k] = true[rows, k]

    hits, sizes = _estimated_counts(sample, predicted, true, is_known)
    figures = []
    for k, is_told in enumerate(is_known.T):
        # For one tag, a row whose label says nothing of it is as good as skipped.
        is_skipped = sample.is_skipped | (sample.is_labelled & ~is_told)
        own = replace(sample, is_labelled=is_told, is_skipped=is_skipped)
        figures.append(Figures(own, predicted[:, k], true[:, k], hits[k], sizes[k]))
    risk = delta / max(int(predicted.any(axis=0).sum()), 1)
    learnt = np.s_[:, :n_learnt]
    limits = micro_f1_limits(sample, predicted[learnt], true[learnt], is_known[learnt], delta)
    total = predicted.sum() + sizes[:n_learnt].sum()
    return TagEvaluation(
        within(2 * hits.sum() / total if total else np.nan, *limits),
        within(*np.mean([each.f1(risk) for each in figures[:n_learnt]], axis=0)),
        **by_class(tags, figures, delta),
        delta=delta,
        _sample=sample,
        **answers.account(),
    )


def _given_tags(learner: Any, rows: np.ndarray) -> np.ndarray:
    marks = learner.transduction_.copy()
    for k, tag in enumerate(learner.classes_.tolist()):
        marks[learner.unconfirmed_.get(tag, []), k] = 0  # those are predictions
    return as_tuples(marks[rows], learner.classes_)


def _unconfirmed(
    learner: Any, answers: Answers, gaps: dict | None, from_model: np.ndarray
) -> dict[Any, np.ndarray]:
    """Return for every tag the rows whose label so far says nothing of it. `gaps` are y's."""
    tags = all_tags(learner.classes_.tolist(), answers.labels[answers.is_labelled])
    view, is_confirmed = answers.view, np.ones((len(from_model), len(tags)), dtype=bool)
    # Tags that y names may be a copy of an earlier evaluation's known labels, without their gaps.
    as_in_model = np.flatnonzero(from_model | (view.known.present & (gaps is None)))
    for k, tag in enumerate(tags):
        if gaps is not None:
            is_confirmed[gaps.get(tag, view.known.present), k] = False
        if tag in learner.unconfirmed_:
            is_confirmed[np.intersect1d(learner.unconfirmed_[tag], as_in_model), k] = False
    if from_model.any():  # the fit's Y may have had no column for a tag that the model never met
        is_confirmed[from_model & (learner.label_source_ != "queried"), len(learner.classes_) :] = 0
    for row in view.answered():
        if view.entry(row).label is not None:
            is_confirmed[row] = ~np.isin(tags, view.record.unconfirmed(view.keys[row]))
    is_open = ~is_confirmed & answers.is_labelled[:, None]
    return {tag: np.flatnonzero(rows) for tag, rows in zip(tags, is_open.T, strict=True)}


def _estimated_counts(
    sample: Sample, predicted: np.ndarray, true: np.ndarray, is_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each tag's true positives and rows, taking the unasked rows to be like the sample.

    A rare tag has few sampled predictions. So each gets a made-up one, as good as the average.
    """
    is_drawn = is_known & sample.is_drawn[:, None]
    is_counted = is_drawn | (is_known & sample.is_given[:, None])

    def estimate(group: np.ndarray, n_made_up: int) -> np.ndarray:
        n_drawn, n_true = (is_drawn & group).sum(axis=0), (is_drawn & group & true).sum(axis=0)
        average = n_true.sum() / max(n_drawn.sum(), 1)
        rate = (n_true + n_made_up * average) / np.maximum(n_drawn + n_made_up, 1)
        n_left = (group & ~is_counted).sum(axis=0)
        rate[~is_drawn.any(axis=0) & (n_left > 0)] = np.nan
        return (is_counted & group & true).sum(axis=0) + n_left * rate

    hits = estimate(predicted, 1)
    return hits, hits + estimate(~predicted, 0)


def micro_f1_limits(
    sample: Sample, predicted: np.ndarray, true: np.ndarray, is_known: np.ndarray, delta: float
) -> tuple[float, float]:
    """Return limits that are each wrong with probability at most `delta / 2`.

    The masks have a column for each tag. A cell that is not known is taken at its worst. A row's
    tags are not drawn apart from each other, so each row counts as one bounded number.
    """

    def parts_of(tags: np.ndarray) -> np.ndarray:
        """Return each row's part of F1's numerator, and of its denominator."""
        sizes = predicted.sum(axis=1) + tags.sum(axis=1)
        return np.column_stack([2 * (predicted & tags).sum(axis=1), sizes])

    worst, best = (parts_of(np.where(is_known, true, it)) for it in (~predicted, predicted))
    least, greatest = (it[:, 0].sum() / max(it[:, 1].sum(), 1) for it in (worst, best))
    given, drawn = np.flatnonzero(sample.is_given), np.flatnonzero(sample.is_drawn)
    n_unknown, most_predicted = len(true) - len(given), predicted.sum(axis=1).max()

    def is_positive(parts: np.ndarray, weights: list, floor: float) -> bool:
        """Test whether the weighted parts add up to more than 0. No row's is below `floor`."""
        # The highest mean of the unknown rows, if they do not.
        most = -(parts[given].sum(axis=0) @ weights) / n_unknown
        if most <= floor:
            return bool(most < floor)
        ratios = np.maximum(parts[drawn] @ weights - floor, 0) / (most - floor)
        wealth = np.log1p(np.outer(_STAKES, ratios - 1)).sum(axis=1)
        return bool(np.logaddexp.reduce(wealth) >= np.log(2 * len(_STAKES) / delta))

    low, high = 0.0, 1.0
    for level in _LEVELS if n_unknown else ():
        if level >= least and not is_positive(worst, [1, -level], -level * predicted.shape[1]):
            break
        low = level
    for level in _LEVELS[::-1] if n_unknown else ():
        floor = -2 * (1 - level) * most_predicted
        if level <= greatest and not is_positive(best, [-1, level], floor):
            break
        high = level
    low, high = np.clip([low, high], least, greatest)
    return float(min(low, high)), float(high)
