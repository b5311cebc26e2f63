"""How unlike the training images a batch is as a whole.

Another hospital's images are each ordinary enough, but they all lean the same way. So a batch is judged by its mean,
leaving out the directions in which the training classes differ: more disease than in training is no drift.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..learning.steps import Standardization
from ..support.arrays import Array

_FEWEST = 10
_PARTS = 5
_MOST_HELD_OUT = 400
_TRIVIAL = 0.02
"""A squared shift that is not worth a warning, however large the batch: 0.14 standard deviations in each column."""
_DEVIATIONS = 5


@dataclass(frozen=True, eq=False)
class Drift:
    """One block's drift detector. A shift is the mean product of two images' `residuals`, which noise cannot bias."""

    mean: Array
    factor: Array
    directions: Array
    """Orthonormal rows that span the means of the classes."""
    usual: float = 0
    """The largest shift among held-out training images of one class."""
    spread: float = 0
    """The standard deviation of a product among them."""

    @classmethod
    def fit(cls, block: Array, strata: Array, groups: Array) -> "Drift":
        """Learn from the training rows which shifts to ignore, and from held-out ones how large a usual shift is."""

        def on(rows: Array) -> Drift:
            scaling = Standardization.of(block[rows])
            return cls(scaling.mean, scaling.factor, block[:0]).knowing(block[rows], strata[rows])

        parts = np.unique(groups, return_inverse=True)[1] % _PARTS
        products: list[list[Array]] = [[] for _ in strata.T]
        for part in np.unique(parts):
            rows = np.flatnonzero(parts == part)[:_MOST_HELD_OUT]
            residuals = on(parts != part).residuals(block[rows])
            pairs = residuals @ residuals.T
            strangers = groups[rows, None] != groups[rows]
            for own, members in zip(products, strata[rows].T, strict=True):
                own.append(pairs[strangers & members & members[:, None]])
        by_stratum = list(map(np.concatenate, products))
        every = np.concatenate(by_stratum)
        if not len(every):  # too few images to know what is usual
            return replace(on(parts >= 0), usual=1.0)
        usual = max([0, *(each.mean() for each in by_stratum if len(each) >= _FEWEST**2)])
        return replace(on(parts >= 0), usual=float(usual), spread=float(every.std()))

    def knowing(self, block: Array, strata: Array) -> Self:
        """Return a copy that also ignores shifts towards the means of these classes of images."""
        means = np.array([block[members].mean(axis=0) for members in strata.T if members.any()])
        _, sizes, directions = np.linalg.svd(
            np.vstack([self.directions, (means - self.mean) * self.factor]), full_matrices=False
        )
        return replace(self, directions=directions[sizes > 1e-4].astype(np.float32))

    def residuals(self, block: Array) -> Array:
        """Standardise rows, and remove the directions in which the classes differ."""
        standard = (block - self.mean) * self.factor
        return np.asarray(standard - standard @ self.directions.T @ self.directions)

    def limit(self, count: int) -> float:
        """Return the shift that a batch of `count` images like the training ones very seldom exceeds."""
        return float(self.usual + _TRIVIAL + _DEVIATIONS * self.spread * (2 / (count * (count - 1))) ** 0.5)


class Batch:
    """Adds up images one at a time, so that their features need not be kept."""

    def __init__(self, drifts: Sequence[Drift]) -> None:
        self._drifts = drifts
        self._count = 0
        self._sums = [np.zeros(len(drift.mean)) for drift in drifts]
        self._squares = np.zeros(len(drifts))

    def add(self, blocks: Sequence[Array]) -> None:
        """Add an image: one row for each feature set, or nothing if it failed."""
        self._count += bool(blocks)
        for at, (drift, block) in enumerate(zip(self._drifts, blocks, strict=False)):
            [residual] = drift.residuals(block).astype(np.float64)
            self._sums[at] += residual
            self._squares[at] += residual @ residual

    @property
    def drift(self) -> float | None:
        """The largest of the feature sets' shifts over its limit; `None` if it cannot be judged."""
        count = self._count
        if count < _FEWEST or not self._drifts:
            return None
        shifts = (np.array([total @ total for total in self._sums]) - self._squares) / (count * (count - 1))
        return max(0.0, float((shifts / [drift.limit(count) for drift in self._drifts]).max()))


def drift_warning(drift: float) -> str:
    return (
        f"As a group, these images are unlike the training images ({drift:.1f} times the limit), so the threshold and "
        "the probabilities may not be valid for them. Label a few dozen of them, and run `featurekit calibrate`."
    )
