"""Whether the random rows before a stop show that the plausible models were wrong together."""

import numpy as np

from skactive._learn.fit import Model, count_wrong, is_wrong, learn_forcing, predict
from skactive._learn.scores import lead
from skactive._stages.plausible import Fits, Plausible
from skactive._stages.settings import Settings
from skactive._stages.stop import Verdict
from skactive._utils.pool import Examples, Pool, Source
from skactive._utils.rows import NO_ROWS, take

# A label is settled if its lead is this many times the lead's spread among plausible models.
SETTLED_CERTAINTY = 1.5
# A sample is a surprise if it overturns the settled labels of this share of the pool.
SURPRISING_SHARE = 0.02
# A rival and the model are compared on this many random rows on which they differ. The rival must
# lead by this many standard errors, since a false win sets good answers aside.
DUEL_ROWS, WINNING_LEAD = 40, 2
_PROBES, _RIVALS_ROWS, _MOST_RIVALS = 1_000, 400, 8
# A class with fewer labels than this is thin, if the base denies over a third of them.
THIN_CLASS = 30
# Each step asks for this many rows for a class, and another follows if any is of it.
_STEP_ROWS = 5


class SurpriseTest:
    """One wrong row is no surprise, since labels are noisy and no base fits every row.

    A sample is one if it brings a new class, if a refit changes settled labels, or if it points to
    a rival that beats the model. The last is for the margin trap: the many labels at a poor
    boundary hold every refit there, although another boundary makes fewer mistakes.
    """

    def __init__(self, settings: Settings, fits: Fits) -> None:
        self._settings, self._fits = settings, fits
        self._n_surprises = 0
        self._search = ThinClassSearch()
        self._duel: tuple[Model, np.ndarray, Verdict] | None = None

    def __call__(self, pool: Pool, sample: np.ndarray) -> Verdict:
        verdict = self._test(pool, sample) if self._duel is None else self._judge_duel(pool)
        if not len(verdict.needs):
            self._n_surprises += verdict.is_surprise
            self._search = ThinClassSearch()
        return verdict

    def _test(self, pool: Pool, sample: np.ndarray) -> Verdict:
        before = self._fits.without(pool, np.append(sample, self._search.asked))
        after = self._fits.current(pool)
        # Nobody has looked at a row whose label was copied from an equal one.
        tested = sample[np.isin(pool.source[sample], (Source.KNOWN, Source.QUERIED))]
        rng = np.random.default_rng([self._settings.seed, 5, self._n_surprises])
        probes = pool.sample_open(_PROBES, rng)
        if before is None or after is None or not len(tested):
            return Verdict(before is None and after is not None and len(probes) > 0)
        verdict = Verdict(False, len(tested), count_wrong(before.model, pool.examples(tested)))
        if not len(probes):
            return verdict
        likely = self._search.questions(pool, after, probes)
        if len(likely):
            return verdict._replace(needs=likely)
        X = take(pool.X, probes)
        is_settled = before.margins(X).certainty > SETTLED_CERTAINTY
        believed = predict(after.model, X)
        overturned = np.mean(is_settled & (believed != predict(before.model, X)))
        # Any new label moves an unstable base, such as a tree, so each surprise raises the bar.
        bar = SURPRISING_SHARE * 3**self._n_surprises
        if len(before.classes) < len(after.classes) or overturned > bar:
            return verdict._replace(is_surprise=True)
        rival = self._rival(pool, before, after.model, tested, probes[:_RIVALS_ROWS])
        differing = probes[:0] if rival is None else probes[predict(rival, X) != believed]
        if len(differing) <= bar * len(probes):
            return verdict
        self._duel = rival, differing[:DUEL_ROWS], verdict
        return verdict._replace(needs=differing[:DUEL_ROWS])

    def _rival(
        self, pool: Pool, before: Plausible, model: Model, tested: np.ndarray, probes: np.ndarray
    ) -> Model | None:
        """Return a model that is forced to get one sampled row right, and so mends others too.

        That is step 1 of the sampler's Algorithm 1. In place of T, whose rows crowd the present
        boundary, it learns the model's own labels for random rows.
        """
        examples = pool.examples(tested)
        errs, certainty = is_wrong(model, examples), before.margins(examples.X)[1]
        suspects = np.flatnonzero(errs & (certainty > SETTLED_CERTAINTY))
        if len(suspects) < 2:
            return None
        X = take(pool.X, probes)
        believed, best, fewest = Examples(X, predict(model, X)), None, errs.sum()
        for suspect in suspects[:_MOST_RIVALS]:
            forced = pool.examples(tested[[suspect]])
            rival = learn_forcing(self._settings.estimator, forced, believed)
            rival_errs = is_wrong(rival, examples)
            if np.count_nonzero(~rival_errs[suspects]) > 1 and rival_errs.sum() <= fewest:
                best, fewest = rival, rival_errs.sum()
        return best

    def _judge_duel(self, pool: Pool) -> Verdict:
        """If the rival wins, set aside the answers that would keep the base from becoming it."""
        assert self._duel is not None
        (rival, rows, verdict), self._duel = self._duel, None
        plausible = self._fits.current(pool)
        tested = rows[pool.is_labelled(rows)]  # not the sample, on which the rival was chosen
        if plausible is None or not len(tested):
            return verdict
        examples = pool.examples(tested)
        n_saved = count_wrong(plausible.model, examples) - count_wrong(rival, examples)
        if n_saved <= WINNING_LEAD * np.sqrt(len(tested)):
            return verdict
        asked = pool.labelled[pool.source[pool.labelled] != Source.KNOWN]
        pool.set_aside(asked[is_wrong(rival, pool.examples(asked))])
        return verdict._replace(is_surprise=True)


class ThinClassSearch:
    """A base gives too few rows to a thin class, and so do all its plausible models."""

    def __init__(self) -> None:
        self.asked = NO_ROWS
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def questions(self, pool: Pool, plausible: Plausible, probes: np.ndarray) -> np.ndarray:
        """Return, for each class that is sought, the `probes` that are nearest to its boundary."""
        sought = self._sought(pool, plausible)
        scores = plausible.scores(pool.X, probes)
        shortfall = scores.max(axis=1, keepdims=True) - scores[:, sought]
        distance = np.where(shortfall > 0, shortfall, lead(scores)[:, None])
        rows = probes[np.argsort(distance, axis=0, kind="stable")[:_STEP_ROWS]]
        self._last, self.asked = (pool.classes[sought], rows), np.union1d(self.asked, rows)
        return np.unique(rows)

    def _sought(self, pool: Pool, plausible: Plausible) -> np.ndarray:
        counts = np.bincount(pool.codes[pool.learnt], minlength=len(pool.classes))
        if self._last is None:
            denied = pool.codes[pool.learnt[is_wrong(plausible.model, pool.labelled_examples())]]
            codes = np.flatnonzero(3 * np.bincount(denied, minlength=len(counts)) > counts)
        else:
            codes = np.searchsorted(pool.classes, self._last[0])
            codes = codes[np.any(pool.codes[self._last[1]] == codes, axis=0)]
        return codes[counts[codes] < THIN_CLASS]
