"""Whether the intervals of `evaluate` hold, and what the predictions save on a class's share.

Run: python -m benchmarks.evaluation --help
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import binomtest, hypergeom
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.data import load
from benchmarks.harness import save
from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.audit import evaluate
from skactive.audit._bounds import Sample, most_hits
from skactive.audit._figures import ClassFigures

DELTA, MAX_ERROR = 0.05, 0.1
N_ROWS, N_GIVEN, N_RUNS, N_SHARE_RUNS = 3000, 60, 250, 20
ROWS = np.arange(N_ROWS)
POOL_ROWS = 1000
NEW_ROW_SEEDS = range(4, 8)  # The method was chosen on the first four.


def cases() -> Iterator[tuple[str, np.ndarray, np.ndarray, int, float]]:
    """Yield a name, the rows, their true classes, the sample's size and the share of skips.

    The model learns from the first rows. Most cases change the truth of the others.
    """
    rng = np.random.default_rng(0)

    def blobs(*shares: float) -> tuple[np.ndarray, np.ndarray]:
        y = np.where(ROWS < N_GIVEN, ROWS % len(shares), rng.choice(len(shares), N_ROWS, p=shares))
        return 3 * np.eye(len(shares))[y] + rng.normal(size=(N_ROWS, len(shares))), y

    X, y = blobs(0.5, 0.3, 0.2)
    is_later = ROWS >= N_GIVEN
    is_surest = is_later & (X.max(axis=1) > np.quantile(X.max(axis=1), 0.89))
    yield "a good model", X, y, 200, 0
    yield "a good model, 20 rows", X, y, 20, 0
    yield "a useless model", X, np.where(is_later, rng.permutation(y), y), 200, 0
    yield "the surest 11% are wrong", X, np.where(is_surest, (y + 1) % 3, y), 200, 0
    yield "an unknown class of 2%", X, np.where(is_later & (ROWS % 50 == 0), 3, y), 200, 0
    yield "10% skips, all wrong", X, np.where(is_later & (ROWS % 10 == 0), (y + 1) % 3, y), 200, 0.1
    yield "a class of 1%", *blobs(0.99, 0.01), 200, 0


def misses(X: np.ndarray, y: np.ndarray, n_samples: int, skipped_share: float) -> dict:
    """Return, for each kind of figure, the share of misses of the class that has the most."""
    answers = y.astype(object)
    if skipped_share:
        answers[ROWS % round(1 / skipped_share) == 0] = None
    model = AgnosticSelectiveSampler(
        GaussianNB(), oracle=lambda rows, sample_id: answers[sample_id], random_state=0
    )
    model = model.start(X, np.where(ROWS < N_GIVEN, y, None)).finish()
    predicted = model.predict(X)
    truths = {
        "shares": np.bincount(y) / N_ROWS,
        "precision": precision_score(y, predicted, average=None, zero_division=np.nan),
        "recall": recall_score(y, predicted, average=None),
    }
    f1, missed = f1_score(y, predicted, average=None), []
    for seed in range(N_RUNS):
        # Only the figures on new rows need the cross-validation, which takes most of the time.
        with patch("skactive.audit._evaluate._as_if_new", return_value=(predicted, ROWS[:0])):
            result = evaluate(model, X, n_samples=n_samples, sample_id=ROWS, random_state=seed)
        figures = [
            ("accuracy", 0, result.accuracy, np.mean(predicted == y)),
            ("macro F1", 0, result.macro_f1, f1[result.classes].mean()),
        ]
        for kind, truth in truths.items():
            figures += [(kind, k, each, truth[k]) for k, each in getattr(result, kind).items()]
        missed += [
            (kind, k, truth < each.low - 1e-9 or truth > each.high + 1e-9)
            for kind, k, each, truth in figures
        ]
        is_taken = result.confidence >= result.threshold(MAX_ERROR).confidence
        n_wrong = np.sum((predicted != y)[is_taken])
        missed.append(("threshold", 0, n_wrong > MAX_ERROR * is_taken.sum()))
    table = pd.DataFrame(missed, columns=["kind", "class", "missed"])
    rates = table.groupby(["kind", "class"], sort=False).missed.sum() / N_RUNS
    return rates.groupby("kind", sort=False).max().to_dict()


def coverage(args: argparse.Namespace) -> Iterator[dict]:
    for name, *case in cases():
        rates = misses(*case)
        yield {"Case": name} | {kind: f"{1 - rate:.1%}" for kind, rate in rates.items()}


def new_row_sets(cheap_labels: Path) -> Iterator[tuple]:
    stance = pd.read_csv(cheap_labels / "stance.csv")
    words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(stance.text)
    truth = stance.truth.to_numpy(dtype=str)
    yield "stance", LogisticRegression(C=10), words, truth, None
    yield (
        "stance, with a prior",
        LogisticRegression(C=10),
        words,
        truth,
        stance.suggested.to_numpy(),
    )
    for name, base in [
        ("phoneme", RandomForestClassifier(20)),
        ("spambase", LogisticRegression(max_iter=1000)),
        ("texture", KNeighborsClassifier()),
        ("optdigits", SVC(C=10)),
    ]:
        X, y = load(name)
        yield name, base, StandardScaler().fit_transform(X), y, None


def on_new_rows(base, X, y: np.ndarray, prior, share: float, seed: int) -> dict:
    """Label a share of a random pool, and compare `evaluate` with the rows outside the pool."""
    pool, held_out = np.split(np.random.default_rng(seed).permutation(len(y))[:5000], [POOL_ROWS])
    learner = (AgnosticSelectiveSampler, SplittingIndexLearner)[seed % 2]
    n_labels = round(share * POOL_ROWS)
    prior = None if prior is None else prior[pool]
    run = learner(base, max_queries=n_labels, random_state=seed).start(X[pool], prior=prior)
    while len(run.labels) < n_labels:
        if not len(rows := run.ask()):
            run.extend(n_labels - len(run.labels))
            if not len(rows := run.ask()):
                break
        run.tell(rows, y[pool][rows])
    model = run.finish()
    result = evaluate(model, X[pool], y[pool], random_state=seed)
    true, predicted = y[held_out], model.predict(X[held_out])
    accuracy, (estimate, low, high) = np.mean(predicted == true), result.accuracy_on_new_rows
    plain = binomtest(round(accuracy * result.n_samples), result.n_samples)
    by_class = [
        figures[k].low <= np.mean((true == predicted)[among == k]) <= figures[k].high
        for figures, among in [
            (result.precision_on_new_rows, predicted),
            (result.recall_on_new_rows, true),
        ]
        for k in np.intersect1d(among, result.classes)
    ]
    return {
        "Held out": accuracy,
        "On the pool": result.accuracy.estimate,
        "On new rows": estimate,
        "Holds": low <= accuracy <= high,
        "Holds, by class": np.mean(by_class),
        "Width": (high - low) / np.ptp(plain.proportion_ci(method="wilson")),
    }


def new_rows(args: argparse.Namespace) -> Iterator[dict]:
    sets, seeds = new_row_sets(args.cheap_labels), NEW_ROW_SEEDS
    runs = pd.DataFrame(
        {"Data": name, "Labelled": f"{share:.0%}"} | on_new_rows(*data, share, seed)
        for (name, *data), share, seed in product(sets, (0.1, 0.3, 0.8), seeds)
    )
    for name, group in [*runs.groupby("Data"), *runs.groupby("Labelled"), ("all", runs)]:
        means = group.mean(numeric_only=True).round(3).to_dict()
        holds = {"Holds": f"{group.Holds.sum()} of {len(group)}"}
        yield {"Runs": name} | means | holds | {"Widest": round(group.Width.max(), 2)}


def exact_counted_width(n_rows: int, sizes: np.ndarray, n: int) -> float:
    """Return the expected width of the exact interval from counting, as a mean over the classes."""
    found = np.arange(int(hypergeom.isf(1e-9, n_rows, sizes.max(), n)) + 1)
    widths = [
        most_hits(n_rows, n, k, DELTA / 2) + most_hits(n_rows, n, n - k, DELTA / 2) - n_rows
        for k in found.tolist()
    ]
    return np.mean(hypergeom.pmf(found, n_rows, sizes[:, None], n) @ widths) / n_rows


def matching_size(measure: Callable[[int], float], value: float, n_rows: int) -> float:
    """Return the size of a counted sample whose width or error is `value`."""
    sizes = np.geomspace(n_rows * 0.9, 50, 25).astype(int).tolist()
    return float(np.exp(np.interp(np.log(value), np.log([*map(measure, sizes)]), np.log(sizes))))


def share_intervals(
    probabilities: np.ndarray, is_given: np.ndarray, y: np.ndarray, n: int
) -> dict[str, list]:
    """Return each method's estimate and interval for every run and class, from the same samples."""
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    classes, predicted = np.arange(y.max() + 1), probabilities.argmax(axis=1)
    is_class = (y[:, None] == classes).astype(float)
    runs: dict[str, list] = {"evaluate": [], "ppi-python": []}
    for seed in range(N_SHARE_RUNS):
        drawn = np.random.default_rng(seed).choice(np.flatnonzero(~is_given), n, replace=False)
        is_drawn = np.isin(np.arange(len(y)), drawn)
        is_labelled = is_given | is_drawn
        # What `evaluate` does for the shares, without the time that its other figures take.
        sample = Sample(is_given, is_drawn, is_labelled, np.zeros_like(is_given))
        figures = ClassFigures(sample, predicted, np.where(is_labelled, y, -1), len(classes))
        runs["evaluate"].append([each.share(DELTA) for each in figures.classes])
        theirs = []
        for k in classes:
            data = is_class[drawn, k], probabilities[drawn, k], probabilities[~is_labelled, k]
            # Its tuning divides by zero for a class that the model has not met.
            weight = {} if probabilities[:, k].any() else {"lam": 0}
            limits = ppi_mean_ci(*data, alpha=DELTA, **weight)
            rates = np.ravel([ppi_mean_pointestimate(*data, **weight), *limits]).clip(0, 1)
            theirs.append((is_class[is_given, k].sum() + rates * np.sum(~is_given)) / len(y))
        runs["ppi-python"].append(theirs)
    return runs


def share_costs(runs: list, y: np.ndarray, n: int) -> dict[str, str]:
    n_rows, sizes = len(y), np.bincount(y)
    truth = sizes / n_rows

    def counted_error(n: int) -> float:
        return np.sqrt(np.mean(truth * (1 - truth)) * (n_rows - n) / (n_rows - 1) / n)

    estimate, low, high = np.transpose(runs, (2, 0, 1))
    width, error = np.mean(high - low), np.sqrt(np.mean((estimate - truth) ** 2))
    same_width = matching_size(partial(exact_counted_width, n_rows, sizes), width, n_rows)
    return {
        "Hold": f"{np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)):.1%}",
        "Width": f"{width:.4f}",
        "Labels, same width": f"{n / same_width:.2f}",
        "Labels, same error": f"{n / matching_size(counted_error, error, n_rows):.2f}",
    }


def shares(args: argparse.Namespace) -> Iterator[dict]:
    names = pd.read_csv(args.hwu64 / "train.csv")["category"]
    X, y = np.load(args.vectors)[: len(names)], np.unique(names, return_inverse=True)[1]
    models = {}
    for n_labels in (300, 800):
        base = LogisticRegression(C=30, max_iter=1000)
        model = SplittingIndexLearner(base, max_queries=n_labels, random_state=0).fit(X, y)
        probabilities = np.zeros((len(y), y.max() + 1))
        probabilities[:, model.classes_] = model.predict_proba(X)
        is_given = np.isin(np.arange(len(y)), model.queried_indices_)
        models[f"{model.n_queries_} labels"] = probabilities, is_given
    models["flawless"] = np.eye(y.max() + 1)[y], np.zeros(len(y), dtype=bool)
    for (name, (probabilities, is_given)), n in product(models.items(), (200, 1000)):
        for method, runs in share_intervals(probabilities, is_given, y, n).items():
            yield {"Model": name, "Sample": n, "Method": method} | share_costs(runs, y, n)


def main() -> None:
    tables = {table.__name__: table for table in (coverage, new_rows, shares)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--cheap-labels", type=Path, help="for new_rows: folder with stance.csv")
    parser.add_argument("--hwu64", type=Path, help="for shares: folder with train.csv")
    parser.add_argument(
        "--vectors", type=Path, help="for shares: .npy file with its all-MiniLM-L6-v2 vectors"
    )
    args = parser.parse_args()
    if args.table == "shares" and not (args.hwu64 and args.vectors):
        parser.error("shares needs --hwu64 and --vectors")
    if args.table == "new_rows" and not args.cheap_labels:
        parser.error("new_rows needs --cheap-labels")
    warnings.filterwarnings("ignore", "The class .* has only")
    save(pd.DataFrame(tables[args.table](args)), f"evaluation_{args.table}")


if __name__ == "__main__":
    main()
