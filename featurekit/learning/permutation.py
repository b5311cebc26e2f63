"""A fitted model's scores on held-out rows, after some of their columns have been permuted."""

from collections.abc import Sequence

import numpy as np

from ..support.arrays import Array
from .estimators.base import Predictor
from .estimators.gram_matrices import apply_kernel, squared_lengths
from .estimators.kernel_method import KernelSum
from .estimators.linear import Linear
from .estimators.svm import SupportVectors, class_scores
from .pipeline import BlockTransforms, Pipeline, Rows


def kept_columns(block: BlockTransforms) -> Array:
    """Return the stored columns that a block's steps keep, up to any step that mixes them."""
    columns = np.arange(len(block.standardization.mean))
    for transform in block.transforms:
        if transform.kept_columns is None:
            break
        columns = columns[transform.kept_columns]
    return columns


class _KernelUpdates:
    """A kernel sum whose dot products are updated for the changed columns alone, and not computed again."""

    def __init__(self, predictor: KernelSum, rows: Rows) -> None:
        used = predictor.weights.any(axis=1)
        self._predictor = predictor
        self._vectors = np.ascontiguousarray(predictor.vectors[used].T, np.float32)
        self._weights = predictor.weights[used].astype(np.float32)
        self._vector_lengths = squared_lengths(self._vectors.T)
        self._linear = None if predictor.planes is None else rows.linear_rows
        self._is_linear = rows.pipeline.linear_columns & (self._linear is not None)
        self._scaled = rows.scaled if self._linear is None else rows.kernel_rows.scaled
        self._lengths = squared_lengths(self._scaled)
        self._products = self._scaled @ self._vectors

    def __call__(self, marks: Array, order: Array) -> Array:
        """Return the scores with the scaled columns that `marks` selects in this order of the rows."""
        predictor = self._predictor
        columns = np.flatnonzero(marks[~self._is_linear])
        before = self._scaled[:, columns]
        own_lengths = squared_lengths(before)
        products = np.dot(before[order] - before, self._vectors[columns])
        products += self._products
        lengths = self._lengths + own_lengths[order] - own_lengths
        kernel = apply_kernel(predictor.kernel, predictor.gamma, products, lengths, self._vector_lengths)
        sums: Array = kernel @ self._weights + predictor.biases
        if self._linear is not None:
            sums += np.where(marks[self._is_linear], self._linear.scaled[order], self._linear.scaled) @ predictor.planes
        return class_scores(sums, predictor.classes) if isinstance(predictor, SupportVectors) else sums


class PermutedScores:
    """Scores one fold's held-out rows with any columns permuted, in each of some fixed `orders` of the rows.

    Linear models and kernels of dot products are updated for the permuted columns alone. Any other model is run again.
    """

    def __init__(self, pipeline: Pipeline, predictor: Predictor, blocks: Sequence[Array], orders: Array) -> None:
        self._pipeline = pipeline
        self._predictor = predictor
        self._blocks = blocks
        self._orders = orders
        self.kept = [kept_columns(block) for block in pipeline.blocks]
        """The stored columns that each block keeps."""
        self._rows = Rows(pipeline, blocks, reused=False)
        self._is_columnwise = not any(block.mixes_columns for block in pipeline.blocks)
        self.unpermuted: Array = predictor(self._rows)
        """The `(rows, outputs)` scores with nothing permuted."""
        self._kernel: _KernelUpdates | None = None
        if self._is_columnwise and isinstance(predictor, KernelSum) and predictor.kernel != "chi2":
            kernel = _KernelUpdates(predictor, self._rows)
            scores = kernel(np.zeros_like(pipeline.linear_columns), orders[0])
            # The updates are in float32, which very large weights of opposite signs can make too coarse.
            if np.allclose(scores, self.unpermuted, rtol=0, atol=1e-3 * float(self.unpermuted.std(axis=0).max())):
                self._kernel = kernel
                self.unpermuted = scores

    def __call__(self, columns: Sequence[Array]) -> Array:
        """Return `(orders, rows, outputs)` scores, given the stored columns of each block to permute together."""
        marks = np.concatenate([np.isin(kept, own) for kept, own in zip(self.kept, columns, strict=True)])
        if not marks.any():
            return np.array([self.unpermuted] * len(self._orders))
        if marks.all():  # each row becomes another whole row
            return np.asarray(self.unpermuted[self._orders])
        if self._kernel:
            return np.array([self._kernel(marks, order) for order in self._orders])
        if self._is_columnwise and isinstance(self._predictor, Linear):
            contributions = self._rows.scaled[:, marks] @ self._predictor.weights[marks]
            return np.asarray(self.unpermuted + (contributions[self._orders] - contributions))
        return np.array([self._run_again(columns, order) for order in self._orders])

    def _run_again(self, columns: Sequence[Array], order: Array) -> Array:
        blocks = [block.copy() for block in self._blocks]
        for block, own in zip(blocks, columns, strict=True):
            block[:, own] = block[np.ix_(order, own)]
        return self._predictor(Rows(self._pipeline, blocks, reused=False))
