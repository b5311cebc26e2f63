"""Intervals from resampling groups, and the correction for having chosen the best of many candidates.

The correction is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou & Borboudakis,
Machine Learning 107, 2018): choose on a resample of the out-of-fold predictions, score on what it left out.
"""

from dataclasses import dataclass

import numpy as np

from ..plugin import Array

DRAWS = 1000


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
        self.counts = np.zeros((DRAWS, len(sizes)), np.float32)
        """How often each resample has each group."""
        strata = sizes.argmax(axis=1)
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            self.counts[:, members] = [
                np.bincount(random.integers(len(members), size=len(members)), minlength=len(members))
                for _ in range(DRAWS)
            ]

    def totals(self, values: Array, weights: Array) -> Array:
        """Sum `(rows, columns)` values under each row of group `weights`."""
        by_group = np.zeros((self.counts.shape[1], values.shape[1]), np.float32)
        np.add.at(by_group, self.group_of, values.astype(np.float32))
        return np.asarray(weights @ by_group, np.float64)

    def balanced_accuracy(self, correct: Array, weights: Array) -> Array:
        """From `(candidates, rows)` booleans, `(weightings, candidates)` scores; NaN where a class has no weight."""
        recalls = []
        for label in np.unique(self.y):
            sums = self.totals(np.vstack([correct, np.ones(len(self.y), bool)]).T & (self.y == label)[:, None], weights)
            with np.errstate(invalid="ignore"):
                recalls.append(sums[:, :-1] / sums[:, -1:])
        return np.asarray(np.mean(recalls, axis=0))


class Contest:
    """Every candidate's balanced accuracy on all rows, inside each resample, and outside it."""

    def __init__(self, correct: Array, resamples: Resamples) -> None:
        weights = np.vstack([np.ones_like(resamples.counts[:1]), resamples.counts, resamples.counts == 0])
        scores = resamples.balanced_accuracy(correct, weights)
        self.plain: Array = scores[0]
        self.inside: Array = scores[1 : 1 + DRAWS]
        self.outside: Array = scores[1 + DRAWS :]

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
