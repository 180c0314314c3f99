"""The agnostic selective sampler."""

import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from operator import attrgetter, is_
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data
from tqdm.auto import tqdm

from skactive._base import BaseActiveLearner
from skactive._input.inputs import Inputs, explained, read_classes
from skactive._learn.calibration import CalibratedClassifier
from skactive._learn.fit import Model
from skactive._learn.preflight import warn_of_unmet_classes
from skactive._record.request import announcing_the_end
from skactive._run.result import Result
from skactive._run.strategy import Strategy
from skactive._sampler.algorithm1 import AgnosticSampling
from skactive._sampler.betting import BettingSampling
from skactive._sampler.blocks import BlockSelectiveSampling
from skactive._sampler.chunk import Chunk
from skactive._sampler.stream import PrintedStream, Stream
from skactive._stages.settings import Settings
from skactive._utils.labels import Labels, check_declared, union
from skactive._utils.parameters import check_fraction, check_integer, check_option
from skactive._utils.pool import Examples, Source
from skactive._utils.rows import NO_ROWS, copy_of
from skactive.version_spaces import VersionSpace
from skactive.version_spaces._choice import uses_exact


class AgnosticSelectiveSampler(BaseActiveLearner):
    """Go through the rows, and ask only for those on which plausible models disagree.

    The other rows get the label on which the models agree. Pick this learner for noisy labels,
    for streams, and when accuracy matters more than the last saved label.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier or Pipeline. None is ``LogisticRegression(max_iter=1000)``.
    oracle : callable, default=None
        ``oracle(rows) -> labels``. It gets a batch of rows in the container that ``fit`` got, and
        their ids if it has a parameter named ``sample_id``. It may return None to skip a row or
        :data:`PENDING` to answer later, or raise :class:`StopLabeling`. Without an oracle,
        ``fit(X, y)`` simulates one from ``y``.
    delta : float, default=0.05
        The probability that ``fit`` stops by itself without having met a class or region of 5% of
        the pool (:ref:`proof <stop_proof>`). With the "exact" and "refit" version spaces it is that
        of ``bound`` instead. A smaller one makes it warier of a wrong inference, on a stream too.
    max_queries : int, default=None
        The most rows to ask for; with a label store, over all sittings.
    max_query_rate : float, default=None
        The largest share of the rows to ask for. On a stream the questions are spread over time.
    max_error : float, default=None
        At most this share of all labels in ``transduction_`` so far differ from the oracle's,
        except with probability ``delta``, for any data (:ref:`proof <promise_proof>`). A budget
        takes precedence, and ``error_bound_`` then says what holds.
    batch_size : int or "auto", default="auto"
        The most rows in one call of the oracle. With "auto", batches grow with the labels.
    version_space : str or VersionSpace, default="auto"
        How plausible models are found: "exact", "linear", "ensemble", "bootstrap" or "refit".
        "auto" picks one of the first four to suit the estimator. You can also pass
        :ref:`your own <own_version_space>`.
    bound : str or callable, default="auto"
        How much worse than the best a model may be and stay plausible: "calibrated" (only
        measured), "betting" (:ref:`proven <betting_proof>` for a pool), "vc" (the paper's),
        "realizable" (no noise) or a function ``(n, delta) -> beta_n``. An ordinary classifier gets
        "calibrated". See :ref:`papers` for the others, and for the version spaces that they need.
    vc_dim : int, default=None
        The VC dimension in the bound, for the "exact" and "refit" version spaces.
    shuffle : bool, default=True
        Visit the rows in random order. Files are often sorted by class. A stream is shuffled
        within each chunk, unless it has a ``max_error``.
    use_shape : bool, default=True
        Let neighbouring rows inform each other's labels, where the given labels show that this
        helps. With False, only agreement between plausible models infers a label.
    classes : array-like, default=None
        All possible classes. Any other answer is then an error.
    missing_label : scalar, default=None
        A value that means "no label", besides None, NaN and ``pd.NA``.
    resume : bool or "auto", default="auto"
        Whether to use every answer that a label store has for the rows, and count its earlier
        questions towards ``max_queries``. With False the store is only a cache, so that fits can
        be compared. "auto" is False in the folds of a search or a cross-validation, else True.
    n_jobs : int, default=None
        The joblib workers that fit plausible models and score rows.
    random_state : int, RandomState or None, default=None
        Seeds every choice, and every ``random_state`` that the estimator leaves unset.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    estimator_ : classifier
        The final model: your estimator, fitted to the given labels and, where cross-validation
        shows that it helps, to inferred ones.
    calibrated_estimator_ : classifier
        That model with the learner's ``predict_proba``, and none of the rows: the part to save.
    classes_ : ndarray of shape (n_classes,)
        The classes, in your own values.
    n_queries_ : int
        The number of rows asked for, skipped ones included.
    queried_indices_ : ndarray of shape (n_queries,)
        Their positions in X, in the order asked.
    transduction_ : ndarray of shape (n_samples,)
        A label for every row of X.
    label_source_ : ndarray of shape (n_samples,)
        Where each came from: "known", "queried", "inferred" (plausible models agree) or
        "predicted" (still in doubt, or skipped).
    termination_condition_ : str
        "exhausted" (the end of the data), "max_queries", "stopped", or "one_class" if a random
        sample showed no second class.
    error_bound_ : float or None
        With ``max_error``, a bound on the share of wrong labels among all handed out so far.
    random_check_ : RandomCheck or None
        What the random rows showed. None unless the run ended by itself. Also None for a stream,
        and with the "exact" and "refit" version spaces, which draw no such rows.
    history_ : dict of ndarray
        Per round: "n_seen", the rows gone through, "n_queries", the rows asked for so far, and
        "n_withdrawn", the inferred rows that the final model contradicts, all in the last round.
        A stream adds "is_stale", which is True while the model recovers from a drift, and
        "n_learnt", the labels that the model was fitted to.
    interrupted_run_ : Run
        Only after an exception in ``fit``: the run, with the answers returned until then.
    n_features_in_ : int
        The number of columns of X, if it has columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they are all strings.

    References
    ----------
    S. Dasgupta, D. Hsu and C. Monteleoni, "A general agnostic active learning algorithm", 2007.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skactive import AgnosticSelectiveSampler
    >>> X, _ = make_blobs(2000, centers=[(-2, 0), (2, 0)], random_state=0)
    >>> def oracle(rows):
    ...     return ["right" if row[0] > 0 else "left" for row in rows]
    >>> model = AgnosticSelectiveSampler(oracle=oracle, random_state=0).fit(X)
    >>> model.n_queries_ < 200
    True
    >>> model.predict([[-1, 0], [1, 0]]).tolist()
    ['left', 'right']
    """

    __metadata_request__partial_fit: ClassVar = {"sample_id": True}

    _unfinished: Chunk | None = None  # a chunk that an exception has ended

    def __init__(
        self,
        estimator: Model = None,
        *,
        oracle: Callable | None = None,
        delta: float = 0.05,
        max_queries: int | None = None,
        max_query_rate: float | None = None,
        max_error: float | None = None,
        batch_size: int | str = "auto",
        version_space: str | VersionSpace = "auto",
        bound: str | Callable[[int, float], float] = "auto",
        vc_dim: int | None = None,
        shuffle: bool = True,
        use_shape: bool = True,
        classes: Any = None,
        missing_label: Any = None,
        resume: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.oracle = oracle
        self.delta = delta
        self.max_queries = max_queries
        self.max_query_rate = max_query_rate
        self.max_error = max_error
        self.batch_size = batch_size
        self.version_space = version_space
        self.bound = bound
        self.vc_dim = vc_dim
        self.shuffle = shuffle
        self.use_shape = use_shape
        self.classes = classes
        self.missing_label = missing_label
        self.resume = resume
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_id: Any = None
    ) -> Self:
        """Go on with the next chunk of a stream, of one row or of millions.

        ``n_queries_``, ``max_queries`` and ``error_bound_`` count the whole stream, and the
        attributes of rows and rounds describe this chunk. The estimator stays unfitted until it has
        a label. Only ``fit`` begins a new stream, and takes up a changed ``estimator``, ``delta``,
        ``version_space`` or ``bound``. After an exception, pass the same chunk again to finish it,
        or go on with the next: the answers so far are kept. See :ref:`scale`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
            The chunk, in the same kind of container as the earlier ones.
        y, sample_id
            As for ``fit``.
        classes : array-like, default=None
            All possible classes, as the parameter of that name. Never required.
        """
        given = self._check_input(X, y, sample_id, None, "partial_fit")
        chunk = Chunk(self, given)
        if (run := vars(self).get("interrupted_run_")) is not None:  # its answers were paid for
            chunk.view.take_over(run.paid_answers(), np.arange(chunk.size))
            self._take_result(run.result())
        stream = self._stream_for(chunk, classes)
        earlier, self._unfinished = self._unfinished, None
        if earlier is not None and earlier.is_for(given):
            chunk = earlier.serve(self, given)
        elif earlier is not None:
            stream.abandon(earlier)
        if not stream.settles_single_row(chunk):
            try:
                with announcing_the_end(self.oracle):
                    stream.label(chunk, self.shuffle and self.max_error is None)
            except BaseException:
                chunk.keep_rows()
                self._unfinished = chunk
                raise
        if self.verbose:
            tqdm.write(f"{chunk.size} rows, {stream.n_asked} labels asked so far", sys.stderr)
        return self._describe(stream, chunk)

    def _describe(self, stream: Stream, chunk: Chunk) -> Self:
        """Set the fitted attributes after a chunk, once there is a model."""
        fit, promise, attributes = stream.memory.fit, stream.promise, self.__dict__
        if fit is None:
            return self
        outcome = chunk.outcome(stream.classes.dtype)
        self.transduction_, self.label_source_, self.queried_indices_ = outcome
        if fit.model is not (last := attributes.get("estimator_")):
            self.estimator_ = fit.model
            n_before = len(getattr(last, "classes_", ()))
            if type(last) is not type(fit.model) or n_before != len(fit.classes):
                warn_of_unmet_classes(stream.settings.estimator, fit.model)
        self.classes_, self.n_queries_ = stream.classes, stream.n_asked
        self.termination_condition_, self.random_check_ = chunk.termination, None
        self.error_bound_ = min(promise.most_wrong / promise.n_rows, 1.0) if promise else None
        self._signature, self._overlaid = None, (NO_ROWS, NO_ROWS, NO_ROWS)
        self._rounds = chunk.history, chunk.n_withdrawn
        attributes.pop("history_", None)
        attributes.pop("calibrated_estimator_", None)
        return self

    # `fit` sets these two. A stream leaves them until they are read.

    @cached_property
    def history_(self) -> dict[str, np.ndarray]:  # type: ignore[override]
        """:meta private:"""
        rounds, n_withdrawn = self._rounds
        columns = map(np.array, zip(*rounds, strict=True))
        history = dict(zip(("n_seen", "n_queries", "is_stale", "n_learnt"), columns, strict=True))
        return history | {"n_withdrawn": np.array([0] * (len(rounds) - 1) + [n_withdrawn])}

    @cached_property
    def calibrated_estimator_(self) -> CalibratedClassifier:  # type: ignore[override]
        """:meta private:"""
        model, calibration = self.estimator_, self._stream.memory.calibration()
        return CalibratedClassifier(model, self.classes_, *calibration)

    def _stream_for(self, chunk: Chunk, classes: Any) -> Stream:
        """Check a chunk, and return the stream that it continues or begins."""
        stream, given = vars(self).get("_stream"), chunk.given
        declared = stream.declared if stream else read_classes(self.classes, self.missing_label)
        if classes is not None:
            listed: Any = read_classes(classes, self.missing_label)
            if declared is None:
                declared = listed
            elif not np.array_equal(listed, declared):
                raise ValueError(
                    f"classes={listed.tolist()} is not the same as {declared.tolist()}."
                )
        check_declared(given.labels.values, declared, "y")
        if stream is None:
            with explained(given.X, given.ids):
                strategy = self._prepare(given, chunk.view, declared)
            validate_data(self, given.X, skip_check_array=True)
            stream, self._answered_by = self._new_stream(strategy, declared), None
        elif not stream.surely_accepts(given.X):
            first = given.X[0] if isinstance(given.X, list) else None
            # The length of a list of words is no number of columns.
            if not (isinstance(first, list | tuple) and all(isinstance(it, str) for it in first)):
                validate_data(self, given.X, reset=False, skip_check_array=True)
            with explained(given.X, given.ids):
                stream.check(given.X, self._base())
        if isinstance(stream, PrintedStream) and isinstance(stream.strategy, BettingSampling):
            raise ValueError(
                "bound='betting' is proven for one pool. Use fit, or bound='vc' for a stream."
            )
        stream.add_classes(given.labels.values, declared)
        self._stream = stream
        return stream

    def _new_stream(self, strategy: Strategy, declared: np.ndarray | None) -> Stream:
        if isinstance(strategy, BlockSelectiveSampling):
            return Stream(strategy.settings, declared)
        if isinstance(strategy, BettingSampling) and self.bound == "auto":  # proven for pools alone
            strategy = AgnosticSampling(strategy.settings, self.shuffle, "vc", None)
        return PrintedStream(strategy, declared)

    def _take_result(self, result: Result) -> Self:
        super()._take_result(result)
        self.error_bound_, self._unfinished = None, None
        self._stream = stream = self._new_stream(result.strategy, result.pool.declared)
        stream.classes = result.classes
        # A store that the stream resumes from tells it what was paid for.
        stream.n_asked = 0 if result.view.record.is_store and self.resume else len(result.asked)
        if result.pool.n_labels:
            X, y = result.pool.labelled_examples()
            stream.memory.begin_with(Examples(copy_of(X), y), self.estimator_)
            if result.pool.prior is not None and len(self.estimator_.classes_) > len(union(y)):
                stream.memory.forget_fits()  # plausible models need a label of each class
        return self

    def _budget(self, n_rows: int) -> int | None:
        if self.max_query_rate is None:
            return self.max_queries
        most = int(self.max_query_rate * n_rows)
        return most if self.max_queries is None else min(most, self.max_queries)

    def _conclude(self, result: Result) -> Self:
        """Take the result of `fit`. For `max_error`, then check the other rows as a stream's."""
        self._take_result(result)
        if self.max_error is None:
            return self
        pool, view, stream = result.pool, result.view, self._stream
        is_given = np.isin(pool.source, (Source.KNOWN, Source.QUERIED))
        labels = Labels(pool.classes[pool.codes[is_given]], is_given)
        chunk = Chunk(self, Inputs(pool.X, view.X, labels, view.ids, False))
        chunk.asked = dict(zip(view.keys_of(result.asked), result.asked.tolist(), strict=True))
        chunk.max_queries, chunk.is_pool = self._budget(len(pool)), True
        chunk.termination = "stopped" if result.termination == "stopped" else "exhausted"
        # As checks, their answers do not steer a rerun, which thus tosses the same coins. A run
        # with other labels gets other coins, since it may have learnt from these checks.
        chunk.view, view.author = view, view.author._replace(purpose="check")
        stream.settings = replace(stream.settings, seed=stream.settings.seed + pool.n_labels)
        stream.n_asked, self.error_bound_ = len(result.asked), 1.0
        stream.label(chunk, shuffle=True)
        if stream.memory.fit is not None:
            kept = ["_signature", "history_", "random_check_"]
            kept += ["calibrated_estimator_"] * (stream.memory.fit.model is self.estimator_)
            kept += ["termination_condition_"] * (chunk.termination == "exhausted")
            values = {name: vars(self)[name] for name in kept}
            self._describe(stream, chunk).__dict__.update(values)
            others = {row: it for row, it in result.unlearnt.items() if row not in chunk.answers}
            self._describe_rows(
                result._replace(unlearnt=others), self.transduction_, self.label_source_
            )
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_checked_values", None)  # it would bring back an oracle that was dropped
        return state

    def _detach(self) -> None:
        if isinstance(self._stream, PrintedStream):
            self._stream.strategy = deepcopy(self._stream.strategy)

    def _check_parameters(self) -> None:
        # A stream would check the same objects for every row, which takes longer than judging it.
        values = _parameter_values(self)
        if all(map(is_, values, getattr(self, "_checked_values", [self]))):
            return
        super()._check_parameters()
        if not callable(self.bound):
            check_option(self.bound, "bound", ("auto", "calibrated", "betting", "vc", "realizable"))
        check_integer(self.vc_dim, "vc_dim", least=1, also=(None,))
        for name in ("max_query_rate", "max_error"):
            if getattr(self, name) is not None:
                check_fraction(getattr(self, name), name, one_allowed=True)
                if self.version_space == "refit" or uses_exact(self.version_space, self._base()):
                    raise ValueError(
                        f"The paper's algorithm as printed takes no {name}: it chooses its rows "
                        "itself. Set version_space='bootstrap' to use this estimator with it."
                    )
        if not isinstance(self.shuffle, bool | np.bool_):
            raise ValueError(f"shuffle must be True or False; got {self.shuffle!r}.")
        self._checked_values = values

    def _strategy(self, settings: Settings) -> Strategy:
        bound = self._chosen_bound(settings) if self.bound == "auto" else self.bound
        if bound == "betting":
            return BettingSampling(settings, self.shuffle, self.vc_dim)
        if self.version_space == "refit" or uses_exact(self.version_space, settings.estimator):
            return AgnosticSampling(settings, self.shuffle, bound, self.vc_dim)
        if bound != "calibrated" or self.vc_dim is not None:
            raise ValueError(
                f"bound={self.bound!r} with vc_dim={self.vc_dim!r} needs a class from "
                "skactive.hypotheses or version_space='refit'. The other version spaces have no "
                "such bound: leave both at their defaults, and set delta."
            )
        return BlockSelectiveSampling(settings, self.shuffle)

    def _chosen_bound(self, settings: Settings) -> str:
        """Return the cheapest bound that is proven for these settings, if any is."""
        if uses_exact(self.version_space, settings.estimator):
            return "vc" if self.vc_dim is not None else "betting"
        is_exact_refit = self.version_space == "refit" and uses_exact("auto", settings.estimator)
        return "vc" if is_exact_refit else "calibrated"


_parameter_values = attrgetter(*AgnosticSelectiveSampler().get_params(deep=False))
