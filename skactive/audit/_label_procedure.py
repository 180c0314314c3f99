"""The search and the sample for a certificate of labels. The choices here affect the cost only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skactive.audit._plan import first_plan, stages_for
from skactive.audit._procedure import (
    FEWEST_ROWS_PER_STEP,
    OPTIMISTIC_SCALE,
    Claim,
    Procedure,
    is_search_first,
)
from skactive.audit._reader import Reader

# These show early if suspicion is misplaced.
_RANDOM_ROWS_PER_ROUND = 2


class Chances(NamedTuple):
    """Each row's chance of a wrong label: as things stand, and if any row could get a new one."""

    now: np.ndarray
    relabelled: np.ndarray


class LabelProcedure(Procedure):
    """The procedure for labels. `relabel(reader, covered)` may change any uncovered label."""

    def __init__(
        self,
        claim: Claim,
        relabel: Callable[[Reader, np.ndarray], Chances],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(claim, rng)
        self._relabel = relabel

    def _learn(self) -> np.ndarray:
        chances, self._chances_if_relabelled = self._relabel(self._reader, self._tally.covered)
        return chances

    def _chances_in_new_tally(self) -> np.ndarray:
        return self._chances_if_relabelled

    def _search_and_set_stages(self, risk: float) -> None:
        n_in_vain = 0
        while True:
            self._update_queue()
            likely = self._forecast(1)
            plan = first_plan(likely, risk)
            self._expect(plan.cost, first_plan(self._forecast(OPTIMISTIC_SCALE), risk).cost)
            patience = self._patience(likely.allowance, risk)
            if n_in_vain >= patience and not is_search_first(likely, plan):
                break
            n_planned = max(len(self._queue) - plan.depth, 2 * (patience - n_in_vain))
            is_bad = self._search_and_probe(self._step_size(n_planned))
            n_in_vain = int(is_bad.argmax()) if is_bad.any() else n_in_vain + len(is_bad)
        if patience:  # the search has run dry, which says more than the forecast does
            self._drawn = self._drawn[:0]
        optimistic = first_plan(self._forecast(OPTIMISTIC_SCALE), risk).n_allowed
        planned = optimistic if patience else plan.n_allowed
        self._tally.stages = stages_for(planned, optimistic, likely.allowance, risk)

    def _patience(self, allowance: int, risk: float) -> int:
        """Return how many rows in a row to search in vain: the sample's rows per allowed error.

        With a small allowance, a single bad row that is left may call for a much larger sample.
        """
        n_sampled = len(self._queue) * (1 - risk ** (1 / (allowance + 1)))
        patience = min(int(n_sampled / (allowance + 1)), int(self._reader.is_read.sum()))
        return patience if patience > FEWEST_ROWS_PER_STEP else 0

    def _search_and_probe(self, size: int) -> np.ndarray:
        """Read the top suspects, and a few rows at random. Return which suspects were bad."""
        rest, suspects = np.split(self._queue, [-size])
        drawn = self._reader.shuffled(rest)[:_RANDOM_ROWS_PER_ROUND]
        self._tally.search(np.append(suspects, drawn))
        self._note_drawn(drawn)
        return self._is_bad(suspects)
