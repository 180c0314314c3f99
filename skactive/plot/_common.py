"""What the Displays share: finding the learner, getting axes, and showing users' text."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from skactive._unwrap import check_one_class_a_row, unwrap

GREY = "0.55"


def pyplot() -> Any:
    # Imported on use, so that tools which walk the package work without the extra.
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skactive.plot needs matplotlib. Install it with: pip install matplotlib"
        ) from error
    return plt


def axes(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def learner_to_plot(estimator: Any, kind: type = object) -> Any:
    """Return the learner itself, or the one at the end of a Pipeline or a finished search."""
    _, learner = unwrap(estimator)
    check_one_class_a_row(learner)
    if not isinstance(learner, kind):
        raise TypeError(f"This plot needs a fitted {kind.__name__}; got {type(learner).__name__}.")
    check_is_fitted(learner)
    return learner


def literal(value: Any) -> str:
    """Escape text: Matplotlib reads $...$ as a formula, and drops legend entries like _this."""
    text = str(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def line_style(label: str, defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return keywords for `ax.plot`, which refuses a property given under two names."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return {"label": literal(label), **defaults, **normalize_kwargs(overrides, Line2D)}
