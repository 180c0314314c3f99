"""The splitting-index learner."""

from collections.abc import Callable
from typing import Any, Self, cast

from skactive._base import BaseActiveLearner
from skactive._learn.fit import Model
from skactive._run.result import Result
from skactive._run.strategy import Strategy
from skactive._splitting.exact import ExactSplitting
from skactive._splitting.sampled import RefitSplitting, SampledSplitting
from skactive._splitting.split import Splitter
from skactive._stages.settings import Settings
from skactive._utils.parameters import check_fraction
from skactive.version_spaces import VersionSpace
from skactive.version_spaces._choice import uses_exact


class SplittingIndexLearner(BaseActiveLearner):
    """Ask for the rows of a pool that best split the plausible models, until those agree.

    Pick this learner for the fewest labels, or for a fixed budget.

    Parameters
    ----------
    estimator, oracle, max_queries, batch_size, version_space, use_shape
        As for :class:`AgnosticSelectiveSampler`.
    delta : float, default=0.05
        The probability of stopping by itself without having met a class or region of 5% of the
        pool (:ref:`proof <stop_proof>`). A smaller one also makes it ask for longer.
    epsilon : float, default=0.02
        Stop when plausible models disagree on at most this share of the pool. Below 0.02, the
        region to be met shrinks with it, to 2.5 times epsilon or 30 rows, but for exact classes.
    rho, tau : float, default=None
        The splitting index, if you know it: a share ``tau`` of the rows cut a share ``rho`` of
        the edges. Given together, they set how many candidates are drawn for each query.
    classes, missing_label, resume, n_jobs, random_state, verbose
        As for :class:`AgnosticSelectiveSampler`.

    Attributes
    ----------
    termination_condition_ : str
        "converged", "exhausted" (no row left), "max_queries", "stopped", or "one_class" if a
        random sample showed no second class.
    diameter_ : float
        The share of the pool on which plausible models still disagree with each other.
    history_ : dict of ndarray
        The sampler's columns and, per round: "diameter" before its questions; "n_edges", the pairs
        of plausible models that are far apart; and "share_cut", the share of those pairs that one
        of its questions cuts whatever the answer, on average. Both are 0 in a round with no split.

    Notes
    -----
    It also has the attributes of :class:`AgnosticSelectiveSampler`: ``estimator_``,
    ``calibrated_estimator_``, ``classes_``, ``n_queries_``, ``queried_indices_``,
    ``transduction_``, ``label_source_``, ``random_check_``, ``interrupted_run_``,
    ``n_features_in_`` and ``feature_names_in_``.

    References
    ----------
    S. Dasgupta, "Coarse sample complexity bounds for active learning", 2005.

    C. Tosh and S. Dasgupta, "Diameter-based active learning", 2017.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skactive import SplittingIndexLearner
    >>> X, _ = make_blobs(2000, centers=[(-2, 0), (2, 0)], random_state=0)
    >>> def oracle(rows):
    ...     return ["right" if row[0] > 0 else "left" for row in rows]
    >>> model = SplittingIndexLearner(oracle=oracle, random_state=0).fit(X)
    >>> model.n_queries_ < 250
    True
    >>> model.predict([[-1, 0], [1, 0]]).tolist()
    ['left', 'right']
    """

    def __init__(
        self,
        estimator: Model = None,
        *,
        oracle: Callable | None = None,
        delta: float = 0.05,
        max_queries: int | None = None,
        batch_size: int | str = "auto",
        version_space: str | VersionSpace = "auto",
        epsilon: float = 0.02,
        rho: float | None = None,
        tau: float | None = None,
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
        self.batch_size = batch_size
        self.version_space = version_space
        self.epsilon = epsilon
        self.rho = rho
        self.tau = tau
        self.use_shape = use_shape
        self.classes = classes
        self.missing_label = missing_label
        self.resume = resume
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_fraction(self.epsilon, "epsilon")
        if (self.rho is None) != (self.tau is None):
            raise ValueError("rho and tau must be given together, or both left at None.")
        if self.rho is not None:
            check_fraction(self.rho, "rho", one_allowed=True)
            check_fraction(self.tau, "tau", one_allowed=True)

    def _strategy(self, settings: Settings) -> Strategy:
        splitter = Splitter(self.rho, self.tau, settings.delta)
        if uses_exact(self.version_space, settings.estimator):
            return ExactSplitting(settings, self.epsilon, splitter)
        batch_size = None if isinstance(self.batch_size, str) else self.batch_size
        kind = RefitSplitting if self.version_space == "refit" else SampledSplitting
        return kind(settings, self.epsilon, splitter, batch_size)

    def _take_result(self, result: Result) -> Self:
        super()._take_result(result)
        strategy = cast(SampledSplitting | ExactSplitting, result.strategy)
        self.diameter_ = strategy.diameter(result.pool)
        return self
