"""All 77 intents of BANKING77. Run: python -m benchmarks.intents FOLDER"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.data import split_banking77
from benchmarks.harness import BASES, save
from benchmarks.labels import LEARNERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="folder with train.csv and test.csv")
    X, y, X_test, y_test = split_banking77(parser.parse_args().folder, "all77", seed=0)
    base, order = BASES["logistic"](0), np.random.default_rng(0).permutation(len(y))
    models = {name: learner(base, random_state=0) for name, learner in LEARNERS.items()}
    rows = []
    for name, model in {"all labels": BASES["logistic"](0), **models}.items():
        start = time.process_time()
        accuracy = model.fit(X, y).score(X_test, y_test)
        elapsed = time.process_time() - start
        at_random = order[: getattr(model, "n_queries_", len(y))]
        random = BASES["logistic"](0).fit(X[at_random], y[at_random]).score(X_test, y_test)
        rows.append((name, len(at_random), accuracy, random, round(elapsed)))
    table = pd.DataFrame(
        rows, columns=["learner", "labels", "accuracy", "at random", "CPU seconds"]
    )
    table.insert(3, "loss", table["accuracy"][0] - table["accuracy"])
    save(table.round(4), "intents")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
