"""The counts behind a sensitivity, a specificity or any other proportion."""

from dataclasses import dataclass

import numpy as np

from ..learning.metrics.intervals import Estimate, Totals
from ..learning.metrics.predictive_values import Rate
from ..support.arrays import Array
from .defined_metrics import defined_metrics
from .run import Predictions


@dataclass(frozen=True)
class Proportion(Estimate):
    """A metric that is `count` predictions out of `total`. In a balanced study, only the score is weighted."""

    count: int
    total: int


def counted_metrics(predictions: Predictions) -> dict[str, list[Estimate]]:
    """Return each metric overall, and then for each of several classes or findings. Proportions have their counts."""
    metrics: dict[str, list[Estimate]] = {}
    for row in defined_metrics(predictions):
        metrics.setdefault(row["metric"], []).append(Estimate(row["score"], row["low"], row["high"]))
    for name, (counts, totals) in _fractions(predictions).items():
        if name in metrics:
            # Any overall value comes first, and is a mean of proportions.
            own = metrics[name][-len(counts) :]
            metrics[name][-len(counts) :] = [
                Proportion(**vars(estimate), count=count, total=total)
                for estimate, count, total in zip(own, counts.tolist(), totals.tolist(), strict=True)
            ]
    return metrics


def _fractions(predictions: Predictions) -> dict[str, tuple[Array, Array]]:
    """Return the numerators and the denominators of each proportion, by its name. A regression has none."""
    target, cases = predictions.target, predictions.cases
    if not target.classes:
        return {}
    flagged = target.truth(predictions.predicted) == 1
    true_positives, false_negatives, false_positives, true_negatives = (
        ((cases.truth == label) & side).sum(axis=0) for label in (1, 0) for side in (flagged, ~flagged)
    )
    positives = true_positives + false_negatives
    negatives = true_negatives + false_positives
    fractions = {
        "sensitivity": (true_positives, positives),
        "specificity": (true_negatives, negatives),
        "FNR": (false_negatives, positives),
        "FPR": (false_positives, negatives),
        "PPV": (true_positives, true_positives + false_positives),
        "precision": (true_positives, true_positives + false_positives),
        "NPV": (true_negatives, true_negatives + false_negatives),
        "one-against-rest accuracy": (true_positives + true_negatives, positives + negatives),
    }
    if target.has_classes:
        fractions["accuracy"] = (np.array([(predictions.predicted == cases.y).sum()]), np.array([len(cases)]))
    return fractions


def binary_rate(predictions: Predictions, metric: str) -> Rate:
    """Return the `sensitivity` or the `specificity` of a binary task, with its effective number of images."""
    cases = predictions.cases
    rows = cases.truth[:, 0] == (metric == "sensitivity")
    correct = (predictions.predicted == cases.y)[rows]
    totals = Totals(np.zeros(len(correct)), cases.groups[rows], cases.weights[rows])
    return Rate(totals.score(correct), float(totals.effective_sizes(correct)[0]))
