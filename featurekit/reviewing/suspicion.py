"""From out-of-fold scores to how suspect each label is, for classes, findings and numbers.

A label is called probably wrong as in confident learning (Northcutt, Jiang & Chuang, 2021): the model prefers another
label, and with at least the confidence that it has in that label's own images.
That test can miss a plainly wrong label when the model is sure of nearly every image.
So a label is also flagged if another has a probability of at least a half, and is at least nine times as likely.
"""

from typing import NamedTuple

import numpy as np

from ..learning.rules import Rule
from ..learning.targets import Target
from ..learning.tasks import MULTILABEL, REGRESSION
from ..support.arrays import Array
from ..support.numbers import number_text

_SURE = 0.9
"""The probability at which the model counts as sure of one of two labels. It equals odds of nine to one."""
_WRONG_DEVIATIONS = 3
_DEVIATIONS_PER_MEDIAN = 1.4826
"""The standard deviation of normal errors, in multiples of their median size."""


class Suspicion(NamedTuple):
    """For each image: its label's score, any better label, and how undecided the model is."""

    label_scores: Array
    suggested: Array
    uncertainty: Array


def label_text(label: str | float) -> str:
    """Write a predicted label as a dataset would have it. A number keeps three digits."""
    return label if isinstance(label, str) else number_text(float(f"{label:.3g}"))


def suspicion(target: Target, y: Array, scores: Array, is_labelled: Array, rule: Rule) -> Suspicion:
    """Judge the labels `y` of the rows that `is_labelled` marks. The other rows get only an uncertainty."""
    judge = {MULTILABEL: _of_findings, REGRESSION: _of_numbers}.get(target.task, _of_classes)
    own = judge(target, y, scores, is_labelled, rule)
    label_scores = np.full(len(scores), np.nan)
    suggested = np.full(len(scores), "", object)
    label_scores[is_labelled], suggested[is_labelled] = own.label_scores, own.suggested
    return Suspicion(label_scores, suggested, own.uncertainty)


def _of_classes(target: Target, y: Array, scores: Array, is_labelled: Array, rule: Rule) -> Suspicion:
    """Score a label by the probability of all the other classes."""
    every = target.probabilities(scores, rule.calibration)
    probabilities = every[is_labelled]
    rows = np.arange(len(y))
    usual = np.array([probabilities[y == number, number].mean() for number in range(target.outputs)])
    likeliest = probabilities.argmax(axis=1)
    best, given = probabilities[rows, likeliest], probabilities[rows, y]
    is_sure = best >= np.maximum(0.5, _SURE * (best + given))
    is_wrong = (likeliest != y) & ((best >= usual[likeliest]) | is_sure)
    second, first = np.sort(every, axis=1)[:, -2:].T
    return Suspicion(1 - given, np.where(is_wrong, target.decode(likeliest), ""), 1 - (first - second))


def _of_findings(target: Target, y: Array, scores: Array, is_labelled: Array, rule: Rule) -> Suspicion:
    """Score a list of findings by its least likely entry.

    The probabilities are those at a prevalence of a half. Otherwise every case of a rare finding would be suspect.
    """
    from scipy.special import expit

    every = expit(rule.calibration.logits(scores) - rule.calibration.logits(rule.thresholds[None]))
    against = np.nan_to_num(np.abs(every[is_labelled] - y))
    real = target.probabilities(scores[is_labelled], rule.calibration)
    means = [(real * (y == side)).sum(axis=0) / np.maximum((y == side).sum(axis=0), 1) for side in (0, 1)]
    is_absent = real <= np.maximum(means[0], 1 - _SURE)
    is_present = real >= np.clip(means[1], 0.5, _SURE)
    is_wrong = np.where(y == 1, is_absent, is_present) & (against > _SURE)
    suggested = np.where(is_wrong.any(axis=1), target.decode(np.where(is_wrong, 1 - y, y)), "")
    return Suspicion(against.max(axis=1), suggested, (1 - np.abs(2 * every - 1)).mean(axis=1))


def _of_numbers(target: Target, y: Array, scores: Array, is_labelled: Array, rule: Rule) -> Suspicion:
    """Score a number by the proportion of normal errors that are smaller than its own."""
    from scipy.special import erf

    predicted = target.decide(scores[is_labelled], rule)
    errors = np.abs(predicted - y)
    deviations = errors / (_DEVIATIONS_PER_MEDIAN * np.median(errors) or errors.mean() or 1)
    suggested = np.where(deviations > _WRONG_DEVIATIONS, list(map(label_text, predicted.clip(y.min(), y.max()))), "")
    return Suspicion(erf(deviations / 2**0.5), suggested, np.full(len(scores), np.nan))
