"""Feature selection by the lasso."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...support.arrays import Array
from ..targets import Target
from .selection import Selector

_PENALTIES = np.geomspace(1, 1e-3, 100)
"""As proportions of the least penalty at which no column is selected. This is the grid of `lasso_path`."""
_TOLERANCE = 1e-6
_NEWTON_STEPS = 50
_DAMPING = 1e-10
"""It keeps Newton's step defined where the columns of the working set depend on each other."""
_SAME_COLUMN = 1 - 2e-6
"""Two columns with a larger absolute correlation are equal apart from rounding."""
_JOINING = 16
"""The most columns that join the working set at once. Many correlated ones may qualify, and few will stay."""


@dataclass(frozen=True)
class Lasso(Selector):
    """Keep the columns that the lasso selects at the largest penalty that leaves enough of them.

    It is fitted by least squares to the number, or to indicators of the classes or findings. Several indicators share
    their columns, as in scikit-learn's `MultiTaskLasso`.
    """

    name = "lasso"

    def choose(self, values: Array, y: Array, target: Target, counts: Sequence[int]) -> list[Array]:
        """Follow the path until it has the largest count. Where a step adds too many, the weakest are dropped."""
        chosen: dict[int, Array] = {}
        strongest_first = np.arange(0)
        for strongest_first in _path(values, _standardised_outputs(y, target)):
            chosen = {count: strongest_first[:count] for count in counts if count <= len(strongest_first)} | chosen
            if max(counts) in chosen:
                break
        return [chosen.get(count, strongest_first) for count in counts]

    def description(self) -> str:
        return (
            f"were reduced to at most {self.keep} by the lasso (the path of lasso_path, solved by Newton's method and "
            "fitted by least squares to the standardised number or indicators of the classes or findings, with equal "
            f"columns counted once; at the largest of its 100 penalties with {self.keep} or more non-zero "
            "coefficients, the columns with the largest were kept)"
        )

    def memory(self, rows: int, columns: int) -> int:
        working = min(columns, 3 * self.keep + _JOINING)
        return super().memory(rows, columns) + 16 * working * (rows + columns)


def _standardised_outputs(y: Array, target: Target) -> Array:
    """Return the `(rows, outputs)` that the lasso is fitted to. An unknown finding is put at its mean."""
    truth = np.ma.masked_invalid(target.truth(y).astype(np.float64))
    return np.asarray(((truth - truth.mean(axis=0)) / truth.std(axis=0)).filled(0))


def _path(values: Array, outputs: Array) -> Iterator[Array]:
    """Yield the columns with non-zero coefficients at each penalty, those with the largest first.

    Each problem is solved on a small working set of columns. Any other column that breaks the conditions of optimality
    then joins that set, so the solutions are those of the whole problem.
    """
    covariances = (values.T @ outputs.astype(values.dtype)).astype(np.float64)
    slopes = np.linalg.norm(covariances, axis=1)
    largest = slopes.max()
    gram = _GramRows(values)
    working = np.arange(0)
    lengths = np.zeros(0)
    for penalty in largest * _PENALTIES[1:] if largest else ():
        is_solved = False
        while True:
            slopes[working] = 0
            slopes[gram.is_duplicate] = 0
            joining = np.argsort(-slopes, kind="stable")[: min(_JOINING, np.count_nonzero(slopes > penalty))]
            if is_solved and not len(joining):
                break
            working = np.concatenate([working, gram.add(joining)])
            start = np.pad(lengths, (0, len(working) - len(lengths)))
            own = values[:, working].astype(np.float64)
            lengths, weights = _solved(own.T @ own, own.T @ outputs, penalty, start)
            slopes = np.linalg.norm(covariances - gram.of(working).T @ weights, axis=1)
            is_solved = True
        active = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        working, lengths = working[active], lengths[active]
        yield working


class _GramRows:
    """The products of some columns with all the columns, each computed when it is first needed."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self._rows: dict[int, Array] = {}
        self.is_duplicate = np.zeros(values.shape[1], bool)
        """Marks each column that equals one of those. The lasso could divide a coefficient between them at will."""

    def add(self, columns: Array) -> Array:
        """Compute the rows of some columns, and return the columns that are not duplicates."""
        new = [column for column in columns.tolist() if column not in self._rows]
        for column, row in zip(new, self._values[:, new].T @ self._values, strict=True):
            if not self.is_duplicate[column]:
                self._rows[column] = row
                self.is_duplicate |= np.abs(row) > _SAME_COLUMN * row[column]
                self.is_duplicate[list(self._rows)] = False
        return np.asarray(columns[~self.is_duplicate[columns]])

    def of(self, columns: Array) -> Array:
        return np.array([self._rows[column] for column in columns.tolist()], np.float64)


def _solved(gram: Array, covariances: Array, penalty: float, lengths: Array) -> tuple[Array, Array]:
    """Solve the lasso from a first guess of each column's length of coefficients. Return those and the coefficients.

    scikit-learn's coordinate descent takes thousands of passes on columns as correlated as radiomic ones. But with the
    lengths fixed, the problem is a ridge regression whose loss is smooth and convex in those lengths. Newton's method
    finds them in a few steps, each of which is a problem of non-negative least squares.
    """
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    identity = np.eye(len(gram))

    def ridge(lengths: Array) -> tuple[float, Array, Array]:
        """Return the loss, the columns' covariances with the residuals over the penalty, and the inverted matrix."""
        inverse = np.linalg.inv(penalty * identity + gram * lengths)
        slopes = inverse @ covariances
        return float(lengths @ (penalty - (slopes * covariances).sum(axis=1))) / 2, slopes, inverse

    loss, slopes, inverse = ridge(lengths)
    for _ in range(_NEWTON_STEPS):
        gradient = penalty * (1 - np.square(slopes).sum(axis=1)) / 2
        if np.where(lengths > 0, np.abs(gradient), -gradient).max() < _TOLERANCE * penalty:
            break
        hessian = penalty * (slopes @ slopes.T) * (inverse @ gram)
        lower = np.linalg.cholesky((hessian + hessian.T) / 2 + _DAMPING * np.trace(hessian) * identity)
        wanted = lower.T @ lengths - solve_triangular(lower, gradient, lower=True)
        goal = nnls(lower.T, wanted, maxiter=100 * len(gram))[0]
        for step in 0.5 ** np.arange(20):
            tried = (1 - step) * lengths + step * goal
            outcome = ridge(tried)
            if outcome[0] <= loss:
                break
        else:  # rounding hides any further gain
            break
        lengths = tried
        loss, slopes, inverse = outcome
    return lengths, lengths[:, None] * slopes


STEPS = [Lasso(4)]
