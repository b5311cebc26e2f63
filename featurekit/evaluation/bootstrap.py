"""Intervals from resampling groups, and the correction for having chosen the best of many candidates.

The correction is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou & Borboudakis,
Machine Learning 107, 2018): choose on a resample of the out-of-fold predictions, score on what it left out.
"""

from dataclasses import dataclass

import numpy as np

from ..plugin import Array

DRAWS = 1000
_DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval."""

    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.score:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"


def estimate(draws: Array, score: float | None = None) -> Estimate:
    """The interval of the draws, around `score` or else their mean. Draws that are NaN do not count."""
    draws = draws[~np.isnan(draws)]
    if not len(draws):
        return Estimate(np.nan if score is None else score, np.nan, np.nan)
    low, high = np.percentile(draws, [2.5, 97.5])
    return Estimate(float(draws.mean(dtype=np.float64)) if score is None else score, float(low), float(high))


class Resamples:
    """`DRAWS` resamples of the groups, drawn class by class. A group counts under its commonest class."""

    def __init__(self, y: Array, groups: Array, seed: int) -> None:
        self.y = y
        self.group_of = np.unique(groups, return_inverse=True)[1]
        sizes = np.zeros((self.group_of.max() + 1, y.max() + 1), np.float32)
        np.add.at(sizes, (self.group_of, y), 1)
        random = np.random.default_rng(seed)
        self.counts = np.zeros((DRAWS, len(sizes)), np.uint8)
        """How often each resample has each group."""
        strata = sizes.argmax(axis=1)
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            for counts in self.counts:
                counts[members] = np.bincount(random.integers(len(members), size=len(members)), minlength=len(members))

    def balanced_accuracy(self, correct: Array, weights: Array) -> Array:
        """From `(candidates, rows)` booleans, `(weightings, candidates)` scores; NaN where a class has no weight.

        Each row of `weights` has a weight for every group.
        """
        labels, total = np.unique(self.y), np.zeros((len(weights), len(correct)))
        for label in labels:
            groups, hits = self.group_of[self.y == label], correct[:, self.y == label].T.astype(np.float32)
            for start in range(0, len(weights), _DRAWS_AT_ONCE):
                some = slice(start, start + _DRAWS_AT_ONCE)
                by_row = weights[some].take(groups, axis=1).astype(np.float32)
                with np.errstate(invalid="ignore"):
                    total[some] += by_row @ hits / by_row.sum(axis=1, keepdims=True, dtype=np.float64)
        return total / len(labels)


class Contest:
    """Every candidate's balanced accuracy on all rows, inside each resample, and outside it."""

    def __init__(self, correct: Array, resamples: Resamples) -> None:
        self.plain: Array = resamples.balanced_accuracy(correct, np.ones_like(resamples.counts[:1]))[0]
        self.inside = resamples.balanced_accuracy(correct, resamples.counts)
        self.outside = resamples.balanced_accuracy(correct, resamples.counts == 0)

    def corrected(self, among: slice = slice(None)) -> Estimate:
        """What choosing the best of these candidates scores on data that had no say in the choice."""
        chosen = np.nan_to_num(self.inside[:, among]).argmax(axis=1)
        return estimate(self.outside[:, among][np.arange(DRAWS), chosen])

    def best(self, among: slice) -> int:
        """The position, among all candidates, of the best of these."""
        return range(len(self.plain))[among][self.plain[among].argmax()]

    def tied(self, candidate: int, leader: int) -> bool:
        """A paired test: true unless the leader is ahead in more than 97.5% of the resamples."""
        return not estimate(self.inside[:, leader] - self.inside[:, candidate]).low > 0

    def interval(self, candidate: int) -> Estimate:
        """For a candidate that was not chosen on these rows, and so needs no correction."""
        return estimate(self.inside[:, candidate], float(self.plain[candidate]))
