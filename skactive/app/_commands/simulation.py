"""How many labels would have been enough, for a file that has them all."""

from argparse import Namespace

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit

from skactive.app._features.features import pick_features
from skactive.app._files.data import Data
from skactive.app._terminal import counted, progress, say
from skactive.model_selection import label_curve

_N_RUNS = 3
_TEST_SHARE = 0.25
_N_BUDGETS = 14
_FEWEST_ROWS = 20
_MOST_ROWS = 20_000
_ENOUGH = 0.01
_STOPS_FIRST = "more than it asks for by itself; label on after the stop, or use the sampler"


def simulate(options: Namespace) -> None:
    data = Data(options)
    # Each id once: copies of a row on both sides of a split would flatter the model.
    labelled = np.flatnonzero(pd.notna(data.known))
    rows = np.sort(labelled[np.unique(data.keys[labelled], return_index=True)[1]])
    if len(rows) < _FEWEST_ROWS or len(set(data.known[rows])) < 2:
        raise ValueError(
            f"A simulation needs {_FEWEST_ROWS} different rows with a label, and two classes. "
            f"{options.label_column!r} labels {len(rows)}, in {len(set(data.known[rows]))}."
        )
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    y = data.known[rows].astype(str)
    say(f"Using {counted(len(rows), 'different labelled row')}, in {len(set(y))} classes.")
    X, learner, *_ = pick_features(data, rows, options)
    splits = list(ShuffleSplit(_N_RUNS, test_size=_TEST_SHARE, random_state=0).split(y))
    budgets = np.unique(np.geomspace(10, len(splits[0][0]), _N_BUDGETS).round().astype(int))
    with progress("Simulating"):
        curve = label_curve(learner, X, y, budgets=budgets, cv=splits, random_state=0)
    asked, active, random = (each.mean(axis=1) for each in curve[1:])
    say("")
    say(f"Accuracy on a quarter of the rows, set aside; mean and range of {_N_RUNS} runs:")
    say(f"{'labels':>8}  {'skactive':<24}random sampling")
    for step, budget in enumerate(curve.budgets):
        has_stopped = (curve.n_queries[step] < budget).all()
        ours = "stopped" if has_stopped else _spread(curve.scores[step])
        say(f"{budget:>8,}  {ours:<24}{_spread(curve.random_scores[step])}")
    say("")
    say(f"With all {curve.budgets[-1]:,} labels: {random[-1]:.1%}. Enough to come within a point:")
    for name, labels, scores in [("skactive", asked, active), ("random", curve.budgets, random)]:
        reached = labels[scores >= random[-1] - _ENOUGH]
        say(f"  {name:<10}" + (f"{reached[0]:,.0f} labels" if len(reached) else _STOPS_FIRST))
    say(f"Left to itself, skactive stops after {asked[-1]:,.0f} labels, at {active[-1]:.1%}.")
    if len(matching := curve.budgets[random >= active[-1]]):
        say(f"Random sampling gets there with {matching[0]:,} labels.")


def _spread(scores: np.ndarray) -> str:
    return f"{scores.mean():.1%} ({scores.min():.0%} to {scores.max():.0%})"
