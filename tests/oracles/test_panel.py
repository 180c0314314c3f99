import io
import itertools
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from panel_support import Failing, bought, label_all, labelers
from scipy import stats
from support import Expert, blobs, by_sign, never, notes

from skactive import PENDING, StopLabeling
from skactive._utils import dawid_skene
from skactive._utils.dawid_skene import Reliabilities
from skactive.oracles import BrowserOracle, ConsoleOracle, PanelOracle

FIVE = {"a": 0.6, "b": 0.25, "c": 0.85, "d": 0.9, "e": 0.45}
THREE = {"ann": 0.9, "bo": 0.8, "cy": 0.6}


@pytest.mark.parametrize("n_classes", [2, pytest.param(4, marks=pytest.mark.slow), 77])
def test_it_matches_a_vote_of_five_from_three_answers_a_row(n_classes):
    truth, members = labelers(FIVE, n_classes)
    panel = PanelOracle(members)
    accuracy = np.mean(label_all(panel, len(truth)) == truth)
    vote = stats.mode([member.y for member in members.values()]).mode
    assert accuracy >= np.mean(vote == truth)

    report = panel.report()
    assert report.n_answers == {name: len(ids) for name, ids in bought(members).items()}
    assert sum(report.n_answers.values()) <= 3 * len(truth)
    right = {name: np.mean((each.y == truth)[each.asked]) for name, each in members.items()}
    assert report.reliability == pytest.approx(right, abs=0.1)


@pytest.mark.slow
def test_the_confidence_is_near_the_share_of_right_labels():
    def excess(seed):
        truth, members = labelers(FIVE, 4, seed=seed)
        panel = PanelOracle(members)
        label_all(panel, len(truth))
        report = panel.report()
        return np.mean(list(report.confidence.values()) - (list(report.labels.values()) == truth))

    assert abs(np.mean([excess(seed) for seed in range(4)])) < 0.05


def test_always_naming_the_common_class_earns_no_trust():
    truth, members = labelers(THREE, 2, n=600, shares=[0.85, 0.15])
    members = {"lazy": Expert(np.zeros_like(truth)), **members}
    labels = np.array(label_all(PanelOracle(members), len(truth)))
    assert labels[truth == 1].mean() > 0.6
    assert len(members["lazy"].asked) < len(members["ann"].asked)


def test_someone_who_swaps_two_classes_is_read_rightly():
    truth, members = labelers(THREE, 3)
    members["swapper"] = Expert(np.array([1, 0, 2])[truth])
    panel = PanelOracle(members)
    label_all(panel, len(truth))
    assert np.mean(list(panel.report().labels.values()) == truth) > 0.97
    assert panel.report().reliability["swapper"] < 0.45


def test_members_show_each_other_which_classes_look_alike(monkeypatch):
    truth, members = labelers(FIVE, 10, n=600)
    rng = np.random.default_rng(1)
    for member in members.values():
        slips = (member.y != truth) & (rng.random(len(truth)) < 0.6)
        member.y[slips] = (truth[slips] + 1) % 10

    def accuracy():
        return np.mean(label_all(PanelOracle(members), len(truth)) == truth)

    shared = accuracy()
    monkeypatch.setattr(dawid_skene, "_with_look_alikes", lambda plain, seen: plain)
    assert shared > accuracy()


def test_the_simulated_gain_is_the_exact_one():
    rng = np.random.default_rng(0)
    confusion = rng.dirichlet(np.ones(3), size=(2, 3)) / 2 + np.eye(3) / 2
    posterior = np.array([0.2, 0.55, 0.25])
    outcomes = itertools.product(range(3), repeat=2)
    after = sum((posterior * confusion[0, :, u] * confusion[1, :, v]).max() for u, v in outcomes)
    gain = Reliabilities(np.full(3, 1 / 3), confusion).gain(posterior, [0, 1])
    assert gain == pytest.approx(after - posterior.max(), rel=0.15)


def test_a_larger_tolerance_buys_fewer_answers_and_none_buys_all():
    def cost(tolerance):
        _, members = labelers(THREE, 4, n=200)
        label_all(PanelOracle(members, tolerance=tolerance), 200)
        return sum(map(len, bought(members).values()))

    assert cost(0.3) < cost(0.01) < cost(0) == 600


def test_the_size_of_the_batches_changes_nothing():
    def run(batch):
        _, members = labelers(THREE, 4, n=120)
        return label_all(PanelOracle(members), 120, batch), bought(members)

    assert run(1) == run(7) == run(120)


def test_a_skip_passes_the_row_on_and_only_everyone_skipping_is_a_skip():
    truth = np.arange(150) % 3
    ann, bo = truth.astype(object), truth.astype(float)
    ann[::2], bo[::5] = None, np.nan
    members = {"ann": Expert(ann), "bo": Expert(bo), "away": Expert([None] * 150)}
    panel = PanelOracle(members)
    assert label_all(panel, 150) == [None if row % 10 == 0 else row % 3 for row in range(150)]
    assert panel.report().disputed == {}
    assert np.isnan(panel.report().reliability["away"])
    assert "away: no label yet" in str(panel.report())


@pytest.mark.parametrize("error", [TimeoutError(), KeyboardInterrupt(), StopLabeling()])
@pytest.mark.parametrize("nth", [1, 15])
def test_after_a_member_fails_nothing_is_lost_or_bought_twice(error, nth):
    _, unbroken = labelers(THREE, 4, n=120)
    expected = label_all(PanelOracle(unbroken), 120)
    _, members = labelers(THREE, 4, n=120)
    panel = PanelOracle(members | {"bo": Failing(members["bo"], nth, error)})
    with pytest.raises(type(error)) as caught:
        label_all(panel, 120)
    assert "'bo'" in notes(caught)
    assert label_all(panel, 120) == expected
    assert bought(members) == bought(unbroken)


def test_quitting_hands_over_the_rows_that_are_settled():
    def tired(rows):
        for row in rows:
            if row == 3:
                raise StopLabeling
            yield "even" if row % 2 == 0 else "odd"

    panel = PanelOracle({"ann": lambda rows: [["even", "odd"][r % 2] for r in rows], "bo": tired})
    with pytest.raises(StopLabeling) as caught:
        panel(list(range(6)))
    assert caught.value.labels == ["even", "odd", "even"]


@pytest.mark.parametrize(("bad", "message"), [(0.5, "continuous"), ("1", "cannot be mixed")])
def test_one_unusable_answer_costs_no_other(bad, message):
    ann, bo = Expert([0, 1] * 20), Expert(np.array([0, 1] * 19 + [bad, 1], dtype=object))
    panel = PanelOracle({"ann": ann, "bo": bo}, tolerance=0)
    with pytest.raises(ValueError, match=message) as caught:
        label_all(panel, 40)
    assert "id 38" in str(caught.value)
    bo.y[38] = 0
    assert label_all(panel, 40) == [0, 1] * 20
    assert sorted(ann.asked) == list(range(40))
    assert sorted(bo.asked) == sorted([*range(40), 38])


def test_the_wrong_number_of_answers_is_not_used():
    panel = PanelOracle({"ann": lambda rows: [0] * (len(rows) + 1), "bo": never})
    with pytest.raises(ValueError, match="one label") as caught:
        panel(["a"])
    assert "[0, 0]" in notes(caught)
    with pytest.raises(ValueError, match="no answers"):
        panel.report()


def test_rows_without_ids_never_inherit_the_answers_of_a_broken_batch():
    def echo(rows):
        return [0.5 if row == 9 else row for row in rows]

    panel = PanelOracle({"ann": echo, "bo": echo})
    panel([0, 1] * 15)
    with pytest.raises(ValueError, match="continuous"):
        panel([9, 0, 0])
    assert panel([1, 1, 1]) == [1, 1, 1]


def test_members_get_the_rows_as_given_and_a_repeated_id_once():
    ann, bo = Expert(["x", "y"]), Expert(["x", "y"])
    frame = pd.DataFrame({"text": ["b", "a", "b"]}, index=[7, 8, 9])
    assert PanelOracle({"ann": ann, "bo": bo})(frame, sample_id=[1, 0, 1]) == ["y", "x", "y"]
    assert pd.concat(ann.rows).equals(frame.iloc[:2])
    assert bo.asked == [1, 0]


def test_the_report_lists_disputes_from_the_least_sure_and_prints_only_text():
    said = {"ann": "aabbaa", "bo": "aabbab", "cy\x1b": "aabbbc"}
    panel = PanelOracle({name: Expert(list(each)) for name, each in said.items()}, tolerance=0)
    label_all(panel, 6)
    report = pickle.loads(pickle.dumps(panel)).report()
    assert list(report.disputed) == [5, 4]
    assert report.disputed[4] == {"ann": "a", "bo": "a", "cy\x1b": "b"}
    assert "6 rows from 18 answers" in str(report)
    assert "Disputed rows: 2." in str(report)
    assert "\x1b" not in str(report)


def test_at_a_console_undo_changes_the_verdict_of_an_earlier_row(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("ham\nundo\nspam\nham\n"))
    members = {"ann": ConsoleOracle(["ham", "spam"]), "bo": lambda rows: [None] * len(rows)}
    assert PanelOracle(members)(["a", "b"], sample_id=[1, 2]) == ["spam", "ham"]
    assert "--- id 1, for ann ---" in capsys.readouterr().out


def test_a_console_with_a_call_of_its_own_keeps_the_answers_before_an_error(monkeypatch):
    class Interrupted(ConsoleOracle):
        def __call__(self, X, sample_id=None):
            if 39 in sample_id:
                super().__call__(X[:-1], sample_id[:-1])
                raise KeyboardInterrupt
            return super().__call__(X, sample_id)

    monkeypatch.setattr(sys, "stdin", io.StringIO("0\n" * 39))
    panel = PanelOracle({"ann": Interrupted([0, 1]), "bo": Expert([0] * 40)}, tolerance=0)
    with pytest.raises(KeyboardInterrupt):
        label_all(panel, 40)
    assert panel.report().n_answers["ann"] == 39


def test_a_member_whose_answer_is_pending_is_asked_once():
    replies = iter([[PENDING]])
    panel = PanelOracle({"ann": lambda rows: next(replies), "bo": never})
    with pytest.raises(ValueError, match="'ann' answered PENDING"):
        panel(["row"])


def test_nobody_is_asked_if_the_display_of_a_page_or_a_console_lacks_its_ids():
    def display(row, sample_id):
        return str(sample_id)

    page = BrowserOracle([0, 1], display=display, port=0, open_browser=False)
    for member in (page, ConsoleOracle([0, 1], display=display)):
        with pytest.raises(ValueError, match="needs sample_id"):
            PanelOracle({"first": never, "second": member})(["row"])


def test_a_learner_learns_from_a_panel(learner):
    X, _ = blobs(gap=6)
    panel = PanelOracle({"contrary": lambda rows: 1 - by_sign(rows), "a": by_sign, "b": by_sign})
    model = learner(oracle=panel, max_queries=40, random_state=0).fit(X)
    assert model.score(X, by_sign(X)) > 0.95
    assert len(panel.report().labels) == model.n_queries_


@pytest.mark.parametrize(
    ("members", "options", "error", "message"),
    [
        ([never, never], {}, TypeError, "map names"),
        ({"ann": never}, {}, ValueError, "at least two"),
        ({"ann": never, 2: never}, {}, ValueError, "name must be a string"),
        ({"ann": never, "bo": None}, {}, TypeError, "'bo' must be callable"),
        ({"ann": never, "bo": lambda: 0}, {}, TypeError, "oracle\\(rows\\)"),
        ({"ann": never, "bo": never}, {"tolerance": -0.1}, ValueError, "tolerance"),
        ({"ann": never, "bo": never}, {"tolerance": np.nan}, ValueError, "tolerance"),
        ({"ann": never, "bo": Expert([0])}, {}, ValueError, "needs sample_id"),
    ],
)
def test_bad_arguments_are_refused_before_a_question(members, options, error, message):
    with pytest.raises(error, match=message):
        PanelOracle(members, **options)(["row"])
