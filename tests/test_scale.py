"""Large pools and clusters. Memory is checked here; time is the benchmarks' job."""

import os
import tracemalloc

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.svm import SVC
from support import Expert, blobs

from skactive._utils.chunks import map_chunks


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A float32 memory map, sorted by class, long enough to be shuffled in runs."""
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 300_001)
    path = tmp_path_factory.mktemp("large") / "X.npy"
    np.save(path, rng.standard_normal((len(y), 40), dtype=np.float32) + y[:, None].astype("f4"))
    return np.load(path, mmap_mode="r"), y


def test_a_memory_map_is_neither_copied_nor_converted(learner, large):
    X, y = large
    expert = Expert(y)
    tracemalloc.start()
    try:
        model = learner(oracle=expert, random_state=0).fit(X, sample_id=expert.ids)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert {rows.dtype for rows in expert.rows} == {np.dtype(np.float32)}
    assert len(set(expert.asked)) == model.n_queries_ < len(y) / 50
    assert np.mean(model.label_source_ == "inferred") > 0.9
    assert np.mean(model.transduction_ == y) > 0.99


def test_a_wide_pool_takes_less_than_half_its_size_again(learner):
    X = np.random.default_rng(0).random((10_000, 5_000))
    tracemalloc.start()
    try:
        learner(max_queries=40, random_state=0).fit(X, X[:, 0] > 0.5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_a_model_is_pickled_once_for_all_chunks():
    class Doubler:  # plain pickle cannot send a local class, nor one from a notebook
        n_pickles = 0

        def __getstate__(self):
            self.n_pickles += 1
            return {}

        def predict(self, X):
            return 2 * X

    X, model = np.arange(3_000), Doubler()
    chunks = list(map_chunks(model.predict, X, chunk_rows=500, n_jobs=2))
    assert len(chunks) == 6
    assert_array_equal(np.concatenate(chunks), 2 * X)
    assert model.n_pickles == 1


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as local, Client(local) as client:
        yield client


def test_dask_gives_the_local_result_and_leaves_the_oracle_here(learner, cluster):
    X, y = blobs(700)
    processes = set()

    def oracle(rows, sample_id):
        processes.add(os.getpid())
        return y[sample_id]

    options = {"oracle": oracle, "max_queries": 35, "random_state": 0}
    local = learner(SVC(), **options).fit(X, sample_id=np.arange(700))
    before = len(cluster.get_task_stream())
    with joblib.parallel_config(backend="dask"):
        remote = learner(SVC(), n_jobs=-1, **options).fit(X, sample_id=np.arange(700))
    tasks = " ".join(str(task["key"]) for task in cluster.get_task_stream()[before:])
    assert "learn" in tasks
    assert "score_chunk" in tasks
    assert processes == {os.getpid()}
    assert_array_equal(remote.queried_indices_, local.queried_indices_)
    assert_array_equal(remote.transduction_, local.transduction_)
