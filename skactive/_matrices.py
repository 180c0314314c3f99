"""Dense matrix products that do not oversubscribe the cores."""

import numpy as np
from scipy.linalg import get_blas_funcs


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` for two matrices, through SciPy's BLAS.

    NumPy's and SciPy's wheels each bring a BLAS whose threads spin after a call, and fitting a
    model wakes SciPy's. Waking NumPy's between fits made a run four times slower on two cores.
    """
    gemm = get_blas_funcs("gemm", (a, b))
    # BLAS reads by columns, so it is given the transposed product, which needs no copy.
    flip_a, flip_b = a.flags.f_contiguous, b.flags.f_contiguous
    left, right = (b if flip_b else b.T), (a if flip_a else a.T)
    return gemm(1.0, left, right, trans_a=flip_b, trans_b=flip_a).T
