"""Whether certificates hold, and what they cost. Run: python -m benchmarks.certificates"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.data import split
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.audit import certify_labels, estimate_error

RESULTS = Path(__file__).parent / "results"
DELTA = 0.05
SEEDS = range(5)
AUDITS_PER_FIT = 10

# Suite, data, base, max_error. Errors near or above max_error are where a promise can break.
PROMISES = [
    ("binary", "twonorm", "logistic", LogisticRegression(), 0.01),
    ("binary", "spambase", "logistic", LogisticRegression(max_iter=1000), 0.05),
    ("noisy", "twonorm", "logistic", LogisticRegression(), 0.1),
    ("multiclass", "segment", "logistic", LogisticRegression(max_iter=1000), 0.02),
    ("binary", "phoneme", "one split (bad)", DecisionTreeClassifier(max_depth=1), 0.05),
    ("binary", "banana", "constant (bad)", DummyClassifier(), 0.02),
]


def audit_runs(suite: str, name: str, base, max_error: float) -> Iterator[dict]:
    for seed in SEEDS:
        X, y, _, _ = split(suite, name, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the bad bases are bad on purpose
            model = AgnosticSelectiveSampler(base, max_queries=200, random_state=seed).fit(X, y)
        before = np.mean(model.transduction_ != y)
        for audit in range(AUDITS_PER_FIT):
            options = {"delta": DELTA, "random_state": 1000 * (seed + 1) + audit}
            certificate = certify_labels(model, X, y, max_error=max_error, **options)
            estimate = estimate_error(model, X, y, **options)
            after = np.mean(certificate.labels != y)
            yield {
                "before": before,
                "after": after,
                "asked": (model.n_queries_ + certificate.n_queries) / len(y),
                "failed": after > certificate.error_bound,
                "missed": not estimate.low <= before <= estimate.high,
            }


def promise_table() -> pd.DataFrame:
    rows = []
    for suite, name, base_name, base, max_error in PROMISES:
        runs = pd.DataFrame(audit_runs(suite, name, base, max_error))
        rows.append(
            {
                "Data": f"{name} ({suite})",
                "Base": base_name,
                "max_error": max_error,
                "Error before": f"{runs.before.mean():.3f}",
                "Error after": f"{runs.after.mean():.3f}",
                "Pool asked": f"{runs.asked.mean():.0%}",
                "Runs": len(runs),
                "Failed certificates": runs.failed.sum(),
                "Missed intervals": runs.missed.sum(),
            }
        )
    counts = ("Runs", "Failed certificates", "Missed intervals")
    total = {"Data": "all"} | {column: sum(row[column] for row in rows) for column in counts}
    return pd.DataFrame([*rows, total])


def cost_runs(name: str, learner: type) -> Iterator[dict]:
    for seed in SEEDS:
        X, y, _, _ = split("binary", name, seed)
        model = learner(SVC(), random_state=seed).fit(X, y)
        certificate = certify_labels(model, X, y, max_error=0.02, delta=DELTA, random_state=seed)
        yield {
            "learning": model.n_queries_ / len(y),
            "certifying": certificate.n_queries / len(y),
            "error": np.mean(certificate.labels != y),
        }


def cost_table() -> pd.DataFrame:
    rows = []
    for name in ("mushroom", "twonorm", "penbased"):
        for learner in (AgnosticSelectiveSampler, SplittingIndexLearner):
            runs = pd.DataFrame(cost_runs(name, learner))
            together = runs.learning + runs.certifying
            rows.append(
                {
                    "Data": name,
                    "Learner": learner.__name__,
                    "Learning": f"{runs.learning.mean():.1%}",
                    "Certifying": f"{runs.certifying.mean():.1%}",
                    "Together": f"{together.mean():.1%}",
                    "Together, worst seed": f"{together.max():.1%}",
                    "Error, worst seed": f"{runs.error.max():.4f}",
                }
            )
    return pd.DataFrame(rows)


def main() -> None:
    RESULTS.mkdir(exist_ok=True)
    for name, measure in (("cost", cost_table), ("promise", promise_table)):
        table = measure()
        table.to_csv(RESULTS / f"certificates_{name}.csv", index=False)
        print(table.to_string(index=False, na_rep=""), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
