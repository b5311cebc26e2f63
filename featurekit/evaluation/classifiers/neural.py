"""The softmax layer and the multilayer perceptrons."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from math import ceil

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .base import Classifier, Params, Scored, Staged
from .logistic import fit_logistic
from .perceptron import Adam, Network

_STEPS_PER_EPOCH, _LEAST_BATCH, _MOST_BATCH = 12, 32, 256
_DOUBT, _LEAST_CHANCE = 0.1, 0.1
_RECENCY = 4


@dataclass(frozen=True)
class Softmax(Classifier):
    def fit(self, fold: Fold, params: Params) -> tuple[Array, Array, bool]:
        return fit_logistic(fold.train, fold.y, fold.weights, params["C"])

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        for params in self.candidates:
            weights, biases, converged = self.fit(fold, params)
            yield Scored(params, fold.test @ weights + biases, converged)


@dataclass(frozen=True)
class Perceptron(Staged):
    """ReLU layers trained with Adam. The number of epochs is chosen like any hyperparameter."""

    layers: tuple[int, ...]

    stage = "epochs"
    cost = 5

    @property
    def identity(self) -> object:
        return [super().identity, self.layers]

    @staticmethod
    def inputs(rows: Array) -> Array:
        """Columns of variance 1 on average, which the weights' first values assume."""
        return np.asarray(rows * np.float32(np.sqrt(rows.shape[1])))

    def epochs(self, fold: Fold, params: Params) -> Iterator[Network]:
        """The same network after each epoch: a running average of the weights, in which late epochs count most.

        A row that the network gets right with confidence adds almost nothing to the gradient. So the less doubt
        there was at its last visit, the likelier an epoch is to pass over it.
        """
        random = np.random.default_rng(fold.seed)
        rows, weights = fold.train, fold.weights
        network = Network.random([rows.shape[1], *self.layers, fold.y.max() + 1], random)
        adam = Adam(network, params["rate"], params["alpha"])
        size = np.clip(len(rows) / _STEPS_PER_EPOCH, _LEAST_BATCH, _MOST_BATCH)
        chances, average = np.ones(len(rows)), deepcopy(network)
        for epoch in range(params["epochs"]):
            visited = random.permutation(np.flatnonzero(random.random(len(rows)) < chances))
            for batch in np.array_split(visited, ceil(len(visited) / size)) if len(visited) else ():
                doubt = adam.step(self.inputs(rows[batch]), fold.y[batch], weights[batch])
                chances[batch] = np.clip(doubt / _DOUBT, _LEAST_CHANCE, 1)
            average.approach(network, _RECENCY / (epoch + _RECENCY))
            yield average

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        for epoch, network in enumerate(self.epochs(fold, params | {"epochs": stops[-1]}), 1):
            if epoch in stops:
                yield network.probabilities(self.inputs(fold.test))
