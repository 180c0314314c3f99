"""What holds for any pool and any oracle."""

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import answer_all, assert_coherent, blobs, only_known

from skactive import AgnosticSelectiveSampler
from skactive._utils.pool import Source
from skactive.hypotheses import FiniteClassifier, IntervalClassifier, ThresholdClassifier

BASES = [
    LogisticRegression(max_iter=1000),
    RandomForestClassifier(n_estimators=4),
    DecisionTreeClassifier(),
    KNeighborsClassifier(3),
    SVC(),
]
RULES = [lambda X, cut=cut: (X[:, -1] > cut).astype(int) for cut in (-1, 0, 0.5, 9)]
EXACT = [ThresholdClassifier(feature=0), IntervalClassifier(feature=0), FiniteClassifier(RULES)]


@st.composite
def pools(draw):
    """Rows of any shape, with constant columns and duplicates, and an answer for each."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n = draw(st.sampled_from([90, 45, 21, 11, 5, 2, 1]))
    width = draw(st.sampled_from([2, 1, 5, 60]))
    n_distinct = draw(st.sampled_from([n, 8, 2, 1]))
    X = rng.normal(size=(n_distinct, width))[rng.permutation(n) % n_distinct]
    X[:, : draw(st.sampled_from([0, 1, width]))] = 3.0
    n_classes = draw(st.sampled_from([2, 3, 6, 1]))
    y = np.digitize(X[:, -1], np.linspace(-1, 1, n_classes + 1)[1:-1])
    # Noise gives equal rows different answers, so the oracle contradicts itself.
    noisy = rng.random(n) < draw(st.sampled_from([0, 0.2, 1]))
    y[noisy] = rng.integers(n_classes, size=noisy.sum())
    skipped = rng.random(n) < draw(st.sampled_from([0, 0.3, 0.95]))
    known = rng.permutation(n)[: draw(st.sampled_from([0, 1, 12, n]))]
    return X, y, skipped, known


@pytest.mark.filterwarnings(
    "ignore:The number of unique classes is greater", "ignore:.*[Nn]o hypothesis"
)
def test_any_run_ends_within_budget_and_asks_no_row_twice(for_all, learner):
    @for_all(
        130,
        pool=pools(),
        base=st.sampled_from(BASES + EXACT),
        budget=st.none() | st.integers(0, 60),
        batch_size=st.sampled_from(["auto", 1, 7]),
        delta=st.sampled_from([0.05, 1e-12, 0.5, 0.999]),
    )
    def check(**case):
        assert_runs_well(learner, **case)


def assert_runs_well(learner, pool, base, budget, batch_size, delta):
    X, y, skipped, known = pool
    y = y % 2 if base in EXACT else y
    model = learner(base, delta=delta, max_queries=budget, batch_size=batch_size, random_state=0)
    run = model.start(X, only_known(y, known))
    closed = set(known.tolist())
    # No row comes twice, so the loop ends.
    while positions := run.ask().tolist():
        assert len(set(positions) - closed) == len(positions)
        assert batch_size == "auto" or len(positions) <= batch_size
        closed.update(positions)
        run.tell(positions, np.where(skipped, None, y)[positions])
    assert budget is None or len(closed) - len(known) <= budget

    labelled = sorted({*known, *(row for row in closed if not skipped[row])})
    if not labelled:
        with pytest.raises(ValueError, match="no label to learn from"):
            run.finish()
        return
    run.finish()
    assert_array_equal(np.flatnonzero(np.isin(model.label_source_, ["known", "queried"])), labelled)
    assert_array_equal(model.transduction_[labelled], y[labelled])
    assert base in EXACT or model.classes_.tolist() == np.unique(y[labelled]).tolist()
    assert_coherent(model, X)
    assert_agrees_with_s(model, run, is_exact=base in EXACT)


def assert_agrees_with_s(model, run, is_exact):
    """Against the strategy's own S. Only an inexact LEARN may give up some of its rows."""
    _, in_s, codes = run._rounds.strategy.conclude(run._rounds.pool)
    reported = (model.label_source_ == "inferred") & (run._rounds.pool.source != Source.COPIED)
    assert in_s[reported].all()
    assert_array_equal(model.transduction_[reported], run._rounds.pool.classes[codes[reported]])
    assert not is_exact or reported[in_s & (run._rounds.pool.source <= Source.INFERRED)].all()


@pytest.mark.parametrize("base", BASES)
def test_the_final_model_gives_up_little_of_s(base):
    X, y = blobs(1500)
    run = AgnosticSelectiveSampler(base, random_state=0).start(X)
    reported = answer_all(run, y).label_source_ == "inferred"
    assert reported.sum() >= 0.95 * np.sum(run._rounds.pool.source == Source.INFERRED) > 500
