"""What SVMs and kernel ridge share: one Gram matrix for each fold, its approximation, and the fitted kernel sum."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ...support.arrays import Array
from ...support.parallel import row_slices
from ..pipeline import Rows, TrainingRows
from ..tasks import MULTILABEL, REGRESSION
from .base import Estimator, NotApplicableError, Params, Predictor, SplitSize
from .description import Description, InputShape
from .gram_matrices import apply_kernel, chi2_distances, kernel_gradient, squared_lengths

_MOST_EXACT = 12_000
"""Training rows. An exact kernel's time grows with their square or more, whatever the memory."""
_LANDMARKS = (1000, 500, 250, 100)
_LEAST_EIGENVALUE = 1e-6
"""As a share of the largest. Less is rounding, or the negative part of the sigmoid kernel."""
_LINEAR_WEIGHTS = {MULTILABEL: 1.0, REGRESSION: 10.0}
_LINEAR_WEIGHT_FOR_CLASSES = 0.3
"""The weight of a linear term beside the nonlinear kernel. A number, such as a severity, needs the term's details."""


@dataclass(frozen=True)
class KernelSum(Predictor):
    """A row's kernel values with some vectors, times their weights."""

    kernel: str
    gamma: float
    vectors: Array
    weights: Array
    """`(vectors, sums)`"""
    biases: Array
    planes: Array | None = field(default=None, kw_only=True)
    """The `(columns, sums)` coefficients of the blocks that enter linearly, if there are any."""

    kind = "kernel"

    def __call__(self, rows: Rows) -> Array:
        if self.planes is None:
            return self._sums(rows)
        assert rows.linear_rows is not None
        return np.asarray(self._sums(rows.kernel_rows) + rows.linear_rows.scaled @ self.planes)

    def gradient(self, rows: Rows, direction: Array) -> Array:
        """Return the gradient of `scores @ direction` at the one row in `rows`, for a heat map."""
        if self.planes is None:
            return self._gradient(rows, direction)
        return rows.joined_gradient(self._gradient(rows.kernel_rows, direction), self.planes @ direction)

    def _sums(self, rows: Rows) -> Array:
        inputs = rows.equal_mass if self.kernel == "chi2" else rows.scaled
        sums = []
        for some in row_slices(len(rows)):
            base, *lengths = rows.once(partial(self._compared, inputs[some]), self.vectors, some.start)
            sums.append(apply_kernel(self.kernel, self.gamma, base, *lengths) @ self.weights + self.biases)
        return np.concatenate(sums)

    def _gradient(self, rows: Rows, direction: Array) -> Array:
        """Return the gradient of the kernel's sums.

        The chi-squared kernel reads `equal_mass`, which is not negative, so its gradient is carried back from there.
        """
        inputs = rows.equal_mass if self.kernel == "chi2" else rows.scaled
        gradient = kernel_gradient(self.kernel, self.gamma, inputs[0], self._precise, self.weights @ direction)
        return rows.from_equal_mass(gradient) if self.kernel == "chi2" else gradient

    def _compared(self, inputs: Array) -> tuple[Array, Array, Array]:
        """Return the arguments of `apply_kernel`, in float64 so that a row's score does not depend on its batch."""
        base = chi2_distances(inputs, self.vectors) if self.kernel == "chi2" else inputs @ self._precise.T
        return base.astype(np.float64, copy=False), squared_lengths(inputs), self._lengths

    @cached_property
    def _precise(self) -> Array:
        return self.vectors.astype(np.float64)

    @cached_property
    def _lengths(self) -> Array:
        return squared_lengths(self.vectors)

    def to_record(self) -> dict[str, Any]:
        """Return what a model file holds, which leaves out the training rows that have no weight."""
        used = self.weights.any(axis=1)
        record = super().to_record() | {"vectors": self.vectors[used], "weights": self.weights[used]}
        return {name: value for name, value in record.items() if value is not None}


class Kernel(NamedTuple):
    """The training rows' kernel values with all of them, or with Nyström's landmarks."""

    matrix: Array
    chosen: Array | slice
    vectors: Array
    gamma: float
    linear_vectors: Array | None = None
    """The same rows' blocks that enter linearly, times the weight of that term."""

    def planes(self, weights: Array) -> Array | None:
        """Return the coefficients of the linear term, given the weights of the vectors."""
        return None if self.linear_vectors is None else np.asarray(self.linear_vectors.T @ weights)

    def projection(self) -> Array:
        """Return the map from kernel values to Nyström's features (Williams & Seeger, NIPS 2000)."""
        values, directions = np.linalg.eigh(self.matrix[self.chosen].astype(np.float64))
        kept = values > max(values[-1], 0) * _LEAST_EIGENVALUE
        return np.asarray(directions[:, kept] / np.sqrt(values[kept]))


@dataclass(frozen=True)
class KernelMethod(Estimator):
    """An estimator on a kernel. Rows have a mean squared length of 1, so `gamma=1` is scikit-learn's "scale".

    A candidate is exact unless it has `landmarks`.
    """

    cost = 2

    @property
    def kernel(self) -> str:
        return self.name.partition("-")[2]

    @property
    def family(self) -> str:
        return self.name if self.kernel == "chi2" else "kernels"

    @property
    def note(self) -> str:
        return f"Nyström approximation, {self.grid['landmarks'][0]:,} landmarks" if "landmarks" in self.grid else ""

    def describe(self, params: Params, inputs: InputShape) -> Description:
        """Describe the library's call, and any linear term that was added to its kernel."""
        if not inputs.linear_variance or self.kernel == "linear":
            return self._library_call(params, inputs)
        plain = self._library_call(params, inputs._replace(variance=inputs.variance - inputs.linear_variance))
        text = (
            f"{plain.text}, except that the lesion columns stayed out of that kernel; they were scaled to a total "
            f"variance of {_linear_weight(inputs.task):g}, and their dot product was added to it"
        )
        return plain._replace(text=text, has_linear_term=True)

    @abstractmethod
    def _library_call(self, params: Params, inputs: InputShape) -> Description:
        """Describe a candidate that has no linear term."""

    def within(self, train: int, memory: int) -> Self:
        """Return itself if its kernel matrices fit in half of the budget, and otherwise a Nyström approximation.

        An approximation is one more hyperparameter, so it follows a cell into its key, its final test and `fit`.
        """
        if self.note or (train <= _MOST_EXACT and _kernel_bytes(train, None) <= memory / 2):
            return self
        fitting = (count for count in _LANDMARKS if count < train and _kernel_bytes(train, count) <= memory / 2)
        return replace(self, grid={**self.grid, "landmarks": [next(fitting, min(train, _LANDMARKS[-1]))]})

    def memory(self, size: SplitSize) -> int:
        """Estimate the bytes of the kernel matrix, and of the rows that are compared to make it."""
        [landmarks] = self.grid.get("landmarks", [None])
        kept = size.test if len(self.candidates) > 1 else 0  # the test rows' base, if several candidates use it
        compared = (landmarks or size.train) * (12 * size.columns + 8 * (kept + 1024))
        equal_mass = size.nbytes if self.kernel == "chi2" else 0
        return compared + equal_mass + _kernel_bytes(size.train, landmarks)

    def kernel_on(self, train: TrainingRows, shape: Params, dtype: type = np.float32) -> Kernel:
        """Compute the training rows' kernel, with any linear term. All but chi² share one matrix of dot products."""
        count = shape.get("landmarks")
        has_term = train.linear_rows is not None and self.kernel != "linear"
        rows = train.kernel_rows if has_term else train
        chosen, vectors, base, unit = rows.once(partial(self._base, train, rows, count), self.family, count)
        matrix: Array = np.empty(base.shape, dtype)
        gamma = shape.get("gamma", 1.0) / unit
        lengths = squared_lengths(rows.scaled)
        for some in row_slices(len(matrix)):
            matrix[some] = apply_kernel(self.kernel, gamma, base[some], lengths[some], lengths[chosen])
        if not has_term:
            return Kernel(matrix, chosen, vectors, gamma)
        assert train.linear_rows is not None
        linear = train.linear_rows.scaled
        linear_vectors = _linear_weight(train.task) * linear[chosen]
        for some in row_slices(len(matrix)):
            matrix[some] += linear[some] @ linear_vectors.T
        return Kernel(matrix, chosen, vectors, gamma, linear_vectors)

    def _base(
        self, train: TrainingRows, rows: Rows, landmarks: int | None
    ) -> tuple[Array | slice, Array, Array, float]:
        """Return the reference rows' numbers and values, the dot products or chi² distances, and gamma's unit."""
        chosen: Array | slice = slice(None)
        if landmarks:  # a sample in which every class is equally likely
            chances = train.target.row_weights(train.weights)
            keys = np.random.default_rng(train.seed).exponential(size=len(train)) / chances
            chosen = np.sort(np.argsort(keys)[:landmarks])
        if self.kernel != "chi2":
            vectors = rows.scaled[chosen] if landmarks else rows.scaled
            return chosen, vectors, rows.scaled @ vectors.T, 1.0
        mixed = any(block.mixes_columns for block in rows.pipeline.blocks)
        if mixed or rows.unscaled.min() < 0:
            raise NotApplicableError("chi² needs features that are never negative")
        vectors = rows.equal_mass[chosen] if landmarks else rows.equal_mass
        distances = chi2_distances(rows.equal_mass, vectors)
        return chosen, vectors, distances, float(distances.mean(dtype=np.float64)) or 1.0


def _linear_weight(task: str) -> float:
    return _LINEAR_WEIGHTS.get(task, _LINEAR_WEIGHT_FOR_CLASSES)


def _kernel_bytes(train: int, landmarks: int | None) -> int:
    """Estimate the bytes of the kernel, its base, and either the solver's cache or Nyström's features."""
    return 20 * train * (landmarks or train) + 48 * (landmarks or 0) ** 2


def approximated(exact: Description, landmarks: int, inputs: InputShape) -> Description:
    """Describe a kernel method on Nyström's features."""
    chances = {MULTILABEL: "in proportion to their weights, summed over findings", REGRESSION: "at random"}
    departure = (
        "A Nyström approximation (Williams & Seeger, NIPS 2000) replaced the kernel with features from "
        f"{landmarks:,} training images, drawn {chances.get(inputs.task, 'with every class equally likely')}, for a "
        f"linear solver, which centred them; it dropped eigenvalues below {_LEAST_EIGENVALUE:g} of the largest, "
        "and so any negative part of the kernel, and took any mean chi² distance to those images alone."
    )
    return exact._replace(text=f"a Nyström approximation of {exact.text}", departures=[departure, *exact.departures])
