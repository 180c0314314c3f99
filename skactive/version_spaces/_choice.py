"""What a learner's `version_space` parameter means for a given base."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from skactive._learn.fit import Model, features, last_step, supervised_tail
from skactive._learn.preflight import PROBE_ROWS
from skactive._utils.parameters import check_option
from skactive._utils.rows import Rows, n_rows, take
from skactive.version_spaces._base import VersionSpace
from skactive.version_spaces._linear import LinearSpace, has_ridge_loss
from skactive.version_spaces._resampled import BootstrapSpace, EnsembleSpace, is_ensemble

_NAMES = ("auto", "exact", "linear", "ensemble", "bootstrap", "refit")


def check_choice(choice: str | VersionSpace) -> None:
    if isinstance(choice, str):
        check_option(choice, "version_space", _NAMES)
    elif not isinstance(choice, VersionSpace):
        raise ValueError(
            f"version_space must be one of {_NAMES}, or an instance of a subclass of "
            f"skactive.version_spaces.VersionSpace; got {choice!r}."
        )


def check_version_space(choice: str | VersionSpace, trial: Model, X: Rows) -> None:
    """Refuse a version space that cannot serve the base, of which `trial` is a fit."""
    varied = supervised_tail(trial)
    space, classes = chosen_space(choice, varied, None), getattr(trial, "classes_", ())
    if (isinstance(choice, str) and choice != "ensemble") or len(classes) < 2:
        return
    size = max(min(n_rows(X), PROBE_ROWS), 2 * len(classes))
    X = features(trial, take(X, np.arange(size) % n_rows(X)), until=varied)
    with warnings.catch_warnings(action="ignore"):  # they would be about the made-up labels
        space.fit(X, np.resize(classes, size), varied, np.random.default_rng(0))
        found = np.shape(space.member_scores(X))
    if found[1:] != (size, len(classes)) or found[0] < 2:
        raise ValueError(
            f"{type(space).__name__}.member_scores must return the shape (n_members, n_rows, "
            f"n_classes), with at least two members. For {size} rows and {len(classes)} classes "
            f"it returned {found}. No label was asked for."
        )


def uses_exact(choice: str | VersionSpace, estimator: Model) -> bool:
    """Return whether `choice` means the version space that this base brings with it."""
    has_own = hasattr(estimator, "_version_space")
    if choice == "exact" and not has_own:
        raise ValueError(
            "version_space='exact' needs a classifier from skactive.hypotheses as the estimator "
            f"itself; got {type(estimator).__name__}. Use 'auto', or put transformers before the "
            "active learner and not inside it."
        )
    return has_own and choice in ("auto", "exact")


def chosen_space(choice: str | VersionSpace, model: Model, n_jobs: int | None) -> VersionSpace:
    """Return an unfitted version space for `model`, the part of the fitted base that varies."""
    if isinstance(choice, VersionSpace):
        return clone(choice)
    if choice == "linear" and not isinstance(last_step(model), LogisticRegression):
        raise ValueError(
            "version_space='linear' needs LogisticRegression; got "
            f"{type(last_step(model)).__name__}. Use 'bootstrap'."
        )
    # With "refit", forced models choose the questions, and these serve for the rest.
    if choice == "ensemble" or (choice in ("auto", "refit") and is_ensemble(last_step(model))):
        return EnsembleSpace()
    if choice != "bootstrap" and has_ridge_loss(model):
        return LinearSpace()
    return BootstrapSpace(n_jobs=n_jobs)
