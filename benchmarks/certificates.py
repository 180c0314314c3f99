"""What certificates cost on real data. Run: python -m benchmarks.certificates --help"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import certificates_peers as peers
from benchmarks.data import load, split
from benchmarks.harness import save
from skactive import AgnosticSelectiveSampler
from skactive.audit import certify_labels, certify_recall, verify_labels

DELTA, MAX_ERROR, MIN_RECALL = 0.05, 0.05, 0.95
N_CHECKS = 500
PAC_DRAWS = (100, 200, 300, 500, 1000, 2000, 3000, 5000)
LOGISTIC = LogisticRegression(max_iter=1000)
# Suite, data, base, max_error.
POOLS = [
    ("binary", "mushroom", SVC(), 0.02),
    ("binary", "penbased", SVC(), 0.02),
    ("binary", "twonorm", LOGISTIC, 0.02),
    ("multiclass", "segment", LOGISTIC, 0.02),
    ("binary", "spambase", LOGISTIC, 0.04),
    ("binary", "phoneme", SVC(), 0.04),
    ("noisy", "twonorm", LOGISTIC, 0.04),
]
# Data, the class to find, positives, rows.
HUNTS = [
    ("penbased", 1, 140, 9_389),
    ("penbased", 3, 300, 10_000),
    ("penbased", 6, 300, 10_000),
    ("penbased", 8, 500, 10_000),
    ("letter", 11, 300, 10_000),
    ("letter", 25, 700, 19_000),
]
INTENTS = {"identity": "identity", "exchange rates": "exchange_rate"}


def mean_and_error(shares: list[float]) -> str:
    return f"{100 * np.mean(shares):.1f} ± {100 * np.std(shares, ddof=1) / len(shares) ** 0.5:.1f}"


def spared_row(name: str, method: str, runs: list[tuple[float, float]]) -> dict:
    spared, errors = np.transpose(runs)
    return {
        "Data": name,
        "Method": method,
        "Spared, %": mean_and_error(spared),
        "Least": f"{100 * spared.min():.1f}",
        "Error left, %": f"{100 * errors.mean():.1f}",
        "False": f"{np.sum(errors > MAX_ERROR)} of {len(runs)}",
    }


def peer_runs(table: pd.DataFrame, peer: Callable, n_runs: int) -> Iterator[tuple[float, float]]:
    is_wrong, confidence = (table.suggested != table.truth).to_numpy(), table.confidence.to_numpy()
    for seed in range(n_runs):
        is_asked = peer(is_wrong, confidence, max_error=MAX_ERROR, delta=DELTA, seed=seed)
        yield np.mean(~is_asked), np.mean(is_wrong & ~is_asked)


def verify_runs(table: pd.DataFrame, n_runs: int, **options) -> Iterator[tuple[float, float]]:
    options |= {"confidence": table.confidence, "max_error": MAX_ERROR, "delta": DELTA}
    for seed in range(n_runs):
        result = verify_labels(table.suggested, table.truth, random_state=seed, **options)
        yield 1 - result.n_queries / len(table), np.mean(result.labels != table.truth)


def spared(args: argparse.Namespace) -> Iterator[dict]:
    for name, n_runs in (("stance", 100), ("imagenet", 40)):
        # imagenet.csv is sorted by the true class.
        table = pd.read_csv(args.cheap_labels / f"{name}.csv").sample(frac=1, random_state=0)
        pac = {
            n: list(peer_runs(table, partial(peers.pac_labeling, n_draws=n), 100))
            for n in PAC_DRAWS
        }
        best = max(pac, key=lambda n_draws: np.mean(pac[n_draws], axis=0)[0])
        yield spared_row(name, f"PAC labeling, {best} draws", pac[best])
        yield spared_row(name, "BARGAIN", list(peer_runs(table, peers.bargain, n_runs)))
        yield spared_row(name, "verify_labels", list(verify_runs(table, n_runs)))
        if "text" in table:
            X = TfidfVectorizer(sublinear_tf=True).fit_transform(table.text)
            runs = list(verify_runs(table, 12, X=X, estimator=LOGISTIC))
            yield spared_row(name, "verify_labels, with the text", runs)


def noisy_sets(folder: Path, cache: Path) -> Iterator[tuple]:
    for name in ("banking", "news"):
        table, path = pd.read_csv(folder / f"{name}.csv"), cache / f"noisy-{name}.npy"
        if not path.exists():
            from sentence_transformers import SentenceTransformer

            encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
            cache.mkdir(exist_ok=True)
            np.save(path, encoder.encode(list(table.text), normalize_embeddings=True))
        words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(table.text)
        labels = table.suggested.to_numpy(dtype=str), table.truth.to_numpy(dtype=str)
        yield f"{name}, vectors", np.load(path), *labels
        yield f"{name}, TF-IDF", words, *labels


def removed(args: argparse.Namespace) -> Iterator[dict]:
    base = LogisticRegression(C=10, max_iter=1000)
    for name, X, *labels in noisy_sets(args.noisy_labels, args.cache):
        runs = []
        for seed in range(3):  # The order of the rows decides the folds.
            order = np.random.default_rng(seed).permutation(X.shape[0])
            rows, (suggested, truth) = X[order], (each[order] for each in labels)
            is_wrong = suggested != truth
            ranking, predicted = peers.cleanlab_ranking(base, rows, suggested)
            found = is_wrong[ranking[:N_CHECKS]].sum()
            # At best, the base also relabels as many of the next rows as pays, in hindsight.
            gains = (is_wrong * 1 - (predicted != truth))[ranking[N_CHECKS:]]
            result = verify_labels(
                suggested, truth, X=rows, estimator=base, max_queries=N_CHECKS, random_state=seed
            )
            n_left = np.sum(result.labels != truth)
            runs.append(
                {
                    "Wrong": is_wrong.sum(),
                    "cleanlab: found": found,
                    "cleanlab: with relabelling": found + gains.cumsum().max(initial=0),
                    "Found": is_wrong[result.queried_indices].sum(),
                    "Removed": is_wrong.sum() - n_left,
                    "Error left, %": 100 * n_left / len(truth),
                    "Bound, %": 100 * result.error_bound,
                }
            )
        table = pd.DataFrame(runs)
        ratios = table.Removed / table["cleanlab: found"]
        means = table.mean().round().astype(int).to_dict()
        yield {"Data": name} | means | {"Ratio": f"{ratios.mean():.2f} ± {ratios.sem():.2f}"}


def cost(args: argparse.Namespace) -> Iterator[dict]:
    for suite, name, base, max_error in POOLS:
        runs = []
        for seed in range(5):
            X, y, _, _ = split(suite, name, seed)
            model = AgnosticSelectiveSampler(base, max_queries=200, random_state=seed).fit(X, y)
            result = certify_labels(model, X, y, max_error=max_error, random_state=seed)
            errors = np.mean(model.transduction_ != y), np.mean(result.labels != y)
            runs.append((*errors, (model.n_queries_ + result.n_queries) / len(y)))
        before, after, asked = np.transpose(runs)
        yield {
            "Data": f"{name} ({suite})",
            "Rows": len(y),
            "Base": type(base).__name__,
            "max_error": max_error,
            "Error before": f"{before.mean():.3f}",
            "Error after": f"{after.mean():.3f}",
            "Asked, %": mean_and_error(asked),
        }


def hunts(banking77: Path | None) -> Iterator[tuple]:
    for name, wanted, n_positives, n_rows in HUNTS:
        (X, y), rng = load(name), np.random.default_rng(0)
        positives, others = (
            rng.permutation(np.flatnonzero(is_in)) for is_in in (y == wanted, y != wanted)
        )
        rows = rng.permutation([*positives[:n_positives], *others[: n_rows - n_positives]])
        X = StandardScaler().fit_transform(X[rows])
        yield f"{name}, class {wanted}", SVC(C=10), X, y[rows] == wanted
    if banking77:
        table = pd.concat([pd.read_csv(banking77 / f"{part}.csv") for part in ("train", "test")])
        X = TfidfVectorizer(sublinear_tf=True).fit_transform(table.text)
        for name, part in INTENTS.items():
            y = table.category.str.contains(part).to_numpy(dtype=bool)
            yield f"BANKING77, {name}", LogisticRegression(C=20, max_iter=1000), X, y


def hunt_once(base, X, y: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """The rows that each method reads."""
    model = AgnosticSelectiveSampler(base, max_queries=100, random_state=seed).fit(X, y)
    result = certify_recall(model, X, y, pos_label=True, min_recall=MIN_RECALL, random_state=seed)
    return {
        "certify_recall": np.not_equal(result.known_labels, None),
        "100 negatives": peers.read_until_dry(base, X, y, model.queried_indices_, seed),
        "At random": peers.read_at_random(y, MIN_RECALL, DELTA, seed),
    }


def recall(args: argparse.Namespace) -> Iterator[dict]:
    for name, base, X, y in hunts(args.banking77):
        runs = [hunt_once(base, X, y, seed) for seed in range(3)]
        row = {"Data": name, "Positives": f"{y.sum()} of {len(y)}"}
        for method in runs[0]:
            row[f"{method}: read, %"] = mean_and_error([run[method].mean() for run in runs])
            n_short = sum(run[method][y].mean() < MIN_RECALL for run in runs)
            row[f"{method}: short"] = f"{n_short} of {len(runs)}"
        yield row


def main() -> None:
    tables = {table.__name__: table for table in (spared, removed, cost, recall)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument(
        "--cheap-labels",
        type=Path,
        help="for spared: folder with stance.csv and imagenet.csv from tijana-zrnic/pac-labels, "
        "with the columns truth, suggested and confidence, and text in the first",
    )
    parser.add_argument(
        "--noisy-labels",
        type=Path,
        help="for removed: folder with banking.csv and news.csv, with text, suggested and truth",
    )
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / ".cache")
    parser.add_argument(
        "--banking77", type=Path, help="for recall: folder with train.csv, test.csv"
    )
    args = parser.parse_args()
    if args.table == "spared" and args.cheap_labels is None:
        parser.error("spared needs --cheap-labels")
    if args.table == "removed" and args.noisy_labels is None:
        parser.error("removed needs --noisy-labels")
    warnings.filterwarnings("ignore", "The class .* has only")
    save(pd.DataFrame(tables[args.table](args)), f"certificates_{args.table}")


if __name__ == "__main__":
    main()
