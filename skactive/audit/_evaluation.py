"""The result of `evaluate`, its table, and its threshold, which is Theorem 5 of the proofs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammainccinv
from sklearn.metrics import ConfusionMatrixDisplay

from skactive._utils.parameters import check_fraction
from skactive._utils.terminal import printable
from skactive.audit._answers import AuditResult
from skactive.audit._bounds import Count, Sample, most_hits
from skactive.audit._figures import Figures, Interval

# These affect only how many rows are covered. The cutoffs lie this many to the pool.
_N_CUTOFFS = 100
# The tests start where the sample should be large enough to pass with these many errors in it.
_ERRORS_AT_STARTS = np.array([0, 3, 12, 48])
_SIZE_MARGIN = 1.15
_MOST_CLASSES_WITH_NUMBERS = 15
_INCHES_PER_CLASS = 0.16


class Threshold(NamedTuple):
    """The result of :meth:`Evaluation.threshold`.

    Attributes
    ----------
    confidence : float
        Predictions with at least this confidence can be taken unchecked. Infinity if none can.
    share : float
        The share of the rows of X that have such a prediction.
    """

    confidence: float
    share: float


def lowest_threshold(
    sample: Sample, is_wrong: np.ndarray, confidence: np.ndarray, max_error: float, delta: float
) -> Threshold:
    """Test ever lower cutoffs. Each that passes hands its risk on to the next."""
    ranked = np.sort(confidence[~sample.is_given])[::-1]
    places = np.ceil(np.arange(1, _N_CUTOFFS + 1) * len(ranked) / _N_CUTOFFS).astype(np.intp) - 1
    cutoffs = np.unique(np.append(ranked[places[places >= 0]], confidence.min()))[::-1]
    n_above = np.searchsorted(-ranked, -cutoffs, side="right")
    n_expected = n_above * sample.is_drawn.sum() / max(len(ranked), 1)

    # The risk is shared among a few cutoffs, so that one early error does not end all tests.
    n_needed = _SIZE_MARGIN * gammainccinv(_ERRORS_AT_STARTS + 1, delta / 2) / max_error
    starts = [at for at in np.searchsorted(n_expected, n_needed) if at < len(cutoffs)]
    starts = starts or [len(cutoffs) - 1]
    lowest, risk = np.inf, 0.0
    for at, cutoff in enumerate(cutoffs):
        risk += starts.count(at) * delta / len(starts)
        if _has_few_errors(sample.count(is_wrong, confidence >= cutoff), max_error, risk):
            lowest = cutoff
        else:
            risk = 0.0
    return Threshold(float(lowest), float(np.mean(confidence >= lowest)))


def _has_few_errors(errors: Count, max_error: float, risk: float) -> bool:
    """Test the group with and without its given rows, which a model may know by heart."""
    found = errors.drawn_hits + errors.drawn_skips
    among_given = errors.given_hits + errors.given_skips
    among_others = errors.most - among_given
    if risk:
        among_others = min(among_others, most_hits(errors.n_unknown, errors.n_drawn, found, risk))
    rates = among_others / max(errors.n_unknown, 1), (among_others + among_given) / errors.size
    return max(rates) <= max_error


def by_class(names: list, figures: list[Figures], delta: float) -> dict[str, Any]:
    """Return the fields of a `SampleResult` that have an interval for each class or tag."""
    kinds = {"shares": Figures.share, "precision": Figures.precision, "recall": Figures.recall}
    return {
        kind: {name: figure(each, delta) for name, each in zip(names, figures, strict=True)}
        for kind, figure in kinds.items()
    }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleResult(AuditResult):
    """What the evaluations of classes and of tags share. :class:`Evaluation` describes it."""

    shares: dict[Any, Interval]
    precision: dict[Any, Interval]
    recall: dict[Any, Interval]
    delta: float
    _sample: Sample

    @property
    def n_samples(self) -> int:
        return int(self._sample.is_drawn.sum())

    @property
    def n_skipped(self) -> int:
        return int(self._sample.is_skipped[self._sample.is_drawn].sum())

    def _as_text(self, overall: dict[str, Interval], noun: str) -> str:
        """Return the figures on the rows of X, and what they rest on."""
        columns = {"share": self.shares, "precision": self.precision, "recall": self.recall}
        skips = f" ({self.n_skipped:,} skipped)" if self.n_skipped else ""
        text = (
            f"On these {len(self.known_labels):,} rows, any that the model has learnt included "
            f"(proven):\n{_table(overall, noun, columns)}\n\nFrom a random {self.n_samples:,}"
            f"{skips}. Each interval is for a probability of {1 - self.delta:.10g}."
        )
        if self.agreement_with:
            text += f"\nThis measures agreement with the model {printable(self.agreement_with)}."
        return text


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(SampleResult):
    """The result of :func:`evaluate`. It prints as a table.

    Every figure is an :class:`Interval`. Those "on new rows" are about further rows from the same
    source as X, and how often they hold is :ref:`measured <evaluate_benchmark>`. The others
    compare ``model.predict(X)`` with the oracle's answers on all rows of X. Each of them is proven
    to hold with probability at least ``1 - delta`` by itself, so that among many a few may miss.

    Attributes
    ----------
    accuracy_on_new_rows : Interval
        The share of new rows that the model predicts rightly.
    precision_on_new_rows, recall_on_new_rows : dict from class to Interval
        As ``precision`` and ``recall``, on new rows.
    accuracy : Interval
        The share of the rows of X that are predicted rightly, those that it has learnt included.
    macro_f1 : Interval
        The mean F1 score of the classes that are predicted for some row, or that an answer names.
    shares : dict from class to Interval
        The share of the rows that truly are of each class.
    precision, recall : dict from class to Interval
        For each class, the share of its predictions that are right, and of its rows that are
        found. ``(nan, 0, 1)`` for the precision of a class that is never predicted, and for its
        recall too if no answer names it.
    classes : ndarray of shape (n_classes,)
        The classes that the model knows or was told of, and any others among the answers.
    confusion : ndarray of shape (n_classes, n_classes)
        The estimated number of rows of each true class (row) and predicted class (column).
    confidence : ndarray of shape (n_rows,)
        What :meth:`threshold` goes by: ``predict_proba`` of the predicted class or, if the model
        has none, how far that class's score is ahead of the next.
    delta : float
        The risk of each interval.
    n_samples : int
        The size of the random sample.
    n_skipped : int
        The rows of the sample that the oracle skipped. The intervals hold whatever their classes.
    n_queries, queried_indices, known_labels, agreement_with
        As in :class:`Certificate`.
    """

    accuracy_on_new_rows: Interval
    precision_on_new_rows: dict[Any, Interval]
    recall_on_new_rows: dict[Any, Interval]
    accuracy: Interval
    macro_f1: Interval
    classes: np.ndarray
    confusion: np.ndarray
    confidence: np.ndarray
    _is_wrong: np.ndarray

    def threshold(self, max_error: float) -> Threshold:
        """Return the lowest :class:`Threshold` from which predictions can be taken unchecked.

        With probability at least ``1 - delta``, at most ``max_error`` of the rows of X with that
        confidence or more are predicted wrongly. That also holds without the rows that the model
        was given. It asks for no label, and needs a sample of over ``3 / max_error`` rows.
        """
        check_fraction(max_error, "max_error")
        return lowest_threshold(
            self._sample, self._is_wrong, self.confidence, max_error, self.delta
        )

    def plot(self, ax: Any = None, **kwargs: Any) -> Any:
        """Draw the estimated confusion matrix on ``ax``, or in a new figure. It needs matplotlib.

        It returns a :class:`sklearn.metrics.ConfusionMatrixDisplay`, whose ``plot`` gets
        ``kwargs``.
        """
        from skactive.plot._common import literal, pyplot

        names = [literal(printable(name)) for name in self.shares]
        if ax is None:
            inches = np.clip(3 + _INCHES_PER_CLASS * len(names), 5, 30)
            ax = pyplot().subplots(figsize=(1.2 * inches, inches), layout="constrained")[1]
        defaults = {
            "cmap": "Blues",
            "values_format": ".0f",
            "include_values": len(names) <= _MOST_CLASSES_WITH_NUMBERS,
            "xticks_rotation": "vertical" if sum(map(len, names)) > 30 else "horizontal",
        }
        ax.set_title(f"Rows, as estimated from a random {self.n_samples:,}")
        display = ConfusionMatrixDisplay(self.confusion, display_labels=names)
        return display.plot(ax=ax, **defaults | kwargs)

    def __repr__(self) -> str:
        columns = {"precision": self.precision_on_new_rows, "recall": self.recall_on_new_rows}
        new = _table({"accuracy": self.accuracy_on_new_rows}, "class", columns)
        in_pool = self._as_text({"accuracy": self.accuracy, "macro F1": self.macro_f1}, "class")
        return f"On new rows (estimated, not proven):\n{new}\n\n{in_pool}"


def _table(overall: dict[str, Interval], noun: str, columns: dict[str, dict]) -> str:
    rows = [[noun, *columns]] + [
        [printable(name), *(_cell(each[name]) for each in columns.values())]
        for name in columns["recall"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{name}  {_cell(figure)}" for name, figure in overall.items()]
    return "\n".join(lines + ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows])


def _cell(figure: Interval) -> str:
    """Round the ends outwards, so that the printed interval holds too."""
    low = math.floor(round(figure.low * 1000, 6)) / 1000
    high = math.ceil(round(figure.high * 1000, 6)) / 1000
    estimate = "    ?" if math.isnan(figure.estimate) else f"{figure.estimate:.3f}"
    return f"{estimate} [{low:.3f}, {high:.3f}]"
