"""The procedure of every certificate: ask for the suspect rows, and sample the safe ones.

The search comes down the ranking and the sample goes up it, until they meet. The plans and choices
here affect the cost only, as long as they go by the rows read and by nothing else.
"""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from skactive._input.oracle import StopLabeling
from skactive.audit._answers import Answers
from skactive.audit._reader import Corrected, Proven, Reader, TooManySkips
from skactive.audit._scores import ascending
from skactive.audit._tally import Stages, Tally, lone_limit

FEWEST_ROWS_PER_STEP = 10
# A thin sample can be thickened, but a thick one is paid for. So plans assume only this share of
# the forecast bad rows, until random rows bear the forecast out.
OPTIMISTIC_SCALE = 0.1
# The search goes first, since the model learns from it, while the rows beyond the sample's reach
# seem to hold this many times the bad rows within it.
_SEARCH_FIRST_RATIO = 2
# Against the rows drawn at random, the forecast weighs as much as this many bad rows seen. They
# scale it up by at most this factor.
_FORECAST_WEIGHT = 2
_MOST_SCALE = 2
# A new tally is started if it seems to cost under this share of going on.
_COST_SHARE_TO_RESTART = 0.75


class Forecast(NamedTuple):
    """The chances of being bad of the unread rows, and how many bad ones may stay unread."""

    covered: np.ndarray
    uncovered: np.ndarray  # the safest first
    allowance: int


class Plan(NamedTuple):
    """A way to pass a stage: sample up to `time`, cover `depth` more rows, search the rest."""

    n_allowed: int
    time: float
    depth: int
    cost: float


def first_plan(forecast: Forecast, risk: float) -> Plan:
    """Return the best plan before any row is covered, as if its stage had the whole risk."""
    counts = np.unique(np.geomspace(1, forecast.allowance / 2 + 1, 60).astype(int)) - 1
    return _cheapest(forecast, Stages(counts, lone_limit(counts, risk)), 0, 0, 0)


def _cheapest(
    forecast: Forecast, options: Stages, n_drawn: int, exposure: float, now: float
) -> Plan:
    """Return the cheapest way to pass one of the stages, for a tally in this state."""
    covered, uncovered, allowance = forecast
    allowed, needed = options.counts - n_drawn, options.limits - exposure
    errors = np.cumsum(uncovered)
    # The bad rows yet to be drawn will bring about half an exposure each.
    rough = np.maximum(needed / (allowance + 1), now)
    n_likely = covered.sum() * -np.expm1(now - rough) + uncovered.sum() * -np.expm1(-rough)
    n_credited = np.minimum(allowed, np.floor(n_likely)).clip(min=0)
    times = np.maximum(needed / (allowance + 0.99 + n_credited / 2), now)

    more, rates = -np.expm1(now - times), -np.expm1(-times)
    # The draw that ends a stage is as likely to come before as after ln 2 more are expected.
    room = allowed + np.log(2) - covered.sum() * more
    depths = np.searchsorted(errors, room / rates)
    costs = np.where(room > 0, len(covered) * more + len(uncovered) - depths * (1 - rates), np.inf)
    at = costs.argmin()
    return Plan(int(options.counts[at]), times[at], depths[at], costs[at])


def is_search_first(forecast: Forecast, plan: Plan) -> bool:
    """Return whether to search before sampling.

    With no allowance, a sample would take nearly every row, and find fewer bad ones.
    """
    within, beyond = np.split(forecast.uncovered, [plan.depth])
    is_far = beyond.sum() > _SEARCH_FIRST_RATIO * (within.sum() + forecast.covered.sum())
    return bool(is_far or (len(forecast.uncovered) and not forecast.allowance))


class Procedure(ABC):
    """Drives a tally by a forecast of each row's chance of being bad, until a claim holds.

    A subclass makes the claim, which is always that few rows are bad and have no answer. It says
    which rows are bad, how many may stay so, and where it expects them.
    """

    # A sample may show that the ranking or the labels were far off. Each tally leaves this share of
    # the risk for a new one.
    _RISK_HELD_BACK = 0.05

    def __init__(self, answers: Answers, is_given: np.ndarray, rng: np.random.Generator) -> None:
        self._answers, self._is_given, self._rng = answers, is_given, rng
        self._reader = Reader(answers, rng, self._status)
        self.stopped_by: StopLabeling | TooManySkips | None = None
        self._start_tally()

    @classmethod
    def run(cls, *arguments: Any, delta: float, rng: np.random.Generator) -> Self:
        """Ask until the claim holds or `stopped_by` is set, and return the finished procedure.

        A corrected answer spoils the tally's counts, so a new procedure then starts with the same
        random numbers. Retracing the steps costs no question.
        """
        while True:
            procedure = cls(*arguments, rng=deepcopy(rng))  # type: ignore[misc]
            try:
                procedure._ask(delta)
            except Corrected:
                continue
            except Proven:
                pass
            except (StopLabeling, TooManySkips) as stop:
                procedure.stopped_by = stop
            return procedure

    def most_open(self) -> int:
        """Return the bound on the bad rows that have no answer."""
        if self._reader.is_corrected():  # just before a stop, so the steps were not retraced
            return int(np.count_nonzero(self._answers.is_open))
        return self._bound()

    @abstractmethod
    def _is_wrong(self, rows: np.ndarray) -> np.ndarray:
        """Return which of these labelled rows are bad. Skipped rows always are."""

    @abstractmethod
    def _budget(self, n_expected: float) -> int:
        """Return about how many rows may stay bad, if `n_expected` unread ones are bad now."""

    @abstractmethod
    def _judge(self, most_open: int) -> tuple[int, dict[str, Any]]:
        """Return the `Reader`'s status for this bound, or raise `TooManySkips`."""

    @abstractmethod
    def _search_and_set_stages(self, risk: float) -> None:
        """Search until sampling is due, and only then share out the tally's risk."""

    @abstractmethod
    def _learn(self) -> tuple[np.ndarray, np.ndarray]:
        """Learn, and return each row's chance of being bad, now and in a new tally."""

    def _ask(self, delta: float) -> NoReturn:
        self._reader.read(np.flatnonzero(self._is_given))
        while True:
            risk, delta = delta * (1 - self._RISK_HELD_BACK), delta * self._RISK_HELD_BACK
            self._search_and_set_stages(risk)
            while self._step(delta):
                pass
            self._start_tally()

    def _bound(self) -> int:
        return self._tally.most_open()

    def _status(self) -> tuple[int, dict[str, Any]]:
        n_needed, progress = self._judge(self._bound())
        # The page keeps people busy with the likeliest bad rows while the next batch is chosen.
        return n_needed, progress | {"suspects": self._queue[::-1]}

    def _start_tally(self) -> None:
        self._tally = Tally(self._reader, self._is_bad, self._rng)
        self._drawn = np.empty(0, dtype=np.intp)  # the rows read at random
        self._queue = np.empty(0, dtype=np.intp)
        self._next_refit = 0

    def _update_queue(self) -> None:
        """Set the queue to the unread rows that are not covered, the safest first."""
        reader, covered = self._reader, self._tally.covered
        reader.stop_if_proven()
        n_read = int(reader.is_read.sum())
        if n_read >= self._next_refit:
            self._next_refit = n_read + reader.round_size * 3 // 4
            self._chances, self._chances_anew = self._learn()
            rows = reader.unread()
            self._queue = rows[ascending(self._chances[rows])]
        self._queue = self._queue[~reader.is_read[self._queue] & ~np.isin(self._queue, covered)]

    def _step(self, risk_left: float) -> bool:
        """Make one move. Return False instead if a new tally with the risk left is called for."""
        self._update_queue()
        if self._tally.is_refuted():
            return False
        likely, optimistic = self._forecast(1), self._forecast(OPTIMISTIC_SCALE)
        cautious_plan, plan = self._plan(likely), self._plan(optimistic)
        search_cost = self._cost_of_searching(optimistic)
        cost = min(plan.cost, search_cost)
        if self._tally.n_drawn:
            chances = self._calibrated(self._chances_anew[~self._reader.is_read], 1)
            anew = first_plan(Forecast(chances[:0], np.sort(chances), likely.allowance), risk_left)
            if anew.cost < _COST_SHARE_TO_RESTART * cost:
                return False
        self._expect(min(cautious_plan.cost, self._cost_of_searching(likely)), cost)
        if search_cost < plan.cost:
            self._search(search_cost)
        elif is_search_first(likely, cautious_plan):
            self._search(len(self._queue) - cautious_plan.depth)
        else:
            self._note_drawn(self._sample(plan, len(optimistic.covered)))
        return True

    def _plan(self, forecast: Forecast) -> Plan:
        tally = self._tally
        return _cheapest(forecast, tally.stages, tally.n_drawn, tally.exposure, tally.time)

    def _cost_of_searching(self, forecast: Forecast) -> int:
        """Return the questions needed with no more sampling, by reading back to the best look."""
        n_inside, most_bad = self._tally.left_in_each_look(~self._reader.is_read)
        gaps, errors = most_bad - forecast.allowance, np.append(0, np.cumsum(forecast.covered))
        kept = np.where(gaps > 0, np.searchsorted(errors, errors[n_inside] - gaps), n_inside - gaps)
        return max(len(forecast.covered) + len(forecast.uncovered) - int(kept.max()), 0)

    def _expect(self, likely_cost: float, optimistic_cost: float) -> None:
        """Tell the oracle the geometric mean. The first is mostly too high, the second too low."""
        self._reader.expect(np.sqrt(likely_cost * optimistic_cost))

    def _sample(self, plan: Plan, n_covered: int) -> np.ndarray:
        """Widen the sample before thickening it, since what it meets may change the ranking."""
        tally, wait = self._tally, plan.time - self._tally.time
        is_too_thin = wait * n_covered > FEWEST_ROWS_PER_STEP and 3 * plan.depth < n_covered
        if is_too_thin or not len(self._queue):
            return tally.sample(max(wait / 2, FEWEST_ROWS_PER_STEP / n_covered))
        if not n_covered:
            tally.sample(wait)
        rate = -np.expm1(-tally.time)
        n_drawn = np.clip(plan.depth * rate / 3, FEWEST_ROWS_PER_STEP, 3 * self._reader.round_size)
        return self._cover(self._queue[: int(n_drawn / rate)])

    def _cover(self, rows: np.ndarray) -> np.ndarray:
        return self._tally.cover(rows)

    def _search(self, n_planned: float) -> None:
        rows = np.append(self._tally.covered, self._queue)[::-1]
        self._tally.search(rows[~self._reader.is_read[rows]][: self._step_size(n_planned)])

    def _step_size(self, n_planned: float) -> int:
        return int(np.clip(n_planned // 2, FEWEST_ROWS_PER_STEP, self._reader.round_size))

    def _forecast(self, scale: float) -> Forecast:
        reader, covered = self._reader, self._tally.covered
        chances = self._calibrated(self._chances, scale)
        budget = self._budget(chances[~reader.is_read].sum())
        allowance = max(budget - reader.n_skipped, 0)
        return Forecast(chances[covered[~reader.is_read[covered]]], chances[self._queue], allowance)

    def _calibrated(self, chances: np.ndarray, prior_scale: float) -> np.ndarray:
        """Return the chances, brought in line with the rows drawn at random.

        Bad rows far beyond the forecast may be anywhere, so they raise every chance alike.
        """
        n_seen, n_forecast = self._is_bad(self._drawn).sum(), self._chances[self._drawn].sum()
        scale = (n_seen + prior_scale * _FORECAST_WEIGHT) / (n_forecast + _FORECAST_WEIGHT)
        unforeseen = max(scale - _MOST_SCALE, 0) * (n_forecast + _FORECAST_WEIGHT)
        return (chances * min(scale, _MOST_SCALE) + unforeseen / (len(self._drawn) + 1)).clip(max=1)

    def _note_drawn(self, drawn: np.ndarray) -> None:
        self._drawn = np.append(self._drawn, drawn)
        if self._is_bad(drawn).sum() > 3 * self._chances[drawn].sum():
            self._next_refit = 0  # a surprise is learnt from at once

    def _is_bad(self, rows: np.ndarray) -> np.ndarray:
        is_bad = self._answers.is_skipped[rows]
        is_bad[~is_bad] = self._is_wrong(rows[~is_bad])
        return is_bad
