"""Fitted classifiers as plain arrays. They give the bench's scores with NumPy alone.

Their fields are part of the model file's format.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..evaluation.calibration import softmax
from ..evaluation.classifiers.base import logits
from ..evaluation.classifiers.neural import Perceptron
from ..evaluation.classifiers.perceptron import Network
from ..evaluation.classifiers.svm import apply_kernel, chi2_distances, class_scores, squared_lengths
from ..evaluation.folds import Scaling, join_scaled, join_unsigned
from ..plugin import Array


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
        matrix = apply_kernel(self.kernel, self.gamma, base, squared_lengths(rows), self._lengths)
        decisions = matrix @ self.weights + self.biases
        return class_scores(decisions[:, 0] if self.classes == 2 else decisions, self.classes)

    @cached_property
    def _precise(self) -> Array:
        return self.vectors.astype(np.float64)

    @cached_property
    def _lengths(self) -> Array:
        return squared_lengths(self.vectors)


@dataclass(frozen=True)
class Trees(Scorer):
    """The nodes of every tree, one after another."""

    roots: Array
    columns: Array
    thresholds: Array
    children: Array
    """`(nodes, 2)`: where a value up to the threshold goes, and where a greater one does. A leaf has itself."""
    values: Array
    """`(nodes, classes)`, summed over the leaves that a row reaches."""
    offsets: Array | None = None
    """What boosting adds to that sum before its softmax. A forest has none: its sum is a probability."""

    def totals(self, rows: Array) -> Array:
        nodes = np.tile(self.roots, (len(rows), 1))
        while True:
            greater = np.take_along_axis(rows, self.columns[nodes], axis=1) > self.thresholds[nodes]
            below = self.children[nodes, greater.view(np.uint8)]
            if (below <= nodes).all():  # a child always comes after its parent
                return np.asarray(self.values[nodes].sum(axis=1, dtype=np.float64))
            nodes = np.maximum(below, nodes)

    def __call__(self, rows: Array) -> Array:
        totals = self.totals(rows)
        return logits(totals if self.offsets is None else softmax(totals + self.offsets, 1))


KINDS: dict[str, type[Scorer]] = {"linear": Linear, "layers": Layers, "svm": SupportVectors, "trees": Trees}
