"""Several tags a row, beside small-text. Run: python -m benchmarks.tags FOLDER"""

import argparse
import json
import warnings
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import small_text
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from benchmarks import harness
from skactive import MultiLabelLearner, SplittingIndexLearner

BUDGETS = (100, 200, 400)
PEERS = {
    "small-text, adaptive": small_text.AdaptiveActiveLearning,
    "small-text, cardinality": small_text.LabelCardinalityInconsistency,
    "small-text, ranking": lambda: small_text.CategoryVectorInconsistencyAndRanking(pbar=None),
}
RANDOM, CALIBRATED, PLAIN_FIT = "random", "random, our final fit", "our rows, plain fit"
OURS, WITH_PRIOR, STOP = "skactive", "skactive with descriptions", "own stop"
_RUN_TO_STOP = "banking"
_CACHE = Path(__file__).parent / ".cache"


class Split(NamedTuple):
    X: np.ndarray
    Y: np.ndarray
    X_test: np.ndarray
    Y_test: np.ndarray
    prior: np.ndarray | None

    def f1(self, predicted) -> list[float]:
        averages = ("micro", "macro")
        return [f1_score(self.Y_test, predicted, average=it, zero_division=0) for it in averages]


def _base() -> LogisticRegression:
    return LogisticRegression(C=100, max_iter=1000)


def _vectors(name: str, texts: pd.Series) -> np.ndarray:
    path = _CACHE / f"tags-{name}.npy"
    if not path.exists():
        from skactive.app._features.encoders import Embedding

        encoder = Embedding("sentence-transformers/all-MiniLM-L6-v2")
        np.save(path, encoder.fit_transform(texts.to_frame()))
    return np.load(path)


@cache
def _split(folder: Path, name: str, seed: int) -> Split:
    table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
    X = _vectors(name, table["text"])
    marks = table["tags"].str.get_dummies("|").drop(columns="", errors="ignore")
    test, pool = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) // 4])
    prior, described = None, folder / f"{name}_tags.csv"
    if described.exists():
        descriptions = pd.read_csv(described, index_col="name")["description"][marks.columns]
        prior = X[pool] @ _vectors(f"{name}-descriptions", descriptions).T
    Y = marks.to_numpy()
    return Split(X[pool], Y[pool], X[test], Y[test], prior)


def _plain_fit(split: Split, rows) -> OneVsRestClassifier:
    return OneVsRestClassifier(_base()).fit(split.X[rows], split.Y[rows])


def _learner(split: Split, seed: int, **settings) -> MultiLabelLearner:
    tags = range(split.Y.shape[1])
    learner = SplittingIndexLearner(_base(), classes=tags, random_state=seed, **settings)
    return MultiLabelLearner(learner)


def _random(split: Split, seed: int, method: str) -> dict:
    order, scores = np.random.default_rng([seed, 1]).permutation(len(split.X)), {}
    for budget in BUDGETS:
        rows = order[:budget]
        if method == RANDOM:
            model = _plain_fit(split, rows)
        else:
            Y = np.full(split.Y.shape, np.nan)
            Y[rows] = split.Y[rows]
            model = _learner(split, seed, max_queries=0).fit(split.X, Y)
        scores[budget] = split.f1(model.predict(split.X_test))
    return {"curves": {method: scores}}


def _peer(split: Split, seed: int, method: str) -> dict:
    """small-text's own classifier and strategy, from 20 random rows, in batches like ours."""
    strategy, scores = PEERS[method](), {}
    rows = np.random.default_rng([seed, 1]).permutation(len(split.X))[:20]
    tags, Y = np.arange(split.Y.shape[1]), sparse.csr_matrix(split.Y)
    hidden = small_text.SklearnDataset(split.X, sparse.csr_matrix(Y.shape, dtype=int), tags)
    while True:
        classifier = small_text.SklearnClassifier(_base(), len(tags), multi_label=True)
        classifier.fit(small_text.SklearnDataset(split.X[rows], Y[rows], tags))
        if len(rows) in BUDGETS:
            scores[len(rows)] = split.f1(classifier.model.predict(split.X_test))
        if len(rows) == BUDGETS[-1]:
            return {"curves": {method: scores}}
        size = min(max(10, len(rows) // 5), *(it - len(rows) for it in BUDGETS if it > len(rows)))
        rest = np.setdiff1d(np.arange(len(split.X)), rows)
        rows = np.append(rows, strategy.query(classifier, hidden, rest, rows, Y[rows], n=size))


def _ours(split: Split, seed: int, method: str) -> dict:
    """One run, read at each budget."""
    learner = _learner(split, seed, epsilon=1e-9)
    run = learner.start(split.X, prior=split.prior if method == WITH_PRIOR else None)
    curves: dict = {method: {}, PLAIN_FIT: {}} if method == OURS else {method: {}}
    while len(run.labels) < BUDGETS[-1]:
        rows = run.ask()[: min(it - len(run.labels) for it in BUDGETS if it > len(run.labels))]
        run.tell(rows, [np.flatnonzero(marks) for marks in split.Y[rows]])
        if len(run.labels) in BUDGETS:
            curves[method][len(run.labels)] = split.f1(run.finish().predict(split.X_test))
            if method == OURS:
                plain = _plain_fit(split, list(run.labels))
                curves[PLAIN_FIT][len(run.labels)] = split.f1(plain.predict(split.X_test))
    return {"curves": curves}


def _own_stop(split: Split, seed: int, method: str) -> dict:
    stopped = _learner(split, seed).fit(split.X, split.Y)
    ours = _learner(split, seed, max_queries=0).fit(split.X, split.Y)
    return {
        "share asked": stopped.n_queries_ / len(split.X),
        "at the stop": split.f1(stopped.predict(split.X_test))[0],
        "all rows, our final fit": split.f1(ours.predict(split.X_test))[0],
        "all rows, plain fit": split.f1(_plain_fit(split, slice(None)).predict(split.X_test))[0],
    }


_METHODS = {
    RANDOM: _random,
    OURS: _ours,
    WITH_PRIOR: _ours,
    STOP: _own_stop,
    CALIBRATED: _random,
    **dict.fromkeys(PEERS, _peer),
}


def _measure(folder: Path, name: str, seed: int, method: str, resume: bool) -> dict:
    path, split = _CACHE / f"tags-{name}-{seed}-{method}", _split(folder, name, seed)
    if (method == WITH_PRIOR and split.prior is None) or (method == STOP and name != _RUN_TO_STOP):
        return {}
    if not (resume and path.exists()):
        with (
            threadpool_limits(1),
            config_context(skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore"),  # about tags that have no example yet
        ):
            path.write_text(json.dumps(_METHODS[method](split, seed, method)))
    return json.loads(path.read_text())


def _mean(values: pd.Series) -> str:
    return f"{values.mean():.3f} ± {values.sem():.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has banking.csv, banking_tags.csv, emotions.csv")
    parser.add_argument("--resume", action="store_true", help="keep the runs of an earlier call")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    _CACHE.mkdir(exist_ok=True)
    points, stops = [], defaultdict(dict)
    for method, name, seed in product(_METHODS, ("banking", "emotions"), range(args.seeds)):
        result = _measure(args.folder, name, seed, method, args.resume)
        for shown, curve in result.pop("curves", {}).items():
            micro = {f"micro {budget}": f1[0] for budget, f1 in curve.items()}
            macro = {f"macro {budget}": f1[1] for budget, f1 in curve.items()}
            points.append({"data": name, "method": shown, **micro, **macro})
        stops[seed] |= result
    curves = pd.DataFrame(points).groupby(["data", "method"], sort=False).agg(_mean)
    harness.save(curves.reset_index().sort_values("data", kind="stable"), "tags")
    table = pd.DataFrame(stops.values())
    table["lost"] = table["all rows, our final fit"] - table["at the stop"]
    harness.save(pd.DataFrame([table.apply(_mean)]), "tags_stops")


if __name__ == "__main__":
    main()
