"""The Displays draw what the learners did, and say what is wrong with other input."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.datasets import make_threshold
from skactive.hypotheses import ThresholdClassifier
from skactive.model_selection import fewest_labels, label_curve, n_queries_scorer
from skactive.plot import (
    DiameterDisplay,
    LabelCurveDisplay,
    LabelRateDisplay,
    QueryDisplay,
    TradeoffDisplay,
)

X, y = make_blobs(800, centers=[(-1.5, 0), (1.5, 0)], random_state=0)
SCORING = {"accuracy": "accuracy", "n_queries": n_queries_scorer}


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def sampler():
    return AgnosticSelectiveSampler(random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def search():
    pipeline = make_pipeline(StandardScaler(), AgnosticSelectiveSampler(random_state=0))
    step = pipeline.steps[-1][0]
    grid = {f"{step}__delta": [0.05, 0.3, 0.001], f"{step}__shuffle": [True, False]}
    search = GridSearchCV(pipeline, grid, scoring=SCORING, refit=fewest_labels(), cv=2)
    return search.fit(X[:240], y[:240])


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_label_rate_runs_from_nothing_to_the_totals(sampler):
    points = LabelRateDisplay.from_estimator(sampler).line_.get_xydata()
    assert points[[0, -1]].tolist() == [[0, 0], [len(X), sampler.n_queries_]]


def test_two_runs_share_axes_and_one_reference_line(sampler, search):
    first = LabelRateDisplay.from_estimator(sampler, name="plain")
    second = LabelRateDisplay.from_estimator(search, ax=first.ax_, name="tuned", lw=4)
    assert second.figure_ is first.figure_
    assert legend(second) == ["plain", "every row", "tuned"]
    assert second.line_.get_linewidth() == 4
    assert second.line_.get_ydata()[-1] == search.best_estimator_[-1].n_queries_


@pytest.mark.parametrize("max_queries", [None, 35])
def test_each_diameter_is_drawn_at_the_labels_it_was_read_with(max_queries):
    model = SplittingIndexLearner(max_queries=max_queries, random_state=0).fit(X, y)
    points = DiameterDisplay.from_estimator(model).line_.get_xydata()
    assert points[[0, -1]].tolist() == [[0, 1], [model.n_queries_, model.diameter_]]
    assert points[2].tolist() == [model.history_["n_queries"][1], model.history_["diameter"][2]]
    assert (np.diff(points[:, 0]) > 0).all()


def is_shaded(display, places):
    (path,) = display.doubt_.get_paths()
    return path.contains_points(places)


def test_a_place_is_shaded_where_the_rows_near_it_were_not_inferred():
    points = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    source = np.where(points[:, 0] < 0, "queried", "predicted")
    source[np.abs(points[:, 0]) > 0.4] = "inferred"
    source[::3] = "known"  # these say nothing of doubt
    labels = points[:, 0] > 0
    display = QueryDisplay(points=points, labels=labels, label_source=source, queried_indices=[])
    places = 0.9 * points[np.abs(np.abs(0.9 * points[:, 0]) - 0.4) > 0.08]
    np.testing.assert_array_equal(is_shaded(display.plot(), places), np.abs(places[:, 0]) < 0.4)


def test_queries_are_ringed_and_the_boundary_is_in_doubt(learner):
    model = learner(random_state=0).fit(X, y)
    display = QueryDisplay.from_estimator(model, X)
    np.testing.assert_array_equal(display.queries_.get_offsets(), X[model.queried_indices_])
    np.testing.assert_array_equal(display.label_source, model.label_source_)
    assert is_shaded(display, [(-1.5, 0), (0, 0), (1.5, 0)]).tolist() == [False, True, False]


def test_in_one_dimension_height_is_the_order_of_asking():
    line, truth = make_threshold(1000, noise=0.1, random_state=0)
    model = AgnosticSelectiveSampler(ThresholdClassifier(), bound="calibrated", random_state=0)
    model.fit(line, truth)
    display = QueryDisplay.from_estimator(model, line)
    across, up = display.queries_.get_offsets().T
    np.testing.assert_array_equal(across, line[model.queried_indices_, 0])
    np.testing.assert_array_equal(up, np.arange(model.n_queries_) + 1)
    shaded = np.concatenate([path.vertices[:, 0] for path in display.doubt_.get_paths()])
    assert 0.25 < shaded.min() < 0.5 < shaded.max() < 0.75


def test_nothing_is_in_doubt_when_every_label_is_known():
    model = SplittingIndexLearner().start(X, y).finish()
    assert QueryDisplay.from_estimator(model, X).doubt_ is None


def test_a_constant_column_can_be_drawn(sampler):
    display = QueryDisplay.from_estimator(sampler, X * [1, 0])
    assert display.doubt_ is not None


def test_users_text_stays_text():
    broken_formula = r"$\nosuchcommand{$"
    frame = pd.DataFrame(X, columns=[broken_formula, "US$ or CA$"])
    names = np.array([broken_formula, "_other"])
    model = AgnosticSelectiveSampler(random_state=0).fit(frame, names[y])
    display = QueryDisplay.from_estimator(model, frame)
    display.figure_.canvas.draw()
    assert set(names) <= {text.replace(r"\$", "$").strip() for text in legend(display)}
    LabelRateDisplay.from_estimator(model, name=broken_formula).figure_.canvas.draw()


def test_label_curve_draws_the_means():
    model, options = SplittingIndexLearner(), {"budgets": [20, 400], "cv": 2, "random_state": 0}
    curve = label_curve(model, X, y, scoring="f1_macro", **options)
    display = LabelCurveDisplay.from_estimator(model, X, y, scoring="f1_macro", **options)
    np.testing.assert_allclose(display.line_.get_xdata(), curve.n_queries.mean(axis=1))
    np.testing.assert_allclose(display.line_.get_ydata(), curve.scores.mean(axis=1))
    np.testing.assert_allclose(display.random_line_.get_xdata(), [20, 400])
    np.testing.assert_allclose(display.random_line_.get_ydata(), curve.random_scores.mean(axis=1))
    assert display.ax_.get_ylabel() == "F1 macro"


def test_tradeoff_joins_each_setting_in_order_of_delta_and_rings_the_choice(search):
    display, results = TradeoffDisplay.from_estimator(search), search.cv_results_
    points = np.column_stack([results["mean_test_n_queries"], results["mean_test_accuracy"]])
    shuffled, unshuffled = display.lines_
    np.testing.assert_array_equal(shuffled.get_xydata(), points[[4, 0, 2]])
    np.testing.assert_array_equal(unshuffled.get_xydata(), points[[5, 1, 3]])
    np.testing.assert_array_equal(display.ax_.lines[-1].get_xydata(), points[[search.best_index_]])


def test_tradeoff_leaves_out_failed_candidates():
    display = TradeoffDisplay(deltas=[0.1, 0.2], n_queries=[9, np.nan], scores=[1, np.nan]).plot()
    assert [text.get_text() for text in display.ax_.texts] == ["δ=0.1"]


def test_wrong_input_is_explained_before_a_figure_opens(sampler, search):
    with pytest.raises(TypeError, match="fitted SplittingIndexLearner"):
        DiameterDisplay.from_estimator(sampler)
    with pytest.raises(NotFittedError):
        LabelRateDisplay.from_estimator(AgnosticSelectiveSampler())
    with pytest.raises(ValueError, match="4 columns"):
        QueryDisplay.from_estimator(sampler, np.hstack([X, X]))
    with pytest.raises(ValueError, match="two numeric columns"):
        QueryDisplay.from_estimator(sampler, ["some text"] * len(X))
    with pytest.raises(ValueError, match="10 rows"):
        QueryDisplay.from_estimator(sampler, X[:10])
    with pytest.raises(TypeError, match="finished search"):
        TradeoffDisplay.from_estimator(sampler)
    with pytest.raises(ValueError, match="no score named 'f1'"):
        TradeoffDisplay.from_estimator(search, metric="f1")
    other = GridSearchCV(sampler, {"max_queries": [20]}, scoring=SCORING, refit=False, cv=2)
    with pytest.raises(ValueError, match="must set delta"):
        TradeoffDisplay.from_estimator(other.fit(X[:100], y[:100]))
    assert not plt.get_fignums()
