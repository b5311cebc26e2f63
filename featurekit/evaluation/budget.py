"""How many of the grid's tasks can run at once within the memory budget."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from ..learning.estimators.base import Estimator, SplitSize, task_memory
from ..learning.steps import Selector
from ..plugin import Encoder
from ..support.arrays import Array
from ..support.errors import FeaturekitError
from .grid_inputs import Block
from .plan import Plan, Split
from .ranking import DRAWS

_SAMPLE = 40_000
"""More descriptors than a built-in codebook of the usual size learns from."""


class _Demand(NamedTuple):
    """What some tasks of one kind need, in bytes."""

    name: str
    shared: Mapping[Hashable, int]
    """The inputs that they all read."""
    each: int


class Budget:
    """The memory budget of a grid. It counts arrays by upper estimates; Python and its libraries come on top."""

    def __init__(
        self,
        plan: Plan,
        splits: Sequence[Split],
        encoders: Mapping[Block, Encoder],
        candidates: int,
        memory: int,
        jobs: int,
    ) -> None:
        self._splits = splits
        self._memory = memory
        self._jobs = jobs
        self._target = plan.target
        self._widths = {block: len(encoder.columns()) for block, encoder in encoders.items()}
        scored = sum(len(split.test) for split in splits)
        self._ranking = _Demand("the bootstrap", {}, 2 * DRAWS * len(plan.y) + candidates * (6 * scored + 32 * DRAWS))
        vectors = sum(self._bytes(block) * (len(splits) if each.learns else 1) for block, each in encoders.items())
        self._held = vectors + 4 * candidates * scored * plan.target.outputs
        """Encoded blocks and every cell's scores, which stay throughout."""

    def waves(self, batches: Sequence[tuple[Sequence[Block], Sequence[Estimator]]]) -> list[tuple[slice, int]]:
        """Group the batches that may run together, each group with its number of jobs. Refuse too small a budget."""
        demands = [self._demand(fusion, estimators) for fusion, estimators in batches]
        self._require([*demands, self._ranking])
        waves: list[tuple[slice, int]] = []
        for at, demand in enumerate(demands):
            start = at
            jobs = self._room([demand])
            if waves and waves[-1][1] == jobs == self._room(demands[waves[-1][0].start : at + 1]):
                start = waves.pop()[0].start
            waves.append((slice(start, at + 1), jobs))
        return waves

    def encoding_jobs(self, block: Block, descriptors: Sequence[Array]) -> int:
        total = sum(each.nbytes for each in descriptors)
        count = sum(map(len, descriptors))
        working = 32 * total * min(count, _SAMPLE) // max(count, 1)
        demand = _Demand(f"encoding {block.name}", {block: total}, self._bytes(block) + working)
        self._require([demand])
        return self._room([demand])

    def selecting_jobs(self, block: Block, selector: Selector) -> int:
        """Return how many splits can choose a block's columns at once. Each copies its training rows."""
        size = self._bytes(block)
        each = size + selector.memory(len(block.keys), self._widths[block])
        demand = _Demand(f"selecting from {block.name}", {block.on(split): size for split in self._splits}, each)
        self._require([demand])
        return self._room([demand])

    def _bytes(self, block: Block) -> int:
        if block not in self._widths:
            self._widths[block] = block.on(self._splits[0]).width()
        return 4 * len(block.keys) * self._widths[block]

    def _demand(self, fusion: Sequence[Block], estimators: Sequence[Estimator]) -> _Demand:
        loaded = [block for block in fusion if not block.encoder]
        shared: dict[Hashable, int] = {
            (tuple(fusion), block.on(split)): self._bytes(block) for block in loaded for split in self._splits
        }
        train, test = (max(map(len, side)) for side in zip(*self._splits, strict=True))
        columns = sum(self._widths[block] for block in fusion)
        size = SplitSize(train * (fusion[0].augmentations + 1), test, columns, self._target.outputs, self._target.task)
        fitting_steps = max(step.memory(size.train, size.columns) for block in fusion for step in block.steps)
        name = f"{estimators[0].name} on {'+'.join(block.name for block in fusion)}"
        return _Demand(name, shared, task_memory(estimators, size) + fitting_steps)

    def _room(self, demands: Sequence[_Demand]) -> int:
        shared = {key: size for demand in demands for key, size in demand.shared.items()}
        free = self._memory - self._held - sum(shared.values())
        return min(self._jobs, free // max(demand.each for demand in demands))

    def _require(self, demands: Sequence[_Demand]) -> None:
        least, name = max((self._held + sum(demand.shared.values()) + demand.each, demand.name) for demand in demands)
        if least > self._memory:
            raise FeaturekitError(
                f"{name} needs about {ceil(least / 1e6) / 1e3:g} GB, and the budget is {self._memory / 1e9:g} GB; "
                "raise --memory, or use fewer images or fewer features"
            )
