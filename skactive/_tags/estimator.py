"""The learner for rows with several tags."""

import warnings
from collections.abc import Callable
from copy import copy
from typing import Any, Self, cast

import numpy as np
from scipy.special import logit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive._base import BaseActiveLearner
from skactive._input import inputs
from skactive._input.inputs import Inputs, explained
from skactive._input.oracle import check_sample_id
from skactive._input.tags import all_tags, as_matrix, tags_in
from skactive._learn.preflight import check_base, check_budget, check_every_row, trial_fit
from skactive._run.result import Result
from skactive._run.run import Run
from skactive._run.strategy import Strategy
from skactive._splitting.estimator import SplittingIndexLearner
from skactive._stages.settings import Settings
from skactive._tags import inputs as tag_inputs
from skactive._tags.inputs import Target
from skactive._tags.model import TagClassifier
from skactive._tags.pool import UNKNOWN, TagPool
from skactive._tags.run import TagRounds, TagRun
from skactive._tags.strategy import TagStrategy
from skactive._utils.chunks import map_chunks
from skactive._utils.labels import check_declared, check_same_kind
from skactive._utils.parameters import read_weights
from skactive._utils.pool import Source
from skactive._utils.rows import Rows, n_rows


def _setting(name: str) -> Any:
    return property(lambda self: getattr(self._learner, name, None))


class MultiLabelLearner(BaseActiveLearner):
    """Ask for the tags of the rows that matter, where a row may have several tags or none.

    One question is one row. The oracle answers it with a collection of tags, which is empty if no
    tag applies, or with None to skip it. See :ref:`tags`.

    Parameters
    ----------
    learner : SplittingIndexLearner or AgnosticSelectiveSampler, default=None
        It gives the settings, and is not fitted itself. None is ``SplittingIndexLearner()``. Its
        ``estimator`` is fitted once for each tag, and its ``classes`` list the tags. ``epsilon``
        (0.02 for the sampler) is the gain in micro F1 below which the run stops. ``oracle``,
        ``max_queries``, ``batch_size``, ``delta``, ``missing_label``, ``resume``, ``n_jobs``,
        ``random_state`` and ``verbose`` mean what they do there. The others are not used.

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The tag of each column: those of ``Y``, of ``classes`` and of the prior in their order, and
        then any others that the answers hold.
    estimator_ : classifier
        What ``predict`` and ``predict_proba`` call. It holds no rows, labels or oracle.
    threshold_ : float
        A tag is predicted if its probability is above this. It is the value with the best
        expected micro F1, and at most 0.5.
    transduction_ : ndarray of shape (n_samples, n_tags)
        The tags of every row of X: the answers that it learnt from, and else the prediction.
    label_source_ : ndarray of shape (n_samples,)
        "known", "queried" or "predicted".
    unconfirmed_ : dict from tag to ndarray
        The positions of the labelled rows that say nothing about a tag, since it was added later
        or ``Y`` leaves it open. There ``transduction_`` holds the prediction for that tag.
    history_ : dict of ndarray
        Per round, "n_queries", and the "gain" in micro F1 that it expects from further answers.

    Notes
    -----
    It also has these attributes of :class:`SplittingIndexLearner`: ``n_queries_``,
    ``queried_indices_``, ``termination_condition_``, ``random_check_``, ``interrupted_run_``,
    ``n_features_in_`` and ``feature_names_in_``.

    In a run from ``start``, ``tell`` takes a collection of tags for each row, ``add_class`` adds a
    tag, ``unconfirmed`` is like ``unconfirmed_``, and ``correct`` confirms those rows.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import MultiLabelLearner, SplittingIndexLearner
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> def oracle(rows):
    ...     return [["east"] * int(a > 0) + ["north"] * int(b > 0) for a, b in rows]
    >>> learner = SplittingIndexLearner(oracle=oracle, max_queries=60, random_state=0)
    >>> model = MultiLabelLearner(learner).fit(X)
    >>> model.classes_.tolist(), model.predict([[1, 1], [-1, 1], [-1, -1]]).tolist()
    (['east', 'north'], [[1, 1], [0, 1], [0, 0]])
    """

    estimator, oracle, classes = _setting("estimator"), _setting("oracle"), _setting("classes")
    max_queries, batch_size = _setting("max_queries"), _setting("batch_size")
    missing_label, resume = _setting("missing_label"), _setting("resume")
    n_jobs, verbose = _setting("n_jobs"), _setting("verbose")
    random_state = _setting("random_state")
    _has_tags = True

    def __init__(self, learner: Any = None) -> None:
        self.learner = learner

    @property
    def _learner(self) -> Any:
        return SplittingIndexLearner() if self.learner is None else self.learner

    def fit(
        self, X: Any, y: Any = None, sample_id: Any = None, *, prior: Any = None, **refused: Any
    ) -> Self:
        """Ask for the tags of the rows that matter, then fit the estimator to each tag.

        Parameters
        ----------
        X, sample_id, **refused
            As for :meth:`SplittingIndexLearner.fit`.
        y : array, sparse matrix or data frame of shape (n_samples, n_tags), default=None
            An indicator matrix. Its columns follow ``classes``, unless a data frame names them.
            With an oracle, it holds what is known already, and NaN or ``missing_label`` elsewhere:
            a row of zeros says that no tag applies. Without one, it holds all tags, which are
            revealed only when asked for. It may also be one collection of tags, or None, a row.
            As with ``OneVsRestClassifier``, a complete y with one class a row gives a model that
            predicts one class a row.
        prior : array-like of shape (n_samples, n_tags), default=None
            Scores on any scale, with columns as in ``y``, or a collection of guessed tags a row.
            The answers decide how far it is trusted.
        """
        return super().fit(X, y, sample_id, prior=prior, **refused)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the tags of the rows of X, as an indicator matrix that follows ``classes_``."""
        chances = self.predict_proba(X)
        if self._is_one_class:
            return self.classes_[chances.argmax(axis=1)]
        return (chances > self.threshold_).astype(int)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each tag for each row of X, calibrated on held-out answers."""
        self._check_new_rows(X)
        chances = self.estimator_.predict_proba(X)
        if self._is_one_class:
            chances += np.finfo(float).tiny
            chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each tag's log-odds for each row of X, less those of ``threshold_``."""
        log_odds = logit(self.predict_proba(X).clip(1e-300, 1 - 1e-16))
        if self._is_one_class:
            return log_odds[:, 1] if len(self.classes_) == 2 else log_odds
        return log_odds - logit(self.threshold_)

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, sample_id: Any = None
    ) -> float:
        """Return the share of the labelled rows whose tags are all right, as scikit-learn does.

        The parameters are those of :meth:`SplittingIndexLearner.score`, with a ``y`` as in ``fit``.
        """
        features, X = inputs.read_rows(X)
        predicted = self.predict(features)
        weight = read_weights(sample_weight, n_rows(X))
        target = self._read_truth(self._ask_for_score(X, sample_id) if y is None else y, X)
        values, present = target.labels
        inputs.check_scorable(present)
        tags = all_tags(self.classes_.tolist(), values)
        is_wrong = np.zeros((n_rows(X), len(tags)), dtype=bool)
        is_wrong[:, : len(self.classes_)] = (
            predicted[:, None] == self.classes_ if self._is_one_class else predicted
        )
        is_wrong[present] ^= as_matrix(values, tags).astype(bool)
        for column, tag in enumerate(tags if target.gaps is not None else ()):
            is_wrong[cast(dict, target.gaps).get(tag, present), column] = False
        return float(np.average(~is_wrong[present].any(axis=1), weights=weight[present]))

    def _read_truth(self, y: Any, X: Rows) -> Target:
        """Read a y against the fitted tags."""
        tags, is_one_class = self.classes_.tolist(), self._is_one_class
        target = tag_inputs.read_target(y, X, tags, self.missing_label, may_be_classes=is_one_class)
        check_same_kind(tags_in(target.labels.values), self.classes_, "y")
        return target

    def _check_parameters(self) -> None:
        if not isinstance(self._learner, BaseActiveLearner) or self._learner._has_tags:
            raise TypeError(
                "learner must be a SplittingIndexLearner or an AgnosticSelectiveSampler. To use a "
                f"classifier, write SplittingIndexLearner(classifier); got {self.learner!r}."
            )
        check_base(self._base())
        self._learner._check_parameters()

    def _check_input(self, X: Any, y: Any, sample_id: Any, prior: Any, method: str) -> Inputs:
        self._check_parameters()
        (X, rows), oracle = inputs.read_rows(X), None if method == "start" else self.oracle
        if not getattr(oracle, "_gives_tags", True):
            raise TypeError(
                "This oracle gives one class for each row, and cannot give tags. Pass a function, "
                "or label on a page with `skactive label FILE --tags`."
            )
        target, is_simulation = self._read_target(rows, y, oracle is None and method == "fit")
        ids = check_sample_id(sample_id, rows, oracle, method)
        prior = tag_inputs.read_tag_prior(prior, rows, target.tags, self.classes is not None)
        return Inputs(X, rows, target.labels, ids, is_simulation, prior, target)

    def _open_run(self, given: Inputs) -> Run:
        pool = TagPool(given.X, given.prior, given.target.is_one_class)
        view = self._open_answers(given, pool)
        X, yes_or_no = given.X, np.arange(2)
        with explained(X, given.ids):
            base, seed = self._seeded_base(X, view)
            check_every_row(trial_fit(base, X, yes_or_no), X, self.n_jobs)
            if self.max_queries and not given.is_simulation:
                check_budget(base, X, yes_or_no, len(given.labels.values) + self.max_queries)
        settings = Settings(base, "auto", self._learner.delta, seed, self.n_jobs, False)
        strategy = self._strategy(settings)
        return TagRun(self, view, TagRounds(self, given, view, pool, strategy), self._learner)

    def _read_target(self, X: Rows, y: Any, is_unasked: bool) -> tuple[Target, bool]:
        """Return what y says, and whether it is hidden to simulate an oracle."""
        listed, gap = tag_inputs.listed_tags(self.classes), self.missing_label
        target = tag_inputs.read_target(y, X, listed, gap, may_be_classes=is_unasked)
        named = tags_in([*target.labels.values, tuple(target.tags)])
        check_declared(named, inputs.read_classes(self.classes, None), "Y")
        is_whole = target.labels.present.all() and not any(map(len, (target.gaps or {}).values()))
        if is_unasked and not is_whole:
            inputs.check_nothing_is_to_be_asked(self, y)
        if not (is_unasked or isinstance(y, Target)):
            tag_inputs.warn_if_gaps_are_zeros(target)
        return target, bool(is_unasked and is_whole and self.max_queries != 0)

    def _strategy(self, settings: Settings) -> Strategy:
        batch_size = None if isinstance(self.batch_size, str) else self.batch_size
        return TagStrategy(settings, self._learner._stop_epsilon(), batch_size)

    def _take_result(self, result: Result) -> Self:
        pool = cast(TagPool, result.pool)
        self.estimator_: TagClassifier = result.conclude().model
        self.calibrated_estimator_, self._is_one_class = self.estimator_, pool.is_one_class
        self.threshold_ = self.estimator_.threshold
        self._describe_run(result._replace(classes=self.estimator_.classes_))
        self.transduction_ = np.vstack(list(map_chunks(self.estimator_.predict, pool.X)))
        self.label_source_ = np.full(len(pool), "predicted", dtype=object)
        self.label_source_[pool.source == Source.KNOWN] = "known"
        self.label_source_[pool.source == Source.QUERIED] = "queried"
        given = np.flatnonzero(self.label_source_ != "predicted")
        unconfirmed = {tag: np.intersect1d(rows, given) for tag, rows in pool.unconfirmed.items()}
        self.unconfirmed_ = {tag: rows for tag, rows in unconfirmed.items() if len(rows)}
        answers = pool.answers(given)
        self.transduction_[given] = np.where(answers == UNKNOWN, self.transduction_[given], answers)
        unseen = self.classes_[self.estimator_.counts == 0].tolist()
        if unseen and result.termination == "converged":
            warnings.warn(
                f"The run ended without an example of the tags {unseen}, so the model never "
                "predicts them. If the pool has any, pass a few in y.",
                stacklevel=3,
            )
        return self

    def _check_new_rows(self, X: Any) -> None:
        check_is_fitted(self)
        # A Pipeline may select columns by name, in any order. Lists of tokens have any length.
        if not hasattr(self._base(), "steps") and len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)

    def _with_oracle(self, oracle: Callable | None) -> Self:
        twin = copy(self)
        if isinstance(self.learner, BaseActiveLearner):
            twin.learner = self.learner._with_oracle(oracle)
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.classifier_tags.multi_class = True
        return tags
