"""Ridge regression, linear or with a kernel. One factorisation for each penalty serves every class or finding.

An eigendecomposition would serve every penalty too, but takes as long as about fifteen Cholesky factorisations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...plugin import Array
from ...support.parallel import row_slices
from ..pipeline import MULTILABEL, REGRESSION, TrainingRows
from .base import Estimator, Fitted, Params, Size
from .description import Description, Inputs, library_call
from .kernel_method import KernelMethod, KernelSum, approximated
from .linear import Linear

_PANEL = 96
"""Columns that are factorised together."""
_FINDINGS = (
    "fitted to a target for each finding, which was its label (1 or −1) times its weight from "
    'compute_sample_weight("balanced", y){}, and 0 where it was unknown'
)


@dataclass(frozen=True)
class Ridge(Estimator):
    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = {"alpha": float(params["alpha"] * inputs.variance)}
        if inputs.task in (MULTILABEL, REGRESSION):
            return library_call("Ridge", settings, inputs.variance, *_remarks(inputs))
        return library_call("RidgeClassifier", settings, inputs.variance, *inputs.weighting)

    def memory(self, size: Size) -> int:
        return size.nbytes + 20 * min(size.train, size.columns) ** 2

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        targets, weights = _least_squares(train)
        shares, roots = weights / weights.sum(), np.sqrt(weights)[:, None]
        centre, usual = shares.astype(np.float32) @ train.scaled, shares @ targets
        rows = train.scaled - centre
        rows *= roots.astype(np.float32)
        solved = _planes(rows, (targets - usual) * roots, self.grid["alpha"])
        for params, planes in zip(self.candidates, solved, strict=True):
            yield Fitted(params, Linear(*train.units.restore(planes, usual - centre @ planes)))


@dataclass(frozen=True)
class KernelRidge(KernelMethod):
    """It has no intercept, so the scores of images unlike any in training shrink to zero, and favour no class."""

    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = {"kernel": self.kernel, "alpha": params["alpha"], "gamma": params["gamma"] / inputs.variance}
        exact = library_call("KernelRidge", settings, inputs.variance, *_remarks(inputs))
        return approximated(exact, params["landmarks"], inputs) if "landmarks" in params else exact

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        targets, weights = _least_squares(train)
        roots, penalties = np.sqrt(weights, dtype=np.float32)[:, None], self.grid["alpha"]
        for shape in self.combinations("alpha"):
            kernel = self.kernel_on(train, shape)
            if "landmarks" in shape:
                projection = kernel.projection()
                planes = _planes(kernel.matrix @ projection.astype(np.float32) * roots, targets * roots, penalties)
                duals = [projection @ each for each in planes]
            else:
                kernel.matrix[:] *= roots
                kernel.matrix[:] *= roots.T
                duals = [roots * each for each in _solve(kernel.matrix, targets * roots, penalties)]
            for penalty, each in zip(penalties, duals, strict=True):
                last = train.units.restore(each, np.zeros(train.classes))
                yield Fitted(shape | {"alpha": penalty}, KernelSum(self.kernel, kernel.gamma, kernel.vectors, *last))


def _least_squares(train: TrainingRows) -> tuple[Array, Array]:
    """Targets, on which zero favours no class, and each row's weight.

    A weight for each finding would need a factorisation for each. So it goes into the target, whose expectation is
    then positive just where the finding is likelier than on average.
    """
    if train.task == MULTILABEL:
        return train.weights * (2 * train.targets - 1), np.ones(len(train))
    return train.targets if train.task == REGRESSION else 2 * (train.targets - 1 / train.classes), train.weights


def _remarks(inputs: Inputs) -> list[str]:
    if inputs.task == MULTILABEL:
        return [_FINDINGS.format(" and its balancing weight" * inputs.balanced)]
    if inputs.task == REGRESSION:
        return inputs.standardised_target
    return [
        *inputs.weighting,
        "on a target for each class, which was 2 for its own images and 0 for others, less 2/classes",
    ]


def _planes(rows: Array, targets: Array, penalties: Sequence[float]) -> list[Array]:
    """`(columns, outputs)` for each penalty, by way of the rows' or the columns' dot products, whichever are fewer."""
    if len(rows) <= rows.shape[1]:
        return [rows.T @ duals.astype(np.float32) for duals in _solve(rows @ rows.T, targets, penalties)]
    right = sum(rows[some].T @ targets[some] for some in row_slices(len(rows)))
    return [planes.astype(np.float32) for planes in _solve(rows.T @ rows, np.asarray(right), penalties)]


def _solve(matrix: Array, right: Array, penalties: Sequence[float]) -> Iterator[Array]:
    """Solve the symmetric system with each penalty added to its diagonal."""
    from scipy.linalg import cho_solve

    work = np.empty(matrix.shape)
    for penalty in penalties:
        work[:] = matrix
        work.flat[:: len(work) + 1] += penalty
        try:
            _factorise(work)
        except np.linalg.LinAlgError as error:
            raise ValueError(f"alpha={penalty:g} is lost in rounding on these features; give a larger one") from error
        yield cho_solve((work.T, False), right, check_finite=False)


def _factorise(matrix: Array) -> None:
    """Put the Cholesky factor in the lower triangle. SciPy's would hold the GIL, and NumPy's makes two copies."""
    for start in range(0, len(matrix), _PANEL):
        done, panel = matrix[start:, :start], matrix[start:, start : start + _PANEL]
        panel -= done @ done[:_PANEL].T
        panel[:_PANEL] = np.linalg.cholesky(panel[:_PANEL])
        panel[_PANEL:] = panel[_PANEL:] @ np.linalg.inv(panel[:_PANEL]).T


ESTIMATORS = [
    Ridge("ridge", {"alpha": [0.1, 1, 3, 10, 30, 100]}),
    KernelRidge("ridge-rbf", {"alpha": [0.1, 1, 3, 10], "gamma": [0.5]}),
]
