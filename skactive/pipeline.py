"""A Pipeline whose oracle is shown your own rows, and not the transformed ones."""

from copy import copy
from typing import Any, Self

from sklearn import pipeline
from sklearn.utils.metaestimators import available_if

from skactive._base import BaseActiveLearner
from skactive._input.inputs import TransformedRows
from skactive._utils.rows import copy_of

__all__ = ["Pipeline", "make_pipeline"]


class Pipeline(pipeline.Pipeline):
    """scikit-learn's Pipeline, for a learner as its last step.

    The learner's classifier gets the transformed rows. Its oracle, its label store and the audits
    get the rows as you passed them, so a search recognises a row in every fold and pays for it
    once. In all else it is :class:`sklearn.pipeline.Pipeline`. :ref:`tuning` has an example.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As for scikit-learn's Pipeline.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the transformers, and then the learner.

        ``sample_id`` and ``prior`` reach the learner as they are, without a step's name and without
        metadata routing. Other ``params`` are as for scikit-learn's Pipeline.
        """
        _call(self, "fit", X, y, None, params)
        return self

    @available_if(lambda self: hasattr(self.steps[-1][1], "score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Transform the rows, and return the learner's ``score`` for these arguments."""
        weight = {} if sample_weight is None else {"sample_weight": sample_weight}
        return _call(self, "score", X, y, None, params | weight)


def make_pipeline(*steps: Any, **options: Any) -> Pipeline:
    """Do as :func:`sklearn.pipeline.make_pipeline` does, but make this :class:`Pipeline`."""
    return Pipeline(pipeline.make_pipeline(*steps).steps, **options)


class _LastStep:
    """Stands in for a Pipeline's last step during one call, and hands it the user's rows too."""

    def __init__(self, step: Any, original: Any, direct: dict[str, Any]) -> None:
        self._step, self._original, self._direct = step, original, direct

    def fit(self, X: Any, y: Any = None, **params: Any) -> Any:
        return _call(self._step, "fit", X, y, self._original, params | self._direct)

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        return _call(self._step, "score", X, y, self._original, params | self._direct)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)


def _call(step: Any, method: str, X: Any, y: Any, original: Any, params: dict[str, Any]) -> Any:
    """Call a method of a learner or of a Pipeline, on rows made from `original`, if given."""
    if isinstance(step, BaseActiveLearner):
        return getattr(step, method)(TransformedRows(X, original), y, **params)
    if not _ends_in_learner(step):
        return getattr(pipeline.Pipeline, method)(step, X, y, **params)
    if original is None:
        X, original = copy_of(X), X
    direct: dict = {name: params.pop(name) for name in ("sample_id", "prior") if name in params}
    name, last = step.steps[-1]
    stand_in = copy(step)
    stand_in.steps = [*step.steps[:-1], (name, _LastStep(last, original, direct))]
    try:
        kind = pipeline.Pipeline if isinstance(step, Pipeline) else type(step)
        return getattr(kind, method)(stand_in, X, y, **params)
    finally:
        if method == "fit":  # with a `memory`, the fitted transformers are clones
            step.steps = [*stand_in.steps[:-1], (name, last)]


def _ends_in_learner(step: Any) -> bool:
    while isinstance(step, pipeline.Pipeline) and step.steps:
        step = step.steps[-1][1]
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    is_learner = isinstance(step, BaseActiveLearner)
    if not is_learner and any(isinstance(it, BaseActiveLearner) and it.oracle for it in parts):
        raise TypeError(
            f"The learner must be the last step itself: inside a {type(step).__name__}, its oracle "
            "would get transformed rows. Put that around the Pipeline instead."
        )
    return is_learner
