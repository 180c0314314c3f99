"""Choosing how much to sample, by the questions expected. No guarantee rests on it."""

from typing import NamedTuple

import numpy as np

from skactive.audit._stages import Stages, lone_limit, stages
from skactive.audit._tally import Tally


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


def stages_for(planned: int, optimistic: int, allowance: int, risk: float) -> Stages:
    """Return stages around the planned count, and around the optimistic one if it is far lower."""
    # Where errors thin out gradually, the best count grows as allowance ** (2 / 3). The suspects
    # alone make them seem to end abruptly, and too low a count costs more than too high.
    raised = max(planned, min(2 * planned, int(0.4 * allowance ** (2 / 3))))
    return stages(raised, optimistic if 2 * optimistic < planned else raised, risk)


def next_plan(forecast: Forecast, tally: Tally) -> Plan:
    """Return the cheapest way to pass one of the tally's stages."""
    return _cheapest(forecast, tally.stages, tally.n_drawn, tally.exposure, tally.time)


def _cheapest(
    forecast: Forecast, options: Stages, n_drawn: int, exposure: float, now: float
) -> Plan:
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


def cost_of_searching(forecast: Forecast, tally: Tally) -> int:
    """Return the questions needed with no more sampling, by reading backwards to the best look."""
    n_inside, most_bad = tally.unread_in_each_look()
    gaps, errors = most_bad - forecast.allowance, np.append(0, np.cumsum(forecast.covered))
    kept = np.where(gaps > 0, np.searchsorted(errors, errors[n_inside] - gaps), n_inside - gaps)
    return max(len(forecast.covered) + len(forecast.uncovered) - int(kept.max()), 0)
