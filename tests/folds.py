"""One fold, for trying an estimator without a store."""

from typing import NamedTuple

import numpy as np

from featurekit.learning.pipeline import Rows, TrainingRows


class Scored(NamedTuple):
    params: dict
    scores: np.ndarray
    converged: bool


class Fold:
    def __init__(self, train, test, y, seed, components=(), weights=None):
        self.training = TrainingRows(train, y, seed, components, weights)
        self.testing = Rows(self.training.pipeline, test)
        self.blocks, self.y, self.weights = (train, test), y, self.training.weights

    @property
    def train(self):
        return self.training.scaled

    @property
    def test(self):
        return self.testing.scaled


def sweep(estimator, fold):
    """Every candidate's scores on the fold's test rows."""
    for params, scorer, converged in estimator.path(fold.training):
        yield Scored(params, scorer(fold.testing), converged)
