"""Any number of findings in each image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...datasets.tasks import finding_labels, finding_matrix
from ...plugin import Array
from ..calibration import Calibration
from ..measures import AUC, AVERAGE_PRECISION, BALANCED_ACCURACY, Cases
from ..metrics import AVERAGE, against_the_rest, as_rows
from .base import FixedRule, Rule, Target, reweighed

_SHOWN = ("AUC", "average precision", "sensitivity", "specificity", "PPV", "NPV", "F1", "Brier")


@dataclass(frozen=True)
class Findings(Target):
    """`y` is `(rows, findings)`: 1 where one is present, 0 where it is absent, and NaN where that is unknown."""

    unscored: dict[str, int] = field(default_factory=dict)
    """The findings that are too rare, or too common, to learn and score, each with its number of training images."""

    task = "multilabel"
    choices = (AUC, AVERAGE_PRECISION, BALANCED_ACCURACY)
    has_threshold = True

    def encode(self, labels: Sequence[str]) -> Array:
        return finding_matrix(labels, self.classes)

    def decode(self, y: Any) -> Any:
        return np.array(finding_labels(y, self.classes), object)

    def known(self, y: Array) -> Array:
        return np.asarray(~np.isnan(y).all(axis=1))

    def truth(self, y: Array) -> Array:
        return y

    def strata(self, y: Array) -> Array:
        return np.column_stack([y == 1, ~(y == 1).any(axis=1)])

    def balance(self, y: Array, values: Array) -> Array:
        """Each finding has weights of its own."""
        weights, values = np.zeros(y.shape), np.unique(values, return_inverse=True)[1]
        for column, known in enumerate(~np.isnan(y.T)):
            weights[known, column] = reweighed(y[known, column], values[known])
        return weights

    def calibrate(self, y: Array, scores: Array) -> Calibration:
        """Platt scaling for each finding."""
        slopes, offsets = np.ones(self.outputs), np.zeros(self.outputs)
        for column, known in enumerate(~np.isnan(y.T)):
            if known.any():
                platt = Calibration.fit(np.outer(scores[known, column], [0, 1]), y[known, column].astype(int))
                slopes[column], offsets[column] = platt.inverse_temperature, platt.offsets[1] - platt.offsets[0]
        return Calibration(slopes, offsets)

    def thresholds(self, cases: Cases, scores: Array, rule: Rule) -> Array:
        """By default a finding is called where it is likelier than on average, which suits balanced accuracy."""
        if self.sensitivity or self.specificity:
            thresholds = np.zeros(self.outputs)
            for at, rows in cases.contested:
                thresholds[at] = self._fixed_threshold(
                    scores[rows, at], cases.y[rows, at] == 1, cases.weights[rows, at]
                )
            return thresholds
        calibration, known = rule.calibration, ~np.isnan(cases.y)
        usual = np.average(self.probabilities(scores, calibration), 0, known + 1e-12)
        return np.asarray((np.log(usual / (1 - usual)) - calibration.offsets) / calibration.inverse_temperature)

    def refit(self, cases: Cases, scores: Array, rule: Rule) -> Rule:
        """A finding that is `scarce` keeps its part of the rule."""
        kept, new = np.isin(self.classes, list(self.scarce(cases))), self.rule(cases, scores)
        terms = zip(vars(rule.calibration).values(), vars(new.calibration).values(), strict=True)
        calibration = Calibration(*(np.where(kept, *pair) for pair in terms))
        return FixedRule(calibration, np.where(kept, rule.thresholds, new.thresholds))

    def cutoffs(self, rule: Rule) -> dict[str, float]:
        return dict(zip(self.classes, self.probabilities(rule.thresholds, rule.calibration).tolist(), strict=True))

    def decide(self, scores: Array, rule: Rule) -> Array:
        return np.asarray(scores > rule.thresholds, np.float32)

    def probabilities(self, scores: Array, calibration: Calibration) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, -calibration.logits(scores))))

    def metrics(self, cases: Cases, scores: Array, rule: Rule) -> list[dict[str, Any]]:
        table = against_the_rest(cases, self.decide(scores, rule), scores, self.probabilities(scores, rule.calibration))
        table["PPV"] = table["precision"]
        overall = {BALANCED_ACCURACY.name: [self.score(cases, scores, rule, BALANCED_ACCURACY)]}
        return as_rows({name: table[name] for name in _SHOWN} | overall, [AVERAGE, *self.classes])
