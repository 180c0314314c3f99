from unittest.mock import patch

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import Oracle

from skactive import AgnosticSelectiveSampler, StopLabeling
from skactive.audit import certify_labels, certify_recall, estimate_error, evaluate
from skactive.audit._scores import ascending
from skactive.oracles import LabelStore

N = 1000
X, Y = make_blobs(N, centers=[(-3, 0), (3, 0)], random_state=0)
IDS = np.arange(N)


def fitted(y=Y):
    """A learner whose oracle agrees with it everywhere, until a test changes its truth."""
    model = AgnosticSelectiveSampler(oracle=Oracle(y), max_queries=30, random_state=0)
    model.fit(X, sample_id=IDS)
    model.oracle.truth = model.transduction_.astype(object)
    return model, model.oracle


def most_confident(model):
    ranked = np.argsort(-np.abs(model.decision_function(X)))
    return ranked[~np.isin(ranked, model.queried_indices_)]


def certify(model, y=None, **options):
    defaults = {"max_error": 0.05, "delta": 0.005, "sample_id": IDS, "random_state": 0}
    return certify_labels(model, X, y, **defaults | options)


def test_a_good_learner_is_cheap_and_no_row_is_asked_twice():
    model, oracle = fitted()
    doubtful = most_confident(model)[-80:]
    oracle.truth[doubtful] = 1 - model.transduction_[doubtful]
    before = model.transduction_.copy()
    result = certify(model)
    assert np.mean(result.labels != oracle.truth) <= 0.05
    assert result.n_queries < 0.3 * N
    assert oracle.asked == [*model.queried_indices_, *result.queried_indices]
    assert len(set(oracle.asked)) == len(oracle.asked)
    np.testing.assert_array_equal(model.transduction_, before)


def test_a_useless_learner_and_a_class_it_never_met():
    model, oracle = fitted(np.array(["a", "b"])[Y])
    oracle.truth[most_confident(model)] = "a longer name"
    assert np.mean(certify(model).labels != oracle.truth) <= 0.05


def test_an_overlooked_cluster_is_learnt_during_the_audit():
    rows, y = make_blobs(N, centers=[(-6, 0), (0, 0), (12, 0)], random_state=0)
    model = AgnosticSelectiveSampler(random_state=0).start(rows, np.where(y < 2, y, None)).finish()
    model.set_params(oracle=Oracle(y))
    options = {"max_error": 0.05, "sample_id": IDS, "random_state": 0}
    result = certify_labels(model, rows, **options)
    assert np.mean(result.labels != y) <= 0.05
    assert result.n_queries < np.sum(y == 2) / 3
    assert model.classes_.tolist() == [0, 1]
    again = certify_labels(model, rows, result.known_labels, **options)
    assert again.n_queries == 0
    np.testing.assert_array_equal(again.labels, result.labels)


def test_nothing_is_asked_if_the_unasked_rows_fit_in_the_budget():
    model, _ = fitted()
    result = certify(model, max_error=0.999)
    assert (result.n_queries, result.error_bound) == (0, (N - model.n_queries_) / N)


def test_too_many_skips_end_the_audit_early():
    model, oracle = fitted()
    oracle.truth[::2] = None
    with pytest.raises(ValueError, match="No certificate is possible"):
        certify(model)
    assert len(oracle.asked) < N / 2


@pytest.mark.parametrize("error", [StopLabeling, KeyboardInterrupt])
def test_an_interrupted_audit_hands_over_its_answers_and_resumes(error):
    model, oracle = fitted()
    unbroken = certify(model)
    oracle.asked.clear()

    def tiring(rows, sample_id):
        yield from oracle.truth[sample_id[:7]]
        oracle.asked += sample_id[:7].tolist()
        raise error

    with patch.object(Oracle, "__call__", staticmethod(tiring)), pytest.raises(error) as caught:
        certify(model)
    certify(model, caught.value.known_labels)
    assert oracle.asked == unbroken.queried_indices.tolist()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X, {"max_error": np.nan}, "max_error"),
        (X, {"delta": 1}, "delta"),
        (X, {"sample_id": None}, "needs sample_id"),
        (X, {"y": ["1"] * N}, "cannot be mixed"),
        (X, {"y": [0, *[-1] * (N - 1)]}, "-1, which is not among"),
        (X[:-1], {}, "999 rows"),
        (X[::-1], {}, "same order"),
    ],
)
def test_bad_input_is_refused_before_asking(rows, options, message):
    model, oracle = fitted()
    with pytest.raises(ValueError, match=message):
        certify_labels(model, rows, **{"max_error": 0.05, "sample_id": IDS} | options)
    assert len(oracle.asked) == model.n_queries_


def test_reordered_rows_are_noticed_when_one_class_dominates():
    rows, y = make_blobs([970, 30], centers=[(0, 0), (6, 0)], random_state=0)
    model = AgnosticSelectiveSampler(random_state=0).fit(rows, y)
    with pytest.raises(ValueError, match="same order"):
        certify_labels(model, rows[::-1], y[::-1], max_error=0.01)


@pytest.mark.parametrize("base", [SVC(), DecisionTreeClassifier()])
def test_simulation_through_a_search_over_a_pipeline(base):
    rows, y = make_blobs(300, centers=3, center_box=(50, 70), random_state=0)
    learner = AgnosticSelectiveSampler(base, max_queries=30, random_state=0)
    search = GridSearchCV(make_pipeline(StandardScaler(), learner), {}, cv=2).fit(rows, y)
    scaled = StandardScaler().fit_transform(rows)
    bare = clone(learner).fit(scaled, y)
    results = [
        certify_labels(model, data, y, max_error=0.05, random_state=0).queried_indices
        for model, data in ((search, rows), (bare, scaled))
    ]
    np.testing.assert_array_equal(*results)
    with pytest.raises(ValueError, match="no oracle"):
        estimate_error(search, rows)


def test_the_interval_covers_and_is_exact_when_all_rows_are_asked():
    model, oracle = fitted()
    ranked = most_confident(model)
    oracle.truth[ranked[:100]] = 1 - model.transduction_[ranked[:100]]
    runs = [estimate_error(model, X, sample_id=IDS, random_state=seed) for seed in range(200)]
    assert np.mean([each.low <= 0.1 <= each.high < each.low + 0.1 for each in runs]) >= 0.9
    assert np.mean([each.error for each in runs]) == pytest.approx(0.1, abs=0.01)
    oracle.truth[ranked[-20:]] = None
    census = estimate_error(model, X, n_samples=N, sample_id=IDS)
    assert (census.low, census.high) == (0.1, 0.12)


AUDITS = {
    "labels": lambda *data, **options: certify_labels(*data, max_error=0.02, **options),
    "recall": lambda *data, **options: certify_recall(
        *data, pos_label=1, min_recall=0.9, **options
    ),
    "estimate": estimate_error,
    "evaluate": evaluate,
}
each_audit = pytest.mark.parametrize("audit", AUDITS.values(), ids=AUDITS)


def stored_fit(path, oracle, n_rows=N):
    model = AgnosticSelectiveSampler(
        oracle=LabelStore(path, oracle), max_queries=30, random_state=0, use_shape=False
    )
    return model.fit(X[:n_rows], sample_id=IDS[:n_rows])


@each_audit
def test_shuffled_rows_are_refused_when_the_model_predicts_one_class(audit):
    model = AgnosticSelectiveSampler(DummyClassifier(), max_queries=30, random_state=0).fit(X, Y)
    order = np.random.default_rng(0).permutation(N)
    with pytest.raises(ValueError, match="same order"):
        audit(model, X[order], Y[order])


def test_audits_see_what_was_corrected_or_removed_after_the_fit(tmp_path):
    oracle = Oracle(Y)
    model = stored_fit(tmp_path / "labels.db", oracle)
    oracle.truth = model.transduction_.astype(object)
    corrected, removed = model.queried_indices_[:25], model.queried_indices_[25:27]
    oracle.truth[model.queried_indices_[:27]] = 1 - oracle.truth[model.queried_indices_[:27]]
    model.oracle.update({int(row): oracle.truth[row] for row in corrected})
    model.oracle.remove(removed.tolist())

    result = AUDITS["labels"](model, X, sample_id=IDS, random_state=0)
    np.testing.assert_array_equal(result.labels, oracle.truth)
    assert set(result.queried_indices) & set(model.queried_indices_) == set(removed)
    assert estimate_error(model, X, sample_id=IDS, random_state=0).low == 27 / N


@each_audit
def test_rerunning_a_script_resumes_its_audit(audit, tmp_path):
    oracle = Oracle(Y)

    def script(path, expert):
        model = stored_fit(tmp_path / path, expert, 300)
        return audit(model, X[:300], sample_id=IDS[:300], random_state=0)

    script("unbroken.db", oracle)
    unbroken, oracle.asked = oracle.asked, []

    def crashing(rows, sample_id):
        for row in sample_id:
            if len(oracle.asked) == (30 + len(unbroken)) // 2:
                raise ConnectionError
            yield from oracle(None, np.array([row]))

    with pytest.raises(ConnectionError):
        script("broken.db", crashing)
    script("broken.db", oracle)
    assert oracle.asked == unbroken
    assert script("broken.db", oracle).n_queries == 0


def test_a_model_that_learnt_from_a_sample_gets_a_new_one_from_the_same_seed():
    model, oracle = fitted()
    first = certify(model)
    taught = clone(model).start(X, first.known_labels).finish()
    oracle.truth = taught.transduction_.astype(object)
    assert certify(taught).n_queries > 0.03 * N


@each_audit
def test_no_row_is_asked_for_while_it_is_out_with_someone(audit, tmp_path):
    oracle, options = Oracle(Y), {"sample_id": IDS[:300], "random_state": 0}
    model = stored_fit(tmp_path / "labels.db", oracle, 300)
    run = clone(model).set_params(max_queries=None).start(X[:300], sample_id=IDS[:300])
    out = run.ask(100)
    with pytest.raises(ValueError, match="handed out"):
        audit(model, X[:300], **options)
    run.tell(out, Y[out])
    audit(model, X[:300], **options)
    assert not set(out) & set(oracle.asked)


@pytest.mark.parametrize("size", [0, 1, 500])
def test_the_fast_sort_is_a_stable_argsort(size):
    values = [-np.inf, -2.5, -1e-30, -0.0, 0.0, 1e-30, 1, 3e30, np.inf]
    scores = np.random.default_rng(0).choice(values, size)
    np.testing.assert_array_equal(ascending(scores), np.argsort(scores, kind="stable"))
