"""Finding the learner inside a Pipeline or a finished search."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skactive._base import BaseActiveLearner
from skactive._utils.rows import Rows, as_rows


def unwrap(estimator: Any) -> tuple[list, Any]:
    """Return the transformers that rows pass through, in order, and the learner after them."""
    if isinstance(estimator, BaseActiveLearner):
        return [], estimator
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        *steps, last = (step for _, step in estimator.steps)
        inner_steps, learner = unwrap(last)
        return [step for step in steps if step not in (None, "passthrough")] + inner_steps, learner
    raise TypeError(
        "Expected a skactive learner, a Pipeline that ends in one, or a fitted and refitted "
        f"search over either; got {type(estimator).__name__}."
    )


def check_one_class_a_row(learner: Any) -> None:
    if learner._has_tags:
        raise TypeError(
            "This needs one class for each row, and a MultiLabelLearner gives rows several tags. "
            "Measure it with skactive.audit.evaluate, or with its own score."
        )


def fitted_learner(estimator: Any, X: Any, *, allows_tags: bool = False) -> tuple[Any, Rows]:
    """Return the fitted learner, and X as that learner and its oracle see it."""
    steps, learner = unwrap(estimator)
    if not allows_tags:
        check_one_class_a_row(learner)
    check_is_fitted(learner)
    for step in steps:
        X = step.transform(X)
    return learner, as_rows(X)
