"""The figures of `benchmarks.papers`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

IMAGES = Path(__file__).parents[1] / "doc" / "images"
BOUNDS = ("vc", "calibrated")


def _axes(rows, columns, height):
    figure = Figure(figsize=(10, height), layout="constrained")
    return figure, figure.subplots(rows, columns)


def _save(figure, name):
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"papers_{name}.png", dpi=80)


def mean_labels(runs, n_seen):
    return np.mean([np.searchsorted(run.asked, n_seen) for run in runs], axis=0)


def label_rates(runs):
    figure, axes = _axes(2, 2, 7)
    n_seen = np.linspace(0, 10_000, 201)
    for (problem, bound), streams in runs.items():
        if problem.panel == "d":
            continue
        ax = axes[BOUNDS.index(bound), "ab".index(problem.panel)]
        family, _, setting = problem.name.partition(", ")
        (line,) = ax.plot(n_seen, mean_labels(streams, n_seen), label=setting)
        if problem.paper:
            label = f"paper: {problem.paper:,}"
            ax.plot(n_seen[-1], problem.paper, "*", ms=12, color=line.get_color(), label=label)
        title = f'({problem.panel}) {family}, bound="{bound}"'
        ax.set(title=title, xlabel="rows seen", ylabel="labels asked")
    for ax in axes.flat:
        ax.legend(loc="upper left", fontsize=9)
    _save(figure, "label_rates")


def locations(runs, intervals, boxes):
    figure, axes = _axes(2, 2, 7.5)
    for bound, (line, plane) in zip(BOUNDS, axes, strict=True):
        x, bins = runs[intervals, bound][0].rows[:, 0], np.linspace(0, 1, 51)
        line.hist(x, bins, label=f"all {len(x):,} (paper: {intervals.paper:,})")
        line.hist(x[:400], bins, label="first 400")
        line.set(title=f'(c) intervals, bound="{bound}"', xlabel="x", ylabel="labels asked")
        line.margins(y=0.3)
        line.legend(loc="upper center", ncols=2, fontsize=9)
        rows = runs[boxes, bound][0].rows
        for part, marker, name in zip(
            np.split(rows, [200, 400]), "xvo", ("first", "next", "last"), strict=True
        ):
            if len(part):
                plane.plot(*part.T, marker, ms=4, mfc="none", label=f"{name} {len(part)}")
        plane.plot([0.15, 0.85, 0.85, 0.15, 0.15], [0.15, 0.15, 0.85, 0.85, 0.15], "k", lw=1)
        title = f'(d) boxes, bound="{bound}": {len(rows):,} (paper: {boxes.paper})'
        plane.set(title=title, aspect="equal")
        plane.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    _save(figure, "locations")


def growth(curves):
    figure, (loglog, by_log) = _axes(1, 2, 3.6)
    n_seen = np.geomspace(10, 1e6, 60)
    for name, runs in curves.items():
        labels = mean_labels(runs, n_seen)
        loglog.loglog(n_seen, labels, label=name)
        by_log.semilogx(n_seen, np.sqrt(labels))
    loglog.set(title="straight if polynomial", xlabel="rows seen", ylabel="labels asked")
    by_log.set(title="straight if log squared", xlabel="rows seen", ylabel="root of labels asked")
    loglog.legend(fontsize=9)
    _save(figure, "growth")


def splitting(table):
    figure, axes = _axes(1, 2, 3.6)
    references = {"thresholds": "log2(1 / epsilon) + 3", "arcs": "1 / epsilon"}
    for ax, (name, reference) in zip(axes, references.items(), strict=True):
        rows = table[table["problem"] == name]
        ax.plot(1 / rows["epsilon"], rows["labels_max"], "o-", label="most labels in a run")
        ax.plot(1 / rows["epsilon"], rows["reference"], "k--", label=reference)
        ax.set(title=name, xlabel="1 / epsilon", ylabel="labels asked", ylim=(0, None))
        ax.legend(fontsize=9)
    axes[0].set_xscale("log")
    _save(figure, "splitting")
