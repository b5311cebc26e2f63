"""Support vector machines. One Gram matrix per fold serves every kernel but chi², and every C."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations as pairs
from typing import NamedTuple

import numpy as np

from ...plugin import Array
from ..folds import Fold, join_unsigned
from ..memory import row_slices
from .base import Classifier, NotApplicableError, Params, Scored, combinations
from .description import Description, Inputs, Source, library_call
from .kernels import apply_kernel, chi2_distances, squared_lengths
from .planes import DEPARTURE, fit_planes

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


class Machine(NamedTuple):
    """Decisions are a row's kernel values with the basis, or the row itself if there is none, times the weights."""

    weights: Array
    """`(basis, pairs of classes)`"""
    biases: Array
    converged: bool


class Basis(NamedTuple):
    """The training rows that a kernel compares with: all of them, or Nyström's landmarks."""

    chosen: Array | slice
    vectors: Array
    train: Array
    """The training rows' dot products with `vectors`, or their chi² distances."""
    test: Callable[[slice], Array]
    """The same for some test rows."""
    unit: float = 1.0
    """The mean chi² distance, by which gamma is divided."""


@dataclass(frozen=True)
class Svm(Classifier):
    """Rows have a mean squared length of 1, so `gamma=1` is scikit-learn's `gamma="scale"`.

    A candidate is exact unless it has `landmarks` or, for the linear kernel, a `solver`.
    """

    cost = 2

    @property
    def kernel(self) -> str:
        return self.name.removeprefix("svm-")

    @property
    def team(self) -> str:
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

    def basis(self, fold: Fold, landmarks: int | None) -> Basis:
        find = _chi2_basis if self.kernel == "chi2" else _dot_basis
        return fold.once(f"{self.team} {landmarks}", lambda: find(fold, _landmarks(fold, landmarks)))

    def machines(self, fold: Fold, shape: Params, penalties: Sequence[float]) -> Iterator[Machine]:
        """One for each C, with the other hyperparameters in `shape`."""
        if "solver" in shape:
            return (_linear(fold.train, fold, penalty) for penalty in penalties)
        basis = self.basis(fold, shape.get("landmarks"))
        matrix = np.empty(basis.train.shape, np.float32 if "landmarks" in shape else np.float64)
        self._fill(matrix, basis.train, fold.train, basis, shape)
        return (
            _nystrom(matrix, basis.chosen, fold, penalties) if "landmarks" in shape else _exact(matrix, fold, penalties)
        )

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        for shape in combinations({key: values for key, values in self.grid.items() if key != "C"}):
            machines = list(self.machines(fold, shape, self.grid["C"]))
            parts = (self._test_values(fold, shape, some) for some in row_slices(len(fold.test)))
            decisions = np.hstack([[part @ each.weights + each.biases for each in machines] for part in parts])
            for penalty, machine, decided in zip(self.grid["C"], machines, decisions, strict=True):
                yield Scored(shape | {"C": penalty}, class_scores(decided, fold.y.max() + 1), machine.converged)

    def _test_values(self, fold: Fold, shape: Params, some: slice) -> Array:
        """What the weights multiply, for some test rows.

        The team shares no more test rows than half as many as it trained on, so that whether a kernel fits in memory
        never depends on the size of the test data.
        """
        if "solver" in shape:
            return fold.test[some]
        basis = self.basis(fold, shape.get("landmarks"))
        make, name = partial(basis.test, some), f"{self.team} {shape.get('landmarks')} {some}"
        base = fold.once(name, make) if min(some.stop, len(fold.test)) <= len(fold.y) / 2 else make()
        values = np.empty(base.shape)
        self._fill(values, base, fold.test[some], basis, shape)
        return values

    def _fill(self, matrix: Array, base: Array, rows: Array, basis: Basis, shape: Params) -> None:
        gamma, lengths = shape.get("gamma", 1) / basis.unit, squared_lengths(basis.vectors)
        for some in row_slices(len(base)):
            matrix[some] = apply_kernel(self.kernel, gamma, base[some], squared_lengths(rows[some]), lengths)


def _landmarks(fold: Fold, count: int | None) -> Array | slice:
    """A sample in which every class is equally likely or, with no count, every row."""
    if count is None:
        return slice(None)
    keys = np.random.default_rng(fold.seed).exponential(size=len(fold.y)) / fold.weights
    return np.sort(np.argsort(keys)[:count])


def _dot_basis(fold: Fold, chosen: Array | slice) -> Basis:
    """libsvm keeps its kernel in float32. Test rows are compared in float64, as a saved model does it."""
    vectors, test = fold.train[chosen], fold.test

    def products(some: slice) -> Array:
        precise = test[some].astype(np.float64)
        return np.hstack([precise @ vectors[part].astype(np.float64).T for part in row_slices(len(vectors))])

    return Basis(chosen, vectors, fold.train @ vectors.T, products)


def _chi2_basis(fold: Fold, chosen: Array | slice) -> Basis:
    if not fold.is_unsigned:
        raise NotApplicableError("chi² needs features that are never negative")
    train, test = (join_unsigned(fold.scalings, side) for side in fold.blocks)
    vectors = train if isinstance(chosen, slice) else train[chosen]
    distances = chi2_distances(train, vectors)
    unit = float(distances.mean(dtype=np.float64)) or 1.0
    return Basis(chosen, vectors, distances, lambda some: chi2_distances(test[some], vectors).astype(np.float64), unit)


def _exact(matrix: Array, fold: Fold, penalties: Sequence[float]) -> Iterator[Machine]:
    from sklearn.svm import SVC

    y, classes = fold.y, fold.y.max() + 1
    limit = max(_ITERATIONS_PER_ROW * len(y), _LEAST_WORK // max(len(y), 200))
    for penalty in penalties:
        fitted = SVC(C=penalty, kernel="precomputed", class_weight="balanced", max_iter=limit)
        fitted.fit(matrix, y)
        # libsvm keeps, for each vector, a weight against each class but its own.
        duals, owners = fitted.dual_coef_, y[fitted.support_]
        weights = np.zeros((len(y), len(fitted.intercept_)))
        for pair, (first, second) in enumerate(pairs(range(classes), 2)):
            weights[fitted.support_, pair] = duals[second - 1] * (owners == first) + duals[first] * (owners == second)
        yield Machine(weights, fitted.intercept_, fitted.fit_status_ == 0)


def _linear(rows: Array, fold: Fold, penalty: float) -> Machine:
    weights, biases, converged = fit_planes(rows, fold.y, penalty * fold.weights, fold.seed)
    sign = -1.0 if len(biases) == 1 else 1.0  # of two classes, scikit-learn has the second positive
    return Machine(sign * weights.astype(np.float64), sign * biases.astype(np.float64), converged)


def _nystrom_departure(landmarks: int) -> str:
    return (
        "A Nyström approximation (Williams & Seeger, NIPS 2000) replaced the kernel with centred features from "
        f"{landmarks:,} training images, drawn with every class equally likely, for a linear solver; it dropped "
        f"eigenvalues below {_LEAST_EIGENVALUE:g} of the largest, and so any negative part of the kernel, and took any "
        "mean chi² distance to those images alone."
    )


def _nystrom(matrix: Array, chosen: Array | slice, fold: Fold, penalties: Sequence[float]) -> Iterator[Machine]:
    """Linear SVMs on features whose dot products come close to the kernel (Williams & Seeger, NIPS 2000)."""
    values, directions = np.linalg.eigh(matrix[chosen].astype(np.float64))
    kept = values > max(values[-1], 0) * _LEAST_EIGENVALUE
    projection = directions[:, kept] / np.sqrt(values[kept])
    mean = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix -= mean
    features = matrix @ projection.astype(np.float32)
    for penalty in penalties:
        weights, biases, converged = _linear(features, fold, penalty)
        weights = projection @ weights
        yield Machine(weights, biases - mean @ weights, converged)
