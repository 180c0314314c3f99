"""Hypothesis classes whose error can be minimised exactly, so that the papers' proofs apply."""

from skactive.hypotheses._finite import FiniteClassifier
from skactive.hypotheses._regions import BoxClassifier, IntervalClassifier, ThresholdClassifier

__all__ = ["BoxClassifier", "FiniteClassifier", "IntervalClassifier", "ThresholdClassifier"]
