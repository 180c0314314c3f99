"""A fitted learner of tags stays as it is until another fit has ended."""

import numpy as np

from skactive import MultiLabelLearner, SplittingIndexLearner


def test_starting_another_run_does_not_change_the_predictions():
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = MultiLabelLearner(SplittingIndexLearner(max_queries=0)).fit(X, (X[:, 0] > 0) + 2)
    before = model.predict(X)
    model.start(X)
    np.testing.assert_array_equal(model.predict(X), before)
