"""A certificate stands only while its rows and answers do, and covers every attempt at it."""

import pickle

import numpy as np
import pytest
from support import Expert, blobs

from skactive import AgnosticSelectiveSampler, StopLabeling
from skactive.audit import certify_labels, certify_recall, stored_certificate, verify_labels
from skactive.oracles import LabelStore

X, Y = blobs(1000, n_classes=3, gap=6)
IDS = np.arange(len(X))


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels.db", Expert(Y))


def verify(store, max_error=0.05, **options):
    return verify_labels(Y, X=X, oracle=store, max_error=max_error, sample_id=IDS, **options)


def stored(store, rows=X, ids=IDS, y=None):
    return stored_certificate(LabelStore(store.path), rows, y, sample_id=ids)


def test_a_certificate_is_kept_for_its_rows_in_any_order(store):
    assert stored(store) is None
    model = AgnosticSelectiveSampler(oracle=store, max_queries=40).fit(X, sample_id=IDS)
    certificate = certify_labels(model, X, max_error=0.05, sample_id=IDS)
    kept = stored(store, X[::-1], IDS[::-1])
    assert kept.error_bound == certificate.error_bound
    assert kept.labels.tolist() == certificate.labels[::-1].tolist()


def test_it_is_withdrawn_when_any_row_changes(store):
    verify(store)
    rewritten = X.copy()
    rewritten[max(set(IDS) - set(store.to_dict()))] += 1
    assert stored(store, rewritten) is stored(store, X[1:], IDS[1:]) is None
    assert stored(store) is not None


@pytest.mark.parametrize("change", ["correct", "remove", "setting"])
def test_it_is_withdrawn_when_what_it_rests_on_changes(store, change):
    verify(store)
    asked = next(iter(store.to_dict()))
    other = min(set(IDS.tolist()) - set(store.to_dict()))
    store.update({other: Y[other]})
    assert stored(store) is not None
    match change:
        case "correct":
            store.update({asked: (Y[asked] + 1) % 3})
        case "remove":
            store.remove(asked)
        case "setting":
            store._record.set_settings({"embed": "a model"})
    assert stored(store) is None


@pytest.mark.parametrize("is_skip", [False, True])
def test_it_stands_until_more_labels_have_proved_wrong_than_it_allows(store, is_skip):
    verify(store)
    *allowed, one_more = sorted(set(IDS.tolist()) - set(store.to_dict()))[:51]
    store.update({row: None if is_skip else (Y[row] + 1) % 3 for row in allowed})
    assert np.sum(stored(store).labels != Y) == (0 if is_skip else 50)
    store.update({one_more: (Y[one_more] + 1) % 3})
    assert stored(store) is None


def test_it_rests_on_the_labels_in_y_too(store):
    known = np.where(IDS < 100, Y, None)
    verify(store, y=known)
    assert stored(store, y=known) is not None
    assert stored(store) is None


def test_it_follows_a_rename_and_a_merge(store):
    verify(store)
    store.rename(2, 7)
    store.rename(1, 0)
    assert stored(store).labels.tolist() == np.where(Y == 2, 7, 0).tolist()
    store._record.rename_class(7, None)
    assert stored(store) is None


def test_the_best_bound_that_holds_is_kept(store):
    verify(store, 0.3)
    assert verify(store, 0.05).n_queries > 0
    weaker = verify(store, 0.2)
    assert (weaker.error_bound, weaker.n_queries, stored(store).error_bound) == (0.05, 0, 0.05)


@pytest.mark.slow
def test_trying_seed_after_seed_gains_nothing(tmp_path):
    """Each attempt is left at its first error. With its own risk, one in a few would pass."""
    truth, n_passed = (IDS[:200] % 14 == 0).astype(int), 0

    def until_an_error(rows):
        for row in rows:
            yield truth[row]
            if truth[row]:
                raise StopLabeling

    for job in range(10):
        store = LabelStore(tmp_path / f"{job}.db", until_an_error)
        for seed in range(4):
            options = {"max_error": 0.05, "delta": 0.2, "sample_id": IDS[:200]}
            result = verify_labels([0] * 200, oracle=store, random_state=seed + 4 * job, **options)
            if result.is_complete:
                n_passed += np.mean(result.labels != truth) > 0.05
                break
            store.remove(list(store.to_dict()))
    assert n_passed <= 3


@pytest.mark.parametrize("through", ["known_labels", "a new y"])
def test_labelling_a_samples_skips_gives_a_new_sample_without_a_store(through):
    truth, known = np.where(IDS[:300] % 4, 0, None), np.full(300, None)
    for _ in truth:
        expert = Expert(truth)
        options = {"max_error": 0.05, "delta": 1e-3, "sample_id": IDS[:300], "random_state": 0}
        try:
            verify_labels([0] * 300, known, oracle=expert, **options)
            break
        except ValueError as error:
            known = error.known_labels if through == "known_labels" else known
            known[expert.asked] = 0
    assert np.sum(known[::4] != 0) <= 15


def test_a_sample_that_later_answers_refute_does_not_pass_again(store):
    first = verify(store)
    wrong = np.setdiff1d(IDS, first.queried_indices)[::2]
    store.oracle.y = np.where(np.isin(IDS, wrong), (Y + 1) % 3, Y)
    store.update(dict(zip(wrong[:100].tolist(), store.oracle.y[wrong].tolist(), strict=False)))
    assert np.mean(verify(store).labels != store.oracle.y) <= 0.05


def test_no_new_certificate_rests_on_answers_to_rows_that_were_rewritten(store):
    asked, rewritten = verify(store).queried_indices[:20], X.copy()
    rewritten[asked] *= -1
    options = {"oracle": store, "max_error": 0.05, "sample_id": IDS}
    with pytest.raises(ValueError, match="other content now, in 20 of"):
        verify_labels(Y, X=rewritten, **options)
    store.remove(asked)
    assert verify_labels(Y, X=rewritten, **options).error_bound == 0.05
    with pytest.raises(ValueError, match="other content"):
        verify_labels(Y, X=2 * rewritten + 1, **options)
    store.on_changed_row = "keep"
    assert verify_labels(Y, X=2 * rewritten + 1, **options).error_bound == 0.05


def test_an_audit_without_a_store_goes_on_with_its_sample_after_a_skip():
    truth = np.where(IDS % 50, Y, None)
    options = {"max_error": 0.05, "sample_id": IDS, "random_state": 0}
    unbroken, expert = Expert(truth), Expert(truth)
    verify_labels(Y, oracle=unbroken, **options)

    def until_a_skip(rows, sample_id):
        for row in sample_id:
            yield expert(None, row[None])[0]
            if truth[row] is None:
                raise StopLabeling

    stopped = verify_labels(Y, oracle=until_a_skip, **options)
    verify_labels(Y, pickle.loads(pickle.dumps(stopped.known_labels)), oracle=expert, **options)
    assert sorted(expert.asked) == sorted(unbroken.asked)


def test_a_bound_on_recall_follows_its_class_through_renames(store):
    def certify():
        model = AgnosticSelectiveSampler(oracle=store, max_queries=30).fit(X, sample_id=IDS)
        return certify_recall(model, X, pos_label=0, min_recall=0.8, sample_id=IDS)

    certify()
    for old, new in [(0, 9), (1, 0), (9, 1)]:
        store.rename(old, new)
    store.oracle.y = np.array([1, 0, 2])[Y]
    assert certify().n_positives >= 0.8 * np.sum(Y == 1)
