"""The confidence from which predictions need no check. Theorem 5 of the proofs."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from skactive.audit._bounds import Count, most_hits
from skactive.audit._sample import Sample

# These affect only how many rows are covered. The cutoffs lie this many to the pool.
_N_CUTOFFS = 100
# The tests start where the sample should be large enough to pass with these many errors in it.
_ERRORS_AT_STARTS = np.array([0, 3, 12, 48])
_SIZE_MARGIN = 1.15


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

    lowest, risk = np.inf, 0.0
    for cutoff, new_risk in zip(cutoffs, _new_risks(n_expected, max_error, delta), strict=True):
        risk += new_risk
        if _has_few_errors(sample.count(is_wrong, confidence >= cutoff), max_error, risk):
            lowest = cutoff
        else:
            risk = 0.0
    return Threshold(float(lowest), float(np.mean(confidence >= lowest)))


def _new_risks(n_expected: np.ndarray, max_error: float, delta: float) -> np.ndarray:
    """Share the risk among a few cutoffs, so that one early error does not end all tests."""
    n_needed = _SIZE_MARGIN * gammainccinv(_ERRORS_AT_STARTS + 1, delta / 2) / max_error
    starts = np.searchsorted(n_expected, n_needed)
    starts = starts[starts < len(n_expected)]
    if not len(starts):
        starts = np.array([len(n_expected) - 1])
    return np.bincount(starts, minlength=len(n_expected)) * delta / len(starts)


def _has_few_errors(errors: Count, max_error: float, risk: float) -> bool:
    """Test the group with and without its given rows, which a model may know by heart."""
    found = errors.drawn_hits + errors.drawn_skips
    among_given = errors.given_hits + errors.given_skips
    among_others = errors.most - among_given
    if risk:
        among_others = min(among_others, most_hits(errors.n_unknown, errors.n_drawn, found, risk))
    rates = among_others / max(errors.n_unknown, 1), (among_others + among_given) / errors.size
    return max(rates) <= max_error
