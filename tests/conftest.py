import pytest

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner


# A class holds no state, so property-based tests may share this fixture between examples.
@pytest.fixture(
    scope="session",
    params=[AgnosticSelectiveSampler, SplittingIndexLearner],
    ids=["sampler", "splitting"],
)
def learner(request):
    """Each learner's class in turn."""
    return request.param
