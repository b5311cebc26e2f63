"""The softmax layer and the multilayer perceptrons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .base import Classifier, Params, Scored, Staged
from .perceptron import Adam, Network

_SOFTMAX_ITERATIONS = 1000
_STEPS_PER_EPOCH, _LEAST_BATCH, _MOST_BATCH = 12, 32, 256


@dataclass(frozen=True)
class Softmax(Classifier):
    def fit(self, fold: Fold, params: Params) -> Any:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=params["C"], class_weight="balanced", max_iter=_SOFTMAX_ITERATIONS)
        return model.fit(fold.train, fold.y)

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        for params in self.candidates:
            model = self.fit(fold, params)
            scores = model.decision_function(fold.test)
            scores = scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2
            yield Scored(params, scores, model.n_iter_.max() < _SOFTMAX_ITERATIONS)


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
        """The same network, after each epoch."""
        random = np.random.default_rng(fold.seed)
        rows, weights = self.inputs(fold.train), fold.weights
        network = Network.random([rows.shape[1], *self.layers, fold.y.max() + 1], random)
        adam = Adam(network, params["rate"], params["alpha"])
        batches = max(min(_STEPS_PER_EPOCH, -(-len(rows) // _LEAST_BATCH)), len(rows) // _MOST_BATCH)
        for _ in range(params["epochs"]):
            for batch in np.array_split(random.permutation(len(rows)), batches):
                adam.step(rows[batch], fold.y[batch], weights[batch])
            yield network

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        for epoch, network in enumerate(self.epochs(fold, params | {"epochs": stops[-1]}), 1):
            if epoch in stops:
                yield network.probabilities(self.inputs(fold.test))
