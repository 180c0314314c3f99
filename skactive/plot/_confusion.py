"""The confusion matrix that `audit.evaluate` has estimated."""

from typing import Any

import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

from skactive.plot._common import literal, pyplot

_MOST_CLASSES_WITH_NUMBERS = 15
_INCHES_PER_CLASS = 0.16
_MOST_INCHES = 30


def plot_confusion(
    confusion: np.ndarray, classes: list[str], n_samples: int, ax: Any, **kwargs: Any
) -> ConfusionMatrixDisplay:
    names = [literal(each) for each in classes]
    if ax is None:
        inches = np.clip(3 + _INCHES_PER_CLASS * len(names), 5, _MOST_INCHES)
        ax = pyplot().subplots(figsize=(1.2 * inches, inches), layout="constrained")[1]
    defaults = {
        "cmap": "Blues",
        "values_format": ".0f",
        "include_values": len(names) <= _MOST_CLASSES_WITH_NUMBERS,
        "xticks_rotation": "vertical" if sum(map(len, names)) > 30 else "horizontal",
    }
    display = ConfusionMatrixDisplay(confusion, display_labels=names)
    display.plot(ax=ax, **defaults | kwargs)
    ax.set_title(f"Rows, as estimated from a random {n_samples:,}")
    return display
