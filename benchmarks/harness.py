"""What the label-count benchmarks share: bases, tasks, options and result files."""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import data

RESULTS = Path(__file__).parent / "results"
CACHE = Path(__file__).parent / ".cache"
N_SEEDS = 5
# Bases that take several times as long get fewer splits, unless --seeds says otherwise.
_FEWER_SEEDS = {"SVC": 2, "forest of 50": 2}
INTENTS = ("banking77", "hwu64")

BASES = {
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
    "SVC": lambda seed: SVC(),
    "forest": lambda seed: RandomForestClassifier(random_state=seed),
    "forest of 50": lambda seed: RandomForestClassifier(50, random_state=seed),
    "neighbours": lambda seed: KNeighborsClassifier(),
    "naive Bayes": lambda seed: GaussianNB(),
    "boosting": lambda seed: HistGradientBoostingClassifier(random_state=seed),
    "logistic, C=30": lambda seed: LogisticRegression(C=30, max_iter=1000),
    "logistic, C=20": lambda seed: LogisticRegression(C=20, max_iter=1000),
}


class Task(NamedTuple):
    """One method on one split. The intents' suites are "vectors" and "TF-IDF"."""

    suite: str
    base: str
    name: str
    seed: int
    method: str

    def estimator(self):
        return BASES[self.base](self.seed)


def options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--banking77", type=Path, help="folder with train.csv and test.csv")
    parser.add_argument("--hwu64", type=Path, help="the same for HWU64")
    parser.add_argument("--seeds", type=int, help="runs of each case, for a shorter benchmark")
    parser.add_argument("--bases", nargs="+", choices=BASES, default=list(BASES))
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--resume", action="store_true", help="keep the runs of an earlier call")
    return parser.parse_args()


def tasks(suite: str, base: str, methods: Iterable[str], args: argparse.Namespace) -> list[Task]:
    if base not in args.bases:
        return []
    names = data.SUITES.get(suite) or [name for name in INTENTS if getattr(args, name)]
    return [
        Task(suite, base, name, seed, method)
        for name in names
        if not (base == "logistic" and name in data.NOT_LINEAR)
        for seed in range(args.seeds or _FEWER_SEEDS.get(base, N_SEEDS))
        for method in methods
    ]


def run(measure: Callable, todo: list[Task], args: argparse.Namespace) -> pd.DataFrame:
    """One row per task, with what `measure(task, split)` returns."""
    CACHE.mkdir(exist_ok=True)
    calls = (delayed(_run_one)(measure, task, args) for task in todo)
    return pd.DataFrame(Parallel(n_jobs=args.jobs, verbose=1)(calls))


def _run_one(measure: Callable, task: Task, args: argparse.Namespace) -> dict:
    path = CACHE / "-".join([measure.__name__, *map(str, task)])
    if not (args.resume and path.exists()):
        folder = getattr(args, task.name, None)
        with threadpool_limits(1), config_context(skip_parameter_validation=True):
            result = measure(task, _split(task.suite, task.name, task.seed, folder))
        path.write_text(json.dumps(result))
    return {**task._asdict(), **json.loads(path.read_text())}


@lru_cache(maxsize=1)
def _split(suite: str, name: str, seed: int, folder: Path | None) -> data.Split:
    if suite in data.SUITES:
        return data.split(suite, name, seed)
    if suite == "corner":
        return data.corner(seed)
    return data.split_intents(name, folder, suite, CACHE)


def fit_on(task: Task, split: data.Split, rows):
    """The base fitted to these rows of the pool; a constant if they are of one class."""
    y = split.y_pool[rows]
    return (task.estimator() if len(set(y)) > 1 else DummyClassifier()).fit(split.X_pool[rows], y)


def with_error(values: pd.Series) -> str:
    """The mean and its standard error; nothing if there are no values."""
    return f"{values.mean():+.2f} ± {values.sem():.2f}" if len(values) else ""


def save(table: pd.DataFrame, name: str, *, show: bool = True) -> None:
    table.to_csv(RESULTS / f"{name}.csv", index=False)
    if show:
        print(f"\n{name}\n{table.to_string(index=False)}")
