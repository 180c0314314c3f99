"""`python -m skactive`."""

import runpy
import sys


def test_the_demonstration_saves_labels_and_beats_random_sampling(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["skactive"])
    runpy.run_module("skactive", run_name="__main__")
    rows = [line.rsplit(maxsplit=3) for line in capsys.readouterr().out.splitlines()[-5:]]
    names = [row[0] for row in rows]
    counts, accuracies = [int(row[1]) for row in rows], [float(row[3]) for row in rows]
    assert names[0] == "all labels"
    assert names[1::2] == ["AgnosticSelectiveSampler", "SplittingIndexLearner"]
    for ours, random in [(1, 2), (3, 4)]:
        assert "random" in names[random]
        assert counts[ours] == counts[random] < counts[0] / 2
        assert accuracies[ours] > accuracies[random]
