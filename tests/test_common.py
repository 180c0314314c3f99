"""Both learners as scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator
from support import (
    answer_all,
    assert_coherent,
    assert_same_run,
    blobs,
    label_with_expert,
    only_known,
)

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

BASES = {
    "linear": LogisticRegression(),
    "ensemble": RandomForestClassifier(n_estimators=8, min_samples_leaf=2),
    "bootstrap": SVC(),
}
each_space = pytest.mark.parametrize("space", BASES)


# Not parametrize_with_checks: in scikit-learn 1.6 it hands pytest a generator, which warns.
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=f"{kind.__name__}-{check.func.__name__}")
        for kind in (AgnosticSelectiveSampler, SplittingIndexLearner)
        for estimator, check in estimator_checks_generator(kind())
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_last_step_of_a_pipeline(learner):
    X, y = blobs()
    X = X * [1000, 0.01]
    pipeline = make_pipeline(StandardScaler(), learner(random_state=0)).fit(X, y)
    assert_same_run(pipeline[-1], learner(random_state=0).fit(StandardScaler().fit_transform(X), y))
    assert pipeline.score(X, y) > 0.88


def test_grid_search(learner):
    X, y = blobs(200)
    grid = {"delta": [0.01, 0.3], "estimator__C": [1e-9, 1.0]}
    if learner is SplittingIndexLearner:
        grid["epsilon"] = [0.02, 0.1]
    model = learner(
        LogisticRegression(fit_intercept=True), max_queries=25, random_state=0, use_shape=False
    )
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.85
    assert search.best_params_["estimator__C"] == search.best_estimator_.estimator_.C


@each_space
@pytest.mark.parametrize("n_classes", [pytest.param(2, marks=pytest.mark.slow), 3])
def test_saves_labels_and_keeps_accuracy(learner, space, n_classes):
    X, y = blobs(800, n_classes, gap=4)
    X_test, y_test = blobs(1000, n_classes, gap=4, seed=1)
    model = learner(BASES[space], version_space=space, random_state=0).fit(X, y)
    with_all_labels = clone(model.estimator_).fit(X, y)
    assert model.n_queries_ < len(X) / 2
    assert model.score(X_test, y_test) > with_all_labels.score(X_test, y_test) - 0.03
    inferred = model.label_source_ == "inferred"
    assert np.mean(model.transduction_[inferred] == y[inferred]) > 0.95
    assert_array_equal(model.transduction_[model.queried_indices_], y[model.queried_indices_])
    assert model.termination_condition_ in {"converged", "exhausted"}
    assert_coherent(model, X)


@pytest.mark.slow
@each_space
def test_a_smaller_delta_asks_for_more(learner, space):
    def labels_asked(delta):
        model = learner(BASES[space], version_space=space, delta=delta)
        return sum(
            model.set_params(random_state=seed).fit(*blobs(500, seed=seed)).n_queries_
            for seed in range(3)
        )

    assert labels_asked(0.001) > 1.15 * labels_asked(0.4)


@each_space
def test_labels_never_asked_for_have_no_effect(learner, space):
    X, y = blobs(n_classes=3, gap=4)
    model = learner(BASES[space], random_state=0).fit(X, y)
    changed = (y + 1) % 3
    changed[model.queried_indices_] = y[model.queried_indices_]
    assert (changed != y).sum() > 50
    twin = clone(model).fit(X, changed)
    assert_same_run(model, twin)
    assert_array_equal(model.predict(X + 0.5), twin.predict(X + 0.5))


def test_a_class_never_asked_for_has_no_effect_on_the_queries(learner):
    X, y = blobs()
    model = learner(random_state=0).fit(X, y)
    changed = np.full_like(y, -5)
    changed[model.queried_indices_] = y[model.queried_indices_]
    twin = clone(model).fit(X, changed)
    assert_array_equal(twin.classes_, [-5, 0, 1])
    assert_array_equal(twin.queried_indices_, model.queried_indices_)
    assert_array_equal(twin.transduction_, model.transduction_)


@each_space
def test_simulation_oracle_and_ask_tell_are_one_run(learner, space):
    X, y = blobs(150, gap=4)
    model = learner(BASES[space], random_state=0).fit(X, y)
    assert_same_run(model, label_with_expert(learner, X, y, BASES[space])[0])
    assert_same_run(model, answer_all(clone(model).start(X), y))


@each_space
def test_n_jobs_changes_nothing(learner, space):
    X, y = blobs(700, gap=4)
    model = learner(BASES[space], max_queries=40, random_state=0)
    with parallel_config(backend="threading"):
        assert_same_run(clone(model).set_params(n_jobs=3).fit(X, y), model.fit(X, y))


def test_worker_processes_change_nothing(learner):
    X, y = blobs(700, gap=4)
    model = learner(SVC(), max_queries=40, random_state=0)
    assert_same_run(clone(model).set_params(n_jobs=2).fit(X, y), model.fit(X, y))


def test_the_seed_decides_the_queries(learner):
    X, y = blobs()

    def asked(random_state):
        return learner(random_state=random_state).fit(X, y).queried_indices_.tolist()

    assert asked(1) == asked(1) == asked(np.random.RandomState(1)) != asked(2)


def test_with_every_label_known_it_is_the_base(learner):
    X, y = blobs(n_classes=3)
    model, _ = label_with_expert(learner, X, y, LogisticRegression(), known=y)
    base = LogisticRegression().fit(X, y)
    assert_allclose(model.predict_proba(X), base.predict_proba(X))
    assert_allclose(model.decision_function(X), base.decision_function(X))


def test_known_labels_are_kept_and_never_asked_for(learner):
    X, y = blobs()
    given = y.copy()
    given[0] = 1 - y[0]
    model, expert = label_with_expert(learner, X, y, known=only_known(given, range(15)))
    assert_array_equal(np.flatnonzero(model.label_source_ == "known"), range(15))
    assert_array_equal(model.transduction_[:15], given[:15])
    assert model.queried_indices_.tolist() == expert.asked
    assert min(expert.asked) >= 15
    assert_coherent(model, X)


def test_a_pool_sorted_by_class(learner):
    X, y = blobs(600, n_classes=3, gap=5)
    order = np.argsort(y)
    model = learner(random_state=0).fit(X[order], y[order])
    assert model.n_queries_ < 200
    assert model.score(X, y) > 0.95


def test_history_follows_the_rounds(learner):
    model = learner(random_state=0).fit(*blobs())
    history = model.history_
    assert len(history["n_queries"]) > 2
    assert (np.diff(history["n_queries"]) >= 0).all()
    assert (np.diff(history["n_seen"]) >= 0).all()
    assert history["n_seen"][-1] == 300


def test_fit_leaves_its_inputs_alone(learner):
    X, y = blobs()
    base = RandomForestClassifier(n_estimators=5)
    model = learner(base, max_queries=30, random_state=0).fit(X, y)
    assert model.estimator is base
    assert base.random_state is None
    assert not hasattr(base, "estimators_")
    for now, before in zip((X, y), blobs(), strict=True):
        assert_array_equal(now, before)


def test_a_second_fit_forgets_the_first(learner):
    X, y = blobs()
    model = learner(random_state=0).fit(*blobs(100, n_classes=3, seed=1))
    assert_same_run(model.fit(X, y), clone(model).fit(X, y))


def test_a_fitted_model_pickles(learner):
    X, y = blobs()
    model, _ = label_with_expert(learner, X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_same_run(model, loaded)
    assert_array_equal(model.predict_proba(X), loaded.predict_proba(X))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "score"])
def test_starting_a_run_does_not_fit_the_model(learner, method):
    X, _ = blobs()
    model = learner()
    model.start(X)
    with pytest.raises(NotFittedError):
        getattr(model, method)(X)
