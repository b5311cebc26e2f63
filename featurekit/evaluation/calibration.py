"""Turn scores into probabilities by temperature scaling, which never changes a prediction."""

import numpy as np

from ..plugin import Array

_PARTS = 5


def softmax(scores: Array, sharpness: float) -> Array:
    powers = np.exp((scores - scores.max(axis=1, keepdims=True)).astype(np.float64) * sharpness)
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def fit_sharpness(scores: Array, y: Array) -> float:
    """The inverse temperature under which held-out scores are likeliest.

    Targets are softened as Platt's are, so that a few rows without a mistake do not give certainty.
    """
    from scipy.optimize import minimize_scalar

    doubt = 1 / (len(y) + 2)
    targets = np.eye(scores.shape[1])[y] * (1 - doubt) + doubt / scores.shape[1]

    def loss(log_sharpness: float) -> float:
        return float(-(targets * np.log(softmax(scores, np.exp(log_sharpness)) + 1e-300)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-6, 6), method="bounded").x))


def cross_calibrated(scores: Array, y: Array, groups: Array) -> Array:
    """Probabilities for each row from a temperature that was fitted on other groups."""
    parts = np.unique(groups, return_inverse=True)[1] % _PARTS
    probabilities = np.empty(scores.shape)
    for part in np.unique(parts):
        rows = parts == part
        probabilities[rows] = softmax(scores[rows], fit_sharpness(scores[~rows], y[~rows]))
    return probabilities
