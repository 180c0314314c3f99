"""The sampler with an exact class is the paper's Algorithm 1."""

import itertools
import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import (
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    never,
    only_known,
)

from skactive import AgnosticSelectiveSampler
from skactive.datasets import make_box, make_interval, make_margin_trap, make_threshold
from skactive.hypotheses import (
    BoxClassifier,
    FiniteClassifier,
    IntervalClassifier,
    ThresholdClassifier,
)

SIDE = 6  # so few values that ties and duplicate rows are the rule
SPANS = list(itertools.combinations_with_replacement(range(SIDE), 2))

calibrated = partial(AgnosticSelectiveSampler, bound="calibrated")


def lookup(table):
    return lambda X: np.asarray(table)[np.asarray(X, dtype=int)[:, 0]]


def all_labelings(base, X):
    """What each hypothesis of the class says about X, one hypothesis a row."""
    if isinstance(base, FiniteClassifier):
        return np.array([hypothesis(X) for hypothesis in base.hypotheses])
    if isinstance(base, ThresholdClassifier):
        return np.array([X[:, 0] >= w for w in range(SIDE + 1)], dtype=int)
    boxes = [np.transpose(sides) for sides in itertools.product(SPANS, repeat=X.shape[1])]
    inside = [((low <= X) & (high >= X)).all(axis=1) for low, high in boxes]
    return np.array([*inside, np.zeros(len(X))], dtype=int)


def beta_of(bound, base, delta):
    d = base.vc_dim()
    return {
        "realizable": lambda n: 0,
        "calibrated": lambda n: math.sqrt((d + math.log(1 / delta)) / (2 * n)),
        "vc": lambda n: math.sqrt(
            4 / n * math.log(8 * (n**2 + n) * base.shatter_coefficient(2 * n) ** 2 / delta)
        ),
    }.get(bound, lambda n: bound(n, delta))


def brute_force(labelings, y, beta):
    """Figure 1 of the paper, by looking at every hypothesis. A label of None is skipped."""
    S, T, asked = {}, {}, []
    consistent, mistakes = np.ones(len(labelings), dtype=bool), np.zeros(len(labelings))
    for row, says in enumerate(labelings.T):
        n = max(len(S) + len(T), 1)
        errors = {
            label: mistakes[consistent & (says == label)].min() / n
            for label in set(says[consistent].tolist())
        }
        best = min(errors, key=errors.get)
        if all(
            error - errors[best] > beta(n) ** 2 + beta(n) * (error**0.5 + errors[best] ** 0.5)
            for label, error in errors.items()
            if label != best
        ):
            S[row] = best
            consistent &= says == best
            continue
        asked.append(row)
        if y[row] is not None:
            T[row] = y[row]
            mistakes += says != y[row]
    return S, asked, mistakes[consistent].min()


def wobbly(n, delta):
    return (0.31 + 0.43 * (n % 3)) / math.sqrt(n)


@st.composite
def streams(draw, longest):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_classes = draw(st.sampled_from([2, 3]))
    tables = [np.arange(SIDE) % n_classes, *rng.integers(n_classes, size=(7, SIDE))]
    finite = FiniteClassifier([lookup(table) for table in tables])
    bases = [ThresholdClassifier(), IntervalClassifier(), BoxClassifier(), finite]
    base = draw(st.sampled_from(bases))
    shape = (draw(st.integers(8, longest)), 2 if isinstance(base, BoxClassifier) else 1)
    X, classes = rng.integers(SIDE, size=shape), list(range(n_classes if base is finite else 2))
    noisy = rng.random(len(X)) < draw(st.sampled_from([0, 0.2, 0.6]))
    y = np.where(noisy, rng.choice(classes, len(X)), rng.choice(all_labelings(base, X)))
    skipped = rng.random(len(X)) < draw(st.sampled_from([0, 0.2]))
    parameters = {
        "bound": draw(st.sampled_from(["calibrated", "calibrated", "realizable", "vc", wobbly])),
        "delta": draw(st.sampled_from([0.05, 0.9])),
        "classes": classes,
        "shuffle": False,
    }
    return base, X, np.where(skipped, None, y), parameters


def assert_is_algorithm_1(base, X, y, parameters):
    beta = beta_of(parameters["bound"], base, parameters["delta"])
    S, asked, fewest = brute_force(all_labelings(base, X), y, beta)
    answered = [row for row in asked if y[row] is not None]
    if not answered:
        return
    model, _ = label_with_expert(AgnosticSelectiveSampler, X, y, base, **parameters)
    assert model.queried_indices_.tolist() == asked
    assert np.flatnonzero(model.label_source_ == "inferred").tolist() == list(S)
    assert model.transduction_[list(S)].tolist() == list(S.values())
    assert (model.predict(X)[answered] != y[answered]).sum() == fewest


def test_exact_decides_as_brute_force_does(for_all):
    @for_all(150, streams(longest=120))
    def check(stream):
        assert_is_algorithm_1(*stream)


def test_refit_decides_as_brute_force_does(for_all):
    @for_all(30, streams(longest=40))
    def check(stream):
        base, X, y, parameters = stream
        assert_is_algorithm_1(base, X, y, {**parameters, "version_space": "refit"})


def test_the_proven_bound_on_a_stream_long_enough_for_it_to_infer():
    rng = np.random.default_rng(0)
    X = rng.integers(SIDE, size=(2500, 1))
    y = ((X[:, 0] >= 3) ^ (rng.random(len(X)) < 0.02)).astype(int).astype(object)
    parameters = {"bound": "vc", "delta": 0.05, "classes": [0, 1], "shuffle": False}
    assert_is_algorithm_1(ThresholdClassifier(), X, y, parameters)
    model = AgnosticSelectiveSampler(ThresholdClassifier(), **parameters).fit(X, y.astype(int))
    assert model.n_queries_ < 2000


@pytest.mark.parametrize(
    "base, make",
    [
        (ThresholdClassifier(), make_threshold),
        (IntervalClassifier(), make_interval),
        (BoxClassifier(), make_box),
    ],
)
def test_exact_and_refit_agree_on_real_values_with_known_labels(base, make):
    X, y = make(130, noise=0.02, random_state=1)
    options = {"known": only_known(y, np.arange(0, 130, 13)), "delta": 0.9, "vc_dim": 1}
    exact, _ = label_with_expert(calibrated, X, y, base, **options)
    refit, _ = label_with_expert(calibrated, X, y, base, version_space="refit", **options)
    assert exact.n_queries_ < 100
    assert_array_equal(exact.queried_indices_, refit.queried_indices_)
    assert_array_equal(exact.transduction_, refit.transduction_)


def test_realizable_asks_exactly_in_the_region_of_uncertainty():
    X, y = make_threshold(2000, random_state=0)
    low, high, expected = -np.inf, np.inf, []
    for row, x in enumerate(X[:, 0]):
        if low < x < high:
            expected.append(row)
            low, high = (low, x) if y[row] else (x, high)
    model = AgnosticSelectiveSampler(
        ThresholdClassifier(), bound="realizable", classes=[0, 1], shuffle=False
    )
    assert model.fit(X, y).queried_indices_.tolist() == expected


@pytest.mark.slow
def test_it_needs_far_fewer_labels_than_the_paper_and_infers_none_wrongly():
    counts = []
    for seed in range(5):
        X, y = make_interval(noise=0.1, random_state=seed)
        model = calibrated(IntervalClassifier(), random_state=seed).fit(X, y)
        inferred = model.label_source_ == "inferred"
        best = make_interval(random_state=seed)[1]
        assert_array_equal(model.transduction_[inferred], best[inferred])
        assert inferred.sum() + model.n_queries_ == len(X)
        counts.append(model.n_queries_)
    assert np.mean(counts) < 800


def test_it_escapes_the_margin_trap():
    X, y = make_margin_trap(random_state=0)
    model = calibrated(ThresholdClassifier(), random_state=0).fit(X, y)
    assert 1 - model.score(X, y) < 0.027
    assert model.n_queries_ < len(X) / 20


@pytest.mark.parametrize("change", [{"delta": 1e-4}, {"vc_dim": 10}, {"bound": "vc"}])
def test_more_caution_costs_more_labels(change):
    X, y = make_threshold(1500, noise=0.1, random_state=0)
    model = calibrated(ThresholdClassifier(), random_state=0)
    usual = model.fit(X, y).n_queries_
    assert model.set_params(**change).fit(X, y).n_queries_ > 1.4 * usual


def test_labels_that_were_never_asked_for_change_nothing(learner):
    X, y = make_interval(400, random_state=0)
    first = learner(IntervalClassifier(), random_state=0).fit(X, y)
    flipped = np.where(first.label_source_ == "queried", y, 1 - y)
    assert_same_run(first, learner(IntervalClassifier(), random_state=0).fit(X, flipped))


def test_rows_share_calls_of_the_oracle():
    X, y = make_interval(1000, noise=0.1, random_state=0)
    model, expert = label_with_expert(AgnosticSelectiveSampler, X, y, IntervalClassifier())
    assert len(expert.batches) < model.n_queries_ / 2


@pytest.mark.parametrize("base", [ThresholdClassifier(feature=0), BoxClassifier()])
def test_a_run_survives_pickling_and_early_finishes(base):
    X, y = make_box(150, low=0.4, high=1, noise=0.05, random_state=0)
    model = calibrated(base, delta=0.5, random_state=0)
    run = model.start(X)
    while len(rows := run.ask()):
        run.tell(rows, y[rows])
        assert_coherent(run.finish(), X)
        run = pickle.loads(pickle.dumps(run))
    assert_same_run(run.finish(), model.fit(X, y))


@pytest.mark.parametrize("space, length", [("exact", 600), ("refit", 90)])
@pytest.mark.parametrize("finite", [False, True])
def test_chunks_of_a_stream_decide_as_the_whole_does(space, length, finite):
    X, y = make_threshold(length, noise=0.05, random_state=0)
    rules = [lambda X, w=w: (X[:, 0] >= w).astype(int) for w in (0.1, 0.4, 0.5, 0.55, 0.9)]
    base = FiniteClassifier(rules) if finite else ThresholdClassifier()
    options = {"delta": 0.5, "shuffle": False}
    model, asked = calibrated(base, version_space=space, **options), []
    for chunk in np.split(np.arange(length), 3):
        asked += chunk[model.partial_fit(X[chunk], y[chunk]).queried_indices_].tolist()
    whole = calibrated(base, **options).fit(X, y)
    assert asked == whole.queried_indices_.tolist()
    assert_array_equal(model.predict(X), whole.predict(X))


def test_a_budget_cuts_the_same_run_short():
    X, y = make_interval(1000, noise=0.1, random_state=0)
    model = calibrated(IntervalClassifier(), random_state=0)
    whole = model.fit(X, y).queried_indices_
    assert_coherent(model.set_params(max_queries=150).fit(X, y), X)
    assert_array_equal(model.queried_indices_, whole[:150])
    assert model.termination_condition_ == "max_queries"


def test_text_labels_in_a_frame_with_the_positive_class_first():
    X, y = make_interval(800, noise=0.05, random_state=0)
    frame = pd.DataFrame({"other": 0.0, "dose": X[:, 0]}, index=np.zeros(800))
    base = IntervalClassifier(feature=1, pos_label="good")
    words = np.array(["poor", "good"])[y]
    model, _ = label_with_expert(calibrated, frame, words, base)
    plain = calibrated(IntervalClassifier(), random_state=0).fit(X, y)
    assert_array_equal(model.queried_indices_, plain.queried_indices_)
    assert_array_equal(model.predict(frame) == "good", plain.predict(X))


def test_it_finds_the_best_of_fifty_trained_models():
    X, y = blobs(4000, n_classes=3)
    words = np.array(["a", "bb", "ccc"])[y]
    trees = [
        DecisionTreeClassifier(max_depth=1 + i % 3, random_state=0).fit(X[i:][:20], words[i:][:20])
        for i in range(0, 1000, 20)
    ]
    X, words = X[1000:], words[1000:]
    model, _ = label_with_expert(AgnosticSelectiveSampler, X, words, FiniteClassifier(trees))
    assert model.score(X, words) >= max(tree.score(X, words) for tree in trees) - 0.005
    assert model.n_queries_ < len(X) / 2
    assert_coherent(model, X)


@pytest.mark.parametrize("space", ["exact", "refit"])
def test_hypotheses_that_never_differ_take_one_label(space):
    X, base = np.arange(6)[:, None], FiniteClassifier([lookup([0, 0, 0, 1, 1, 1])] * 2)
    model = calibrated(base, version_space=space).fit(X, [0, 0, 0, 1, 1, 1])
    assert model.n_queries_ == 1


@pytest.mark.parametrize(
    "base, options, message",
    [
        (LogisticRegression(), {"version_space": "exact"}, "skactive.hypotheses"),
        (
            make_pipeline(StandardScaler(), BoxClassifier()),
            {"version_space": "exact"},
            "transformers before",
        ),
        (BoxClassifier(), {"version_space": "bootstrap", "bound": "vc"}, "bound='vc'"),
        (LogisticRegression(), {"version_space": "refit", "bound": "vc"}, "needs vc_dim"),
        (BoxClassifier(), {"bound": "realizable", "vc_dim": 2}, "no effect"),
        (BoxClassifier(), {"bound": lambda n, delta: np.nan}, "must return beta_n"),
        (BoxClassifier(), {"classes": [0, 1, 2]}, "Only binary"),
        (BoxClassifier(pos_label=7), {"classes": [0, 1]}, "pos_label=7"),
        (ThresholdClassifier(), {}, "one feature"),
        (FiniteClassifier([lambda X: ["a"] * len(X)]), {"classes": [0, 1]}, "strings and numbers"),
    ],
)
def test_errors_come_before_any_label(base, options, message):
    with pytest.raises(ValueError, match=message):
        AgnosticSelectiveSampler(base, oracle=never, **options).fit(blobs()[0])
