"""The steps that a block of features goes through, each learned from training rows: a codebook, then a scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..features.encoding import encode_in_parallel
from ..plugin import Array, Encoder, EncoderState
from ..support.parallel import row_slices, single_threaded

PCA_SETTINGS = {"svd_solver": "randomized", "random_state": 0}


@dataclass(frozen=True)
class Scaling:
    """Standardise a block, perhaps project it, and bring its total variance to 1."""

    mean: Array
    factor: Array
    axes: Array | None
    mass: float
    """The mean sum of a training row, by which the chi² kernel scales the block."""

    @classmethod
    def fit(cls, train: Array, components: int | None = None) -> Self:
        mean = train.mean(axis=0, dtype=np.float64).astype(np.float32)
        parts = (train[some] - mean for some in row_slices(len(train)))
        spread = np.sqrt(sum(np.einsum("ij,ij->j", part, part, dtype=np.float64) for part in parts) / len(train))
        varies = spread > np.maximum(1e-6 * np.abs(mean), 1e-30)  # less is float32 rounding
        factor = np.divide(varies.sum() ** -0.5 if varies.any() else 0, spread, out=np.zeros_like(spread), where=varies)
        axes = None
        if components and varies.any():
            from sklearn.decomposition import PCA

            scaled = train - mean
            scaled *= factor.astype(np.float32)
            axes = PCA(min(components, *scaled.shape), copy=False, **PCA_SETTINGS).fit(scaled).components_.T
            # A randomised SVD's own figure for the variance that it keeps is too low.
            projected = (((train[some] - mean) * factor) @ axes for some in row_slices(len(train)))
            axes = (axes / np.sqrt(sum(np.square(part).sum() for part in projected) / len(train))).astype(np.float32)
        return cls(mean, factor.astype(np.float32), axes, float(mean.sum(dtype=np.float64)))

    @property
    def variance(self) -> float:
        """The total variance of the standardised columns, or of their projection, before it is brought to 1."""
        stretch = 1 if self.axes is None else np.square(self.axes[:, 0]).sum()
        return float(np.count_nonzero(self.factor) / stretch)

    def apply(self, values: Array) -> Array:
        scaled = (values - self.mean) * self.factor
        return np.asarray(scaled if self.axes is None else scaled @ self.axes)


class Encoded(NamedTuple):
    codebook: EncoderState
    matrix: Array


def encode_block(
    encoder: Encoder | None, values: Any, train: Sequence[int] | Array, seed: int, jobs: int | None
) -> Encoded:
    """A vector for every image, by a codebook that saw only the rows `train`. With no encoder, `values` are those."""
    if encoder is None:
        return Encoded({}, values)
    with single_threaded():
        codebook = encoder.fit([values[row] for row in train], seed)
    return Encoded(codebook, encode_in_parallel(encoder, codebook, values, jobs))
