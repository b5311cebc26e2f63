"""Support vector machines. One Gram matrix per fold serves every kernel but chi², and every C."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations as pairs
from typing import NamedTuple, Self

import numpy as np

from ...support.arrays import Array
from ..pipeline import Rows, TrainingRows
from ..tasks import MULTILABEL, REGRESSION
from .base import Fitted, Params, Predictor, SplitSize
from .description import Description, Expression, InputShape
from .kernel_method import Kernel, KernelMethod, KernelSum, approximated
from .linear import Linear
from .solvers import coordinate_descent, multilabel_solver, smo

_ITERATIONS_PER_ROW = 500
_LEAST_WORK = 10**9
"""A solver may take this many iterations for each row or, if that is more, this many over the number of rows."""
_EPSILON = 0.1
"""The error that a regression ignores, in standard deviations of the target."""
_BIAS_DEPARTURE = "Where a range of biases was optimal for a support vector machine, the middle of it was taken."
_SHAPES: dict[str, Params] = {
    "quadratic": {"kernel": "poly", "degree": 2, "coef0": 1},
    "cubic": {"kernel": "poly", "degree": 3, "coef0": 1},
}
_CHI2 = (
    "where each feature set was divided by the mean sum of its training rows, and mean_chi2 was "
    "-additive_chi2_kernel(X).mean() over those rows"
)


def class_scores(decisions: Array, classes: int) -> Array:
    """Turn one-against-one decisions into each class's worst margin, with libsvm's choice on top."""
    if classes == 2:
        return np.hstack([-decisions, decisions])
    scores = np.full((len(decisions), classes), np.inf)
    votes = np.zeros(scores.shape, int)
    for decision, (first, second) in zip(decisions.T, pairs(range(classes), 2), strict=True):
        scores[:, first] = np.minimum(scores[:, first], decision)
        scores[:, second] = np.minimum(scores[:, second], -decision)
        votes[:, first] += decision > 0
        votes[:, second] += decision <= 0
    # They differ only where the votes run in a circle.
    chosen = votes.argmax(axis=1)
    rows = np.flatnonzero(scores.argmax(axis=1) != chosen)
    scores[rows, chosen[rows]] = scores[rows].max(axis=1) + 1e-3
    return scores


@dataclass(frozen=True)
class SupportVectors(KernelSum):
    """A fitted SVM for classes, with a kernel sum for each pair of them."""

    classes: int

    kind = "svm"

    def __call__(self, rows: Rows) -> Array:
        return class_scores(super().__call__(rows), self.classes)

    def gradient(self, rows: Rows, direction: Array) -> Array:
        """Return the gradient, in which each class's score follows the decision of one pair."""
        decisions = super().__call__(rows)
        signs = np.array([np.eye(self.classes)[[*pair]].T @ [1, -1] for pair in pairs(range(self.classes), 2)])
        signs *= -1 if self.classes == 2 else 1
        margins = np.where(signs, signs * decisions.T, np.inf)
        worst = margins.min(axis=0)
        followed = np.where(class_scores(decisions, self.classes)[0] > worst, worst.argmax(), range(self.classes))
        pair = margins.argmin(axis=0)[followed]
        return super().gradient(rows, np.bincount(pair, direction * signs[pair, followed], len(signs)))


class _Machine(NamedTuple):
    """A solver's result. Decisions are a row's kernel values, or the row itself, times the weights."""

    weights: Array
    biases: Array
    converged: bool


@dataclass(frozen=True)
class Svm(KernelMethod):
    """A support vector machine. On large data, the linear kernel gets a `solver` and the others get `landmarks`."""

    @property
    def note(self) -> str:
        return "linear solver in place of an exact kernel" if "solver" in self.grid else super().note

    def _library_call(self, params: Params, inputs: InputShape) -> Description:
        """Describe the library's call, whose standardised rows need a smaller gamma or, if linear, a smaller C."""
        name, own = (
            ("SVR", {"epsilon": _EPSILON}) if inputs.task == REGRESSION else ("SVC", {"class_weight": "balanced"})
        )
        settings = _SHAPES.get(self.kernel, {"kernel": self.kernel}) | {"C": params["C"]} | own
        if self.kernel == "chi2":
            kernel = Expression(f"partial(chi2_kernel, gamma={params['gamma']}/mean_chi2)")
            exact = inputs.weighted(name, settings | {"kernel": kernel}, None, _CHI2)
        else:
            key = "C" if self.kernel == "linear" else "gamma"
            exact = inputs.weighted(name, settings | {key: params[key] / inputs.variance}, inputs.variance)
        rough = exact._replace(
            departures=[
                multilabel_solver.HINGE_DEPARTURE if inputs.task == MULTILABEL else coordinate_descent.DEPARTURE
            ]
        )
        if inputs.task != REGRESSION:
            exact = exact._replace(departures=[*exact.departures, _BIAS_DEPARTURE])
        if "landmarks" in params:
            return approximated(rough, params["landmarks"], inputs)
        if "solver" in params:
            return rough._replace(text=f"a linear solver's approximation of {exact.text}")
        return exact._replace(departures=[smo.DEPARTURE, *exact.departures]) if inputs.task == MULTILABEL else exact

    def within(self, train: int, memory: int) -> Self:
        chosen = super().within(train, memory)
        rough = self.kernel == "linear" and chosen is not self
        return replace(self, grid={**self.grid, "solver": ["linear"]}) if rough else chosen

    def memory(self, size: SplitSize) -> int:
        """Estimate the bytes of the machines' weights, and of the solver or the kernel matrix."""
        sums = 4 * size.outputs if size.task in (MULTILABEL, REGRESSION) else size.outputs**2
        weights = 16 * max(size.train + size.test, size.columns) * sums
        if self.note and size.task == MULTILABEL:
            [columns] = self.grid.get("landmarks", [size.columns])
            weights += multilabel_solver.memory(size._replace(columns=columns), len(self.grid["C"]))
        return weights if "solver" in self.grid else weights + super().memory(size)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """Compute each kernel once, and solve it for every C."""
        for shape in self.combinations("C"):
            if "solver" in shape:
                kernel = None
                machines = _linear(train.scaled, train, self.grid["C"])
            else:
                for_libsvm = "landmarks" not in shape and train.task != MULTILABEL
                kernel = self.kernel_on(train, shape, np.float64 if for_libsvm else np.float32)
                machines = (_nystrom if "landmarks" in shape else _exact)(kernel, train, self.grid["C"])
            for penalty, (weights, biases, converged) in zip(self.grid["C"], machines, strict=True):
                yield Fitted(shape | {"C": penalty}, self._predictor(train, kernel, weights, biases), converged)

    def _predictor(self, train: TrainingRows, kernel: Kernel | None, weights: Array, biases: Array) -> Predictor:
        """Make the predictor of a solved SVM. A linear one keeps its planes and no training row."""
        weights, biases = train.units.restore(weights, biases)
        if kernel is None or self.kernel == "linear":  # one plane for each decision, and no training row
            planes = weights.T if kernel is None else weights.T @ kernel.vectors
            if train.target.has_classes:
                return SupportVectors("linear", 1.0, planes, np.eye(len(biases)), biases, train.outputs)
            return Linear(planes.T, biases)
        parts = self.kernel, kernel.gamma, kernel.vectors, weights, biases
        if train.target.has_classes:
            return SupportVectors(*parts, train.outputs, planes=kernel.planes(weights))
        return KernelSum(*parts, planes=kernel.planes(weights))


def _exact(kernel: Kernel, train: TrainingRows, penalties: Sequence[float]) -> Iterator[_Machine]:
    """Solve the SVM on the whole kernel matrix, for each C."""
    limit = max(_ITERATIONS_PER_ROW * len(train), _LEAST_WORK // max(len(train), 200))
    solve = {MULTILABEL: _findings, REGRESSION: _numbers}.get(train.task, _classes)
    return (solve(kernel.matrix, train, penalty, limit) for penalty in penalties)


def _classes(matrix: Array, train: TrainingRows, penalty: float, limit: int) -> _Machine:
    """Fit libsvm's one-against-one SVMs, and return each row's weight in each pair of classes."""
    from sklearn.svm import SVC

    y = train.y
    by_class, by_row = ("balanced", None) if train.balance is None else (None, train.weights)
    fitted = SVC(C=penalty, kernel="precomputed", class_weight=by_class, max_iter=limit).fit(matrix, y, by_row)
    # libsvm keeps, for each vector, a weight against each class but its own.
    duals = fitted.dual_coef_
    owners = y[fitted.support_]
    weights = np.zeros((len(y), len(fitted.intercept_)))
    biases = fitted.intercept_.copy()
    for pair, (first, second) in enumerate(pairs(range(train.outputs), 2)):
        weights[fitted.support_, pair] = duals[second - 1] * (owners == first) + duals[first] * (owners == second)
        limits = penalty * train.weights * np.isin(y, (first, second))
        biases[pair] = _settled_bias(matrix, weights[:, pair], limits, biases[pair])
    return _Machine(weights, biases, fitted.fit_status_ == 0)


def _settled_bias(matrix: Array, weights: Array, limits: Array, bias: float) -> float:
    """Return a two-class SVM's bias or, if a whole range of biases is optimal, the middle of that range.

    With balanced classes and a small C, every row's weight is at its limit. libsvm then means to take the middle, but
    rounding often leaves it at one end. The folds and the final model could so get opposite ends, and the threshold
    from the folds would classify every new image alike.
    """
    if not np.allclose(np.abs(weights), limits, rtol=1e-5, atol=0):
        return bias
    decisions = matrix @ weights.astype(matrix.dtype)
    return -float(decisions[weights > 0].max() + decisions[weights < 0].min()) / 2


def _numbers(matrix: Array, train: TrainingRows, penalty: float, limit: int) -> _Machine:
    """Fit libsvm's support vector regression to the standardised target."""
    from sklearn.svm import SVR

    fitted = SVR(C=penalty, kernel="precomputed", epsilon=_EPSILON, max_iter=limit)
    fitted.fit(matrix, train.targets[:, 0], train.weights)
    weights = np.zeros((len(train), 1))
    weights[fitted.support_] = fitted.dual_coef_.T
    return _Machine(weights, fitted.intercept_, fitted.fit_status_ == 0)


def _findings(matrix: Array, train: TrainingRows, penalty: float, limit: int) -> _Machine:
    """Fit a two-class SVM for each finding, by our own SMO."""
    weights = np.zeros(train.y.shape)
    biases = np.zeros(train.outputs)
    converged = np.ones(train.outputs, bool)
    for at in np.flatnonzero(train.weights.any(axis=0)):
        limits = penalty * train.weights[:, at]
        weights[:, at], biases[at], converged[at] = smo.fit_kernel_svm(matrix, train.y[:, at] == 1, limits, limit)
        biases[at] = _settled_bias(matrix, weights[:, at], limits, biases[at])
    return _Machine(weights, biases, bool(converged.all()))


def _linear(rows: Array, train: TrainingRows, penalties: Sequence[float]) -> Iterator[_Machine]:
    """Fit linear SVMs directly on the rows, for each C."""
    if train.task == MULTILABEL:
        solved = multilabel_solver.fit_findings(rows, train, penalties, hinge=True)
    elif train.task == REGRESSION:
        targets = train.targets[:, 0]
        solved = [
            coordinate_descent.fit_linear_svr(rows, targets, _EPSILON, each * train.weights, train.seed)
            for each in penalties
        ]
    else:
        solved = [
            coordinate_descent.fit_linear_svm(rows, train.y, each * train.weights, train.seed) for each in penalties
        ]
    two_classes = train.target.has_classes and train.outputs == 2
    sign = -1.0 if two_classes else 1.0  # of two classes, scikit-learn has the second positive
    for weights, biases, converged in solved:
        yield _Machine(sign * weights.astype(np.float64), sign * biases.astype(np.float64), converged)


def _nystrom(kernel: Kernel, train: TrainingRows, penalties: Sequence[float]) -> Iterator[_Machine]:
    """Fit linear SVMs on Nyström's features, and express them as weights of the landmarks."""
    projection = kernel.projection()
    matrix = kernel.matrix
    mean = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix -= mean
    for weights, biases, converged in _linear(matrix @ projection.astype(np.float32), train, penalties):
        by_landmark = projection @ weights
        yield _Machine(by_landmark, biases - mean @ by_landmark, converged)


_PENALTIES = [0.1, 1, 10, 100]
_GAMMAS = {"quadratic": 1, "cubic": 1, "rbf": 1, "sigmoid": 0.25, "chi2": 1}
ESTIMATORS = [
    Svm("svm-linear", {"C": _PENALTIES}),
    *(Svm(f"svm-{kernel}", {"C": _PENALTIES, "gamma": [gamma]}) for kernel, gamma in _GAMMAS.items()),
]
