"""95% intervals that treat each group as one observation, and hold for small classes and perfect scores.

Most metrics are shares, or means of shares. Their interval is an adjusted Wald interval: about two imagined hits and
two misses are added, and the variance is taken between groups.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..plugin import Array

Z = NormalDist().inv_cdf(0.975)
VALIDATION_INFLATION = 1.4
"""Folds train on each other's images, and the winner could have been another, so a score in validation varies more
than independent errors would. This factor on the variance was chosen in simulation."""


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval."""

    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.score:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.score * factor, self.low * factor, self.high * factor)


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class Share(NamedTuple):
    """A mean of shares, with the centre and variance of its interval."""

    score: float
    centre: float
    variance: float

    def estimate(self, inflation: float = 1) -> Estimate:
        margin = Z * (inflation * self.variance) ** 0.5
        return around(self.score, max(self.centre - margin, 0), min(self.centre + margin, 1))


def around(score: float, low: float, high: float) -> Estimate:
    """An adjusted interval is centred nearer the middle of the scale, and must still reach the score."""
    return Estimate(float(score), float(min(low, score)), float(max(high, score)))


def group_totals(values: Array, groups: Array) -> Array:
    """Sum the rows of `values` in each group."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(values[order], np.unique(groups[order], return_index=True)[1], dtype=np.float64)


def mean_share(hits: Array, cases: Array, imagined: float = Z**2 / 2) -> Share:
    """The mean over columns of `hits / cases`, from `(groups, columns)` totals. Every column needs a case.

    `imagined` hits, and as many misses, are spread over the columns. Without them, a class that happens to have no
    mistake would seem to be known exactly.
    """
    total, extra = cases.sum(axis=0), imagined / cases.shape[1]
    size = total**2 / (cases**2).sum(axis=0)  # in groups of equal weight
    shares, adjusted_size = hits.sum(axis=0) / total, size + 2 * extra
    adjusted = (shares * size + extra) / adjusted_size
    scale = 1 / np.sqrt(adjusted_size * (adjusted_size - 1)) / len(shares)
    # A group with images in several columns moves them together.
    errors = (hits - adjusted * cases) @ (scale * size / total)
    imagined_errors = extra * (adjusted**2 + (1 - adjusted) ** 2) @ scale**2
    return Share(float(shares.mean()), float(adjusted.mean()), float(errors @ errors + imagined_errors))


class ClassTotals:
    """Scores any outcome of these rows by its mean over the classes that are present."""

    def __init__(self, y: Array, groups: Array) -> None:
        self.labels, self.groups = (np.unique(values, return_inverse=True)[1] for values in (y, groups))
        self._shape = (self.groups.max() + 1, self.labels.max() + 1)
        self._places = np.ravel_multi_index((self.groups, self.labels), self._shape)
        self.cases = self._totals(np.ones(len(y)))
        """`(groups, classes)` numbers of rows."""

    def _totals(self, values: Array) -> Array:
        return np.bincount(self._places, values, np.prod(self._shape)).reshape(self._shape)

    def balanced(self, correct: Array) -> Share:
        """Balanced accuracy, where `correct` is between 0 and 1 for each row."""
        return mean_share(self._totals(correct), self.cases)
