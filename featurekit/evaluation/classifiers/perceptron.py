"""A multilayer perceptron on BLAS, trained with Adam.

It takes the same steps as scikit-learn's, which spends most of its time on temporary arrays in the update.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ...jit import kernel
from ...plugin import Array
from ..calibration import softmax

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


@dataclass
class Network:
    """ReLU layers, then a linear one."""

    weights: list[Array]
    biases: list[Array]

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

    def probabilities(self, rows: Array) -> Array:
        return softmax(self.activations(rows)[-1], 1)

    def approach(self, other: Self, share: float) -> None:
        """Go a share of the way to another network's values."""
        for ours, theirs in zip(self.weights + self.biases, other.weights + other.biases, strict=True):
            ours += (theirs - ours) * np.float32(share)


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
        error = softmax(layers[-1], 1)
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
