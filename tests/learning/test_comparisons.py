"""Comparisons between independent sets of images, and predictive values at another prevalence."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from seeds import generator
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from featurekit.learning.metrics.comparisons import cochran_test, holm, independent_difference, rao_scott_test
from featurekit.learning.metrics.intervals import Estimate, Z, wilson
from featurekit.learning.metrics.predictive_values import Rate, predictive_value


def drawn_counts(number):
    random = generator()
    totals = random.integers(20, 300, number)
    return random.integers(1, totals), totals


def test_a_difference_of_proportions_has_newcombes_interval():
    counts, totals = drawn_counts(2)
    ours = independent_difference(*wilson(counts / totals, totals).estimates())
    theirs = confint_proportions_2indep(counts[0], totals[0], counts[1], totals[1], method="newcomb")
    assert (ours.low, ours.high) == pytest.approx(theirs)


@pytest.mark.parametrize("subgroups", [2, 5])
def test_without_clusters_the_test_of_proportions_is_pearsons(subgroups):
    counts, totals = drawn_counts(subgroups)
    expected = chi2_contingency([counts, totals - counts], correction=False).pvalue
    assert rao_scott_test(counts / totals, totals) == pytest.approx(expected)
    assert rao_scott_test(np.ones(subgroups), totals) == 1


def test_cochrans_test_recovers_the_variances_from_the_intervals():
    scores, errors = generator().uniform([[0.7], [0.02]], [[0.8], [0.05]], (2, 4))
    margins = Z * errors * 1.8**0.5
    estimates = [Estimate(*each) for each in zip(scores, scores - margins, scores + margins, strict=True)]
    with np.errstate(invalid="ignore"):  # its random-effects model, which is not used here, may be undefined
        expected = combine_effects(scores, errors**2).test_homogeneity().pvalue
    assert cochran_test(estimates, 1.8) == pytest.approx(expected)


def test_holm_agrees_with_statsmodels():
    p_values = generator().uniform(0, 0.5, 6)
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_a_predictive_value_is_the_likelihood_ratio_applied_to_the_prior_odds():
    (found, cleared), (cases, others) = drawn_counts(2)
    ratio = Table2x2([[found, cases - found], [others - cleared, cleared]])
    odds = 0.02 / 0.98 * np.array([ratio.riskratio, *ratio.riskratio_confint()])
    value = predictive_value(Rate(found / cases, cases), Rate(cleared / others, others), 0.02)
    assert [value.score, value.low, value.high] == pytest.approx(odds / (1 + odds))


def test_no_false_positive_does_not_make_the_ppv_certain():
    value = predictive_value(Rate(0.9, 50), Rate(1, 50), 0.02)
    assert value.score == value.high == 1
    assert value.low < 0.2
    assert np.isnan(predictive_value(Rate(0, 50), Rate(1, 50), 0.02).score)
