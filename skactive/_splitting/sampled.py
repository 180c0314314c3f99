"""The splitting algorithm for any classifier, with plausible models standing in for the cover."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.fit import Model, count_wrong, learn_consistent, predict
from skactive._learn.scores import certainty, lead, scaled
from skactive._run.strategy import FittedStrategy
from skactive._splitting.split import Splitter, halvings
from skactive._stages import chooser
from skactive._stages.plausible import Plausible
from skactive._stages.settings import Settings
from skactive._stages.shape import Shape
from skactive._stages.stop import Stop, fewest_labels, share_for
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import NO_ROWS, take
from skactive.hypotheses._base import Cover
from skactive.hypotheses._votes import disagreements, edges_left
from skactive.version_spaces import LinearSpace
from skactive.version_spaces._base import spread_of

# Candidates are drawn mostly from this share of the rows, those nearest to a boundary.
BAND = 0.05
# This much of the model's belief at a row comes from its neighbours. That draws questions to
# a region where the model contradicts the answers.
SMOOTHING = 0.7
# This much of a candidate's doubt is the share of the members that it parts, which counts as at
# least the second number, since they can be wrong together. The rest is its nearness to a boundary.
CUT_POWER, LEAST_CUT = 0.3, 0.02
# The spread of a version space overstates how far its model is from the best one, because most
# labels lie where they are hardest to predict.
SPREAD = 0.2
# A label that has changed counts as drift above this certainty. Below, noise explains the change.
# The first is for a line, and shrinks with more classes, since a row's runner-up is then closer.
LINEAR_DRIFT_CERTAINTY, DRIFT_CERTAINTY = 0.2, 0.08
_GAUGE_ROWS = 2_000
_EDGE_ROWS = 500
_SMALL_POOL = 600
# "Earlier" means with at most this share of the labels, whatever the size of a batch.
_EARLIER = 0.85
# A cover of refits takes about this many forced models, and is judged on this many rows.
_N_MODELS, _N_ROWS = 12, 2_000


class SampledSplitting(FittedStrategy):
    """Split plausible models that each round finds anew, so a noisy answer never leaves none."""

    history_columns = ("diameter", "n_edges", "share_cut")

    def __init__(
        self, settings: Settings, epsilon: float, splitter: Splitter, batch_size: int | None
    ) -> None:
        super().__init__(settings)
        self.epsilon = epsilon
        self._splitter = splitter
        self.batch_size = batch_size

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)
        self._progress = {"diameter": 1.0, "n_edges": 0, "share_cut": 0.0}
        self._gauge = DiameterGauge(pool, self.settings.delta, self._rng(2))
        self._stop = Stop(self.settings, share_for(self.epsilon, len(pool)))

    def _propose(self, pool: Pool, most: int) -> np.ndarray:
        if self._stop.is_under_way:
            rows = self._stop.questions(pool, self._test)
            if self._stop.is_under_way:
                return rows[:most]
        is_exhausted = pool.n_closed == len(pool)
        plausible = self._fits.advance(pool) if is_exhausted or not chooser.is_cold(pool) else None
        diameter = 1.0 if plausible is None else self._gauge.record(plausible, pool)
        self._progress = {"diameter": diameter, "n_edges": 0, "share_cut": 0.0}
        if is_exhausted:  # random rows that were passed over are still to be asked for
            return self._stop.questions(pool, self._test)[:most]
        if plausible is not None and self._would_stop(pool, diameter):
            rows = self._stop.questions(pool, self._test)
            if len(rows) or self._stop.is_under_way:
                return rows[:most]
            if self._stop.has_passed(pool):
                self.termination = "converged"
                return NO_ROWS
        return self._next_batch(pool, most, self._fits.current(pool) if plausible else None)

    def propose_more(self, pool: Pool, most: int) -> np.ndarray:
        if pool.n_closed == len(pool):
            return NO_ROWS
        return self._next_batch(pool, most, self._fits.current(pool))

    def _would_stop(self, pool: Pool, diameter: float) -> bool:
        lacks_a_class = chooser.lacks_a_class(pool)
        if self._stop.has_passed(pool) and not lacks_a_class:
            return diameter <= self.epsilon
        fewest = fewest_labels(pool, self.epsilon, self.settings.delta) * (1 + lacks_a_class)
        # The random rows still to come count too, but each teaches less than a chosen one.
        n_labels = pool.n_labels + len(pool.askable(self._stop.sample.rows(pool))) / 4
        return self._gauge.has_stayed_within(self.epsilon) and n_labels >= fewest

    def _next_batch(self, pool: Pool, most: int, plausible: Plausible | None) -> np.ndarray:
        size = chooser.round_size(pool, self.wanted, self.batch_size)
        # A class that is declared and not yet met can be anywhere, so a third of the rows seek it.
        n_typical = -(-size // 3) if size > 1 else int(pool.n_closed % 3 == 0)
        n_typical *= chooser.lacks_a_class(pool)
        if plausible is None or n_typical == size:
            return self._typical_rows(pool, min(size, most))
        rows = self._split(plausible, pool, size - n_typical, self._rng(1, pool.n_closed))
        if n_typical:
            rows = np.append(rows, np.setdiff1d(self._typical_rows(pool, n_typical), rows))
        return rows[:most]

    def _split(
        self, plausible: Plausible, pool: Pool, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return one batch of rows: steps 1 to 6 of Dasgupta's `split`."""
        shape = self._shape_for_round(pool)
        # 1. The edges join plausible models that are far apart.
        edges = self._gauge.edges(plausible, pool, self.epsilon)
        n_edges = int(edges.sum()) // 2
        # 4. Draw candidates. Few rows cut any edge, so they are drawn mostly near the boundary.
        n_drawn = size * self._splitter.n_to_draw(n_edges)
        nearness = nearness_to_boundary(plausible, shape, pool, size)
        candidates = chooser.draw_candidates(shape, pool, nearness, size, rng, n_drawn)
        if not len(candidates):
            return NO_ROWS
        # 5. Find those which cut the most. An answer parts the models that differ at its row, and
        # at the rows that are like it.
        contests = plausible.contests(pool.X, shape.rows[candidates])
        cut = 2 * ndtr(-certainty(contests.lead, spread_of(contests.changes)))
        doubt = nearness[candidates] ** (1 - CUT_POWER) * np.maximum(cut, LEAST_CUT) ** CUT_POWER
        # A member that moves a boundary raises the leads on one side, and lowers the others.
        side = np.sign(contests.best - contests.runner_up)[:, None]
        picked = chooser.pick(shape, pool, candidates, doubt, size, side * contests.changes)
        if n_edges:
            n_left = edges_left(contests.votes()[picked], edges).mean()
            self._progress.update(n_edges=n_edges, share_cut=float(1 - n_left / n_edges))
        return shape.rows[candidates[picked]]

    def progress(self) -> dict[str, float]:
        return dict(self._progress)

    def diameter(self, pool: Pool) -> float:
        plausible = self._fits.current(pool)
        return 1.0 if plausible is None else self._gauge.read(plausible, pool).diameter

    def _settled(self, pool: Pool, plausible: Plausible) -> np.ndarray:
        return plausible.settled(pool.X, self.settings.z)


def nearness_to_boundary(plausible: Plausible, shape: Shape, pool: Pool, size: int) -> np.ndarray:
    """Return how near each row is to the model's boundary, or to that of the linear teacher.

    The final fit learns from both. The more classes there are, the more it rests on the second.
    """
    scores = scaled(plausible.scores(pool.X, shape.rows))
    given = shape.given(pool, pool.learnt, plausible.classes)
    if not isinstance(plausible.space, LinearSpace):  # a line cannot learn an odd region anyway
        scores = shape.smooth(softmax(scores, axis=1), given, SMOOTHING)
    band = max(BAND * len(shape.rows), 2 * size + 40)  # a small pool must leave a choice too
    is_open = pool.is_askable(shape.rows)

    def nearness(scores: np.ndarray) -> np.ndarray:
        return chooser.doubt_by_rank(np.where(is_open, lead(scores), np.inf), band)

    if shape.graph is None or len(np.unique(given[given >= 0])) < 2:
        return nearness(scores)
    linear = shape.linear_scores(given, len(plausible.classes))
    return np.maximum(chooser.class_width(pool) ** 0.25 * nearness(scores), nearness(linear))


class Reading(NamedTuple):
    revision: int
    n_labels: int
    diameter: float
    predicted: np.ndarray


class DiameterGauge:
    """Measures distances between models on fixed samples of the pool."""

    def __init__(self, pool: Pool, delta: float, rng: np.random.Generator) -> None:
        # A smaller delta leaves more models plausible. This is 1 at the default.
        self._wariness = ndtri(1 - delta / 2) / ndtri(0.975)
        self.rows = rng.choice(len(pool), min(len(pool), _GAUGE_ROWS), replace=False)
        self._readings: list[Reading] = []

    def read(self, plausible: Plausible, pool: Pool) -> Reading:
        """Return the share of the rows on which two plausible models differ, on average.

        The model of a round or so ago is plausible too. Its distance shows a steady drift, as
        under a strong penalty, which resampling does not.
        """
        if self._readings and self._readings[-1].revision == pool.revision:
            return self._readings[-1]
        best, sureness = plausible.margins(pool.X, self.rows)
        overturned = ndtr(-sureness / SPREAD)
        width = _open_share(pool, self.rows, 2 * overturned * (1 - overturned))
        predicted, earlier = plausible.classes[best], self._since_earlier(pool.n_labels)
        has_changed = predicted != (earlier[0].predicted if earlier else predicted)
        for_a_line = LINEAR_DRIFT_CERTAINTY * chooser.class_width(pool) ** 0.25
        least = for_a_line if isinstance(plausible.space, LinearSpace) else DRIFT_CERTAINTY
        drift = _open_share(pool, self.rows, has_changed & (sureness > least))
        diameter = float(np.clip(self._wariness * max(width, drift), 1 / (len(self.rows) + 1), 1))
        return Reading(pool.revision, pool.n_labels, diameter, predicted)

    def record(self, plausible: Plausible, pool: Pool) -> float:
        reading = self.read(plausible, pool)
        self._readings = [*(self._since_earlier(pool.n_labels) or self._readings), reading]
        return reading.diameter

    def edges(self, plausible: Plausible, pool: Pool, epsilon: float) -> np.ndarray:
        """Return which pairs of members differ on more than `epsilon` of the pool."""
        votes = plausible.contests(pool.X, self.rows[:_EDGE_ROWS]).votes()
        return disagreements(votes) > epsilon * len(votes)

    def has_stayed_within(self, epsilon: float) -> bool:
        """Return whether the diameter is at most `epsilon`, and has been since an earlier round."""
        readings = self._since_earlier(self._readings[-1].n_labels)
        return bool(readings) and all(reading.diameter <= epsilon for reading in readings)

    def _since_earlier(self, n_labels: int) -> list[Reading]:
        """Return the last reading that counts as earlier, and all after it."""
        n_earlier = sum(reading.n_labels <= _EARLIER * n_labels for reading in self._readings)
        return self._readings[n_earlier - 1 :] if n_earlier else []


def _open_share(pool: Pool, rows: np.ndarray, differs: np.ndarray) -> float:
    """Return the mean of `differs`, counted only where a further label could settle it.

    In a small pool the rows near the boundary soon all have labels. While those are the minority
    they stand for new rows like them, and count too.
    """
    if 2 * pool.n_labels <= len(pool) < _SMALL_POOL:
        return float(np.mean(differs))
    return float(np.mean(differs * ~pool.is_answered(rows)))


class VoteTable(NamedTuple):
    """The labels that a cover's members give at `rows`, which are sorted."""

    rows: np.ndarray
    labels: np.ndarray

    def votes(self, pool: Pool, members: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(pool.classes, self.labels[np.searchsorted(self.rows, rows)])


class RefitSplitting(SampledSplitting):
    """`version_space="refit"`: the paper's `split`, on models that the base gives when forced.

    It asks one row at a time until no edge of a cover is left, then builds the next cover.
    The start, the stop and the final fit are those of `SampledSplitting`.
    """

    _table: VoteTable

    def _split(
        self, plausible: Plausible, pool: Pool, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        rows = self._splitter.go_on(pool, self._random_rows)
        if not len(rows):
            shape = self._shape_for_round(pool)
            n_forced = max(_N_MODELS // (len(pool.classes) - 1), 1)
            nearness = nearness_to_boundary(plausible, shape, pool, _N_MODELS)
            places = chooser.draw_candidates(shape, pool, nearness, n_forced, rng, n_forced)
            forced = shape.rows[places]
            self._table, cover = forced_cover(self.settings, plausible.model, pool, forced, rng)
            # Edges of any length count, since the gauge decides when the models are near enough.
            splits = halvings(self._table, cover, 1 / len(self._table.rows))
            rows = self._splitter.ask(pool, splits, self._random_rows)
        if self._splitter.split is None:  # no forced model was plausible, so there is no edge
            return forced[:1]
        self._progress.update(self._splitter.split.progress)
        return rows

    def _random_rows(self, pool: Pool) -> np.ndarray:
        return self._rng(3, pool.n_closed).permutation(pool.askable(self._table.rows))


def forced_cover(
    settings: Settings, fitted: Model, pool: Pool, rows: np.ndarray, rng: np.random.Generator
) -> tuple[VoteTable, Cover]:
    """Return the fitted model and its plausible rivals: LEARN({(x, y)}, T) for each row and label.

    A rival is plausible unless its mistakes on T exceed the fitted model's by a standard error.
    """
    labelled, said = pool.labelled_examples(), predict(fitted, take(pool.X, rows))
    forced = [
        Examples(take(pool.X, rows[[at]]), pool.classes[[code]])
        for at, label in enumerate(said)
        for code in np.flatnonzero(pool.classes != label)
    ]
    rivals = Parallel(n_jobs=settings.n_jobs)(
        delayed(learn_consistent)(settings.estimator, example, labelled) for example in forced
    )
    fewest = count_wrong(fitted, labelled)
    models = [fitted] + [
        rival
        for rival in rivals
        if rival is not None and count_wrong(rival, labelled) <= fewest + np.sqrt(fewest)
    ]
    judged = np.union1d(rows, rng.choice(len(pool), min(len(pool), _N_ROWS), replace=False))
    X = take(pool.X, judged)
    labels = np.column_stack([predict(model, X) for model in models]).astype(pool.classes.dtype)
    table, members = VoteTable(judged, labels), np.arange(len(models))
    distance = disagreements(table.votes(pool, members, judged)) / len(judged)
    is_disputed = (labels != labels[:, :1]).any(axis=1)
    return table, Cover(members, distance, float(distance.max()), judged[is_disputed])
