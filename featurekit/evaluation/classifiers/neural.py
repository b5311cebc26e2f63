"""The softmax layer and the multilayer perceptrons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .base import Classifier, Params, Scored, Staged

_SOFTMAX_ITERATIONS = 1000
_STEPS_PER_EPOCH = 12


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

    def epochs(self, fold: Fold, params: Params) -> Iterator[Any]:
        """The network after each epoch."""
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            self.layers,
            alpha=params["alpha"],
            learning_rate_init=params["rate"],
            batch_size=min(len(fold.y), max(8, min(256, -(-len(fold.y) // _STEPS_PER_EPOCH)))),
            random_state=np.random.RandomState(fold.seed),  # one stream, so that each epoch has its own order
        )
        rows, weights, classes = self.inputs(fold.train), fold.weights.astype(np.float32), np.unique(fold.y)
        for _ in range(params["epochs"]):
            yield network.partial_fit(rows, fold.y, sample_weight=weights, classes=classes)

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        for epoch, network in enumerate(self.epochs(fold, params | {"epochs": stops[-1]}), 1):
            if epoch in stops:
                yield network.predict_proba(self.inputs(fold.test))
