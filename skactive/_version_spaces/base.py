"""What every version space answers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skactive._learn import Model, features, last_step
from skactive._pool import Examples
from skactive._rows import Rows

# The most numbers that one chunk's intermediate results should hold.
_CHUNK_CELLS = 4_000_000


class Margins(NamedTuple):
    """Per row: the two leading classes, as codes, and the lead in units of its spread."""

    best: np.ndarray
    runner_up: np.ndarray
    certainty: np.ndarray


class VersionSpace(ABC):
    """The models that are plausible given the labels, around `model`, the one fitted to them.

    A Pipeline's transformers are held fixed, so subclasses deal with its last step alone.
    """

    def __init__(
        self, model: Model, labelled: Examples, rng: np.random.Generator, n_jobs: int | None
    ) -> None:
        self.model = model
        self.classifier = last_step(model)
        self.classes = np.unique(labelled.y)
        self.n_labels = len(labelled.y)
        self._build(Examples(features(model, labelled.X), labelled.y), rng, n_jobs)

    def margins(self, X: Rows) -> Margins:
        """Which label leads at each row, and how firmly the plausible models agree on it."""
        return self._margins(features(self.model, X))

    def draw(self, X: Rows, n_models: int, scale: float, seed: int) -> np.ndarray:
        """Class codes, shape (rows, n_models), from plausible models at `scale` times the spread.

        One seed gives the same models, whichever rows are passed.
        """
        return self._draw(features(self.model, X), n_models, scale, np.random.default_rng(seed))

    def chunk_rows(self, n_models: int = 0) -> int:
        cells_per_row = self._cells_per_row() + n_models * len(self.classes)
        return int(np.clip(_CHUNK_CELLS // cells_per_row, 64, 16_384))

    @abstractmethod
    def _build(self, labelled: Examples, rng: np.random.Generator, n_jobs: int | None) -> None: ...

    @abstractmethod
    def _margins(self, X: Rows) -> Margins: ...

    @abstractmethod
    def _draw(
        self, X: Rows, n_models: int, scale: float, rng: np.random.Generator
    ) -> np.ndarray: ...

    @abstractmethod
    def _cells_per_row(self) -> int:
        """How many numbers scoring one row takes."""


def leading_pair(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns of the highest and second highest score in each row."""
    if scores.shape[1] == 2:
        best = (scores[:, 1] > scores[:, 0]).astype(np.intp)
        return best, 1 - best
    best = scores.argmax(axis=1)
    others = scores.copy()
    others[np.arange(len(best)), best] = -np.inf
    return best, others.argmax(axis=1)


def certainty(lead: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Lead over spread. A tie is never certain, and nor is a score that is not a number."""
    ratio = lead / np.maximum(spread, 1e-12)
    return np.where(ratio > 0, ratio, 0.0)
