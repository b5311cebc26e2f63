"""What the grid needs of a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .description import Description, Inputs, library_call

Params: TypeAlias = dict[str, Any]
_FLOOR = 1e-3


class NotApplicableError(Exception):
    """The classifier has no meaning for these features. It is no failure."""


class Scored(NamedTuple):
    params: Params
    scores: Array
    """`(test rows, classes)`; the largest is the prediction, and they scale like log-probabilities."""
    converged: bool = True


def logits(probabilities: Array) -> Array:
    """A floor keeps a unanimous forest's zero finite."""
    return np.asarray(np.log(probabilities + _FLOOR))


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[Params]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


@dataclass(frozen=True)
class Classifier(ABC):
    name: str
    grid: Mapping[str, Sequence[Any]]
    """The values to try for each hyperparameter."""

    cost: ClassVar[float] = 1.0
    """Rough relative time, so that the longest tasks start first."""

    @property
    def candidates(self) -> list[Params]:
        return combinations(self.grid)

    @property
    def team(self) -> str:
        """Classifiers of one team run in one task, and share what `Fold.once` makes."""
        return self.name

    @property
    def identity(self) -> object:
        """Whatever shapes the predictions, as JSON can hold it; `None` if that cannot be told."""
        return [self.name, self.grid]

    @property
    def note(self) -> str:
        """What the leaderboard must say beside any of its scores."""
        return ""

    def describe(self, params: Params, inputs: Inputs) -> Description:
        """A candidate in the terms of the library that would fit the same model."""
        return library_call(self.name, params, inputs.variance)

    @abstractmethod
    def sweep(self, fold: Fold) -> Iterator[Scored]:
        """Score the fold's test rows with every candidate, in any order."""


@dataclass(frozen=True)
class Staged(Classifier):
    """A classifier whose smaller candidates are early stages of its largest, so one fit serves them all."""

    stage: ClassVar[str]

    @abstractmethod
    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        """The test rows' probabilities at each stop, in rising order."""

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        stops = sorted(self.grid[self.stage])
        for params in combinations({key: values for key, values in self.grid.items() if key != self.stage}):
            for stop, probabilities in zip(stops, self.stages(fold, params, stops), strict=True):
                yield Scored(params | {self.stage: stop}, logits(probabilities))
