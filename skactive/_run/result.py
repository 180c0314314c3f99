"""What a run hands to its estimator, and what it says of the classes that it has missed."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from skactive._learn.calibration import CalibratedClassifier, Calibration
from skactive._learn.fit import Model, predict_all
from skactive._record.pool_record import PoolRecord
from skactive._run.strategy import Conclusion, Strategy, has_only_one_class, share_of_second_class
from skactive._stages.held_out import can_be_calibrated
from skactive._stages.stop import RandomCheck
from skactive._utils.chunks import map_chunks, one_blas_thread
from skactive._utils.pool import Pool, Source

# Objects, because a row then costs a pointer and not 36 bytes of text.
_SOURCE_NAMES = np.full(Source.COPIED + 1, "predicted", dtype=object)
_SOURCE_NAMES[[Source.INFERRED, Source.KNOWN, Source.QUERIED]] = "inferred", "known", "queried"
# Among many classes all are small. A rare one has less than this part of an even share.
_RARE = 0.2


class Result(NamedTuple):
    """The state of a run, from which a learner sets its fitted attributes.

    `unlearnt` are stored labels that the pool lacks, such as those that an audit asked for.
    """

    pool: Pool
    strategy: Strategy
    classes: np.ndarray
    asked: np.ndarray
    termination: str
    history: dict[str, np.ndarray]
    unlearnt: dict[int, Any]
    view: PoolRecord
    random_check: RandomCheck | None

    @one_blas_thread()
    def calibrated(self, model: Model) -> CalibratedClassifier:
        calibration = Calibration()
        # With every label known, the base's own probabilities stay.
        if can_be_calibrated(model) and len(self.pool.labelled) < len(self.pool):
            calibration = self.strategy.calibration(self.pool, model)
        return CalibratedClassifier(model, self.classes, *calibration)

    def conclude(self) -> Conclusion:
        if not self.strategy.can_conclude(self.pool):
            raise ValueError(
                "There is no label to learn from: none was known, and none was given before the "
                f"run ended ({self.termination!r}, {len(self.asked)} rows skipped, "
                f"{len(self.view.record.out)} pending). Fit again when there are answers."
            )
        return self.strategy.conclude(self.pool)

    def predict(self, classifier: CalibratedClassifier, n_jobs: int | None) -> tuple[Any, Any]:
        """Return each row's prediction and, where that costs nothing more, its probability."""
        if not classifier._is_forest:
            return predict_all(classifier.estimator, self.pool.X, n_jobs), None
        chunks = map_chunks(classifier._likeliest, self.pool.X, n_jobs=n_jobs)
        predicted, confidence = map(np.concatenate, zip(*chunks, strict=True))
        return predicted, confidence

    def labels(
        self, inferred: np.ndarray, codes: np.ndarray, predicted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a label for every row, and where it came from, given a `Conclusion`'s fields."""
        pool = self.pool
        transduction = predicted.ravel().astype(self.classes.dtype, copy=False)
        # Not `take`, which first copies all the codes into wider integers.
        agrees = transduction == pool.classes[codes] if inferred.any() else inferred
        source = np.where(pool.source == Source.INFERRED, np.int8(Source.OPEN), pool.source)
        source[inferred & agrees] = Source.INFERRED
        self.history["n_withdrawn"][-1:] = np.count_nonzero(inferred & ~agrees)
        rows = pool.labelled
        labels = pool.classes[pool.codes[rows]].astype(transduction.dtype)
        # Nobody has looked at a copied row, so it is an inferred one like any other.
        is_given = pool.source[rows] != Source.COPIED
        source[rows[~is_given & (labels == transduction[rows])]] = Source.INFERRED
        transduction[rows[is_given]] = labels[is_given]
        return transduction, _SOURCE_NAMES[source]


def warn_of_missed_classes(result: Result, transduction: np.ndarray, epsilon: float) -> None:
    """Warn if a run ended by itself with one class, without a declared one, or with a rare one.

    `epsilon` is the share of the pool below which the learner's stop sees no difference.
    """
    pool = result.pool
    if result.termination in ("stopped", "max_queries"):
        return
    if has_only_one_class(pool):
        return warnings.warn(_explain_one_class(pool, result.strategy.settings.delta), stacklevel=2)
    if pool.n_labels == len(pool):
        return
    met = [*pool.classes.tolist(), *result.unlearnt.values()]
    declared = [] if pool.declared is None else pool.declared.tolist()
    unseen = [each for each in declared if each not in met]
    if unseen:
        warnings.warn(
            f"The run ended without an example of {unseen}, so the model never predicts "
            f"{'it' if len(unseen) == 1 else 'them'}. If the pool has any, pass a few in y.",
            stacklevel=2,
        )
    counts = [np.count_nonzero(transduction == each) for each in pool.classes]
    if min(counts) < len(pool) * min(epsilon, _RARE / len(counts)):
        rarest = pool.classes[np.argmin(counts)].item()
        warnings.warn(
            f"The class {rarest!r} has only {min(counts)} of the {len(pool)} rows in "
            f"transduction_. The learner's stop does not see errors on under {epsilon:.1%} of the "
            "rows, so most of that class may be missing. To find it, go on with "
            f"skactive.audit.certify_recall(model, X, pos_label={rarest!r}).",
            stacklevel=2,
        )


def _explain_one_class(pool: Pool, delta: float) -> str:
    """Return what the run has shown, and the likely causes."""
    shown, share = "", share_of_second_class(pool)
    if pool.n_labels < len(pool):
        shown = (
            f" The run has asked for {len(pool.drawn)} random rows, which meet "
            f"any class with {share:.1%} of the pool, except with probability {delta}."
        )
    longer = ", or list the classes in classes= to look for longer" * (pool.declared is None)
    return (
        f"All {pool.n_labels} labels are {pool.classes[0].item()!r}, so the model predicts nothing "
        f"else.{shown} If the oracle should have named other classes, look at the rows that it "
        "gets: behind the steps of scikit-learn's Pipeline they are transformed, and with "
        f"skactive.pipeline they are your own. If they are just rare, pass a few in y{longer}."
    )
