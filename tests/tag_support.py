"""Rows with several tags, and someone who knows them."""

import numpy as np

from skactive import MultiLabelLearner, SplittingIndexLearner

TAGS = ["up", "east", "north", "rare"]  # not sorted, so that the order of the columns is tested


def tagged(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    return X, (X > [0, 0.5, 0.5, 1.8]).astype(int)


def named(Y):
    return [[tag for tag, mark in zip(TAGS, row, strict=True) if mark] for row in Y]


def tagger(base=None, **settings):
    return MultiLabelLearner(SplittingIndexLearner(base, random_state=0, **settings))


class Expert:
    def __init__(self, Y):
        self.Y, self.asked = Y, []

    def __call__(self, rows, sample_id):
        self.asked += list(map(int, sample_id))
        return named(self.Y[sample_id])


def tickets(path, n_rows):
    """Write a file of different texts without tags, and return each one's true tags."""
    rng, words = (
        np.random.default_rng(0),
        {"billing": "invoice", "delivery": "parcel", "urgent": "today"},
    )
    truth = {}
    for number in range(n_rows):
        tags = [tag for tag in words if rng.random() < 0.4]
        truth[" ".join(["hello my", *map(words.get, tags), f"case {number}"])] = tags
    path.write_text("\n".join(["text", *truth]))
    return truth
