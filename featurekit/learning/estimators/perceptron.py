"""A multilayer perceptron on BLAS, trained with Adam.

It takes the same steps as scikit-learn's, which spends most of its time on temporary arrays in the update.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np

from ...plugin import Array
from ...support.kernels import kernel
from ..calibration import softmax
from ..pipeline import Rows, TrainingRows
from .base import Estimator, Fitted, Params, Scorer, Size, logits
from .description import WEIGHTED, Description, Inputs, library_call

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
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
class Network(Scorer):
    """ReLU layers, then a linear one."""

    weights: list[Array]
    biases: list[Array]

    kind = "layers"

    @classmethod
    def random(cls, sizes: Sequence[int], random: np.random.Generator) -> Self:
        """Glorot's uniform start."""
        shapes = list(pairwise(sizes))
        weights = [(random.random(shape, np.float32) * 2 - 1) * np.float32(np.sqrt(6 / sum(shape))) for shape in shapes]
        return cls(weights, [np.zeros(outputs, np.float32) for _, outputs in shapes])

    def activations(self, rows: Array) -> list[Array]:
        """The input, each hidden layer, and the logits."""
        layers = [rows]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            if len(layers) > 1:
                np.maximum(layers[-1], 0, out=layers[-1])
            layers.append(layers[-1] @ weights + biases)
        return layers

    def __call__(self, rows: Rows) -> Array:
        return logits(softmax(self.activations(rows.standardised)[-1]))

    def approach(self, other: Self, share: float) -> None:
        """Go a share of the way to another network's values."""
        for ours, theirs in zip(self.weights + self.biases, other.weights + other.biases, strict=True):
            ours += (theirs - ours) * np.float32(share)


@dataclass(frozen=True)
class Perceptron(Estimator):
    """The number of epochs is chosen like any hyperparameter."""

    layers: tuple[int, ...]

    whole = ("epochs",)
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

    def memory(self, size: Size) -> int:
        sizes = [size.columns, *self.layers, size.classes]
        return 32 * sum(a * b for a, b in pairwise(sizes)) + 8 * max(size.test, 512) * sum(sizes)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        for params in self.combinations("epochs"):
            for epoch, network in enumerate(self._epochs(train, params, max(self.grid["epochs"])), 1):
                if epoch in self.grid["epochs"]:
                    yield Fitted(params | {"epochs": epoch}, deepcopy(network))

    def _epochs(self, train: TrainingRows, params: Params, count: int) -> Iterator[Network]:
        """The same network after each epoch: a running average of the weights, in which late epochs count most.

        A row that the network gets right with confidence adds almost nothing to the gradient. So the less doubt
        there was at its last visit, the likelier an epoch is to pass over it.
        """
        random, rows = np.random.default_rng(train.seed), train.scaled
        network = Network.random([rows.shape[1], *self.layers, train.classes], random)
        adam, spread = Adam(network, params["rate"], params["alpha"]), np.float32(np.sqrt(rows.shape[1]))
        size = np.clip(len(rows) / _STEPS_PER_EPOCH, _LEAST_BATCH, _MOST_BATCH)
        chances, average = np.ones(len(rows)), deepcopy(network)
        for epoch in range(count):
            visited = random.permutation(np.flatnonzero(random.random(len(rows)) < chances))
            for batch in np.array_split(visited, ceil(len(visited) / size)) if len(visited) else ():
                doubt = adam.step(rows[batch] * spread, train.y[batch], train.weights[batch])
                chances[batch] = np.clip(doubt / _DOUBT, _LEAST_CHANCE, 1)
            average.approach(network, _RECENCY / (epoch + _RECENCY))
            yield average


class Adam:
    """Minimises weighted cross-entropy, with an L2 penalty `alpha` on the weights."""

    def __init__(self, network: Network, rate: float, alpha: float) -> None:
        self._network, self._rate, self._alpha = network, rate, alpha
        self._moments = [np.zeros((2, values.size), np.float32) for values in network.weights + network.biases]
        self._scratch = np.empty(max(weights.size for weights in network.weights), np.float32)
        self._steps = 0

    def step(self, rows: Array, y: Array, row_weights: Array) -> Array:
        """Gives the probability that each row had, before the step, of a class other than its own."""
        network = self._network
        self._steps += 1
        rate = self._rate * np.sqrt(1 - _BETA2**self._steps) / (1 - _BETA1**self._steps)
        layers = network.activations(rows)
        error = softmax(layers[-1])
        error[np.arange(len(y)), y] -= 1
        doubt = -error[np.arange(len(y)), y]
        error = (error * (row_weights / row_weights.sum())[:, None]).astype(np.float32)
        decay = np.float32(self._alpha / row_weights.sum())
        for depth in reversed(range(len(network.weights))):
            weights = network.weights[depth]
            gradient = np.matmul(layers[depth].T, error, out=self._scratch[: weights.size].reshape(weights.shape))
            bias_gradient = error.sum(axis=0)
            if depth:
                error = error @ weights.T
                error *= layers[depth] > 0
            _update(weights.reshape(-1), gradient.reshape(-1), self._moments[depth], np.float32(rate), decay)
            bias_moments = self._moments[len(network.weights) + depth]
            _update(network.biases[depth], bias_gradient, bias_moments, np.float32(rate), np.float32(0))
        return doubt


@kernel
def _update(values: Array, gradient: Array, moments: Array, rate: np.float32, decay: np.float32) -> None:
    first, second = moments[0], moments[1]
    for at in range(len(values)):
        slope = gradient[at] + decay * values[at]
        mean = np.float32(_BETA1) * first[at] + np.float32(1 - _BETA1) * slope
        # The tiny term keeps a dead unit's moment from becoming denormal, which is very slow.
        square = np.float32(_BETA2) * second[at] + np.float32(1 - _BETA2) * slope * slope + np.float32(1e-30)
        first[at], second[at] = mean, square
        values[at] -= rate * mean / (np.sqrt(square) + np.float32(_EPSILON))


ESTIMATORS = [
    Perceptron("mlp", {"epochs": [5, 10, 20, 30], "rate": [1e-3], "alpha": [1e-2]}, (256,)),
    Perceptron("mlp-deep", {"epochs": [4, 8, 12], "rate": [5e-4], "alpha": [1e-2]}, (1024, 800, 512, 300, 256, 128)),
]
