"""The papers' quantities: how hard a problem is for active learning, and what is then proven."""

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
)
from skactive.theory._splitting_index import splitting_index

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
