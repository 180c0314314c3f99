"""A demonstration: label scikit-learn's digits through a callback, with both learners."""

from argparse import Namespace

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

_LEARNERS = AgnosticSelectiveSampler, SplittingIndexLearner
# One test set of this size moves an accuracy by a point, which is as much as the methods differ.
_N_SPLITS = 3
_RANDOM_DRAWS = 2


def demonstrate(options: Namespace) -> None:
    print(f"Digits, with logistic regression: means over {_N_SPLITS} splits into pool and test\n")
    print(f"{'':<28}{'labels':>7}{'share':>7}{'accuracy':>10}", flush=True)
    methods = ["all labels"]
    for learner in _LEARNERS:
        methods += [learner.__name__, "  as many random labels"]
    means = np.mean([_compare(seed) for seed in range(_N_SPLITS)], axis=0)
    for method, (n_labels, accuracy) in zip(methods, means, strict=True):
        print(f"{method:<28}{n_labels:>7.0f}{n_labels / means[0, 0]:>7.0%}{accuracy:>10.3f}")


def _compare(seed: int) -> list[tuple[int, float]]:
    """Return the labels and the test accuracy of each method, on one split."""
    X, y = load_digits(return_X_y=True)
    pool, X_test, truth, y_test = train_test_split(X / 16, y, test_size=0.3, random_state=seed)
    base, rng = LogisticRegression(C=10, max_iter=1000), np.random.default_rng(seed)

    def accuracy_with(n_labels: int) -> float:
        rows = rng.permutation(len(pool))[:n_labels]
        return clone(base).fit(pool[rows], truth[rows]).score(X_test, y_test)

    results = [(len(pool), accuracy_with(len(pool)))]
    for learner in _LEARNERS:
        model = learner(base, oracle=lambda rows, sample_id: truth[sample_id], random_state=seed)
        n_labels = model.fit(pool, sample_id=np.arange(len(pool))).n_queries_
        at_random = np.mean([accuracy_with(n_labels) for _ in range(_RANDOM_DRAWS)])
        results += [(n_labels, model.score(X_test, y_test)), (n_labels, float(at_random))]
    return results
