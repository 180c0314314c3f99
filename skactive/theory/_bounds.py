"""The papers' bounds on error, rows and labels."""

import math
from bisect import bisect_left
from typing import Any, NamedTuple

from skactive._sampler.algorithm1 import Bound
from skactive._utils.parameters import check_fraction, check_integer, check_number, check_option

_LONGEST_STREAM = 2**62


class Cost(NamedTuple):
    """Numbers of labels and of unlabelled rows."""

    labels: float
    rows: float


def _vc_dim(hypothesis_class: Any) -> int:
    if hasattr(hypothesis_class, "shatter_coefficient"):
        return hypothesis_class.vc_dim()
    check_integer(hypothesis_class, "hypothesis_class, if not from skactive.hypotheses,", least=1)
    return int(hypothesis_class)


def beta(n: int, hypothesis_class: Any, *, delta: float = 0.05, bound: str = "vc") -> float:
    """Return beta_n, the scale of the deviations that Algorithm 1 allows for after `n` rows.

    ``n * beta_n**2`` is ``4 ln(8 (n^2 + n) S(2n)^2 / delta)`` for the `bound` "vc" (Corollary 1),
    ``(d + ln(1 / delta)) / 2`` for "calibrated", and 0 for "realizable". Given only a VC dimension
    d, Sauer's lemma gives the shatter coefficient S.
    """
    check_integer(n, "n", least=1)
    check_fraction(delta, "delta")
    check_option(bound, "bound", ("vc", "calibrated", "realizable"))
    shatter = getattr(hypothesis_class, "shatter_coefficient", None)
    return math.sqrt(Bound(bound, delta, _vc_dim(hypothesis_class), shatter).scale(int(n)) / n)


def error_gap(beta: float, first_error: float, second_error: float) -> float:
    """Return Delta_n: by how much two errors must differ for Algorithm 1 to infer a label.

    They are the error rates, on all rows so far, of the best hypothesis for each label. `beta`
    comes from :func:`beta`.
    """
    check_number(beta, "beta", 0)
    check_number(first_error, "first_error", 0, 1)
    check_number(second_error, "second_error", 0, 1)
    return beta**2 + beta * (math.sqrt(first_error) + math.sqrt(second_error))


def error_bound(n: int, hypothesis_class: Any, *, noise: float = 0.0, delta: float = 0.05) -> float:
    """Return Theorem 1's bound on the sampler's error after `n` rows, with ``bound="vc"``.

    It is ``noise + 3 beta^2 + 2 beta sqrt(noise)``, from the theorem's proof, and holds with
    probability ``1 - delta``. A value above 1 says nothing.
    """
    check_number(noise, "noise", 0, 1)
    scale = beta(n, hypothesis_class, delta=delta)
    return noise + 3 * scale**2 + 2 * scale * math.sqrt(noise)


def stream_length(
    epsilon: float, hypothesis_class: Any, *, noise: float = 0.0, delta: float = 0.05
) -> int:
    """Return the fewest rows for which :func:`error_bound` is at most ``noise + epsilon``.

    Examples
    --------
    >>> from skactive.hypotheses import ThresholdClassifier
    >>> from skactive.theory import stream_length
    >>> stream_length(0.05, ThresholdClassifier())
    10434
    """
    check_fraction(epsilon, "epsilon")

    def is_enough(n: int) -> bool:
        return error_bound(n, hypothesis_class, noise=noise, delta=delta) <= noise + epsilon

    if not is_enough(_LONGEST_STREAM):
        raise ValueError(f"epsilon={epsilon} takes more than {_LONGEST_STREAM:.0e} rows.")
    return bisect_left(range(_LONGEST_STREAM), True, lo=1, key=is_enough)


def sampler_label_bound(
    n: int,
    hypothesis_class: Any,
    *,
    theta: float,
    c1: float,
    c2: float = 1.0,
    noise: float = 0.0,
    delta: float = 0.05,
    tail: float | None = None,
) -> float:
    """Return Theorem 2's bound on the labels that the sampler asks for among `n` rows.

    It holds with probability ``1 - 2 delta``, for ``bound="vc"``. Logarithms are natural.

    Parameters
    ----------
    n, hypothesis_class, noise, delta
        As for :func:`error_bound`.
    theta : float
        From :func:`disagreement_coefficient`.
    c1 : float
        The constant that the theorem shows to exist and does not give.
    c2 : float, default=1.0
        Any number from 1 up. The bound is polylogarithmic if ``noise <= (c2 - 1) beta_n**2``.
    tail : float, default=None
        None bounds the expected count. A number gives a count exceeded with at most that
        probability (the paper's delta').
    """
    for value, name, least in ((theta, "theta", 0), (c1, "c1", 0), (c2, "c2", 1)):
        check_number(value, name, least)
    check_number(noise, "noise", 0, 1)
    is_quiet = noise <= (c2 - 1) * beta(n, hypothesis_class, delta=delta) ** 2
    logs = math.log(n) * (_vc_dim(hypothesis_class) * math.log(n) - math.log(delta))
    expected = 1 + c1 * theta * (c2 * logs if is_quiet else noise * n + logs)
    if tail is None:
        return expected
    check_fraction(tail, "tail")
    return expected + math.sqrt(-3 * expected * math.log(tail))


def splitting_upper_bound(
    epsilon: float,
    hypothesis_class: Any,
    *,
    rho: float,
    tau: float,
    c: float,
    delta: float = 0.05,
) -> Cost:
    """Return the ``labels`` and ``rows`` that suffice for Dasgupta's splitting algorithm (2005).

    Both hold with probability ``1 - delta``, for the splitting index `rho` and `tau`. Each of the
    ``log2(2 / epsilon)`` rounds takes ``ln(edges) / rho`` labels, and each label Lemma 1's number
    of rows, with `delta` shared between the rounds. See :ref:`papers`.

    `c` is the constant, at least 1, in the cover's size ``c * (2 / epsilon)**(2 d)`` for the VC
    dimension d. The source does not give it.
    """
    check_fraction(epsilon, "epsilon")
    check_fraction(delta, "delta")
    check_fraction(rho, "rho", one_allowed=True)
    check_fraction(tau, "tau", one_allowed=True)
    check_number(c, "c", 1)
    n_rounds = math.ceil(math.log2(2 / epsilon))
    log_edges = 2 * (math.log(c) + 2 * _vc_dim(hypothesis_class) * math.log(2 / epsilon))
    per_round = max(math.ceil(log_edges / rho), 1)
    per_label = math.ceil(math.log(per_round * n_rounds / delta) / tau)
    return Cost(float(n_rounds * per_round), float(n_rounds * per_round * per_label))


def splitting_lower_bound(rho: float, tau: float) -> Cost:
    """Return what any learner needs if hypotheses are *not* (`rho`, epsilon, `tau`)-splittable.

    To reach an error of epsilon / 2 with probability above 3/4 on each of them, it takes this
    many ``labels`` **or** this many ``rows`` (Dasgupta, 2005). `tau` must be below 1/2.
    """
    check_fraction(rho, "rho")
    check_fraction(tau, "tau")
    if tau >= 0.5:
        raise ValueError(f"The lower bound needs tau below 0.5; got {tau}.")
    return Cost(1 / rho, 1 / tau)
