"""The options of a bench: what is predicted, how the data is split, and what applies to every entry."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.retargeting import retarget
from ..images.augment import require_augmentations
from ..learning.steps import SELECTORS, Selector
from ..learning.targets import BinaryTarget, MulticlassTarget, MultilabelTarget, RegressionTarget, Target
from ..learning.tasks import MULTILABEL, REGRESSION
from ..support.errors import FeaturekitError, require, unknown

DEFAULT_MEMORY = 8 * 10**9
"""The memory budget in bytes. It is fixed, so that a command gives the same scores on every machine."""
DEFAULT_KEEP = (5, 10, 20, 50)
"""The numbers of columns that a feature selection tries, unless `keep` is given."""
_MAX_FOLDS = 1000
_MAX_REPEATS = 100


@dataclass(frozen=True)
class TargetOptions:
    """The options of `bench` that say what is predicted, and how it is judged."""

    target: str | None = None
    positive: str | None = None
    metric: str | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    balance: str | None = None

    def posed(self, dataset: Dataset) -> Dataset:
        """Return the dataset with the labels that these options ask to predict."""
        return retarget(dataset, self.target or "label", self.positive) if self.target or self.positive else dataset

    def target_for(self, dataset: Dataset, labels: list[str]) -> Target:
        """Make the `Target` for a dataset from `posed`, given the labels of its training images."""
        rule = self.metric, self.sensitivity, self.specificity
        if dataset.task == MULTILABEL and labels:
            return MultilabelTarget(dataset.findings, *rule)
        if dataset.task == REGRESSION and len(set(labels)) > 1:
            name = self.target or next(iter(dataset.options.label_columns), "label")
            return RegressionTarget([], *rule, name, float(np.median(list(map(float, labels)))))
        classes = classes_of(dataset, labels).classes
        is_binary = len(classes) == 2 and dataset.positive in classes
        return BinaryTarget(classes, *rule, dataset.positive) if is_binary else MulticlassTarget(classes, *rule)


@dataclass(frozen=True)
class SplitOptions:
    """The options that say how the training data is split for internal validation."""

    folds: int = 5
    repeats: int = 1
    holdout: float | None = None
    """Score on this share of the groups, instead of on folds."""
    by_source: bool = False
    """Leave out one source at a time."""
    seed: int = 0

    def __post_init__(self) -> None:
        require(2 <= self.folds <= _MAX_FOLDS, f"folds={self.folds} is not allowed; use 2 to {_MAX_FOLDS}")
        require(1 <= self.repeats <= _MAX_REPEATS, f"repeats={self.repeats} is not allowed; use 1 to {_MAX_REPEATS}")
        require(0 <= self.seed < 2**31, f"seed={self.seed} is not allowed; use 0 to {2**31 - 1}")
        require(
            self.holdout is None or 0 < self.holdout < 1,
            f"holdout={self.holdout} is not allowed; give a proportion such as 0.2",
        )
        require(
            not self.by_source or (self.holdout is None and self.repeats == 1),
            "--by-source cannot be used with --holdout or --repeats; leave one of them out",
        )

    def __str__(self) -> str:
        if self.by_source:
            return "leave-one-source-out cross-validation"
        name = f"a {self.holdout:.0%} holdout" if self.holdout else f"{self.folds}-fold cross-validation"
        return name + (f", repeated {self.repeats} times" if self.repeats > 1 else "")


@dataclass(frozen=True, kw_only=True)
class BenchOptions:
    """All the options of a bench. Each field, here and in the two parts, is named as its argument of `fk.bench`."""

    target: TargetOptions | None = None
    """With `None`, each distinct label is a class, and none of them is positive."""
    splits: SplitOptions = field(default_factory=SplitOptions)
    pca: int | None = None
    select: str | None = None
    keep: int | Sequence[int] | None = None
    augment: int = 0
    control: bool = True
    test_all: bool = False
    memory: float | None = None
    """The memory budget in gigabytes."""
    jobs: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        require(self.pca is None or self.pca > 0, f"pca={self.pca} is not allowed; give a number of components")
        if self.select is not None and self.select.lower() not in SELECTORS:
            raise unknown("selection method", self.select, list(SELECTORS))
        require(self.select or not self.keeps, f"--keep needs --select, with one of {', '.join(SELECTORS)}")
        for count in self.keeps:
            require(count > 0, f"keep={count} is not allowed; give a number of columns")
        require_augmentations(self.augment)
        require(
            self.memory is None or 0 < self.memory < math.inf,
            f"memory={self.memory} is not allowed; give a number of gigabytes",
        )

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the options out of a public call's arguments. An option that the call lacks keeps its default."""

        def fields_of(kind: type) -> dict[str, Any]:
            return {option.name: arguments[option.name] for option in fields(kind) if option.name in arguments}

        options = fields_of(cls)
        options["splits"] = SplitOptions(**fields_of(SplitOptions))
        options["target"] = TargetOptions(**fields_of(TargetOptions))
        return cls(**options)

    @property
    def keeps(self) -> list[int]:
        """The numbers of columns that the selection tries, in increasing order. Without one there are none."""
        given = [] if self.keep is None else [self.keep] if isinstance(self.keep, int) else list(self.keep)
        return sorted(set(map(int, given or (DEFAULT_KEEP if self.select else ()))))

    @property
    def selector(self) -> Selector | None:
        """The selection step, at the largest of `keeps`."""
        return SELECTORS[self.select.lower()](self.keeps[-1]) if self.select else None

    @property
    def memory_bytes(self) -> int:
        """The memory budget in bytes."""
        return DEFAULT_MEMORY if self.memory is None else round(self.memory * 1e9)


def classes_of(dataset: Dataset, labels: list[str]) -> MulticlassTarget:
    """Make a target in which each distinct label is a class. Fewer than two classes are an error."""
    target = MulticlassTarget.of(labels)
    if len(target.classes) < 2:
        state = f"only the class '{labels[0]}'" if labels else "no labelled training images"
        raise FeaturekitError(
            f"'{dataset.name}' has {state}; put the images in a folder for each class, "
            "or add a table with --labels (and --label-column)"
        )
    return target
