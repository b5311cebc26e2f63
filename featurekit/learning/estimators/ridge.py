"""Ridge regression, linear or with a kernel. One factorisation for each penalty serves every class or finding.

An eigendecomposition would serve every penalty too, but takes as long as about fifteen Cholesky factorisations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...support.arrays import Array
from ...support.parallel import row_slices
from ..pipeline import TrainingRows
from ..tasks import MULTILABEL, REGRESSION
from .base import Estimator, Fitted, Params, SplitSize
from .description import Description, InputShape, library_call
from .kernel_method import KernelMethod, KernelSum, approximated
from .linear import Linear

_GAMMA = [1]
_PANEL = 96
"""Columns that are factorised together."""
_INTERCEPT = (
    "Kernel ridge had an intercept with no penalty, which scikit-learn's KernelRidge lacks. It equals KernelRidge on "
    "the same kernel plus a large constant."
)
_FINDINGS = (
    "fitted to a target for each finding, which was its label (1 or −1) times its weight from "
    'compute_sample_weight("balanced", y){}, and 0 where it was unknown'
)


@dataclass(frozen=True)
class Ridge(Estimator):
    """Linear least squares with an L2 penalty."""

    def describe(self, params: Params, inputs: InputShape) -> Description:
        settings = {"alpha": float(params["alpha"] * inputs.variance)}
        if inputs.task in (MULTILABEL, REGRESSION):
            return library_call("Ridge", settings, inputs.variance, *_remarks(inputs))
        return library_call("RidgeClassifier", settings, inputs.variance, *inputs.weighting)

    def memory(self, size: SplitSize) -> int:
        return size.nbytes + 20 * min(size.train, size.columns) ** 2

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """Solve for every penalty of the grid together."""
        targets, weights = train.target.least_squares(train.y, train.weights)
        planes = _planes(train.scaled, targets, weights, self.grid["alpha"])
        for params, (plane, biases) in zip(self.candidates, planes, strict=True):
            yield Fitted(params, Linear(*train.units.restore(plane, biases)))


@dataclass(frozen=True)
class KernelRidge(KernelMethod):
    """Kernel ridge with an intercept, which scikit-learn's lacks. It helps a threshold to hold at a new site."""

    def _library_call(self, params: Params, inputs: InputShape) -> Description:
        settings = {"kernel": self.kernel, "alpha": params["alpha"], "gamma": params["gamma"] / inputs.variance}
        exact = library_call("KernelRidge", settings, inputs.variance, *_remarks(inputs))
        exact = exact._replace(text=f"kernel ridge with an intercept, otherwise {exact.text}", departures=[_INTERCEPT])
        return approximated(exact, params["landmarks"], inputs) if "landmarks" in params else exact

    def for_task(self, task: str) -> Estimator:
        """Widen the kernel for a regression, which predicts better so, unless the user gave a `gamma`."""
        widen = task == REGRESSION and self.grid["gamma"] is _GAMMA
        return replace(self, grid={**self.grid, "gamma": [0.5]}) if widen else self

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """Compute each kernel once, and solve it for every penalty."""
        targets, weights = train.target.least_squares(train.y, train.weights)
        penalties = self.grid["alpha"]
        solved: Iterator[tuple[Array, Array]]
        for shape in self.combinations("alpha"):
            kernel = self.kernel_on(train, shape)
            if "landmarks" in shape:
                projection = kernel.projection()
                planes = _planes(kernel.matrix @ projection.astype(np.float32), targets, weights, penalties)
                solved = ((projection @ plane, biases) for plane, biases in planes)
            else:
                solved = _duals(kernel.matrix, targets, weights, penalties)
            for penalty, each in zip(penalties, solved, strict=True):
                duals, biases = train.units.restore(*each)
                predictor = KernelSum(
                    self.kernel, kernel.gamma, kernel.vectors, duals, biases, planes=kernel.planes(duals)
                )
                yield Fitted(shape | {"alpha": penalty}, predictor)


def _remarks(inputs: InputShape) -> list[str]:
    """Describe the targets and weights that ridge was fitted to, for the methods."""
    if inputs.task == MULTILABEL:
        return [_FINDINGS.format(" and its balancing weight" if inputs.balanced else "")]
    if inputs.task == REGRESSION:
        return inputs.fitting_remarks
    return [
        *inputs.weighting,
        "on a target for each class, which was 2 for its own images and 0 for others, less 2/classes",
    ]


def _planes(rows: Array, targets: Array, weights: Array, penalties: Sequence[float]) -> list[tuple[Array, Array]]:
    """Return planes and intercepts for each penalty, from the dot products of rows or, if fewer, of columns."""
    shares = weights / weights.sum()
    roots = np.sqrt(weights)[:, None]
    centre = shares.astype(np.float32) @ rows
    usual = shares @ targets
    rows = rows - centre
    targets = (targets - usual) * roots
    rows *= roots.astype(np.float32)
    if len(rows) <= rows.shape[1]:
        planes = [rows.T @ duals.astype(np.float32) for duals in _solve(rows @ rows.T, targets, penalties)]
    else:
        right = np.asarray(sum(rows[some].T @ targets[some] for some in row_slices(len(rows))))
        planes = [each.astype(np.float32) for each in _solve(rows.T @ rows, right, penalties)]
    return [(each, usual - centre @ each) for each in planes]


def _duals(matrix: Array, targets: Array, weights: Array, penalties: Sequence[float]) -> Iterator[tuple[Array, Array]]:
    """Yield the rows' coefficients and the intercepts for each penalty. This overwrites `matrix`."""
    roots = np.sqrt(weights, dtype=np.float32)[:, None]
    matrix *= roots
    matrix *= roots.T
    for solved in _solve(matrix, np.hstack([targets * roots, roots]), penalties):
        duals, constant = np.hsplit(solved * roots, [-1])
        intercepts = duals.sum(axis=0) / constant.sum()
        yield duals - constant * intercepts, intercepts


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
            raise ValueError(
                f"alpha={penalty:g} is too small for the numerical precision of these features; give a larger one"
            ) from error
        yield cho_solve((work.T, False), right, check_finite=False)


def _factorise(matrix: Array) -> None:
    """Put the Cholesky factor in the lower triangle. SciPy's would hold the GIL, and NumPy's makes two copies."""
    for start in range(0, len(matrix), _PANEL):
        done = matrix[start:, :start]
        panel = matrix[start:, start : start + _PANEL]
        panel -= done @ done[:_PANEL].T
        panel[:_PANEL] = np.linalg.cholesky(panel[:_PANEL])
        panel[_PANEL:] = panel[_PANEL:] @ np.linalg.inv(panel[:_PANEL]).T


ESTIMATORS = [
    Ridge("ridge", {"alpha": [0.1, 1, 3, 10, 30, 100]}),
    KernelRidge("ridge-rbf", {"alpha": [0.03, 0.3, 1, 3, 10], "gamma": _GAMMA}),
]
