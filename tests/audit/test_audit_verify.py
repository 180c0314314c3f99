import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from skactive import StopLabeling
from skactive.audit import questions_left, verify_labels
from skactive.oracles import LabelStore

N = 1000
X, TRUTH = make_blobs(N, centers=[(-4, 0), (4, 0), (0, 8)], random_state=0)
CONFIDENCE = np.linspace(0, 1, N)
SUGGESTED = np.where(np.random.default_rng(0).random(N) < (1 - CONFIDENCE) ** 4, 2 - TRUTH, TRUTH)
OPTIONS = {"confidence": CONFIDENCE, "max_error": 0.05, "delta": 0.005, "random_state": 0}


class Expert:
    def __init__(self, truth=TRUTH):
        self.truth, self.asked = np.array(truth, dtype=object), []

    def __call__(self, positions):
        self.asked += list(positions)
        return self.truth[positions]


@pytest.mark.parametrize("n_skipped", [0, 5])
@pytest.mark.slow
def test_the_promise_holds_just_over_the_budget(n_skipped):
    # The worst case: the mistakes are where the confidence is highest.
    truth = np.zeros(200, dtype=object)
    truth[-14:] = 1
    truth[len(truth) - n_skipped :] = None
    options = {"confidence": np.arange(200), "max_error": 0.05, "delta": 0.2}
    results = [
        verify_labels([0] * 200, oracle=Expert(truth), random_state=seed, **options)
        for seed in range(100)
    ]
    assert np.mean([np.mean(each.labels != truth) > each.error_bound for each in results]) <= 0.2
    assert max(each.error_bound for each in results) == 0.05


def test_confidences_save_questions_whichever_way_up_they_are():
    costs = {}
    for name, confidence in {"none": None, "good": CONFIDENCE, "upturned": -CONFIDENCE}.items():
        result = verify_labels(SUGGESTED, TRUTH, **OPTIONS | {"confidence": confidence})
        assert np.mean(result.labels != TRUTH) <= 0.05
        costs[name] = result.n_queries
    assert max(costs["good"], costs["upturned"]) < costs["none"] - 0.1 * N


def test_a_simulation_asks_what_an_oracle_is_asked_and_no_row_twice():
    expert = Expert()
    result = verify_labels(SUGGESTED, oracle=expert, **OPTIONS)
    assert expert.asked == verify_labels(SUGGESTED, TRUTH, **OPTIONS).queried_indices.tolist()
    assert len(set(expert.asked)) == len(expert.asked) == result.n_queries
    np.testing.assert_array_equal(result.labels[expert.asked], TRUTH[expert.asked])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_an_estimator_fills_gaps_and_corrects_rows_that_are_never_asked(gap):
    names = np.array(["ash", "elm", "oak"], dtype=object)
    suggested = np.where(np.arange(N) % 5, names[SUGGESTED], np.array(gap, dtype=object))
    result = verify_labels(suggested, names[TRUTH], X=X, estimator=GaussianNB(), random_state=0)
    assert np.mean(result.labels != names[TRUTH]) <= 0.02
    assert result.n_queries < N / 3


def test_a_mistake_that_the_suggestions_always_make_is_learnt_from_the_expert():
    suggested = np.where(TRUTH == 2, 0, TRUTH)
    result = verify_labels(suggested, TRUTH, X=X, estimator=GaussianNB(), **OPTIONS)
    assert np.mean(result.labels != TRUTH) <= 0.05
    assert result.n_queries < np.sum(TRUTH == 2)


@pytest.mark.parametrize("n_samples", [1, 2, 30])
def test_with_no_error_to_spare_every_row_is_asked(n_samples):
    rows = slice(n_samples)
    result = verify_labels(SUGGESTED[rows], TRUTH[rows], X=X[rows], estimator=GaussianNB())
    assert (result.n_queries, result.error_bound) == (n_samples, 0)
    np.testing.assert_array_equal(result.labels, TRUTH[rows])


def test_answers_known_for_rows_that_were_right_buy_no_certificate():
    truth = np.append(np.zeros(700, dtype=int), np.ones(300, dtype=int))
    known = np.where(truth == 0, truth, None)
    result = verify_labels([0] * N, known, oracle=Expert(truth), **OPTIONS)
    assert np.mean(result.labels != truth) <= 0.05
    assert (result.queried_indices >= 700).all()


def test_a_store_resumes_without_a_seed(tmp_path):
    expert, ids = Expert(), np.arange(N)

    def tiring(rows):
        if len(expert.asked) > 150:
            raise StopLabeling
        return expert(rows)

    def script(oracle):
        store = LabelStore(tmp_path / "labels.db", oracle)
        options = OPTIONS | {"random_state": None}
        return verify_labels(SUGGESTED, oracle=store, sample_id=ids, **options)

    assert not script(tiring).is_complete
    finished, again = script(expert), script(expert)
    assert len(set(expert.asked)) == len(expert.asked)
    assert again.n_queries == 0
    np.testing.assert_array_equal(again.labels, finished.labels)


def test_a_budget_goes_to_the_likeliest_mistakes_and_the_rest_are_ranked():
    suggested = np.where(np.arange(N) % 5, TRUTH, (TRUTH + 1) % 3)
    options = {"X": X, "max_queries": 60, "random_state": 0}
    result = verify_labels(suggested, TRUTH, estimator=GaussianNB(), **options)
    assert result.n_queries == 60 and result.is_complete
    assert np.mean((suggested != TRUTH)[result.queried_indices[:10]]) >= 0.9
    assert np.mean(result.labels != TRUTH) < 0.02 < result.error_bound < 0.6
    assert sorted([*result.suspects, *result.queried_indices]) == list(range(N))
    ranked = verify_labels(SUGGESTED, TRUTH, confidence=CONFIDENCE, max_queries=0)
    np.testing.assert_array_equal(ranked.labels, SUGGESTED)
    assert ranked.suspects[:3].tolist() == [0, 1, 2] and ranked.error_bound == 1


def test_the_bound_of_a_budget_holds_where_the_ranking_is_upside_down():
    truth, options = (np.arange(300) >= 240) * 1, {"confidence": np.arange(300), "delta": 0.2}
    results = [
        verify_labels([0] * 300, truth, max_queries=100, random_state=seed, **options)
        for seed in range(50)
    ]
    assert np.mean([np.mean(each.labels != truth) > each.error_bound for each in results]) <= 0.2
    assert np.mean([each.error_bound for each in results]) < 0.35


@pytest.mark.parametrize("max_error", [None, 0.01])
def test_a_budget_is_for_all_runs_on_a_store_and_a_stop_returns_the_labels(max_error, tmp_path):
    expert = Expert()

    def script(**options):
        store = LabelStore(tmp_path / "labels.db", expert, **options)
        options = OPTIONS | {"max_error": max_error, "max_queries": 100}
        return verify_labels(SUGGESTED, oracle=store, sample_id=np.arange(N), **options)

    stopped, finished, again = script(max_queries=35), script(), script()
    assert (stopped.n_queries, finished.n_queries, again.n_queries) == (35, 65, 0)
    assert not stopped.is_complete and finished.is_complete == (max_error is None)
    for result in (stopped, finished):
        assert np.mean(result.labels != TRUTH) < np.mean(SUGGESTED != TRUTH) < result.error_bound
    assert again.error_bound == finished.error_bound


def test_rows_that_share_an_answer_take_one_question_of_the_budget(tmp_path):
    expert, ids = Expert(), np.arange(N) // 5
    store = LabelStore(tmp_path / "labels.db", expert)
    options = {"oracle": store, "sample_id": ids, "max_queries": 100, "random_state": 0}
    first, again = (verify_labels(TRUTH[ids], **options) for _ in range(2))
    assert first.is_complete and len(set(expert.asked)) == len(expert.asked) == 100
    assert (again.n_queries, again.error_bound) == (0, first.error_bound)


def test_answers_corrected_midway_are_counted_again(tmp_path):
    truth, calls = np.arange(N) % 2, []

    def careless_at_first(rows):
        calls.append(rows)
        if len(calls) < 4:
            return [0] * len(rows)
        store.update({int(row): int(truth[row]) for call in calls[:3] for row in call})
        return [0] * len(rows) if len(calls) == 4 else truth[rows]

    store = LabelStore(tmp_path / "labels.db", careless_at_first)
    result = verify_labels([0] * N, oracle=store, sample_id=np.arange(N), **OPTIONS)
    truth[calls[3]] = 0
    assert np.mean(result.labels != truth) <= 0.05


def test_a_corrected_answer_leaves_no_trace_in_the_result(tmp_path):
    suggested, calls = np.where(TRUTH == 2, 0, SUGGESTED), []
    options = OPTIONS | {"X": X, "estimator": GaussianNB(), "sample_id": np.arange(N)}

    def careless_at_first(rows, sample_id):
        calls.append(sample_id)
        if len(calls) == 4:
            store.update({int(row): int(TRUTH[row]) for call in calls[:3] for row in call})
        return TRUTH[sample_id] if len(calls) > 3 else [1] * len(rows)

    store = LabelStore(tmp_path / "careless.db", careless_at_first)
    corrected = verify_labels(suggested, oracle=store, **options)
    careful = LabelStore(tmp_path / "careful.db", lambda rows, sample_id: TRUTH[sample_id])
    expected = verify_labels(suggested, oracle=careful, **options).queried_indices
    assert set(corrected.queried_indices) <= {*expected, *np.concatenate(calls[:4])}


def test_the_oracle_can_tell_how_many_questions_are_left():
    expert, guesses = Expert(), []

    def oracle(rows):
        guesses.append((questions_left(), len(rows)))
        return expert(rows)

    verify_labels(SUGGESTED, oracle=oracle, **OPTIONS)
    assert all(guess >= size for guess, size in guesses)
    assert guesses[-1][0] < 50 < guesses[0][0]
    assert questions_left() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suggested": []}, "no label"),
        ({"suggested": [None] * N}, "no label"),
        ({"suggested": CONFIDENCE}, "continuous"),
        ({"max_error": 5}, "max_error"),
        ({"max_queries": -1}, "max_queries"),
        ({"delta": np.nan}, "delta"),
        ({"random_state": "seed"}, "random_state"),
        ({"confidence": CONFIDENCE[1:]}, "one number for each"),
        ({"confidence": np.ones((N, 3))}, "each row's highest"),
        ({"confidence": ["high"] * N}, "must hold numbers"),
        ({"X": X[1:]}, "999 rows"),
        ({"sample_id": range(N - 1)}, "999 rows"),
        ({"y": [0] * (N - 1)}, "999"),
        ({"y": ["0"] * N}, "cannot be mixed"),
        ({"oracle": None}, "needs an expert"),
        ({"oracle": None, "y": [None] * N}, "needs an expert"),
        ({"oracle": "me"}, "callable"),
        ({"estimator": GaussianNB()}, "Pass them as X"),
        ({"estimator": GaussianNB, "X": X}, "instance"),
        ({"estimator": LogisticRegression(), "X": ["text"] * N}, "string"),
        ({"estimator": LogisticRegression(), "X": np.vstack([X[1:], [0, np.nan]])}, "NaN"),
    ],
)
def test_bad_arguments_are_refused_before_asking(options, message):
    expert = Expert()
    with pytest.raises((ValueError, TypeError), match=message):
        verify_labels(**{"suggested": SUGGESTED, "oracle": expert} | options)
    assert expert.asked == []


def test_an_answer_withdrawn_midway_is_not_used(tmp_path):
    calls = []

    def regretful(rows):
        calls.append(rows)
        if len(calls) == 2:
            store.remove([calls[0][0]])
        return [int(len(calls) == 1 and row == rows[0]) for row in rows]

    store = LabelStore(tmp_path / "labels.db", regretful)
    result = verify_labels([0] * N, oracle=store, sample_id=np.arange(N), **OPTIONS)
    assert not result.labels.any()
    assert store.to_dict()[calls[0][0]] == 0


@pytest.mark.parametrize("through", ["y", "store"])
def test_labelling_the_skips_of_a_sample_does_not_hide_the_others(through, tmp_path):
    ids, known = np.arange(300), np.full(300, None)
    store = LabelStore(tmp_path / "labels.db", Expert(np.where(ids % 4, 0, None)))
    for _ in ids:
        try:
            verify_labels([0] * 300, known, oracle=store, sample_id=ids, max_error=0.05, delta=1e-3)
            break
        except ValueError as error:
            if "label the skipped rows" not in str(error):
                raise
        skipped = [row for row, label in store.to_dict().items() if label is None]
        if through == "y":
            known[skipped] = 0
        else:
            store.update(dict.fromkeys(skipped, 0))
    is_mended = (known == 0) | (np.array(store.get_y(ids), dtype=object) == 0)
    assert np.sum(~is_mended[::4]) <= 15


def test_suggestions_in_another_order_than_the_frame_are_refused():
    frame = pd.DataFrame(X).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="suggested has the index of X in another order"):
        verify_labels(pd.Series(TRUTH), TRUTH[frame.index], X=frame, max_error=0.9, random_state=0)
