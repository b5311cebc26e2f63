"""From blocks of features to an estimator's input, for the bench, `fit`, `predict`, heat maps and the feature map."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np

from ..features.encoding import encode_in_parallel
from ..plugin import Encoder, EncoderState
from ..support.arrays import Array
from ..support.parallel import row_slices, single_threaded
from .steps import Standardization, Standardize, Step, Transform, default_steps
from .targets import Target, Units

T = TypeVar("T")
PipelineRecord: TypeAlias = list[list[dict[str, Any]]]
"""For each block, the records of its transforms."""


class Encoded(NamedTuple):
    """A block's matrix, and the codebook that made it."""

    codebook: EncoderState
    matrix: Array


def encode_block(
    encoder: Encoder | None, values: Any, train: Sequence[int] | Array, seed: int, jobs: int | None
) -> Encoded:
    """Encode every image with a codebook that is fitted on the rows `train`. With no encoder, `values` is the matrix.

    Encoding comes before the pipeline and is not one of its steps, because fusions share a block's codebook.
    """
    if encoder is None:
        return Encoded({}, values)
    with single_threaded():
        codebook = encoder.fit([values[row] for row in train], seed)
    return Encoded(codebook, encode_in_parallel(encoder, codebook, values, jobs))


@dataclass(frozen=True, eq=False)
class BlockTransforms:
    """The fitted steps of one block, in order."""

    transforms: Sequence[Transform]

    @classmethod
    def fit(cls, steps: Sequence[Step], values: Array, y: Array, target: Target) -> Self:
        """Fit each step on the output of those before it."""
        if not steps or not isinstance(steps[0], Standardize):
            raise ValueError(f"a block's first step must be Standardize(), but its steps are {list(steps)}")
        transforms: list[Transform] = []
        for step in steps:
            # Applying the steps anew each time avoids ever computing the last one's output, which is not needed.
            transform = step.fit(cls(transforms).apply(values), y, target)
            if transform is not None:
                transforms.append(transform)
        return cls(transforms)

    @property
    def standardization(self) -> Standardization:
        """The first transform, which knows the mean and the spread of the stored columns."""
        return cast(Standardization, self.transforms[0])

    @cached_property
    def columns(self) -> int:
        """The width of the output."""
        return int(self.apply(self.standardization.mean[None]).shape[1])

    @property
    def variance(self) -> float:
        """The total variance that the output would have if each stored column that varies had a variance of 1."""
        return math.prod(transform.variance for transform in self.transforms)

    @property
    def mixes_columns(self) -> bool:
        """True if the output's columns are not stored ones, as after PCA."""
        return any(transform.kept_columns is None for transform in self.transforms)

    @property
    def is_linear_term(self) -> bool:
        """True if the block is to enter a kernel linearly."""
        return any(transform.is_linear_term for transform in self.transforms)

    @cached_property
    def mass(self) -> float:
        """The mean sum of an `unscaled` training row, or 1 if that is zero. The chi² kernel divides the block by it."""
        return float(self.unscaled(self.standardization.mean[None]).sum(dtype=np.float64)) or 1.0

    def apply(self, values: Array) -> Array:
        """Pass rows through every transform."""
        for transform in self.transforms:
            values = transform(values)
        return values

    def unscaled(self, values: Array) -> Array:
        """Return the kept columns as they were stored or, if a step mixes columns, the whole output."""
        if self.mixes_columns:
            return self.apply(values)
        for transform in self.transforms:
            values = values[:, transform.kept_columns]
        return values

    def gradient(self, row: Array, direction: Array) -> Array:
        """Return the gradient of `output @ direction` with respect to one stored row, by the chain rule."""
        inputs = [row]
        for transform in self.transforms[:-1]:
            inputs.append(transform(inputs[-1][None])[0])
        for transform, own_input in zip(reversed(self.transforms), reversed(inputs), strict=True):
            direction = transform.gradient(own_input, direction)
        return direction


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The fitted steps of every block of a fusion."""

    blocks: Sequence[BlockTransforms]

    @classmethod
    def fit(cls, steps: Sequence[Sequence[Step]], blocks: Sequence[Array], y: Array, target: Target) -> Self:
        """Fit a list of steps for each block, on that block's matrix of training rows."""
        pairs = zip(steps, blocks, strict=True)
        return cls([BlockTransforms.fit(own_steps, values, y, target) for own_steps, values in pairs])

    @property
    def columns(self) -> int:
        """The width of the joined output."""
        return sum(block.columns for block in self.blocks)

    @property
    def variance(self) -> int:
        """The total variance of the standardised columns that the later steps keep."""
        return max(1, round(sum(block.variance for block in self.blocks)))

    @property
    def linear_terms(self) -> list[bool]:
        """For each block, whether it stays out of a nonlinear kernel. None does if the kernel would be left empty."""
        marks = [block.is_linear_term for block in self.blocks]
        return [False] * len(marks) if all(marks) else marks

    @property
    def linear_columns(self) -> Array:
        """The same for each of the scaled columns."""
        return np.repeat(self.linear_terms, [block.columns for block in self.blocks])

    def in_kernel(self, by_block: Sequence[T]) -> list[T]:
        """Return the items, one for each block, of the blocks that are not `linear_terms`."""
        return [item for item, is_linear in zip(by_block, self.linear_terms, strict=False) if not is_linear]

    def select(self, chosen: Sequence[bool]) -> "Pipeline":
        """Return the pipeline of some of the blocks."""
        return Pipeline(list(compress(self.blocks, chosen)))

    def to_record(self) -> PipelineRecord:
        """Return what a model file holds of it."""
        return [[transform.to_record() for transform in block.transforms] for block in self.blocks]

    @classmethod
    def from_record(cls, record: PipelineRecord) -> Self:
        """Rebuild a pipeline from its `to_record`."""
        return cls([BlockTransforms(list(map(Transform.from_record, block))) for block in record])


class Rows:
    """Some images' blocks behind a pipeline, joined in whichever form an estimator asks for.

    If the rows are not `reused` by several candidates, `once` keeps nothing.
    """

    def __init__(self, pipeline: Pipeline, blocks: Sequence[Array], *, reused: bool = True) -> None:
        self.pipeline = pipeline
        self.blocks = blocks
        self.reused = reused
        self._made: dict[tuple[Any, ...], tuple[object, object]] = {}

    def __len__(self) -> int:
        return len(self.blocks[0])

    @cached_property
    def scaled(self) -> Array:
        """Rows whose mean squared length is 1 on the training data, to which every block adds the same."""
        joined = self._join(BlockTransforms.apply)
        joined *= self._block_weight
        return joined

    @property
    def standardised(self) -> Array:
        """The `scaled` rows, stretched so that a column has a variance of 1 on average."""
        return np.asarray(self.scaled * np.float32(np.sqrt(self.scaled.shape[1])))

    @property
    def unscaled(self) -> Array:
        """The blocks as they were stored, except where a step mixes their columns."""
        return self._join(BlockTransforms.unscaled)

    @cached_property
    def equal_mass(self) -> Array:
        """The `unscaled` blocks, each divided by its mass. A new image's negative values are clipped."""
        return self._join(lambda block, values: np.maximum(block.unscaled(values) / np.float32(block.mass), 0))

    @property
    def kernel_rows(self) -> "Rows":
        """The blocks that a nonlinear kernel compares, scaled as if there were no others."""
        return self._split[0] if self._split else self

    @property
    def linear_rows(self) -> "Rows | None":
        """The blocks that are added to a nonlinear kernel as a linear one, or `None` if there are none."""
        return self._split[1] if self._split else None

    def joined_gradient(self, of_kernel: Array, of_linear: Array) -> Array:
        """Join the gradients with respect to `kernel_rows` and `linear_rows` into one with respect to `scaled`."""
        assert self._split
        is_linear = self.pipeline.linear_columns
        gradient = np.empty(len(is_linear))
        gradient[~is_linear] = of_kernel * self._split[0]._block_weight
        gradient[is_linear] = of_linear * self._split[1]._block_weight
        return gradient / self._block_weight

    def block_gradients(self, gradient: Array) -> list[Array]:
        """Carry a gradient with respect to the one row of `scaled` back to each block's stored columns."""
        ends = np.cumsum([block.columns for block in self.pipeline.blocks])
        directions = np.split(gradient * self._block_weight, ends[:-1])
        triples = zip(self.pipeline.blocks, self.blocks, directions, strict=True)
        return [block.gradient(values[0], direction) for block, values, direction in triples]

    def from_equal_mass(self, gradient: Array) -> Array:
        """Turn a gradient with respect to the one row of `equal_mass` into one with respect to `scaled`."""
        rates = []
        for block, values in zip(self.pipeline.blocks, self.blocks, strict=True):
            # No step mixes columns here, so each output column depends on one stored column.
            factors = block.gradient(values[0], np.ones(block.columns, np.float32))
            rates.append(block.unscaled(factors[None])[0] * block.mass * self._block_weight)
        rate = np.concatenate(rates) * (self.unscaled[0] >= 0)
        return np.asarray(np.divide(gradient, rate, out=np.zeros(len(gradient)), where=rate != 0))

    def once(self, make: Callable[[], T], *key: Any) -> T:
        """Return what several candidates share, which is made for the first that asks.

        An array in `key` is compared by its identity.
        """
        if not self.reused:
            return make()
        name = tuple(id(item) if isinstance(item, np.ndarray) else item for item in key)
        if name not in self._made:
            self._made[name] = (make(), key)  # the key is kept, so that no other array takes its id
        return cast(T, self._made[name][0])

    @cached_property
    def _split(self) -> "tuple[Rows, Rows] | None":
        """The `kernel_rows` and the `linear_rows`, if there are both."""
        linear = self.pipeline.linear_terms
        if not any(linear):
            return None

        def rows(chosen: Sequence[bool]) -> Rows:
            return Rows(self.pipeline.select(chosen), list(compress(self.blocks, chosen)), reused=self.reused)

        return rows([not each for each in linear]), rows(linear)

    @property
    def _block_weight(self) -> float:
        """The factor that gives blocks of variance 1 a joint variance of 1."""
        return float(len(self.blocks) ** -0.5)

    def _join(self, change: Callable[[BlockTransforms, Array], Array]) -> Array:
        """Change each block and put them side by side, a few rows at a time to save memory."""

        def chunk(rows: slice) -> Array:
            pairs = zip(self.pipeline.blocks, self.blocks, strict=True)
            return np.hstack([change(block, values[rows]) for block, values in pairs])

        empty = chunk(slice(0))
        joined = np.empty((len(self), empty.shape[1]), empty.dtype)
        for rows in row_slices(len(joined)):
            joined[rows] = chunk(rows)
        return joined


class TrainingRows(Rows):
    """The rows that the pipeline and the estimators learn from. Making them fits the pipeline.

    Parameters
    ----------
    blocks : list of array
        A float32 matrix for each block.
    y : array
        The labels, as `target.encode` gives them.
    target : Target
        What is predicted.
    seed : int
        The seed of the estimators' random numbers.
    steps : list of list of Step, optional
        The steps of each block. By default, it is only standardised.
    balance : array, optional
        Weights in the shape of `y` that balance a column. They multiply the weights that balance the classes.
    """

    def __init__(
        self,
        blocks: Sequence[Array],
        y: Array,
        target: Target,
        seed: int,
        steps: Sequence[Sequence[Step]] = (),
        balance: Array | None = None,
    ) -> None:
        super().__init__(Pipeline.fit(steps or [default_steps()] * len(blocks), blocks, y, target), blocks)
        self.y = y
        self.target = target
        self.seed = seed
        self.balance = balance
        self.weights = target.sample_weight(y)
        if balance is not None:
            self.weights = np.where(self.weights > 0, self.weights * balance, 0)

    @property
    def task(self) -> str:
        """The target's task."""
        return self.target.task

    @property
    def outputs(self) -> int:
        """The number of scores for each row: one for each class or finding, or one number."""
        return self.target.outputs

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights, for a task with one weight for each row."""
        return len(self) if self.balance is None else float(self.weights.sum())

    @cached_property
    def units(self) -> Units:
        """The conversion from `targets` back to the user's units."""
        return self.target.units(self.y)

    @cached_property
    def targets(self) -> Array:
        """The labels as a `(rows, outputs)` matrix; see `Target.output_matrix`."""
        return self.target.output_matrix(self.y)
