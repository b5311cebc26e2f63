"""The counts behind proportions, and the tests between subgroups."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from seeds import generator
from sklearn.metrics import confusion_matrix

from featurekit.evaluation.proportions import counted_metrics
from featurekit.evaluation.run import Predictions
from featurekit.evaluation.subgroup_tests import compare_subgroups
from featurekit.evaluation.subgroups import Subgroup
from featurekit.learning.calibration import Calibration
from featurekit.learning.rules import FixedRule
from featurekit.learning.targets import BinaryTarget, MulticlassTarget

BINARY = BinaryTarget(["normal", "tb"], positive="tb")


def predictions(target, y, predicted, groups=None, inflation=1):
    rows = np.arange(len(y))
    cases = target.cases(np.array(y), rows if groups is None else groups, inflation=inflation)
    zeros = np.zeros(target.outputs)
    return Predictions(
        target, rows, cases, np.eye(target.outputs)[predicted], FixedRule(Calibration(1.0, zeros), zeros)
    )


def healthy(value, cleared, total, copies=1, inflation=1):
    """A subgroup without cases, in which each patient has some identical images."""
    patients = np.repeat(np.arange(total), copies)
    flagged = (patients >= cleared).astype(int)
    return Subgroup(value, predictions(BINARY, np.zeros(len(patients), int), flagged, patients, inflation))


def test_counts_are_those_of_the_confusion_matrix():
    y, predicted = generator().integers(0, 3, (2, 90))
    matrix = confusion_matrix(y, predicted)
    metrics = counted_metrics(predictions(MulticlassTarget(["a", "b", "c"]), y, predicted))
    for name, totals in (("sensitivity", matrix.sum(axis=1)), ("precision", matrix.sum(axis=0))):
        mean, *by_class = metrics[name]
        assert [(each.count, each.total) for each in by_class] == list(zip(matrix.diagonal(), totals, strict=True))
        assert not hasattr(mean, "count")
    proportions = [each for estimates in metrics.values() for each in estimates if hasattr(each, "count")]
    assert len(proportions) == 1 + 7 * 3
    assert [each.score for each in proportions] == pytest.approx([each.count / each.total for each in proportions])


@pytest.mark.parametrize("inflation", [1, 1.8])
def test_a_difference_is_found_although_the_intervals_overlap(inflation):
    women, men = healthy("F", 76, 100, inflation=inflation), healthy("M", 90, 100, inflation=inflation)
    assert women.metrics["specificity"].high > men.metrics["specificity"].low
    [test] = compare_subgroups([women, men, healthy("unknown", 0, 50)], ["sensitivity", "specificity"])
    assert (test.metric, test.lowest, test.highest) == ("specificity", women, men)
    assert test.p == pytest.approx(chi2_contingency([[76, 24], [90, 10]], correction=False).pvalue)


def test_more_images_of_the_same_patients_add_no_evidence():
    once, thrice = (
        compare_subgroups([healthy("F", 38, 50, copies), healthy("M", 45, 50, copies)], ["specificity"])[0].p
        for copies in (1, 3)
    )
    assert thrice == pytest.approx(once, rel=0.1)


def test_one_mistake_in_a_small_subgroup_is_not_tested():
    assert compare_subgroups([healthy("AP", 9, 10), healthy("PA", 60, 60)], ["specificity"]) == []
    assert compare_subgroups([healthy("AP", 0, 9), healthy("PA", 50, 60)], ["specificity"]) == []


def test_means_over_different_classes_are_not_compared():
    target = MulticlassTarget(["a", "b", "c"])
    y = np.arange(60) % 3
    good, bad = Subgroup("good", predictions(target, y, y)), Subgroup("bad", predictions(target, y, np.sort(y)))
    other = Subgroup("two classes", predictions(target, y % 2, 1 - y % 2))
    [test] = compare_subgroups([good, bad, other], ["balanced accuracy"])
    assert (test.lowest, test.highest) == (bad, good)
    assert test.p < 0.001
