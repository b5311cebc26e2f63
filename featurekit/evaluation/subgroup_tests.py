"""Test whether a model performs differently in the subgroups of one column.

Subgroups share the same fitted models, so the correlation between folds does not widen their differences. The variance
factor of internal validation is therefore left out.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..datasets.tables.columns import UNKNOWN
from ..learning.metrics.comparisons import cochran_test, holm, rao_scott_test
from .proportions import Proportion, binary_rate
from .subgroups import Subgroup

FEWEST_FOR_PROPORTION = 10
"""The fewest images in the denominator of a sensitivity or a specificity that is compared."""
FEWEST_FOR_SCORE = 20
"""The fewest images in a subgroup whose other scores are compared."""


class SubgroupTest(NamedTuple):
    """The result of comparing one metric between the subgroups of a column."""

    metric: str
    p: float
    """It is adjusted for the number of metrics that were compared."""
    highest: Subgroup
    lowest: Subgroup


def compare_subgroups(subgroups: Sequence[Subgroup], metrics: Sequence[str]) -> list[SubgroupTest]:
    """Test each metric for which at least two subgroups are large enough."""
    known = [subgroup for subgroup in subgroups if subgroup.value != UNKNOWN]
    tests = [test for metric in metrics if (test := _test(known, metric))]
    adjusted = holm([test.p for test in tests]) if tests else []
    return [test._replace(p=p) for test, p in zip(tests, adjusted, strict=True)]


def _test(subgroups: Sequence[Subgroup], metric: str) -> SubgroupTest | None:
    is_proportion = any(isinstance(subgroup.metrics[metric], Proportion) for subgroup in subgroups)
    compared, p = _of_proportions(subgroups, metric) if is_proportion else _of_scores(subgroups, metric)
    if len(compared) < 2:
        return None
    lowest, *_, highest = sorted(compared, key=lambda subgroup: subgroup.metrics[metric].score)
    return SubgroupTest(metric, p, highest, lowest)


def _of_proportions(subgroups: Sequence[Subgroup], metric: str) -> tuple[list[Subgroup], float]:
    """Apply Rao and Scott's test. Return the subgroups that it compared, and its P value.

    The chi-squared approximation needs an expected count of at least 1 in every cell, so the smallest subgroups are
    dropped until that holds.
    """
    rates = {
        subgroup: binary_rate(subgroup.predictions, metric)
        for subgroup in subgroups
        if isinstance(own := subgroup.metrics[metric], Proportion) and own.total >= FEWEST_FOR_PROPORTION
    }
    compared = sorted(rates, key=lambda subgroup: -rates[subgroup].size)
    while len(compared) > 1:
        proportions, sizes = np.array([rates[subgroup] for subgroup in compared]).T
        pooled = np.average(proportions, weights=sizes)
        if sizes.min() * min(pooled, 1 - pooled) >= 1:
            return compared, rao_scott_test(proportions, sizes)
        compared.pop()
    return [], 1


def _of_scores(subgroups: Sequence[Subgroup], metric: str) -> tuple[list[Subgroup], float]:
    """Apply Cochran's test. Return the subgroups that it compared, and its P value.

    Means over different classes would differ for that reason alone, so the subgroups must have the same classes.
    """
    large = [
        subgroup
        for subgroup in subgroups
        if subgroup.facts["images"] >= FEWEST_FOR_SCORE and subgroup.metrics[metric].low < subgroup.metrics[metric].high
    ]
    classes = Counter(subgroup.facts["classes"] for subgroup in large)
    compared = [subgroup for subgroup in large if subgroup.facts["classes"] == classes.most_common(1)[0][0]]
    if len(compared) < 2:
        return [], 1
    inflation = compared[0].predictions.cases.inflation
    return compared, cochran_test([subgroup.metrics[metric] for subgroup in compared], inflation)
