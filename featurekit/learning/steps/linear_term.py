"""The step that makes a block enter a kernel linearly, and weighs its columns."""

from dataclasses import dataclass

import numpy as np

from ...support.arrays import Array
from ..targets import Target
from .base import Step, Transform


@dataclass(frozen=True, eq=False)
class LinearWeights(Transform):
    """Multiplies each column by a factor, and marks the block as one that enters a kernel linearly."""

    factors: Array

    kind = "linear weights"
    is_linear_term = True

    def __call__(self, values: Array) -> Array:
        return np.asarray(values * self.factors)

    def gradient(self, row: Array, direction: Array) -> Array:
        """Carry a direction in the weighted columns back to the input, for a heat map."""
        return np.asarray(direction * self.factors)

    @property
    def variance(self) -> float:
        """Return 1, since the factors only move variance from some columns to others."""
        return 1.0

    @property
    def kept_columns(self) -> slice:
        return slice(None)


@dataclass(frozen=True)
class LinearTerm(Step):
    """Keep a block out of a nonlinear kernel, and give most of its variance to its first columns, the summary.

    An RBF kernel loses every column once a new site lies far from the training images, and a linear term does not. A
    column's variance acts as a prior: the details get a large coefficient only if the data insist on it.
    """

    summary_columns: int
    details: float = 0.03
    """The proportion of the block's variance that the other columns share."""

    name = "linear term"

    def fit(self, values: Array, y: Array, target: Target) -> LinearWeights:
        variances = values.var(axis=0, dtype=np.float64)
        wanted = np.zeros(len(variances))
        is_summary = np.arange(len(variances)) < self.summary_columns
        for columns, proportion in ((is_summary, 1 - self.details), (~is_summary, self.details)):
            varying = columns & (variances > 0)
            wanted[varying] = proportion / max(1, varying.sum())
        ratios = np.divide(wanted, wanted.sum() * variances, out=np.zeros_like(wanted), where=wanted > 0)
        return LinearWeights(np.sqrt(ratios).astype(np.float32))

    def description(self) -> str:
        if not self.summary_columns:
            return "were given equal variances"
        return (
            f"were scaled so that the first {self.summary_columns} shared {1 - self.details:.0%} of the variance "
            "equally, and the others the rest"
        )


STEPS = [LinearTerm(2)]
