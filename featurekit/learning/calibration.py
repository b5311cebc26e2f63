"""Turn scores into probabilities at the classes' real prevalence.

The probabilities never choose the predicted class. That is the class with the largest score, a rule under which
every class counts alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..plugin import Array

_LEAST_SLOPE = 1e-3
"""Scores that say nothing, or the opposite of the truth, give about the prevalence, and keep their order."""


def softmax(scores: Array) -> Array:
    powers = np.exp((scores - scores.max(axis=1, keepdims=True)).astype(np.float64))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Calibration:
    """One temperature, and an offset for each class. For two classes, this is Platt scaling."""

    inverse_temperature: float
    offsets: Array

    @classmethod
    def fit(cls, scores: Array, y: Array) -> Self:
        """The calibration under which held-out `(rows, classes)` scores are likeliest.

        Targets are softened as Platt's are, so that a few rows without a mistake do not give certainty.
        """
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        classes = scores.shape[1]
        counts = np.bincount(y, minlength=classes)
        doubt = 1 / (counts[y, None] + 2)
        targets = np.where(np.eye(classes, dtype=bool)[y], 1 - doubt, doubt / (classes - 1))
        centred = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
        mean = centred.mean(axis=0)
        spread = max(float((centred - mean).std()), 1e-6)
        standard = (centred - mean) / spread

        def loss(terms: Array) -> tuple[float, Array]:
            logs = log_softmax(terms[0] * standard + terms[1:], axis=1)
            errors = np.exp(logs) - targets
            return float(-np.vdot(targets, logs)), np.append(np.vdot(errors, standard), errors.sum(axis=0))

        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * classes]
        terms = minimize(loss, np.append(1, np.log(counts + 1)), jac=True, bounds=bounds, tol=1e-12).x
        return cls(float(terms[0] / spread), terms[1:] - terms[0] / spread * mean)

    def logits(self, scores: Array) -> Array:
        return np.asarray(scores.astype(np.float64) * self.inverse_temperature + self.offsets)

    def probabilities(self, scores: Array) -> Array:
        return softmax(self.logits(scores))


def slope_and_intercept(probabilities: Array, positive: Array) -> tuple[float, float]:
    """How well one class's probabilities are calibrated: 1 and 0 are perfect.

    The slope is that of a logistic regression on their log odds, and is NaN if they separate the classes. The
    intercept is that of one whose slope is held at 1.
    """
    from scipy.optimize import brentq
    from scipy.special import expit, logit
    from sklearn.linear_model import LogisticRegression

    odds = logit(probabilities.clip(1e-12, 1 - 1e-12))
    intercept = float(brentq(lambda shift: expit(odds + shift).mean() - positive.mean(), -60, 60))
    if odds[positive].min() >= odds[~positive].max() or odds[positive].max() <= odds[~positive].min():
        return np.nan, intercept
    standard = (odds - odds.mean()) / odds.std()
    heavy = np.full(len(positive), 1e9)  # outweighs the penalty, whose parameter differs between releases
    fitted = LogisticRegression(tol=1e-8, max_iter=1000).fit(standard[:, None], positive, heavy)
    return float(fitted.coef_[0, 0] / odds.std()), intercept
