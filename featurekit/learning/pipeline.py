"""From blocks of features to an estimator's input. The bench, `fit`, `predict` and the report's map all go this way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from ..plugin import Array
from ..support.parallel import row_slices
from .steps import Scaling
from .targets import class_weights

T = TypeVar("T")


@dataclass(frozen=True)
class Pipeline:
    """A scaling for each block. Codebooks come before it, in `steps.encode_block`, since fusions share them."""

    scalings: Sequence[Scaling]

    @classmethod
    def fit(cls, blocks: Sequence[Array], components: Sequence[int | None] = ()) -> Self:
        """Learn from a matrix of training rows for each block, and project a block on its number of `components`."""
        return cls(list(map(Scaling.fit, blocks, components or [None] * len(blocks))))

    @property
    def columns(self) -> int:
        return sum(len(each.mean) if each.axes is None else each.axes.shape[1] for each in self.scalings)

    @property
    def variance(self) -> int:
        """The total variance of the standardised columns, after any projection."""
        return max(1, round(sum(scaling.variance for scaling in self.scalings)))


class Rows:
    """Some images' blocks behind a pipeline, joined in whichever form an estimator asks for."""

    def __init__(self, pipeline: Pipeline, blocks: Sequence[Array], *, reused: bool = True) -> None:
        """If the rows are not `reused`, `once` keeps nothing."""
        self.pipeline, self.blocks, self.reused = pipeline, blocks, reused
        self._made: dict[tuple[Any, ...], tuple[object, object]] = {}

    def __len__(self) -> int:
        return len(self.blocks[0])

    @cached_property
    def scaled(self) -> Array:
        """Rows whose mean squared length is 1 on the training data, to which every block adds the same."""
        joined = self._join(Scaling.apply)
        joined *= len(self.blocks) ** -0.5
        return joined

    @property
    def standardised(self) -> Array:
        """The same with columns of variance 1 on average."""
        return np.asarray(self.scaled * np.float32(np.sqrt(self.scaled.shape[1])))

    @property
    def unscaled(self) -> Array:
        """The blocks as they are or, where that was asked for, their projections."""
        return self._join(lambda scaling, rows: rows if scaling.axes is None else scaling.apply(rows))

    @cached_property
    def equal_mass(self) -> Array:
        """The blocks as they are, but with equal mass. A new image that strays below zero is clipped."""
        return self._join(lambda scaling, rows: np.maximum(rows / np.float32(scaling.mass or 1), 0))

    def once(self, make: Callable[[], T], *key: Any) -> T:
        """What several candidates share, made by the first that asks. An array in `key` counts by its identity."""
        name = tuple(id(part) if isinstance(part, np.ndarray) else part for part in key)
        if self.reused and name not in self._made:
            self._made[name] = (make(), key)  # the key is kept, so that no other array takes its id
        return cast(T, self._made[name][0]) if self.reused else make()

    def _join(self, change: Callable[[Scaling, Array], Array]) -> Array:
        def part(some: slice) -> Array:
            pairs = zip(self.pipeline.scalings, self.blocks, strict=True)
            return np.hstack([change(scaling, block[some]) for scaling, block in pairs])

        empty = part(slice(0))
        joined = np.empty((len(self), empty.shape[1]), empty.dtype)
        for some in row_slices(len(joined)):
            joined[some] = part(some)
        return joined


class TrainingRows(Rows):
    """The rows that the pipeline and the estimators learn from. `y` numbers their classes from 0."""

    def __init__(self, blocks: Sequence[Array], y: Array, seed: int, components: Sequence[int | None] = ()) -> None:
        super().__init__(Pipeline.fit(blocks, components), blocks)
        self.y, self.seed, self.classes, self.weights = y, seed, int(y.max()) + 1, class_weights(y)
