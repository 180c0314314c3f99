"""Screen one review with ASReview's default model, and print the rows in the order read.

`benchmarks.reviews` runs this file with a Python that has the asreview package.
Arguments: the review's CSV file, the number of relevant rows to find, and the rows to start from.
"""

import json
import sys

import pandas as pd
from asreview import ActiveLearningCycle, Simulate
from asreview.models.models import get_ai_config


class Found:
    def __init__(self, n_relevant: int) -> None:
        self.n_relevant = n_relevant

    def stop(self, results: pd.DataFrame, labels) -> bool:
        return results["label"].sum() >= self.n_relevant


def main() -> None:
    path, n_relevant, *start = sys.argv[1:]
    table = pd.read_csv(path).fillna("")
    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    labels = table.pop("included").to_numpy()
    review = Simulate(table, labels, cycle, stopper=Found(int(n_relevant)), print_progress=False)
    review.label([int(row) for row in start])
    review.review()
    print(json.dumps(review._results["record_id"].astype(int).tolist()))


if __name__ == "__main__":
    main()
