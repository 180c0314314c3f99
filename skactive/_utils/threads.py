"""Keeping the linear algebra libraries from fighting over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache  # looking for them takes milliseconds
def _libraries() -> list:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep to one thread, which is faster for many small products.

    NumPy and SciPy each bring a BLAS whose threads spin after a call, and a run wakes both. On a
    busy machine, each product would also wait for a second core.
    """
    # Not threadpoolctl's `limit`, which describes every library each time: a stream would feel it.
    counts = [(library, library.get_num_threads()) for library in _libraries()]
    threaded = [(library, n_threads) for library, n_threads in counts if n_threads not in (1, None)]
    for library, _ in threaded:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, n_threads in threaded:
            library.set_num_threads(n_threads)
