"""The scorer of every linear model."""

from dataclasses import dataclass

import numpy as np

from ...plugin import Array
from ..pipeline import Rows
from .base import Scorer


@dataclass(frozen=True)
class Linear(Scorer):
    weights: Array
    """`(columns, outputs)`"""
    biases: Array

    kind = "linear"

    def __call__(self, rows: Rows) -> Array:
        return np.asarray(rows.scaled @ self.weights + self.biases)

    def slope(self, rows: Rows, direction: Array) -> Array:
        return np.asarray(self.weights @ direction)
