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
DIFFERENCE_INFLATION = 1.8
"""The same for a difference between two rows. Between two that have learned nothing, the true factor is nearly 2."""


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


class Mean(NamedTuple):
    """A mean of outcomes, with the centre and variance of its interval."""

    score: float
    centre: float
    variance: float

    def margin(self, inflation: float) -> float:
        return float(Z * (inflation * self.variance) ** 0.5)

    def estimate(self, inflation: float = 1) -> Estimate:
        """The interval of a share."""
        margin = self.margin(inflation)
        return around(self.score, max(self.centre - margin, 0), min(self.centre + margin, 1))

    def on_logit_scale(self, inflation: float) -> Estimate:
        """The interval of a share that is skewed near 0 and 1, as an AUC is.

        Neither side is longer than 1.5 plain margins: next to a perfect score, the logit's would reach chance.
        """
        centre, margin = min(max(self.centre, 1e-6), 1 - 1e-6), self.margin(inflation)
        reach = min(margin / (centre * (1 - centre)), 100)
        odds = centre / (1 - centre) * np.exp([-reach, reach])
        return around(
            min(max(self.score, 0), 1), *np.clip(odds / (1 + odds), centre - 1.5 * margin, centre + 1.5 * margin)
        )


def around(score: float, low: float, high: float) -> Estimate:
    """An adjusted interval is centred nearer the middle of the scale, and must still reach the score."""
    return Estimate(float(score), float(min(low, score)), float(max(high, score)))


def group_totals(values: Array, groups: Array) -> Array:
    """Sum the rows of `values` in each group."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(values[order], np.unique(groups[order], return_index=True)[1], dtype=np.float64)


def effective_sizes(cases: Array) -> Array:
    """How many groups of equal weight each column of `(groups, columns)` totals is worth."""
    return np.asarray(cases.sum(axis=0) ** 2 / (cases**2).sum(axis=0))


def mean_share(hits: Array, cases: Array, imagined: float = Z**2 / 2, reach: float = 1) -> Mean:
    """The mean over columns of `hits / cases`, from `(groups, columns)` totals. Every column needs a case.

    `imagined` hits, and as many misses, are spread over the columns. Without them, a class that happens to have no
    mistake would seem to be known exactly. `reach` is how far apart the outcomes of a hit and a miss lie.
    """
    total, size, extra = cases.sum(axis=0), effective_sizes(cases), imagined / cases.shape[1]
    shares, adjusted_size = hits.sum(axis=0) / total, size + 2 * extra
    adjusted = (shares * size + extra) / adjusted_size
    scale = 1 / np.sqrt(adjusted_size * (adjusted_size - 1 + 1e-9)) / len(shares)
    # A group with images in several columns moves them together.
    errors = (hits - adjusted * cases) @ (scale * size / total)
    imagined_errors = extra * reach**2 * (adjusted**2 + (1 - adjusted) ** 2) @ scale**2
    return Mean(float(shares.mean()), float(adjusted.mean()), float(errors @ errors + imagined_errors))


class Totals:
    """Takes the mean of some outcomes in each stratum, such as a class, and then the mean of those."""

    def __init__(self, strata: Array, groups: Array, weights: Array) -> None:
        self.strata, self.groups = (np.unique(values, return_inverse=True)[1] for values in (strata, groups))
        self.weights = weights
        self._shape = (self.groups.max() + 1, self.strata.max() + 1)
        self._places = np.ravel_multi_index((self.groups, self.strata), self._shape)
        self.cases = self.of(np.ones(len(strata)))
        """`(groups, strata)` weights."""

    def of(self, outcomes: Array) -> Array:
        return np.bincount(self._places, outcomes * self.weights, np.prod(self._shape)).reshape(self._shape)

    def mean(self, outcomes: Array) -> Mean:
        """The variance is the jackknife's, leaving out a group at a time. For the AUC that is DeLong's."""
        sums, total, size = self.of(outcomes), self.cases.sum(axis=0), effective_sizes(self.cases)
        means = sums.sum(axis=0) / total
        errors = (sums - means * self.cases) @ (np.sqrt(size / np.maximum(size - 1, 0.1)) / total / len(means))
        return Mean(float(means.mean()), float(means.mean()), float(errors @ errors))

    @property
    def freedom(self) -> float:
        """Welch's degrees of freedom, if outcomes vary alike in all strata."""
        size = effective_sizes(self.cases)
        return float(min((1 / size).sum() ** 2 / (1 / size**2 / np.maximum(size - 1, 1)).sum(), len(self.cases)))

    @property
    def quantile(self) -> float:
        """What takes the place of `Z` for a variance that was estimated from these groups."""
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, 0.975))
