"""Fitted classifiers as plain arrays. They give the bench's scores with NumPy alone.

Their fields are part of the model file's format.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..evaluation.calibration import softmax
from ..evaluation.classifiers.base import logits
from ..evaluation.classifiers.kernels import apply_kernel, chi2_distances, squared_lengths
from ..evaluation.classifiers.neural import Perceptron
from ..evaluation.classifiers.nodes import Nodes
from ..evaluation.classifiers.perceptron import Network
from ..evaluation.classifiers.svm import class_scores
from ..evaluation.folds import Scaling, join_scaled, join_unscaled, join_unsigned
from ..plugin import Array


@dataclass(frozen=True)
class Scorer(ABC):
    def join(self, scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
        return join_scaled(scalings, blocks)

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """`(rows, classes)` scores for what `join` gives."""


@dataclass(frozen=True)
class Linear(Scorer):
    weights: Array
    biases: Array

    def __call__(self, rows: Array) -> Array:
        return np.asarray(rows @ self.weights + self.biases)


@dataclass(frozen=True)
class Layers(Scorer):
    weights: list[Array]
    biases: list[Array]

    def __call__(self, rows: Array) -> Array:
        return logits(Network(self.weights, self.biases).probabilities(Perceptron.inputs(rows)))


@dataclass(frozen=True)
class SupportVectors(Scorer):
    kernel: str
    gamma: float
    classes: int
    vectors: Array
    weights: Array
    """`(vectors, pairs of classes)`"""
    biases: Array

    def join(self, scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
        if self.kernel != "chi2":
            return super().join(scalings, blocks)
        return np.asarray(np.maximum(join_unsigned(scalings, blocks), 0))  # a new image may stray below zero

    def __call__(self, rows: Array) -> Array:
        base = chi2_distances(rows, self.vectors) if self.kernel == "chi2" else rows @ self._precise.T
        matrix = apply_kernel(self.kernel, self.gamma, base.astype(np.float64), squared_lengths(rows), self._lengths)
        return class_scores(matrix @ self.weights + self.biases, self.classes)

    @cached_property
    def _precise(self) -> Array:
        return self.vectors.astype(np.float64)

    @cached_property
    def _lengths(self) -> Array:
        return squared_lengths(self.vectors)


@dataclass(frozen=True)
class Trees(Nodes, Scorer):
    offsets: Array | None = None
    """What boosting adds to that sum before its softmax. A forest has none: its sum is a probability."""
    scaled: bool = True

    def join(self, scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
        return (join_scaled if self.scaled else join_unscaled)(scalings, blocks)

    def __call__(self, rows: Array) -> Array:
        totals = self.totals(rows)
        return logits(totals if self.offsets is None else softmax(totals + self.offsets, 1))


@dataclass(frozen=True)
class Stack(Scorer):
    """A perceptron whose last hidden layer is scaled, and then scored by a final classifier."""

    weights: list[Array]
    biases: list[Array]
    scaling: dict[str, Any]
    final_kind: str
    final: dict[str, Any]
    """The fields of a scorer of that kind."""

    @classmethod
    def of(cls, network: Network, scaling: Scaling, final: Scorer) -> Self:
        kind = next(name for name, known in KINDS.items() if type(final) is known)
        return cls(network.weights, network.biases, asdict(scaling), kind, asdict(final))

    def __call__(self, rows: Array) -> Array:
        hidden = Network(self.weights, self.biases).activations(Perceptron.inputs(rows))[-2]
        return self._final(self._final.join([Scaling(**self.scaling)], [hidden]))

    @cached_property
    def _final(self) -> Scorer:
        return KINDS[self.final_kind](**self.final)


KINDS: dict[str, type[Scorer]] = {
    "linear": Linear,
    "layers": Layers,
    "svm": SupportVectors,
    "trees": Trees,
    "stack": Stack,
}
