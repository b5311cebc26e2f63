"""Support vector machines. One Gram matrix per fold serves every kernel but chi², and every C."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations as pairs
from typing import Any, NamedTuple, Self

import numpy as np

from ...plugin import Array
from ...support.parallel import row_slices
from ..pipeline import Rows, TrainingRows
from .base import Estimator, Fitted, NotApplicableError, Params, Scorer, Size
from .description import Description, Inputs, Source, library_call
from .kernels import apply_kernel, chi2_distances, squared_lengths
from .linear_svm import DEPARTURE, fit_linear_svm

_MOST_EXACT = 12_000
"""Training rows. An exact kernel's time grows with their square or more, whatever the memory."""
_LANDMARKS = (1000, 500, 250, 100)
_ITERATIONS_PER_ROW, _LEAST_WORK = 500, 10**9
"""libsvm may take this many iterations for each row or, if that is more, this many over the number of rows."""
_LEAST_EIGENVALUE = 1e-6
"""As a share of the largest. Less is rounding, or the negative part of the sigmoid kernel."""
_SHAPES: dict[str, Params] = {
    "quadratic": {"kernel": "poly", "degree": 2, "coef0": 1},
    "cubic": {"kernel": "poly", "degree": 3, "coef0": 1},
}
_CHI2 = (
    "where each feature set was divided by the mean sum of its training rows, and mean_chi2 was "
    "-additive_chi2_kernel(X).mean() over those rows"
)


def class_scores(decisions: Array, classes: int) -> Array:
    """From one-against-one decisions, each class's worst margin, with libsvm's choice on top."""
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
class SupportVectors(Scorer):
    kernel: str
    gamma: float
    classes: int
    vectors: Array
    weights: Array
    """`(vectors, pairs of classes)`"""
    biases: Array

    kind = "svm"

    def __call__(self, rows: Rows) -> Array:
        inputs, decisions = rows.equal_mass if self.kernel == "chi2" else rows.scaled, []
        for some in row_slices(len(rows)):
            base, *lengths = rows.once(partial(self._compared, inputs[some]), self.vectors, some.start)
            decisions.append(apply_kernel(self.kernel, self.gamma, base, *lengths) @ self.weights + self.biases)
        return class_scores(np.concatenate(decisions), self.classes)

    def _compared(self, inputs: Array) -> tuple[Array, Array, Array]:
        """The arguments of `apply_kernel`, in float64, so that a row's score does not depend on its neighbours."""
        base = chi2_distances(inputs, self.vectors) if self.kernel == "chi2" else inputs @ self._precise.T
        return base.astype(np.float64, copy=False), squared_lengths(inputs), self._lengths

    @cached_property
    def _precise(self) -> Array:
        return self.vectors.astype(np.float64)

    @cached_property
    def _lengths(self) -> Array:
        return squared_lengths(self.vectors)

    def to_record(self) -> dict[str, Any]:
        """In a bench, candidates share every training row. A file needs only those that have a weight."""
        used = self.weights.any(axis=1)
        return super().to_record() | {"vectors": self.vectors[used], "weights": self.weights[used]}


class _Machine(NamedTuple):
    """Decisions are a row's kernel values with the basis, or the row itself if there is none, times the weights."""

    weights: Array
    biases: Array
    converged: bool


class _Basis(NamedTuple):
    """The training rows that a kernel compares with: all of them, or Nyström's landmarks."""

    chosen: Array | slice
    vectors: Array
    base: Array
    """The training rows' dot products with `vectors`, or their chi² distances."""
    unit: float = 1.0
    """The mean chi² distance, by which gamma is divided."""


@dataclass(frozen=True)
class Svm(Estimator):
    """Rows have a mean squared length of 1, so `gamma=1` is scikit-learn's `gamma="scale"`.

    A candidate is exact unless it has `landmarks` or, for the linear kernel, a `solver`.
    """

    cost = 2

    @property
    def kernel(self) -> str:
        return self.name.removeprefix("svm-")

    @property
    def family(self) -> str:
        return self.name if self.kernel == "chi2" else "svm"

    @property
    def note(self) -> str:
        if "landmarks" in self.grid:
            return f"Nyström approximation, {self.grid['landmarks'][0]:,} landmarks"
        return "linear solver in place of an exact kernel" if "solver" in self.grid else ""

    def describe(self, params: Params, inputs: Inputs) -> Description:
        """Longer rows need a smaller gamma for the same kernel or, if it is linear, a smaller C."""
        settings = _SHAPES.get(self.kernel, {"kernel": self.kernel}) | {"C": params["C"], "class_weight": "balanced"}
        if self.kernel == "chi2":
            kernel = Source(f"partial(chi2_kernel, gamma={params['gamma']}/mean_chi2)")
            exact = library_call("SVC", settings | {"kernel": kernel}, None, _CHI2)
        else:
            key = "C" if self.kernel == "linear" else "gamma"
            exact = library_call("SVC", settings | {key: params[key] / inputs.variance}, inputs.variance)
        if "landmarks" in params:
            departures = [_nystrom_departure(params["landmarks"]), DEPARTURE]
            return exact._replace(text=f"a Nyström approximation of {exact.text}", departures=departures)
        if "solver" in params:
            return exact._replace(text=f"a linear solver's approximation of {exact.text}", departures=[DEPARTURE])
        return exact

    def within(self, train: int, memory: int) -> Self:
        """Kernel matrices may take half of the budget.

        An approximation is one more hyperparameter, so it follows a cell into its key, its final test and `fit`.
        """
        if self.note or (train <= _MOST_EXACT and _kernel_bytes(train, None) <= memory / 2):
            return self
        if self.kernel == "linear":
            return replace(self, grid={**self.grid, "solver": ["linear"]})
        fitting = (count for count in _LANDMARKS if count < train and _kernel_bytes(train, count) <= memory / 2)
        return replace(self, grid={**self.grid, "landmarks": [next(fitting, min(train, _LANDMARKS[-1]))]})

    def memory(self, size: Size) -> int:
        weights = 16 * max(size.train + size.test, size.columns) * size.classes**2
        if "solver" in self.grid:
            return weights
        [landmarks] = self.grid.get("landmarks", [None])
        kept = size.test if len(self.candidates) > 1 else 0  # the test rows' base, if several candidates use it
        compared = (landmarks or size.train) * (12 * size.columns + 8 * (kept + 1024))
        return weights + compared + size.nbytes * (self.kernel == "chi2") + _kernel_bytes(size.train, landmarks)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        for shape in self.combinations("C"):
            basis, gamma = None, shape.get("gamma", 1.0)
            if "solver" in shape:
                machines = _linear(train.scaled, train, self.grid["C"])
            else:
                count = shape.get("landmarks")
                basis = train.once(partial(self._basis, train, count), self.family, count)
                gamma /= basis.unit
                matrix = self._matrix(train, basis, gamma, np.float32 if count else np.float64)
                solve = partial(_nystrom, basis.chosen) if count else _exact
                machines = solve(matrix, train, self.grid["C"])
            for penalty, (weights, biases, converged) in zip(self.grid["C"], machines, strict=True):
                if basis is None or self.kernel == "linear":  # one plane for each pair, and no training row
                    vectors, weights = weights.T if basis is None else weights.T @ basis.vectors, np.eye(len(biases))
                else:
                    vectors = basis.vectors
                scorer = SupportVectors(self.kernel, gamma, train.classes, vectors, weights, biases)
                yield Fitted(shape | {"C": penalty}, scorer, converged)

    def _basis(self, train: TrainingRows, landmarks: int | None) -> _Basis:
        chosen: Array | slice = slice(None)
        if landmarks:  # a sample in which every class is equally likely
            keys = np.random.default_rng(train.seed).exponential(size=len(train)) / train.weights
            chosen = np.sort(np.argsort(keys)[:landmarks])
        if self.kernel != "chi2":
            return _Basis(chosen, vectors := train.scaled[chosen], train.scaled @ vectors.T)
        projected = any(scaling.axes is not None for scaling in train.pipeline.scalings)
        if projected or any(block.min() < 0 for block in train.blocks):
            raise NotApplicableError("chi² needs features that are never negative")
        vectors = train.equal_mass[chosen] if landmarks else train.equal_mass
        distances = chi2_distances(train.equal_mass, vectors)
        return _Basis(chosen, vectors, distances, float(distances.mean(dtype=np.float64)) or 1.0)

    def _matrix(self, train: TrainingRows, basis: _Basis, gamma: float, dtype: type) -> Array:
        matrix: Array = np.empty(basis.base.shape, dtype)
        lengths = squared_lengths(train.scaled)
        for some in row_slices(len(matrix)):
            matrix[some] = apply_kernel(self.kernel, gamma, basis.base[some], lengths[some], lengths[basis.chosen])
        return matrix


def _kernel_bytes(train: int, landmarks: int | None) -> int:
    """The base and the kernel; and libsvm's cache, or Nyström's features and their eigenproblem."""
    return 20 * train * (landmarks or train) + 48 * (landmarks or 0) ** 2


def _exact(matrix: Array, train: TrainingRows, penalties: Sequence[float]) -> Iterator[_Machine]:
    from sklearn.svm import SVC

    y = train.y
    limit = max(_ITERATIONS_PER_ROW * len(y), _LEAST_WORK // max(len(y), 200))
    for penalty in penalties:
        fitted = SVC(C=penalty, kernel="precomputed", class_weight="balanced", max_iter=limit)
        fitted.fit(matrix, y, train.balance)
        # libsvm keeps, for each vector, a weight against each class but its own.
        duals, owners = fitted.dual_coef_, y[fitted.support_]
        weights = np.zeros((len(y), len(fitted.intercept_)))
        for pair, (first, second) in enumerate(pairs(range(train.classes), 2)):
            weights[fitted.support_, pair] = duals[second - 1] * (owners == first) + duals[first] * (owners == second)
        yield _Machine(weights, fitted.intercept_, fitted.fit_status_ == 0)


def _linear(rows: Array, train: TrainingRows, penalties: Sequence[float]) -> Iterator[_Machine]:
    sign = -1.0 if train.classes == 2 else 1.0  # of two classes, scikit-learn has the second positive
    for penalty in penalties:
        weights, biases, converged = fit_linear_svm(rows, train.y, penalty * train.weights, train.seed)
        yield _Machine(sign * weights.astype(np.float64), sign * biases.astype(np.float64), converged)


def _nystrom_departure(landmarks: int) -> str:
    return (
        "A Nyström approximation (Williams & Seeger, NIPS 2000) replaced the kernel with centred features from "
        f"{landmarks:,} training images, drawn with every class equally likely, for a linear solver; it dropped "
        f"eigenvalues below {_LEAST_EIGENVALUE:g} of the largest, and so any negative part of the kernel, and took any "
        "mean chi² distance to those images alone."
    )


def _nystrom(
    chosen: Array | slice, matrix: Array, train: TrainingRows, penalties: Sequence[float]
) -> Iterator[_Machine]:
    """Linear SVMs on features whose dot products come close to the kernel (Williams & Seeger, NIPS 2000)."""
    values, directions = np.linalg.eigh(matrix[chosen].astype(np.float64))
    kept = values > max(values[-1], 0) * _LEAST_EIGENVALUE
    projection = directions[:, kept] / np.sqrt(values[kept])
    mean = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix -= mean
    for weights, biases, converged in _linear(matrix @ projection.astype(np.float32), train, penalties):
        yield _Machine(weights := projection @ weights, biases - mean @ weights, converged)


_PENALTIES = [0.1, 1, 10, 100]
_GAMMAS = {"quadratic": 1, "cubic": 1, "rbf": 1, "sigmoid": 0.25, "chi2": 1}
ESTIMATORS = [
    Svm("svm-linear", {"C": _PENALTIES}),
    *(Svm(f"svm-{kernel}", {"C": _PENALTIES, "gamma": [gamma]}) for kernel, gamma in _GAMMAS.items()),
]
