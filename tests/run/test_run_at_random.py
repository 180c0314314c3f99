"""Whatever is done to a run and its store, in any order, the two agree and nothing is lost."""

import pickle

import numpy as np
import pytest
from support import blobs

from skactive.hypotheses import IntervalClassifier
from skactive.oracles import LabelStore

pytestmark = pytest.mark.filterwarnings(
    "ignore:The (data is not realizable|class .* has only|number of unique classes)"
)


def pool(kind):
    X, y = blobs(150, n_classes=3)
    if kind == "repeats":
        return X[np.arange(150) % 15], y[np.arange(150) % 15], None
    if kind == "exact":
        return X[:, :1], (np.abs(X[:, 0]) < 1).astype(int), IntervalClassifier()
    return X, y, None


def act(run, store, y, rng):
    """One thing that a person, or another process, might do."""
    out, done = run.outstanding, np.array(list(store.to_dict()), dtype=int)
    some, old = out[rng.random(len(out)) < 0.7], rng.permutation(done)[:2]
    other = rng.choice([*np.unique(y).tolist(), None], len(old))
    match rng.choice(["ask"] * 3 + ["tell"] * 3 + ["correct", "withdraw", "postpone", "edit"]):
        case "ask":
            new = run.ask(int(rng.integers(1, 15)))
            assert not set(new) & {*out, *done}
        case "tell":
            run.tell(some, y[some])
        case "correct":
            run.correct(old, other)
        case "withdraw":
            run.withdraw(old)
        case "postpone":
            run.postpone(some[:2])
        case "edit":
            store.update(dict(zip([*old, *some[:1]], [*other, *y[some[:1]]], strict=True)))
            store.remove(old[:1])
            run.ask(0)


@pytest.mark.parametrize("kind", ["plain", "repeats", "exact"])
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_run_and_its_store_agree(learner, tmp_path, kind, seed):
    (X, y, base), rng, ids = pool(kind), np.random.default_rng(seed), np.arange(150)
    store = LabelStore(tmp_path / "labels.db")

    def start():
        return learner(base, oracle=store, random_state=seed).start(X, sample_id=ids)

    run = start()
    for step in range(1, 61):
        act(run, store, y, rng)
        if step % 20 == 0 and any(label is not None for label in store.to_dict().values()):
            model = run.finish()
            labels = {row: label for row, label in store.to_dict().items() if label is not None}
            given = np.flatnonzero(np.isin(model.label_source_, ["known", "queried"]))
            assert dict(zip(given, model.transduction_[given], strict=True)) == labels
            assert run.labels.items() <= store.to_dict().items()
            run = start() if step == 40 else pickle.loads(pickle.dumps(run))
    while len(rows := run.ask()):
        assert not set(rows) & set(store.to_dict())
        run.tell(rows, y[rows])
    assert run.termination in ("converged", "exhausted")
    state = run._rounds.pool
    assert state.n_closed == np.count_nonzero(state.source > 1)
    assert base is not None or not len(start().ask())
