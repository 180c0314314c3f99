from functools import partial

import pytest
from sklearn.ensemble import RandomForestClassifier


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    """An export fits about ten forests, and on a few rows each tree costs the same millisecond."""
    forest = partial(RandomForestClassifier, n_estimators=20)
    monkeypatch.setattr("skactive.app._features.features.RandomForestClassifier", forest)
