"""Refit a rule on a few labelled images from another site, and measure what that gains. The scores stay as they are."""

from typing import TypeAlias

import numpy as np

from ..support.arrays import Array
from ..support.display import counted, counts_text
from .metrics.definitions import AUC, Cases, estimate
from .targets import BinaryTarget, Rule, Target
from .targets.base import FEWEST_GROUPS

FEWEST_PATIENTS = 20
_FOLDS = 5
_REPEATS = 10

Figures: TypeAlias = dict[str, float]
"""Plain scores by name, with no intervals. The first is the one that a threshold decides."""


def shortage(target: Target, cases: Cases) -> str:
    """Explain why these cases are too few to refit a rule, or return "" if they are enough."""
    count = len(np.unique(cases.groups))
    if count < FEWEST_PATIENTS:
        return f"they come from {counted(count, 'patient')}, but at least {FEWEST_PATIENTS} are needed"
    kind = target.refit_shortage(cases)
    if not kind:
        return ""
    counts = counts_text(target.counts(cases.y))
    return f"at least {FEWEST_GROUPS} patients with {kind}, and as many without, are needed (images: {counts})"


def reversal(target: Target, cases: Cases, scores: Array, rule: Rule) -> str:
    """Explain why the labels run against the scores, or return "" if they do not.

    Calibration never reverses the order of the scores, so on such labels it would give every image the same answer.
    """
    [(name, score)] = ranking(target, cases, scores, rule).items()
    if score <= target.ranking_metric.chance(cases, np.nan):
        remedy = target.reversal_remedy
        return f"the model's {name} on these images is {score:.2f}, which is no better than chance; check that {remedy}"
    logits = rule.calibration.logits(scores)
    for first, second in target.class_pairs:
        rows = np.isin(cases.y, (first, second))
        names = (target.classes[first], target.classes[second])
        pair = BinaryTarget(list(names), positive=names[1]).cases((cases.y[rows] == second) * 1, cases.groups[rows])
        area = estimate(AUC, pair, logits[rows][:, [second]] - logits[rows][:, [first]])
        if area.high < 0.5:
            return (
                f"the model's AUC for '{names[0]}' against '{names[1]}' is {area.score:.2f}, which is worse than "
                "chance; check that these labels are not swapped"
            )
    return ""


def ranking(target: Target, cases: Cases, scores: Array, rule: Rule) -> Figures:
    """Return how well the scores order the images, which no threshold changes."""
    metric = target.ranking_metric
    return {target.name_of(metric): target.score(cases, scores, rule, metric).score}


def figures(target: Target, cases: Cases, scores: Array, rule: Rule) -> Figures:
    """Return the scores that a rule's thresholds and calibration affect."""
    return target.rule_metrics(cases, target.decide(scores, rule), target.probabilities(scores, rule.calibration))


def averaged(several: list[Figures]) -> Figures:
    return {name: float(np.mean([each[name] for each in several])) for name in several[0]}


def cross_validated(target: Target, cases: Cases, scores: Array, rule: Rule, seed: int) -> Figures:
    """Return the `figures` of a refitted rule on groups that it was not fitted on, in ten repeats of five folds."""
    repeats = []
    for repeat in range(_REPEATS):
        parts = target.assign_folds(cases.y, cases.groups, [1 / _FOLDS] * _FOLDS, (seed, repeat))
        predicted = np.empty_like(cases.y)
        probabilities = np.empty((len(cases), len(target.classes)))
        for rows in (parts == part for part in np.unique(parts)):
            local = target.refit(cases.take(~rows), scores[~rows], rule)
            predicted[rows] = target.decide(scores[rows], local)
            probabilities[rows] = target.probabilities(scores[rows], local.calibration)
        repeats.append(target.rule_metrics(cases, predicted, probabilities))
    return averaged(repeats)
