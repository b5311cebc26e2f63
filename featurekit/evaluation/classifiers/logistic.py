"""Multinomial logistic regression by L-BFGS.

It minimises what scikit-learn's does, but reads each row once per step, which BLAS cannot.
"""

import numpy as np

from ...jit import summing_kernel
from ...plugin import Array

_ITERATIONS = 1000
TOLERANCE = 1e-5
"""scikit-learn's `tol` on standardised columns. At its default, a weak penalty leaves 1% of predictions unsettled."""


def fit_logistic(rows: Array, y: Array, row_weights: Array, penalty: float) -> tuple[Array, Array, bool]:
    """Weights `(columns, classes)`, biases, and whether they converged. `penalty` is scikit-learn's C."""
    from scipy.optimize import minimize

    shape = (y.max() + 1, rows.shape[1] + 1)
    decay = np.full(shape, (2 if shape[0] == 2 else 1) / (penalty * row_weights.sum()))  # two halves of one plane
    decay[:, -1] = 0
    shares = row_weights / row_weights.sum()

    def objective(flat: Array) -> tuple[float, Array]:
        planes, gradient = flat.reshape(shape), np.zeros(shape, np.float32)
        loss = _loss(rows, y, shares, planes.astype(np.float32), gradient, np.empty(shape[0]))
        return loss + (decay * planes * planes).sum() / 2, (gradient + decay * planes).ravel()

    # Rows of length 1 have gradients smaller, by the root of their width, than standardised ones.
    options = {"maxiter": _ITERATIONS, "gtol": TOLERANCE / np.sqrt(rows.shape[1]), "ftol": 1e-14, "maxls": 50}
    found = minimize(objective, np.zeros(decay.size), method="L-BFGS-B", jac=True, options=options)
    planes = found.x.reshape(shape).astype(np.float32)
    return planes[:, :-1].T, planes[:, -1], found.nit < _ITERATIONS


@summing_kernel
def _loss(rows: Array, y: Array, shares: Array, planes: Array, gradient: Array, scores: Array) -> float:
    """The weighted cross-entropy. Its gradient is added to `gradient`."""
    width, loss = rows.shape[1], 0.0
    for row in range(len(rows)):
        top, total = -np.inf, 0.0
        for label in range(len(planes)):
            score = planes[label, width]
            for column in range(width):
                score += planes[label, column] * rows[row, column]
            scores[label], top = score, max(top, score)
        for label in range(len(planes)):
            total += np.exp(scores[label] - top)
        top += np.log(total)
        loss += shares[row] * (top - scores[y[row]])
        for label in range(len(planes)):
            error = np.float32(shares[row] * (np.exp(scores[label] - top) - (label == y[row])))
            for column in range(width):
                gradient[label, column] += error * rows[row, column]
            gradient[label, width] += error
    return loss
