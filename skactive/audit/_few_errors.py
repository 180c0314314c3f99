"""The claim of `certify_labels` and `verify_labels`. Theorem 2 of the proofs."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skactive._input.oracle import StopLabeling
from skactive._record.statements import Statement, make_statement
from skactive.audit._answers import Answers, AuditResult
from skactive.audit._bounds import ask_for_sample, count_limits
from skactive.audit._procedure import (
    FEWEST_ROWS_PER_STEP,
    OPTIMISTIC_SCALE,
    Procedure,
    first_plan,
    is_search_first,
)
from skactive.audit._reader import TooManySkips
from skactive.audit._scores import ascending
from skactive.audit._tally import stages
from skactive.audit._true_class import Beliefs, TrueClassModel

KIND = "few errors"  # of its statements in a store
# These show early if suspicion is misplaced.
_RANDOM_ROWS_PER_ROUND = 2
# A budget is spent in this many rounds, of which the last is the random sample for the bound.
_N_ROUNDS = 10
# Checking the labels that are in doubt removes the most errors. But a check also goes by the
# suggestion's own chance of being wrong, with this weight, so that corrections get confirmed.
_SUGGESTION_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Certificate(AuditResult):
    """The result of :func:`certify_labels` and :func:`verify_labels`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        A label for every row: the oracle's where there is one, else the learner's or the suggested
        one, unless the oracle's answers showed another to be likelier.
    error_bound : float
        With probability at least ``1 - delta``, at most this share of ``labels`` differs from
        what the oracle would say.
    is_complete : bool
        Whether ``error_bound`` is within ``max_error`` or, with only ``max_queries``, whether
        those were spent. If not, :func:`verify_labels` was stopped early.
    suspects : ndarray or None
        The positions of the rows that nobody has labelled, those whose ``labels`` seem likeliest to
        be wrong first. None from :func:`stored_certificate`.
    n_queries : int
        The number of rows that this call asked for.
    queried_indices : ndarray of shape (n_queries,)
        Their positions, in the order asked.
    known_labels : ndarray of shape (n_samples,), dtype object
        Every label known or answered so far, and None elsewhere: a ``y`` for later calls.
    agreement_with : str or None
        The oracle's name if it is a model. The result then measures agreement with that model,
        whose own mistakes go unseen.
    """

    labels: np.ndarray = field(repr=False)
    error_bound: float
    is_complete: bool
    suspects: np.ndarray | None = field(repr=False)


def standing_statement(answers: Answers, max_error: float, delta: float) -> Statement | None:
    """Return the store's best bound that still holds and is at least this strong."""
    standing = answers.standing_statements(KIND, delta)
    best = min(standing, key=lambda each: each.values["error_bound"], default=None)
    return best if best and best.values["error_bound"] <= max_error else None


class LabelCheck(NamedTuple):
    """The two ways to have the `model`'s suggestions checked: to a bound, or within a budget."""

    answers: Answers
    model: TrueClassModel
    delta: float

    def to_bound(self, max_error: float, rng: np.random.Generator, may_stop: bool) -> Certificate:
        """Ask until `max_error` is proven. If it `may_stop`, `StopLabeling` gives a result too."""
        answers, n = self.answers, len(self.answers.labels)
        if standing := standing_statement(answers, max_error, self.delta):
            return self._restored(standing)
        # Not int(max_error * n), which is 28 for 0.29 of 100.
        n_allowed = bisect_right(range(n + 1), max_error, key=lambda wrong: wrong / n) - 1
        risk = answers.share_of_risk(KIND, self.delta, rng)
        with answers.kept_on_error():
            procedure = _FewErrors.run(answers, self.model, n_allowed, delta=risk, rng=rng)
            stop = procedure.stopped_by
            if stop and not (may_stop and isinstance(stop, StopLabeling)):
                raise stop
            n_wrong = procedure.most_open() + int(answers.is_skipped.sum())
            if n_wrong <= n_allowed:
                return self._stored(self._certificate(procedure.labels, n_allowed), had_target=True)
            procedure.relabel(self._beliefs(procedure.labels))
            return self._certificate(procedure.labels, n_wrong, is_complete=False)

    def within_budget(self, random_state: Any) -> Certificate:
        """Ask for the likeliest mistakes in rounds, and then for a sample that bounds the rest."""
        answers, labels = self.answers, self.model.suggested.labels
        if not answers.n_affordable() and (standing := standing_statement(answers, 1, self.delta)):
            return self._restored(standing)
        round_size = (answers.max_queries or 0) // _N_ROUNDS
        n_sampled = min(round_size, answers.n_affordable() // 2)
        with answers.kept_on_error():
            try:
                while True:
                    beliefs = self._beliefs(labels)
                    labels, n_left = beliefs.labels, answers.n_affordable() - n_sampled
                    if n_left <= 0 or not answers.is_open.any():
                        break
                    self._search(beliefs, min(max(round_size, FEWEST_ROWS_PER_STEP), n_left))
                n_wrong = self._bound_by_sample(labels, random_state)
                # Sampled rows may have shared an answer, and a later run must find nothing left.
                while answers.n_affordable() and answers.is_open.any():
                    self._search(beliefs, answers.n_affordable())
            except StopLabeling:
                labels = self._beliefs(labels).labels
                return self._certificate(labels, len(labels), is_complete=False)
            return self._stored(self._certificate(labels, n_wrong), had_target=False)

    def _search(self, beliefs: Beliefs, size: int) -> None:
        doubt = (1 - _SUGGESTION_SHARE) * beliefs.chances_of_error(beliefs.labels)
        doubt += _SUGGESTION_SHARE * beliefs.chances_of_error(self.model.suggested.labels)
        rows = _highest_first(doubt, self.answers.is_open)
        n_left = min(self.answers.n_affordable(), len(rows))
        self.answers.ask(rows[:size], {"questions_left": n_left, "suspects": rows})

    def _bound_by_sample(self, labels: np.ndarray, random_state: Any) -> int:
        """Return a limit on the wrong labels, from a uniform sample of the open rows."""
        answers, is_given, size = self.answers, ~self.answers.is_open, self.answers.n_affordable()
        if not size or is_given.all():
            return len(labels)
        attempt = answers.generator(random_state, is_given, labels)
        risk = answers.share_of_risk(KIND, self.delta, attempt)
        sample = ask_for_sample(answers, is_given, size, random_state, labels)
        errors = sample.count(answers.labels != labels)
        # Only the upper limit is used, so it takes the whole risk. The errors met are corrected.
        return count_limits(errors, 2 * risk)[1] - errors.least

    def _beliefs(self, labels: np.ndarray) -> Beliefs:
        return self.model.beliefs(*self.answers.labelled(), labels)

    def _certificate(
        self, labels: np.ndarray, n_wrong: int, is_complete: bool = True
    ) -> Certificate:
        answers, doubt = self.answers, self._beliefs(labels).chances_of_error(labels)
        suspects = _highest_first(doubt, ~answers.is_labelled)
        labels, bound = answers.overlaid(labels), min(n_wrong, len(suspects)) / len(labels)
        return Certificate(labels, bound, is_complete, suspects, **answers.account())

    def _stored(self, result: Certificate, had_target: bool) -> Certificate:
        values = {"error_bound": result.error_bound, "delta": self.delta, "had_target": had_target}
        view, known = self.answers.view, self.answers.labels
        make_statement(view, KIND, values, result.labels, known, survives_merges=True)
        return result

    def _restored(self, statement: Statement) -> Certificate:
        labels = np.array(statement.labels.tolist())
        return self._certificate(labels, round(statement.values["error_bound"] * len(labels)))


def _highest_first(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    # Ties are broken at random, since a file may be sorted by class.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(among))
    return rows[ascending(-scores[rows])]


class _FewErrors(Procedure):
    """At most `n_allowed` of the labels differ from the oracle's, or are for rows that it skips.

    `labels` are the working labels, which start as the suggestions and follow the `model`.
    """

    def __init__(
        self, answers: Answers, model: TrueClassModel, n_allowed: int, rng: np.random.Generator
    ) -> None:
        super().__init__(answers, model.is_given, rng)
        self._model, self._n_allowed, self.labels = model, n_allowed, model.suggested.labels

    def relabel(self, beliefs: Beliefs) -> None:
        """Give each row its likeliest label, unless it is covered: rule 2 of the proofs."""
        is_fixed = np.isin(np.arange(len(self.labels)), self._tally.covered)
        self.labels = np.where(is_fixed, self.labels, beliefs.labels)

    def _is_wrong(self, rows: np.ndarray) -> np.ndarray:
        return self._answers.labels[rows] != self.labels[rows]

    def _budget(self, n_expected: float) -> int:
        return self._n_allowed

    def _judge(self, most_open: int) -> tuple[int, dict[str, Any]]:
        n_skipped = np.count_nonzero(self._answers.is_skipped)
        if n_skipped > self._n_allowed:
            raise TooManySkips(
                f"No certificate is possible: the oracle skipped {n_skipped} of "
                f"{len(self.labels)} rows, each of which may be wrong, and max_error allows "
                f"{self._n_allowed}. Raise max_error, or label the skipped rows."
            )
        return int(n_skipped + most_open - self._n_allowed), {}

    def _learn(self) -> tuple[np.ndarray, np.ndarray]:
        beliefs = self._model.beliefs(*self._answers.labelled(self._reader.is_read), self.labels)
        self.relabel(beliefs)
        return beliefs.chances_of_error(self.labels), beliefs.chances_of_error(beliefs.labels)

    def _search_and_set_stages(self, risk: float) -> None:
        while True:
            self._update_queue()
            likely = self._forecast(1)
            plan = first_plan(likely, risk)
            optimistic_plan = first_plan(self._forecast(OPTIMISTIC_SCALE), risk)
            self._expect(plan.cost, optimistic_plan.cost)
            if not is_search_first(likely, plan):
                break
            size = self._step_size(len(self._queue) - plan.depth)
            rest, suspects = np.split(self._queue, [-size])
            drawn = self._reader.shuffled(rest)[:_RANDOM_ROWS_PER_ROUND]
            self._tally.search(np.append(suspects, drawn))
            self._note_drawn(drawn)
        planned, optimistic = plan.n_allowed, optimistic_plan.n_allowed
        # Where errors thin out gradually, the best count grows as allowance ** (2 / 3). The
        # suspects alone make them seem to end abruptly, and too low a count is the costlier error.
        raised = max(planned, min(2 * planned, int(0.4 * likely.allowance ** (2 / 3))))
        lower = optimistic if 2 * optimistic < planned else raised
        self._tally.stages = stages(raised, lower, risk)
