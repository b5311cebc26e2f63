"""Predictive values for a population whose prevalence differs from the study's."""

import math
from typing import NamedTuple

from .intervals import UNDEFINED, Estimate, Z


class Rate(NamedTuple):
    """A sensitivity or a specificity, with the effective number of images that it was measured on."""

    value: float
    size: float

    def adjusted(self) -> "Rate":
        """Move the rate away from 0 and 1, by adding pseudo-counts as Agresti and Coull do."""
        size = self.size + Z**2
        return Rate((self.value * self.size + Z**2 / 2) / size, size)


def predictive_value(own: Rate, other: Rate, prevalence: float) -> Estimate:
    """Return a predictive value by Bayes' theorem, with the logit interval of Mercaldo, Lau & Zhou (2007).

    For the PPV, give the sensitivity, the specificity and the prevalence. For the NPV, give the specificity, the
    sensitivity and one minus the prevalence. If a rate is 0 or 1, the limits are those of their adjusted interval,
    extended to hold the estimate.

    >>> print(predictive_value(Rate(0.9, 100), Rate(0.8, 100), 0.02))
    0.084 (95% interval 0.058 to 0.120)
    """
    right = own.value * prevalence
    wrong = (1 - other.value) * (1 - prevalence)
    if not right + wrong:
        return UNDEFINED
    value = right / (right + wrong)
    if not (0 < own.value < 1 and 0 < other.value < 1):
        own, other = own.adjusted(), other.adjusted()
    odds = own.value * prevalence / ((1 - other.value) * (1 - prevalence))
    variance = (1 - own.value) / (own.value * own.size) + other.value / ((1 - other.value) * other.size)
    factor = math.exp(Z * math.sqrt(variance))
    low, high = (limit / (1 + limit) for limit in (odds / factor, odds * factor))
    return Estimate(value, min(low, value), max(high, value))
