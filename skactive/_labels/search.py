"""Noticing that a fit is one of a search's or a cross-validation's.

Nothing that scikit-learn passes to `fit` tells a candidate from the final refit, or from a clone
that a user made. The call stack does: only candidates are fitted from its validation module.
"""

import inspect
from types import FrameType
from typing import Any

from sklearn import get_config
from sklearn.model_selection import cross_validate


def candidate_frame() -> FrameType | None:
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") != cross_validate.__module__:
        frame = frame.f_back
    return frame


def will_ask_without_ids(frame: FrameType) -> bool:
    """Whether the scorer that follows this fit is going to ask the oracle, and has no ids."""
    scorer = frame.f_locals.get("scorer")
    if get_config()["enable_metadata_routing"] or frame.f_locals.get("y") is not None:
        return False
    return any(map(_asks, getattr(scorer, "_scorers", {"": scorer}).values()))


def _asks(scorer: Any) -> bool:
    """The first is scikit-learn's stand-in for the estimator's own `score`."""
    return type(scorer).__name__ in ("_PassthroughScorer", "_LabelCostScorer")
