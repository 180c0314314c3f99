"""Screening abstracts for a systematic review, beside ASReview's default model.

The reviews are from asreview/systematic-review-datasets. Each file needs the columns title,
abstract and included.

Run: python -m benchmarks.reviews --help
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.certificates import MIN_RECALL, mean_and_error
from benchmarks.harness import RESULTS, save
from skactive import SplittingIndexLearner
from skactive.app._features.encoders import TextEncoder
from skactive.audit import certify_recall

SEEDS = range(5)
# Each review's subject, in one sentence that was written before any run.
SOUGHT = {
    "kitchenham": "A systematic literature review of research in software engineering.",
    "bannach_brown": "An experiment on an animal model of depression in rats or mice.",
}
BASE = LogisticRegression(C=20, max_iter=1000)


class Review:
    """One review. Each method returns the rows in the order in which it reads them."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.path, self.python = args.reviews / f"{name}.csv", args.asreview_python
        table = pd.read_csv(self.path).fillna("")
        self.y = table.pop("included").to_numpy()
        self.n_wanted = int(np.ceil(MIN_RECALL * self.y.sum()))
        encoder = TextEncoder()
        self.X = encoder.fit_transform(table)
        sentence = encoder.transform(pd.DataFrame({"title": [SOUGHT[name]], "abstract": [""]}))
        self.similarity = (self.X @ sentence.T).toarray().ravel()

    def examples(self, seed: int) -> list[int]:
        """Return one relevant and one irrelevant row to start from."""
        rng = np.random.default_rng(seed)
        return [int(rng.choice(np.flatnonzero(self.y == label))) for label in (1, 0)]

    def asreview(self, seed: int) -> list[int]:
        script = Path(__file__).with_name("reviews_asreview.py")
        arguments = map(str, [self.path.absolute(), self.n_wanted, *self.examples(seed)])
        command = [self.python.absolute(), script.absolute(), *arguments]
        with TemporaryDirectory() as folder:  # it leaves a file where it runs
            return json.loads(subprocess.check_output(command, cwd=folder))

    def from_examples(self, seed: int) -> list[int]:
        known, examples = np.full(len(self.y), None), self.examples(seed)
        known[examples] = self.y[examples]
        model = SplittingIndexLearner(BASE, random_state=seed).start(self.X, known).finish()
        return examples + self._certify(model, seed)

    def from_sentence(self, seed: int) -> list[int]:
        prior = np.column_stack([np.full(len(self.y), self.similarity.mean()), self.similarity])
        model = SplittingIndexLearner(BASE, classes=[0, 1], max_queries=0, random_state=seed)
        return self._certify(model.fit(self.X, self.y, prior=prior), seed)

    def sentence_alone(self, seed: int) -> list[int]:
        return np.lexsort(
            (np.random.default_rng(seed).random(len(self.y)), -self.similarity)
        ).tolist()

    def _certify(self, model: SplittingIndexLearner, seed: int) -> list[int]:
        options = {"pos_label": 1, "min_recall": MIN_RECALL, "random_state": seed}
        return certify_recall(model, self.X, self.y, **options).queried_indices.tolist()


METHODS = {
    ("ASReview", "examples"): Review.asreview,
    ("certify_recall", "examples"): Review.from_examples,
    ("certify_recall", "sentence"): Review.from_sentence,
    ("no learning", "sentence"): Review.sentence_alone,
}


def rows(args: argparse.Namespace) -> Iterator[dict]:
    for name in SOUGHT:
        review = Review(name, args)
        y, title = review.y, f"{name}, {review.y.sum()} of {len(review.y):,}"
        for (method, start), screen in METHODS.items():
            if method == "ASReview" and args.asreview_python is None:
                earlier = pd.read_csv(RESULTS / "reviews.csv", keep_default_na=False)
                yield earlier.query("Review == @title and Method == @method").iloc[0].to_dict()
                continue
            orders = [screen(review, seed) for seed in SEEDS]
            found = [np.cumsum(y[order]) for order in orders]
            # A run that ends short of the recall counts as having read everything.
            n_read = [np.searchsorted(each, review.n_wanted) + 1 for each in found]
            shares = [
                n / len(y) if n <= len(each) else 1 for n, each in zip(n_read, found, strict=True)
            ]
            certified = mean_and_error([len(order) / len(y) for order in orders])
            yield {
                "Review": title,
                "Method": method,
                "Start": start,
                "Read until 95% are found, %": mean_and_error(shares),
                "Read until that is certain, %": certified if method == "certify_recall" else "",
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=Path, required=True, help="folder with the CSV files")
    parser.add_argument(
        "--asreview-python", type=Path, help="one that has asreview; without it, its rows are kept"
    )
    save(pd.DataFrame(rows(parser.parse_args())), "reviews")


if __name__ == "__main__":
    main()
