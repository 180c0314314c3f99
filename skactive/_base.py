"""What all learners share: they run a labeling job, and predict with the base fitted in it."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from skactive._input import inputs
from skactive._input.inputs import Inputs, explained
from skactive._input.prior import read_prior
from skactive._input.vetting import Vocabulary
from skactive._learn.fit import Model, has_columns_of, predict
from skactive._learn.preflight import (
    adapted,
    check_base,
    check_budget,
    check_declared_classes,
    check_every_row,
    trial_fit,
    warn_of_unmet_classes,
)
from skactive._learn.scores import decisions
from skactive._record.pool_record import PoolRecord, identities
from skactive._record.request import announcing_the_end
from skactive._run.result import Result, warn_of_missed_classes
from skactive._run.rounds import Rounds
from skactive._run.run import Run
from skactive._run.strategy import Strategy
from skactive._search.sharing import SCORED_ROWS, Sharing
from skactive._stages.settings import Settings
from skactive._utils.fingerprints import PoolSignature
from skactive._utils.labels import check_same_kind, union
from skactive._utils.parameters import read_weights
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import Rows, library, n_rows, take
from skactive.version_spaces._choice import check_choice, check_version_space, uses_exact

# The sampler has no epsilon, and its stop sees no finer than this share of the pool.
_SAMPLER_EPSILON = 0.02


class BaseActiveLearner(ClassifierMixin, MetaEstimatorMixin, BaseEstimator, metaclass=ABCMeta):
    """The base of the learners: it checks the input, drives a run and takes its result.

    Subclasses supply the parameters and a strategy.
    """

    __metadata_request__fit: ClassVar = {"sample_id": True, "prior": True}
    __metadata_request__score: ClassVar = {"sample_id": True}

    estimator: Model
    oracle: Callable | None
    _has_tags = False

    @abstractmethod
    def _strategy(self, settings: Settings) -> Strategy: ...

    def fit(
        self, X: Any, y: Any = None, sample_id: Any = None, *, prior: Any = None, **refused: Any
    ) -> Self:
        """Ask for the labels that matter, then fit the estimator to them.

        With a label store as the oracle, the call resumes from the answers that are there.
        If an exception ends it, the answers so far are kept in ``interrupted_run_``, and the next
        call goes on from them.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
            The pool. Rows reach the estimator and the oracle in this container.
        y : array-like of shape (n_samples,), default=None
            With an oracle, the labels known already; None, NaN, ``pd.NA`` or ``missing_label``
            mark the other rows. Without one, all labels: they are revealed only when asked for.
        sample_id : array-like of shape (n_samples,), default=None
            Ids of the rows, for an oracle that has a parameter named ``sample_id``.
        prior : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            What you know before any label: a guessed label for each row, with gaps as in ``y``, or
            scores on any scale. Their columns follow the order of ``classes``, unless a data frame
            names them. The answers decide how far it is trusted. See :ref:`prior`.
        **refused
            Any other argument is an error. There is no ``sample_weight``, since a learner chooses
            and weighs its rows itself.
        """
        inputs.refuse_other_arguments(refused)
        given = self._check_input(X, y, sample_id, prior, "fit")
        run = self._open_run(given)
        with self._keeping_answers(run), self._progress_bar(run, n_rows(given.X)) as show_progress:
            while len(rows := run.next_batch()) and self._consult(run, rows):
                show_progress()
            return self._conclude(run.result())

    def start(self, X: Any, y: Any = None, sample_id: Any = None, *, prior: Any = None) -> Run:
        """Begin a run in which you fetch the labels yourself. The oracle is never asked.

        If it is a label store, the run resumes from it and saves to it. The parameters are those of
        ``fit`` with an oracle. Call the :class:`Run`'s ``ask`` and ``tell`` in turn until ``ask``
        is empty, then ``finish``.
        """
        if getattr(self, "max_error", None) is not None:
            raise ValueError("max_error needs fit or partial_fit. After a run, use certify_labels.")
        return self._open_run(self._check_input(X, y, sample_id, prior, "start"))

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row of X."""
        self._check_new_rows(X)
        has_short_cut = type(self.estimator_) is LogisticRegression
        return predict(self.estimator_, X) if has_short_cut else self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self._current_base(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities, where the estimator can. The columns follow ``classes_``.

        They are the estimator's, in the same order, :ref:`calibrated <calibration>` on held-out
        labels. With every label known they are the estimator's own.
        """
        self._check_new_rows(X)
        return self.calibrated_estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self._current_base(), "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision scores for the rows of X, where it has them."""
        self._check_new_rows(X)
        return decisions(self.estimator_, X, self.classes_)

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, sample_id: Any = None
    ) -> float:
        """Return the accuracy on the rows that have a label.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
        y : array-like of shape (n_samples,), default=None
            True labels; rows with a missing one are left out. If None, the oracle is asked for
            100 random rows of X, or for all if there are fewer. It may skip rows or stop early, as
            in ``fit``. For a figure with an interval, use :func:`~skactive.audit.evaluate`.
        sample_weight : array-like of shape (n_samples,), default=None
        sample_id : array-like of shape (n_samples,), default=None
            Ids of the rows, for an oracle that has a parameter named ``sample_id``.
        """
        X, rows = inputs.read_rows(X)
        predicted, weight = self.predict(X), read_weights(sample_weight, n_rows(X))
        y = self._ask_for_score(rows, sample_id) if y is None else y
        truth, present = inputs.read_y(y, rows, self.missing_label, None)
        check_same_kind(truth, self.classes_, "y")
        inputs.check_scorable(present)
        return float(accuracy_score(truth, predicted[present], sample_weight=weight[present]))

    def _ask_for_score(
        self, rows: Rows, sample_id: Any, size: int = SCORED_ROWS, caller: str = "score"
    ) -> np.ndarray:
        if self.oracle is None:
            raise ValueError(f"{caller} needs y, or an oracle to ask for it.")
        batch_size = min(size, SCORED_ROWS) if self.batch_size == "auto" else self.batch_size
        vocabulary = self._fitted_vocabulary()
        return self._shared().ask_for_score(rows, sample_id, size, vocabulary, batch_size, caller)

    def _fitted_vocabulary(self) -> Vocabulary:
        """Return the classes against which answers to a score or an audit are checked."""
        classes = union(self.classes_)
        if self._has_tags:
            return Vocabulary(classes, None if self.classes is None else classes, None, True)
        declared = inputs.read_classes(self.classes, self.missing_label)
        return Vocabulary(union(classes, declared), declared, self.missing_label)

    # Checking the input.

    def _check_parameters(self) -> None:
        inputs.check_parameters(self)
        check_choice(self.version_space)

    def _check_input(self, X: Any, y: Any, sample_id: Any, prior: Any, method: str) -> Inputs:
        if method != "partial_fit" or not hasattr(self, "_stream"):  # a stream keeps its base
            check_base(self._base())
        self._check_parameters()
        given = inputs.read(self, X, y, sample_id, method)
        return given._replace(prior=read_prior(prior, given.rows, self, given.labels.values))

    # Opening the run.

    def _budget(self, n_rows: int) -> int | None:
        return self.max_queries

    def _open_run(self, given: Inputs) -> Run:
        pool = Pool(given.X, inputs.read_classes(self.classes, self.missing_label))
        pool.prior = given.prior
        view = self._open_answers(given, pool)
        with explained(given.X, given.ids):
            strategy = self._prepare(given, view, pool.declared)
        return Run(self, view, Rounds(self, given, pool, strategy))

    def _open_answers(self, given: Inputs, pool: Pool) -> PoolRecord:
        """Return the view of all that is paid for: in a store, a search or an interrupted fit."""
        view, pool.preferred = self._shared().open_for_fit(given, self.resume)
        view.check_same_question()
        pool.ids = view.names()
        interrupted = getattr(self, "interrupted_run_", None)
        if interrupted is not None and self.oracle is not None:
            view.take_over(interrupted.paid_answers(), np.arange(len(pool)))
            if not any(it in view.answered_by for it in interrupted._view.answered_by):
                view.answered_by = []  # The answers are of two labelers, so no audit trusts them.
        return view

    def _prepare(self, given: Inputs, view: PoolRecord, declared: np.ndarray | None) -> Strategy:
        """Build the strategy, having tried the base on X."""
        X, (values, present) = given.X, given.labels
        classes = union(declared, values, given.prior and given.prior.classes)
        known = None if given.is_simulation else Examples(take(X, np.flatnonzero(present)), values)
        base, seed = self._seeded_base(X, view)
        use_shape = self.use_shape and not uses_exact("auto", base)  # it keeps the papers' S
        settings = Settings(base, self.version_space, self.delta, seed, self.n_jobs, use_shape)
        strategy = self._strategy(settings)
        if given.prior is not None and not strategy.takes_revisions:
            raise ValueError(
                "The papers' algorithms as printed take no prior: their guarantees rest on the "
                "rows that they choose. Use an ordinary classifier and the default version_space."
            )
        check_declared_classes(base, declared)
        trial = trial_fit(base, X, classes, known)
        check_version_space(self.version_space, trial, X)
        check_every_row(trial, X, self.n_jobs)
        if known is not None and self.max_queries:
            tried = np.asarray(getattr(trial, "classes_", classes))
            n_more = max(self.max_queries, sum(not present[row] for row in view.answered()))
            check_budget(base, X, tried, len(known.y) + n_more)
        return strategy

    def _seeded_base(self, X: Rows, view: PoolRecord) -> tuple[Model, int]:
        validate_data(copy(self), X, skip_check_array=True)  # it refuses some column names
        state = view.record.seed if self.random_state is None else self.random_state
        seed = int(check_random_state(state).randint(2**31 - 1))
        return adapted(self._base(), X, seed), seed

    # Asking.

    def _consult(self, run: Run, rows: np.ndarray) -> bool:
        with self._shared().ending_search_on_error():
            return run.consult(self.oracle, rows)

    @contextmanager
    def _keeping_answers(self, run: Run) -> Iterator[None]:
        """Keep the run if the block fails, also by Ctrl-C: its answers were paid for."""
        try:
            with announcing_the_end(self.oracle):
                yield
        except BaseException as error:
            if self.oracle is not None and run.labels:
                self.interrupted_run_ = run
                error.add_note(
                    f"The {len(run.labels)} answers so far are in interrupted_run_.labels. Fit "
                    "again to go on from them, or end with interrupted_run_.finish()."
                )
            raise
        if n_away := run.n_rows_away():
            warnings.warn(
                f"The fit ended without {n_away} rows that are handed out or pending. Give their "
                "labels to the store with update(), or in y, and fit again. The store's remove() "
                "calls them back.",
                stacklevel=4,
            )

    @contextmanager
    def _progress_bar(self, run: Run, total: int) -> Iterator[Callable[[], None]]:
        """Yield a function that shows the run's progress, if the learner is verbose."""
        if not self.verbose:  # even a disabled bar would start a thread
            yield lambda: None
            return
        with tqdm(total=total, desc="rows seen", unit="row") as bar:

            def show() -> None:
                n_seen, n_answered = run.progress()
                bar.set_postfix({"labels asked": n_answered}, refresh=False)
                bar.update(n_seen - bar.n)

            yield show
            show()

    # Taking the result.

    def _conclude(self, result: Result) -> Self:
        """End `fit`, which unlike a run's `finish` may still ask the oracle."""
        return self._take_result(result)

    def _take_result(self, result: Result) -> Self:
        """Fit the final model, and set the fitted attributes."""
        self.estimator_, inferred, codes = result.conclude()
        self.calibrated_estimator_ = result.calibrated(self.estimator_)
        predicted, self._confidence = result.predict(self.calibrated_estimator_, self.n_jobs)
        self._describe_rows(result, *result.labels(inferred, codes, predicted))
        self._describe_run(result)
        warn_of_unmet_classes(result.strategy.settings.estimator, self.estimator_)
        # The exact classes state their own guarantees.
        epsilon = self._stop_epsilon() if result.strategy.takes_revisions else 0
        warn_of_missed_classes(result, self.transduction_, epsilon)
        return self

    def _stop_epsilon(self) -> float:
        return getattr(self, "epsilon", _SAMPLER_EPSILON)

    def _describe_rows(self, result: Result, transduction: np.ndarray, source: np.ndarray) -> None:
        self.transduction_, self.label_source_ = transduction, source
        rows = np.fromiter(result.unlearnt, dtype=np.intp)
        self._overlaid = rows, self.transduction_[rows], self.label_source_[rows]
        if len(rows):
            self.transduction_[rows] = list(result.unlearnt.values())
            self.label_source_[rows] = "known"

    def _describe_run(self, result: Result) -> None:
        pool = result.pool
        self.__dict__.pop("interrupted_run_", None)
        self.classes_ = result.classes
        self.queried_indices_ = result.asked
        self.n_queries_ = len(result.asked)
        self.termination_condition_ = result.termination
        self.history_ = result.history
        self.random_check_ = result.random_check
        # In a simulation every answer comes from y, and so counts for any oracle.
        self._answered_by = None if result.view.known.present.all() else result.view.answered_by
        given = np.concatenate([pool.labelled, result.asked, list(result.unlearnt)])
        self._signature: PoolSignature | None = PoolSignature(
            result.view.X, given.astype(np.intp), is_encoded=self._shared().is_encoded
        )
        self._sharing = self._shared().after_fit(result.view)
        self.__dict__.pop("n_features_in_", None)  # text has no columns to count
        validate_data(self, pool.X, skip_check_array=True)

    def _is_pool(self, rows: Rows) -> bool:
        """Return whether these are the rows that the learner was fitted on."""
        return self._signature is not None and self._signature.matches(rows)

    def _has_same_labeler(self) -> bool:
        """Return whether the answers of the last fit came from whoever the oracle is now."""
        earlier = self._answered_by
        if earlier is None or self.oracle is None:  # Then they were, or will be, looked up in y.
            return True
        return any(each in earlier for each in identities(self.oracle))

    def _unaudited(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `transduction_` and `label_source_` without stored labels that were not learnt."""
        transduction, source = self.transduction_.copy(), self.label_source_.copy()
        rows, transduction[rows], source[rows] = self._overlaid
        return transduction, source

    def _detach(self) -> None:
        """Stop sharing anything that changes with the run that fitted this estimator."""

    # Predicting.

    def _check_new_rows(self, X: Any) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's test takes long beside a single row
            check_is_fitted(self)
        if self._must_check_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)

    def _must_check_columns(self, X: Any) -> bool:
        if isinstance(self.estimator_, DummyClassifier):  # one class gives it; it never looks at X
            return not isinstance(X, list)  # lists of tokens have any length
        if library(X) is None or not hasattr(self, "feature_names_in_") or has_columns_of(self, X):
            return False
        # LightGBM, for one, ignores column names. A Pipeline may select by them, in any order.
        parts = [self.estimator_, *self.estimator_.get_params().values()]
        return not any(isinstance(part, Pipeline) for part in parts)

    def _base(self) -> Model:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _current_base(self) -> Model:
        fitted = getattr(self, "estimator_", None)  # a stack only has some methods once fitted
        return self._base() if isinstance(fitted, DummyClassifier | None) else fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = getattr(self, "oracle", None) is None
        base = self._base()
        if hasattr(base, "__sklearn_tags__") and not isinstance(base, type):
            base_tags = get_tags(base)
            tags.input_tags = copy(base_tags.input_tags)
            if base_tags.classifier_tags is not None:
                tags.classifier_tags.poor_score = base_tags.classifier_tags.poor_score
                tags.classifier_tags.multi_class = base_tags.classifier_tags.multi_class
        return tags

    # Clones and copies.

    def _shared(self) -> Sharing:
        """Return what this learner shares with its clones. A new oracle starts with nothing."""
        if "_sharing" not in vars(self) or self._sharing.oracle is not self.oracle:
            self._sharing = Sharing(self.oracle)
        return self._sharing

    def __sklearn_clone__(self) -> Self:
        # A copied oracle would forget what its twin was told, and ask for it again.
        twin = super(BaseActiveLearner, self._with_oracle(None)).__sklearn_clone__()
        twin = twin._with_oracle(self.oracle)
        if self.oracle is not None:
            twin._sharing = self._shared().for_clone(is_fitted=self.__sklearn_is_fitted__())
        return twin

    def _with_oracle(self, oracle: Callable | None) -> Self:
        """Return a shallow copy that has this oracle."""
        return copy(self).set_params(oracle=oracle)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        sharing = state.get("_sharing")
        # It must not bring back an oracle that was dropped, or show that a learner was cloned.
        if sharing is not None and (sharing.oracle is not self.oracle or sharing.is_empty):
            del state["_sharing"]
        if earlier := state.get("_answered_by"):
            now = identities(self.oracle)
            state["_answered_by"] = [it for it in earlier if not callable(it) or it in now]
        return state
