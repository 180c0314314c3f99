"""`max_queries` is a hard limit on what one job pays, whoever asks at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from support import Expert, answer_all, blobs

from skactive import AgnosticSelectiveSampler
from skactive.oracles import LabelStore

X, y = blobs(600, gap=1)
IDS = np.arange(len(X))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


@pytest.mark.parametrize("are_clones", [False, True])
def test_threads_share_the_budget(learner, path, are_clones):
    expert, together = Expert(y), threading.Barrier(4)
    template = learner(oracle=LabelStore(path, expert), max_queries=40, use_shape=False)
    models = [
        clone(template)
        if are_clones
        else learner(oracle=LabelStore(path, expert), max_queries=40, use_shape=False)
        for _ in range(4)
    ]

    def fit(seed):
        together.wait(60)
        return models[seed].set_params(random_state=seed).fit(X, sample_id=IDS)

    with ThreadPoolExecutor(4) as threads:
        fitted = list(threads.map(fit, range(4)))
    assert len(expert.asked) == len(set(expert.asked)) == 40
    assert {(each.n_queries_, each.termination_condition_) for each in fitted} == {
        (40, "max_queries")
    }


def test_processes_share_the_budget(path):
    def fit(seed, truth=y, rows=X):
        store = LabelStore(path, lambda rows, sample_id: truth[sample_id])
        model = AgnosticSelectiveSampler(oracle=store, max_queries=40, random_state=seed)
        model.fit(rows, sample_id=np.arange(len(rows)))

    Parallel(n_jobs=2)(delayed(fit)(seed) for seed in range(4))
    assert len(LabelStore(path).history()) == 40


def test_a_streams_chunks_in_any_order_share_the_budget(path):
    expert, chunks = Expert(y), np.array_split(IDS, 3)
    for first in range(3):
        model = AgnosticSelectiveSampler(oracle=LabelStore(path, expert), max_queries=40)
        for chunk in chunks[first:] + chunks[:first]:
            model.partial_fit(X[chunk], sample_id=chunk)
        assert len(expert.asked) == model.n_queries_ == 40


def test_rows_that_were_handed_out_are_booked(learner, path):
    store = LabelStore(path)
    first, second = (
        learner(oracle=store, max_queries=40, random_state=seed).start(X, sample_id=IDS)
        for seed in range(2)
    )
    sent = first.ask(30)
    assert len({*sent, *second.ask(40)}) == 40
    store.update(dict(zip(sent.tolist(), y[sent].tolist(), strict=True)))
    answer_all(second, y)
    answer_all(first, y)
    assert len(store.to_dict()) == 40


def test_rows_put_off_and_an_extension_outlast_a_restart(learner, path):
    def start():
        return learner(oracle=LabelStore(path), random_state=0).start(rows, sample_id=IDS)

    rows, truth = blobs(600, gap=4)
    run = start()
    later = run.ask()[0]
    run.postpone([later])
    run = start()
    assert later not in run.ask()
    answer_all(run, truth)
    assert later in run.labels
    n_before = len(run.labels)
    run.extend(25)
    some = run.ask(10)
    run.tell(some, truth[some])
    assert answer_all(start(), truth).n_queries_ == n_before + 25
    assert not len(start().ask())


def test_a_stop_falls_with_the_content_of_any_row(learner, path):
    def stops(rows):
        learner(oracle=store, random_state=0).fit(rows, sample_id=IDS)
        return sum(entry.event == "stop" for entry in store._record.entries)

    rows, truth = blobs(600, gap=4)
    store = LabelStore(path, Expert(truth))
    assert stops(rows) == stops(rows) == 1
    rows[max(set(IDS) - set(store.to_dict()))] += 0.01
    assert stops(rows) == 2


def test_an_extension_asks_where_the_prediction_changes():
    base = FixedThresholdClassifier(LogisticRegression(), threshold=0.85)
    run = AgnosticSelectiveSampler(base, max_queries=90, use_shape=False, random_state=0).start(X)
    model = answer_all(run, y)
    run.extend(10)
    assert np.abs(model.estimator_.predict_proba(X[run.ask()])[:, 1] - 0.85).mean() < 0.1
