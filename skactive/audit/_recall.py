"""Finding most rows of one class, with a guarantee. Theorem 3 of the proofs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skactive._input.inputs import read_classes
from skactive._record.statements import make_statement
from skactive._unwrap import fitted_learner
from skactive._utils.labels import check_declared, check_same_kind, read_labels
from skactive._utils.parameters import check_fraction, check_seed
from skactive.audit._answers import Answers, AuditResult
from skactive.audit._audited import AuditedPool, read_pool
from skactive.audit._procedure import FEWEST_ROWS_PER_STEP, Procedure, first_plan
from skactive.audit._ranking import Ranking
from skactive.audit._reader import TooManySkips
from skactive.audit._tally import InterimBound, stages

KIND = "recall"  # of its statements in a store
# Once the search is dry, the audit ends if the skips are this many times what min_recall allows.
# To be certain that they are too many would take most of the pool.
_SKIPS_TO_GIVE_UP = 1.5
# The interim bound's share of the risk. The tally has the rest.
_INTERIM_RISK = 0.02
# The ranking is learnt again when the rows searched have grown by this share, and this many.
_GROWTH_PER_REFIT = 0.12
_FEWEST_ROWS_PER_REFIT = 5
# The search's yield is judged on this share of its latest rows, or on more if the sample will be
# thick: a positive that is left then waits for half of the pool. The search is dry once the
# positives still expected are a small share of those that may be missed.
_RECENT_SHARE = 1 / 4
_RECENT_SHARE_IF_THICK = 1 / 3
_EXPECTED_SHARE_WHEN_DRY = 0.3
# A positive that the search leaves for the sample to meet is costly. So the recent rows are at
# least this many times the sample's rows for each allowed miss, up to this share of the pool.
_PATIENCE = 2
_MOST_PATIENCE = 0.05
# The plan's stage gets this share of the tally's risk. With a small allowance it gets nearly all,
# because the sample is then so thick that reading the rest costs little more.
_PLANNED_SHARE = 0.7
_PLANNED_SHARE_IF_THICK = 0.97
_SMALL_ALLOWANCE = 3
# The plan assumes this many times the positives that the recent yield leads one to expect.
_CAUTION = 1.5


@dataclass(frozen=True, eq=False)
class RecallCertificate(AuditResult):
    """The result of :func:`certify_recall`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        A label for every row. It is ``pos_label`` only where the oracle said so, unless no other
        class is known.
    recall_bound : float
        With probability at least ``1 - delta``, the oracle has confirmed at least this share of
        all positives. It is 1 if there seem to be none.
    is_complete : bool
        Whether ``recall_bound`` has reached ``min_recall``. False only if the oracle stopped early.
    n_positives : int
        The number of positives confirmed, those known beforehand included.
    n_read : int
        The number of rows that have an answer, those known beforehand included.
    n_queries, queried_indices, known_labels, agreement_with
        As in :class:`Certificate`.
    """

    labels: np.ndarray = field(repr=False)
    recall_bound: float
    is_complete: bool
    n_positives: int
    n_read: int


def certify_recall(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pos_label: Any,
    min_recall: float = 0.95,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> RecallCertificate:
    """Ask for the likeliest rows of one class, until a test shows that few can be left.

    With probability at least ``1 - delta``, the oracle has confirmed at least ``min_recall`` of
    the rows that it would call ``pos_label``. This holds for any data and any base estimator. The
    fewer positives there are, the more rows it takes, up to nearly the whole pool. Rows that the
    oracle skips count as positives that were missed.

    The search starts from the learner's scores, so a few examples or a prior will do. The learner
    is not changed: copies of its base are fitted as the answers come. See :ref:`rare_class`.

    It returns a :class:`RecallCertificate`. After ``StopLabeling``, that has what was found and the
    recall that is certain so far. Any other exception reaches the caller with the labels so far in
    its attribute ``known_labels``.

    Parameters
    ----------
    model, X, y
        The fitted learner, its rows and any known labels, as in :func:`certify_labels`.
    pos_label : int, str or bool
        The class to find. If the learner has met several classes and not this one, list it in
        the learner's ``classes``.
    min_recall : float, default=0.95
        The smallest acceptable share of all positives. At 1, every row is asked for.
    delta, sample_id, random_state
        As in :func:`certify_labels`.

    Raises
    ------
    ValueError
        Once the skipped rows alone are too many for the positives that there seem to be. A label
        store keeps the bound that was reached.
    """
    check_fraction(min_recall, "min_recall", one_allowed=True)
    check_fraction(delta, "delta")
    check_seed(random_state)
    audited = read_pool(fitted_learner(model, X), y, sample_id, "certify_recall")
    answers, positive = audited.answers, _read_positive(pos_label, audited.learner)
    bound = _stored_bound(answers, positive, delta)
    if bound < min_recall:
        bound = max(bound, _search(audited, positive, min_recall, delta, random_state))
    bound = max(bound, _recall(answers, positive, most_open=int(answers.is_open.sum())))
    return RecallCertificate(
        labels=_labels(audited, positive),
        recall_bound=bound,
        is_complete=bound >= min_recall,
        n_positives=_n_confirmed(answers, positive),
        n_read=int(np.count_nonzero(~answers.is_open)),
        **answers.account(),
    )


def _read_positive(pos_label: Any, learner: Any) -> Any:
    """Check the class, since a misspelt one would be looked for in the whole pool."""
    positive = read_labels([None if np.ndim(pos_label) else pos_label], origin="pos_label").values
    if not len(positive):
        raise ValueError(f"pos_label must be one class; got {pos_label!r}.")
    classes, declared = learner.classes_, read_classes(learner.classes, learner.missing_label)
    check_same_kind(positive, classes, "pos_label")
    check_declared(positive, declared, "pos_label")
    if declared is None and len(classes) > 1 and positive[0] not in classes:
        raise ValueError(
            f"pos_label={pos_label!r} is not among the learner's classes {classes.tolist()}. If it "
            "is one that the learner has yet to meet, list them all with set_params(classes=[...])."
        )
    return positive.item()


def _stored_bound(answers: Answers, positive: Any, delta: float) -> float:
    values = [each.values for each in answers.standing_statements(KIND, delta)]
    return max((it["recall_bound"] for it in values if it["pos_label"] == positive), default=0.0)


def _search(
    audited: AuditedPool, positive: Any, min_recall: float, delta: float, random_state: Any
) -> float:
    """Ask until the claim holds or the oracle stops. Store the bound, and return it."""
    answers, scores, ranks = audited.answers, None, None
    if positive in audited.learner.classes_.tolist() and np.ptp(leads := audited.leads(positive)):
        scores, ranks = leads, rankdata(leads, method="dense")
    start = ("certify_recall", positive, min_recall, delta, audited.is_given, ranks)
    rng = answers.generator(random_state, *start)
    name = positive if isinstance(positive, str) else float(positive)  # 1 and True are one class
    risk = answers.share_of_risk(f"recall of {name!r}", delta, rng)
    with answers.kept_on_error():
        procedure = _FewMissed.run(audited, positive, min_recall, scores, delta=risk, rng=rng)
        bound = _recall(answers, positive, procedure.most_open())
        if bound > _stored_bound(answers, positive, delta):
            values = {"pos_label": positive, "recall_bound": bound, "delta": delta}
            make_statement(answers.view, KIND, values, _labels(audited, positive), answers.labels)
        if isinstance(procedure.stopped_by, TooManySkips):
            raise procedure.stopped_by
    return bound


def _n_confirmed(answers: Answers, positive: Any) -> int:
    return int(np.count_nonzero(answers.labels[answers.is_labelled] == positive))


def _recall(answers: Answers, positive: Any, most_open: int) -> float:
    """Return the least recall if at most `most_open` positives have no answer."""
    n_found, n_missed = _n_confirmed(answers, positive), int(answers.is_skipped.sum()) + most_open
    return n_found / (n_found + n_missed) if n_missed else 1.0


def _labels(audited: AuditedPool, positive: Any) -> np.ndarray:
    """Return all labels. An unconfirmed positive gets the commonest other class."""
    labels = audited.answers.overlaid(audited.labels)
    is_positive = labels == positive
    others, counts = np.unique(labels[~is_positive], return_counts=True)
    if len(others):
        labels[is_positive & ~audited.answers.is_labelled] = others[counts.argmax()]
    return labels


class _FewMissed(Procedure):
    """The oracle has confirmed `min_recall` of the rows that are positive or that it skips.

    It searches until the positives run dry, and then samples. The forecast goes by how many the
    search has found of late, since a model's probabilities say little of those that it has missed.
    """

    _RISK_HELD_BACK = 0.02

    def __init__(
        self,
        audited: AuditedPool,
        positive: Any,
        min_recall: float,
        scores: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        seed, n_jobs = int(rng.integers(2**31 - 1)), audited.learner.n_jobs
        self._ranking = Ranking(audited.base(rng), audited.X, positive, scores, n_jobs, seed)
        super().__init__(audited.answers, audited.is_given, rng)
        self._positive, self._min_recall = positive, min_recall
        self._was_positive: list[bool] = []  # for each row searched, in order
        self._n_expected = 0.0  # positives among the unread rows
        self._most_positives_likely: float = len(audited.labels)

    def _is_wrong(self, rows: np.ndarray) -> np.ndarray:
        return self._answers.labels[rows] == self._positive

    def _budget(self, n_expected: float) -> int:
        n_found = self._n_found()
        n_positives = max(n_found + n_expected, n_found / self._min_recall)
        return int(n_positives * (1 - self._min_recall))

    def _judge(self, most_open: int) -> tuple[int, dict[str, Any]]:
        answers, min_recall = self._answers, self._min_recall
        progress = {"recall_bound": _recall(answers, self._positive, most_open)}
        if progress["recall_bound"] >= min_recall:
            return 0, progress
        n_found, n_skipped = _n_confirmed(answers, self._positive), int(answers.is_skipped.sum())
        likely_budget = max(self._most_positives_likely, n_found) * (1 / min_recall - 1)
        is_impossible = (n_found + most_open) / (n_found + most_open + n_skipped) < min_recall
        if is_impossible or n_skipped > _SKIPS_TO_GIVE_UP * (likely_budget + 2):
            raise TooManySkips(
                f"No certificate is possible: the oracle skipped {n_skipped} rows, each of which "
                f"may be a positive, and confirmed only {n_found}. Lower min_recall, or label them."
            )
        return len(answers.labels), progress

    def _bound(self) -> int:
        most_open = super()._bound()
        if self._interim is None or self._tally.is_refuted():
            return most_open
        return min(most_open, self._interim.most_open())

    def _start_tally(self) -> None:
        super()._start_tally()
        self._interim: InterimBound | None = None

    def _search_and_set_stages(self, risk: float) -> None:
        risk, interim_risk = risk * (1 - _INTERIM_RISK), risk * _INTERIM_RISK
        self._search_until_dry(risk)
        self._update_queue()
        forecast = self._forecast(1)
        planned = first_plan(forecast, risk).n_allowed
        is_thick = forecast.allowance <= _SMALL_ALLOWANCE
        share = _PLANNED_SHARE_IF_THICK if is_thick else _PLANNED_SHARE
        self._tally.stages = stages(planned, planned, risk, share)
        self._interim = InterimBound(self._reader, self._is_bad, self._tally.clocks, interim_risk)

    def _step(self, risk_left: float) -> bool:
        n_found = self._n_found()
        goes_on = super()._step(risk_left)
        # A positive that comes this late may have others like it.
        while self._n_found() > n_found:
            n_found, self._next_refit = self._n_found(), 0
            self._tally.search(self._best_first()[:FEWEST_ROWS_PER_STEP])
        return goes_on

    def _cover(self, rows: np.ndarray) -> np.ndarray:
        assert self._interim is not None
        self._interim.ask_until(self._tally.time)
        self._reader.stop_if_proven()
        # Stop at a positive and learn from it, before the sample meets others of its kind.
        return super()._cover(self._tally.up_to_first_bad(rows))

    def _search_until_dry(self, risk: float) -> None:
        while True:
            self._reader.stop_if_proven()
            size = max(_FEWEST_ROWS_PER_REFIT, int(len(self._was_positive) * _GROWTH_PER_REFIT))
            rows = self._best_first()[:size]
            for step in np.array_split(rows, min(4, max(len(rows) // FEWEST_ROWS_PER_STEP, 1))):
                if self._is_time_to_sample(risk):
                    return
                self._tally.search(step)
                self._was_positive += self._is_wrong(step).tolist()

    def _is_time_to_sample(self, risk: float) -> bool:
        reader, n_searched = self._reader, len(self._was_positive)
        allowance = max(self._budget(0) - reader.n_skipped, 0)
        n_sampled = np.count_nonzero(~reader.is_read) * (1 - risk ** (1 / (allowance + 1)))
        reader.expect(n_sampled)
        patience = min(
            _PATIENCE * n_sampled / (allowance + 1), _MOST_PATIENCE * len(reader.is_read)
        )
        share = _RECENT_SHARE_IF_THICK if allowance <= _SMALL_ALLOWANCE else _RECENT_SHARE
        n_recent = int(max(share * min(n_searched, n_sampled), patience, FEWEST_ROWS_PER_STEP))
        if n_searched <= 1.25 * n_recent:
            return False
        # If the yield falls as the cube of the rows searched, this many positives are left.
        n_lately = sum(self._was_positive[-n_recent:])
        self._n_expected = (n_lately + 0.5) / ((n_searched / (n_searched - n_recent)) ** 2 - 1)
        budget = allowance or self._budget(0)
        if n_lately and self._n_expected > _EXPECTED_SHARE_WHEN_DRY * budget:
            return False
        self._most_positives_likely = _n_confirmed(self._answers, self._positive) + self._n_expected
        # With no allowance, a sample would take nearly every row, and find positives later.
        return allowance > 0

    def _learn(self) -> tuple[np.ndarray, np.ndarray]:
        """Spread the expected positives over the ranking, with a longer tail than so far."""
        rows = self._best_first()
        weights = (1 + np.arange(len(rows)) / len(self._was_positive)) ** -2.0
        chances = np.zeros(len(self._reader.is_read))
        chances[rows] = _CAUTION * self._n_expected * weights / weights.sum()
        return chances, chances

    def _best_first(self) -> np.ndarray:
        reader = self._reader
        return self._ranking.best_first(*self._answers.labelled(reader.is_read), reader.unread())

    def _n_found(self) -> int:
        return int(self._is_wrong(np.flatnonzero(self._reader.is_read)).sum())
