"""Support vector machines. One Gram matrix per fold serves every kernel but chi², and every C."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations as pairs
from typing import Any

import numpy as np

from ...jit import summing_kernel
from ...plugin import Array
from ..folds import Fold, join_unsigned
from .base import Classifier, NotApplicableError, Scored, combinations

_ITERATIONS_PER_ROW = 500


def apply_kernel(kernel: str, gamma: float, base: Array, row_norms: Array, column_norms: Array) -> Array:
    """A kernel matrix from dot products and squared lengths or, for chi², from scaled distances."""
    if kernel == "linear":
        return base
    if kernel == "chi2":
        return np.asarray(np.exp(base * -gamma))
    if kernel == "rbf":
        matrix = base * (2 * gamma)
        matrix -= gamma * row_norms[:, None]
        matrix -= gamma * column_norms
        return np.asarray(np.exp(matrix, out=matrix))
    matrix = base * gamma
    if kernel == "sigmoid":
        return np.asarray(np.tanh(matrix, out=matrix))
    matrix += 1
    return np.asarray(matrix * matrix * matrix if kernel == "cubic" else matrix * matrix)


@summing_kernel
def _chi2(first: Array, second: Array, same: bool) -> Array:
    distances = np.zeros((len(first), len(second)))
    for start in range(0, len(second), 16):  # these 16 rows stay in the cache
        for i in range(start if same else 0, len(first)):
            a = first[i]
            for j in range(start, min(start + 16, i if same else len(second))):
                b = second[j]
                total = np.float32(0)
                for k in range(len(a)):
                    total += (a[k] - b[k]) * (a[k] - b[k]) / (a[k] + b[k] + np.float32(1e-30))
                distances[i, j] = total
                if same:
                    distances[j, i] = total
    return distances


def chi2_distances(first: Array, second: Array) -> Array:
    """Σ (a − b)² / (a + b) between the rows of two float32 matrices."""
    return _chi2(first, second, first is second)


def chi2_base(fold: Fold) -> tuple[Array, Array, float]:
    """The training rows as the chi² kernel sees them, their distances over the mean distance, and that mean."""
    if not fold.is_unsigned:
        raise NotApplicableError("chi² needs features that are never negative")
    train = join_unsigned(fold.scalings, fold.blocks[0])
    distances = chi2_distances(train, train)
    typical = float(distances.mean()) or 1.0
    return train, distances / typical, typical


def squared_lengths(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))


def class_scores(decisions: Array, classes: int) -> Array:
    """From one-against-one decisions, each class's worst margin, with libsvm's choice on top."""
    if classes == 2:
        return np.column_stack([-decisions, decisions])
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


def fit_svm(matrix: Array, y: Array, penalty: float) -> Any:
    from sklearn.svm import SVC

    limit = _ITERATIONS_PER_ROW * max(len(y), 200)
    return SVC(
        C=penalty,
        kernel="precomputed",
        class_weight="balanced",
        decision_function_shape="ovo",
        max_iter=limit,
    ).fit(matrix, y)


@dataclass(frozen=True)
class Svm(Classifier):
    """Rows have a mean squared length of 1, so `gamma=1` is scikit-learn's `gamma="scale"`."""

    @property
    def kernel(self) -> str:
        return self.name.removeprefix("svm-")

    @property
    def team(self) -> str:
        return self.name if self.kernel == "chi2" else "svm"

    def _bases(self, fold: Fold) -> tuple[Array, Array]:
        """Training rows against themselves, and test rows against training rows."""
        if self.kernel == "chi2":
            train, inner, typical = chi2_base(fold)
            return inner, chi2_distances(join_unsigned(fold.scalings, fold.blocks[1]), train) / typical
        if "gram" not in fold.kernels:
            train = fold.train.astype(np.float64)
            fold.kernels["gram"] = (train @ train.T, fold.test.astype(np.float64) @ train.T)
        return fold.kernels["gram"]

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        inner, outer = self._bases(fold)
        train_norms, test_norms = squared_lengths(fold.train), squared_lengths(fold.test)
        for shape in combinations({key: values for key, values in self.grid.items() if key != "C"}):
            gamma = shape.get("gamma", 1)
            train = apply_kernel(self.kernel, gamma, inner, train_norms, train_norms)
            test = apply_kernel(self.kernel, gamma, outer, test_norms, train_norms)
            for penalty in self.grid["C"]:
                model = fit_svm(train, fold.y, penalty)
                scores = class_scores(model.decision_function(test), len(model.classes_))
                yield Scored(shape | {"C": penalty}, scores, model.fit_status_ == 0)
