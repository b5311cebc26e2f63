"""Turn scores into probabilities at the classes' real prevalence.

The probabilities never choose the predicted class. The scores and their thresholds do, so that a rare class can count
as much as a common one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..plugin import Array

_LEAST_SLOPE = 1e-3
"""Scores that say nothing, or the opposite of the truth, give about the prevalence, and keep their order."""
_MOST_STEPS = 100


def log_softmax(scores: Array) -> Array:
    shifted = (scores - scores.max(axis=1, keepdims=True)).astype(np.float64)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def softmax(scores: Array) -> Array:
    return np.asarray(np.exp(log_softmax(scores)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A slope, which classes share and findings do not, and an offset for each. For two classes it is Platt scaling."""

    inverse_temperature: float | Array
    offsets: Array

    @classmethod
    def fit(cls, scores: Array, y: Array) -> Self:
        """The calibration under which held-out `(rows, classes)` scores are likeliest.

        Targets are softened as Platt's are, so that a few rows without a mistake do not give certainty.
        """
        classes = scores.shape[1]
        counts = np.bincount(y, minlength=classes)
        doubt = 1 / (counts[y, None] + 2)
        targets = np.where(np.eye(classes, dtype=bool)[y], 1 - doubt, doubt / (classes - 1))
        centred = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
        mean = centred.mean(axis=0)
        spread = max(float((centred - mean).std()), 1e-6)
        slope, offsets = _likeliest((centred - mean) / spread, targets)
        return cls(slope / spread, offsets - slope / spread * mean)

    def logits(self, scores: Array) -> Array:
        return np.asarray(scores.astype(np.float64) * self.inverse_temperature + self.offsets)


def _likeliest(scores: Array, targets: Array) -> tuple[float, Array]:
    """The slope and offsets, by Newton's method. A bench needs one for every row and finding, so few steps matter."""
    terms = np.append(_LEAST_SLOPE, np.log(targets.sum(axis=0)))
    logs = log_softmax(terms[0] * scores + terms[1:])
    for _ in range(_MOST_STEPS):
        shares = np.exp(logs)
        apart = scores - (shares * scores).sum(axis=1, keepdims=True)
        gradient = np.append(np.vdot(shares - targets, scores), (shares - targets).sum(axis=0))
        hessian = np.diag(np.append(np.vdot(shares, apart**2), shares.sum(axis=0)) + 1e-9)
        hessian[1:, 1:] -= shares.T @ shares
        hessian[0, 1:] = hessian[1:, 0] = (shares * apart).sum(axis=0)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-10 or (terms[0] <= _LEAST_SLOPE and step[0] > 0):
            break
        for size in 0.5 ** np.arange(30):
            trial = terms - size * step
            tried = log_softmax(trial[0] * scores + trial[1:])
            if trial[0] >= _LEAST_SLOPE and np.vdot(targets, tried - logs) >= 0:
                terms, logs = trial, tried
                break
        else:
            break
    return float(terms[0]), terms[1:]


def slope_and_intercept(probabilities: Array, positive: Array, weights: Array | None = None) -> tuple[float, float]:
    """How well one class's probabilities are calibrated: 1 and 0 are perfect.

    The slope is that of a logistic regression on their log odds, and is NaN if they separate the classes. The
    intercept is that of one whose slope is held at 1.
    """
    from scipy.optimize import brentq
    from scipy.special import expit, logit
    from sklearn.linear_model import LogisticRegression

    odds = logit(probabilities.clip(1e-12, 1 - 1e-12))
    intercept = float(brentq(lambda shift: np.average(expit(odds + shift) - positive, weights=weights), -60, 60))
    if odds[positive].min() >= odds[~positive].max() or odds[positive].max() <= odds[~positive].min():
        return np.nan, intercept
    standard = (odds - odds.mean()) / odds.std()
    # They outweigh the penalty, whose parameter differs between releases.
    heavy = 1e9 * (np.ones(len(positive)) if weights is None else weights)
    fitted = LogisticRegression(tol=1e-8, max_iter=1000).fit(standard[:, None], positive, heavy)
    return float(fitted.coef_[0, 0] / odds.std()), intercept
