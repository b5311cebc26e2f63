"""One fold's data. Every scale and projection is learned from its training rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar, cast

import numpy as np

from ..plugin import Array
from . import memory as budget

T = TypeVar("T")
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
        parts = (train[some] - mean for some in budget.row_slices(len(train)))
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
            projected = (((train[some] - mean) * factor) @ axes for some in budget.row_slices(len(train)))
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


def join_scaled(scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
    """Rows whose mean squared length is 1 on the training data, to which every block adds the same."""
    joined = _join(Scaling.apply, scalings, blocks)
    joined *= len(blocks) ** -0.5
    return joined


def join_unsigned(scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
    """The blocks as they are, but with equal mass."""
    return _join(lambda scaling, rows: rows / np.float32(scaling.mass or 1), scalings, blocks)


def join_unscaled(scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
    """The blocks as they are or, where that was asked for, their projections."""
    return _join(lambda scaling, rows: rows if scaling.axes is None else scaling.apply(rows), scalings, blocks)


def _join(change: Callable[[Scaling, Array], Array], scalings: Sequence[Scaling], blocks: Sequence[Array]) -> Array:
    def part(some: slice) -> Array:
        return np.hstack([change(scaling, block[some]) for scaling, block in zip(scalings, blocks, strict=True)])

    empty = part(slice(0))
    joined = np.empty((len(blocks[0]), empty.shape[1]), empty.dtype)
    for some in budget.row_slices(len(joined)):
        joined[some] = part(some)
    return joined


class Fold:
    def __init__(
        self,
        train: Sequence[Array],
        test: Sequence[Array],
        y: Array,
        seed: int,
        components: Sequence[int | None] = (),
    ) -> None:
        """`train` and `test` hold a matrix for each block. `y` numbers the classes of the training rows from 0."""
        self.blocks = (train, test)
        self.y = y
        self.seed = seed
        self.scalings = list(map(Scaling.fit, train, components or [None] * len(train)))
        self.train = join_scaled(self.scalings, train)
        self.test = join_scaled(self.scalings, test)
        self._made: dict[str, object] = {}

    def once(self, name: str, make: Callable[[], T]) -> T:
        """What several classifiers share, made by the first that asks."""
        if name not in self._made:
            self._made[name] = make()
        return cast(T, self._made[name])

    @property
    def weights(self) -> Array:
        """Row weights under which every class counts the same."""
        counts = np.bincount(self.y)
        return np.asarray((len(self.y) / len(counts) / counts)[self.y])

    @property
    def is_unsigned(self) -> bool:
        projected = any(scaling.axes is not None for scaling in self.scalings)
        return not projected and all(block.min(initial=0) >= 0 for side in self.blocks for block in side)
