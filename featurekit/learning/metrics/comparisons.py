"""Compare scores from independent sets of images, such as two cohorts or several subgroups."""

import math
from collections.abc import Sequence

import numpy as np

from ...support.arrays import Array
from .intervals import Estimate, Limits, Z


def independent_difference(first: Estimate, second: Estimate) -> Estimate:
    """Return the first score less the second, with an interval that is built from their own limits.

    This is MOVER (Zou & Donner, Statistics in Medicine 27, 2008). For two proportions with Wilson's limits, it is
    Newcombe's hybrid score interval.
    """
    difference = first.score - second.score
    below = math.hypot(first.score - first.low, second.high - second.score)
    above = math.hypot(first.high - first.score, second.score - second.low)
    return Estimate(difference, difference - below, difference + above)


def rao_scott_test(proportions: Array, sizes: Array) -> float:
    """Return the P value of Pearson's chi-squared test that several proportions are equal.

    `sizes` are effective numbers of images, as in Rao & Scott (Biometrics 48, 1992).
    """
    pooled = np.average(proportions, weights=sizes)
    if not 0 < pooled < 1:
        return 1.0
    return _homogeneity(proportions, sizes / (pooled * (1 - pooled)))


def cochran_test(estimates: Sequence[Estimate], inflation: float = 1) -> float:
    """Return the P value of Cochran's Q test that several scores are equal (Biometrics 10, 1954).

    Each variance is recovered from the width of the 95% interval, and divided by the `inflation` that it had.
    """
    scores, lows, highs = Limits.of(estimates)
    variances = ((highs - lows) / (2 * Z)) ** 2 / inflation
    return _homogeneity(scores, 1 / variances)


def _homogeneity(scores: Array, weights: Array) -> float:
    """Return the chi-squared P value of the scores' spread around their mean. The weights are inverse variances."""
    from scipy.special import chdtrc

    statistic = weights @ (scores - np.average(scores, weights=weights)) ** 2
    return float(chdtrc(len(scores) - 1, statistic))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust P values for their number, by Holm's method (Scandinavian Journal of Statistics 6, 1979).

    >>> holm([0.04, 0.01])
    [0.04, 0.02]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(adjusted.clip(max=1).tolist())
