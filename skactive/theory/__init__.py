"""The papers' quantities: how hard a problem is for active learning, and what is then proven.

These parameters mean the same in every function:

``hypotheses``
    A list of fitted classifiers, or of functions ``f(X) -> labels``.
``X``
    A sample of the distribution, as an array, a sparse matrix, a data frame or a list.
``hypothesis_class``
    A classifier from :mod:`skactive.hypotheses`, or a VC dimension as an integer.
``noise``
    The error of the best hypothesis.
"""

from skactive.theory._bounds import (
    beta,
    error_bound,
    error_gap,
    sampler_label_bound,
    splitting_lower_bound,
    splitting_upper_bound,
    stream_length,
)
from skactive.theory._geometry import (
    covering_number,
    diameter,
    disagreement_coefficient,
    disagreement_distance,
    epsilon_cover,
    splitting_index,
)

__all__ = [
    "beta",
    "covering_number",
    "diameter",
    "disagreement_coefficient",
    "disagreement_distance",
    "epsilon_cover",
    "error_bound",
    "error_gap",
    "sampler_label_bound",
    "splitting_index",
    "splitting_lower_bound",
    "splitting_upper_bound",
    "stream_length",
]
