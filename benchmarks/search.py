"""The labels that a plain search over delta pays for, beside one fit.

    python -m benchmarks.search [--seeds 3]

The oracle is a bare function that knows a row by its values. There is no store, there are no ids,
and the scorer is the default one.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.harness import save
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

GRID = {"delta": [0.01, 0.05, 0.2]}
N_FOLDS, SCORED_PER_FOLD = 3, 100


def pools(seed):
    yield "6,000 synthetic rows", make_classification(6000, n_informative=8, random_state=seed)
    yield (
        "3 classes, noisy",
        make_classification(
            6000,
            n_informative=8,
            n_classes=3,
            n_clusters_per_class=1,
            flip_y=0.05,
            random_state=seed,
        ),
    )
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(y))
    yield "digits", (X[order] / 16, y[order])


def measure(learner, X, y, seed):
    truth, asked = dict(zip(map(bytes, X), y, strict=True)), []

    def oracle(rows):
        asked.extend(map(bytes, rows))
        return [truth[bytes(row)] for row in rows]

    model = learner(LogisticRegression(max_iter=1000), oracle=oracle, random_state=seed)
    alone = model.fit(X)
    one_fit, accuracy = len(asked), np.mean(alone.transduction_ == y)
    asked.clear()
    search = GridSearchCV(model, GRID, cv=N_FOLDS).fit(X)
    return {
        "one fit": one_fit,
        "search": len(asked),
        "asked twice": len(asked) - len(set(asked)),
        "fits' worth": (len(asked) - N_FOLDS * SCORED_PER_FOLD) / one_fit,
        "accuracy, one fit": accuracy,
        "accuracy, search": np.mean(search.best_estimator_.transduction_ == y),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    with threadpool_limits(1):
        runs = pd.DataFrame(
            {"pool": name, "learner": learner.__name__, **measure(learner, X, y, seed)}
            for seed in range(parser.parse_args().seeds)
            for name, (X, y) in pools(seed)
            for learner in (AgnosticSelectiveSampler, SplittingIndexLearner)
        )
    groups = runs.groupby(["pool", "learner"], sort=False)
    table = groups.mean().assign(**{"worst run": groups["fits' worth"].max()})
    save(table.round(3).reset_index(), "search")


if __name__ == "__main__":
    main()
