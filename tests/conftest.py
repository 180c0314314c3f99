import gc
import os
import random
import shutil
import tempfile

import pytest

# The inputs are small, so threads of BLAS and OpenMP would only contend with the other tests'.
# Those libraries read these variables as they load, and child processes inherit them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Dozens of tests start a process, and each would compile the whole package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import numpy as np
from hypothesis import HealthCheck, given, settings

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner

# The search for doctests would import these, also where the extra `app` is not installed.
collect_ignore_glob = ["*support.py", "*conftest.py"]


def pytest_configure():
    """Keep temporary files in memory if there is room. A store syncs the disk at each answer."""
    if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**30:
        tempfile.tempdir = os.environ.setdefault("TMPDIR", "/dev/shm")


def pytest_collection_finish():
    """Spare the garbage collector from walking all imported libraries again and again."""
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def global_seed(monkeypatch):
    """Make learners and audits without a `random_state` repeat too, also with a label store."""
    monkeypatch.setattr("skactive._record.store_file.randbits", random.Random(0).getrandbits)
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(params=[4, pytest.param(1, marks=pytest.mark.slow)], ids=["short", "long"])
def for_all(request):
    """A decorator that runs a check on `n_examples`, or in the short run on a quarter of them."""

    def for_all(n_examples, *strategies, options=None, **named):
        chosen = settings(
            options,
            max_examples=-(-n_examples // request.param),
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=[HealthCheck.too_slow],
        )
        return lambda check: chosen(given(*strategies, **named)(check))()

    return for_all


# A class holds no state, so property-based tests may share this fixture between examples.
@pytest.fixture(
    scope="module",
    params=[AgnosticSelectiveSampler, SplittingIndexLearner],
    ids=["sampler", "splitting"],
)
def learner(request):
    """Each learner's class in turn."""
    return request.param
