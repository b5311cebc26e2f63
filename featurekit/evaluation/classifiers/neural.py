"""The softmax layer and the multilayer perceptrons."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from importlib.metadata import version
from math import ceil

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .base import Classifier, Params, Scored, Staged
from .description import WEIGHTED, Description, Inputs, library_call
from .logistic import TOLERANCE, fit_logistic
from .perceptron import Adam, Network

_STEPS_PER_EPOCH, _LEAST_BATCH, _MOST_BATCH = 12, 32, 256
_DOUBT, _LEAST_CHANCE = 0.1, 0.1
_RECENCY = 4
_DEPARTURES = (
    "The perceptrons were featurekit's own, with the loss and the Adam steps of scikit-learn's MLPClassifier but other "
    "random numbers, and departed from it as follows: biases started at zero; two classes had two softmax outputs; "
    f"a batch held 1/{_STEPS_PER_EPOCH} of the training images, but from {_LEAST_BATCH} to {_MOST_BATCH}; an epoch "
    f"visited an image with a chance of (1 − p)/{_DOUBT}, but at least {_LEAST_CHANCE}, where p was the probability "
    "of its class at its last visit; training never stopped early; and predictions came from a running average of the "
    f"weights, which after epoch t moved {_RECENCY}/(t + {_RECENCY - 1}) of the way to the current ones."
)


@dataclass(frozen=True)
class Softmax(Classifier):
    def describe(self, params: Params, inputs: Inputs) -> Description:
        penalty = _logistic_penalty(params["C"] / inputs.variance)
        settings = penalty | {"class_weight": "balanced", "tol": TOLERANCE, "max_iter": 1000}
        departure = "Logistic regression was featurekit's own L-BFGS fit of the objective of scikit-learn's."
        return library_call("LogisticRegression", settings, inputs.variance)._replace(departures=[departure])

    def fit(self, fold: Fold, params: Params) -> tuple[Array, Array, bool]:
        return fit_logistic(fold.train, fold.y, fold.weights, params["C"])

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        for params in self.candidates:
            weights, biases, converged = self.fit(fold, params)
            yield Scored(params, fold.test @ weights + biases, converged)


def _logistic_penalty(inverse: float) -> Params:
    """From 1.10, scikit-learn deprecates `C` here for `alpha`. The methods cite the installed release."""
    release = tuple(map(int, version("scikit-learn").split(".")[:2]))
    return {"alpha": 1 / inverse} if release >= (1, 10) else {"C": inverse}


@dataclass(frozen=True)
class Perceptron(Staged):
    """ReLU layers trained with Adam. The number of epochs is chosen like any hyperparameter."""

    layers: tuple[int, ...]

    stage = "epochs"
    cost = 5

    @property
    def identity(self) -> object:
        return [super().identity, self.layers]

    def describe(self, params: Params, inputs: Inputs) -> Description:
        settings = {
            "hidden_layer_sizes": self.layers,
            "max_iter": params["epochs"],
            "learning_rate_init": params["rate"],
            "alpha": params["alpha"],
        }
        like = library_call("a perceptron like MLPClassifier", settings, inputs.columns, WEIGHTED)
        return like._replace(departures=[_DEPARTURES])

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
