import pytest


@pytest.fixture
def path(tmp_path):
    """Where a test writes the file that is to be labelled."""
    return tmp_path / "messages.csv"
