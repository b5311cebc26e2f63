"""A plan: which images train, and which score."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..learning.intervals import VALIDATION_INFLATION
from ..learning.targets import Target
from ..plugin import Array, require
from ..support.errors import SpecError
from ..support.text import find_name, some

VALIDATION, TEST_SPLIT = "validation", "test split"
_MAX_FOLDS = 1000
_MAX_REPEATS = 100


@dataclass(frozen=True)
class Scheme:
    """How the training data is divided."""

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
            f"holdout={self.holdout} is not allowed; give a share such as 0.2",
        )
        require(
            not self.by_source or (self.holdout is None and self.repeats == 1),
            "leaving out sources takes neither a holdout nor repeats; drop one of them",
        )

    def __str__(self) -> str:
        if self.by_source:
            return "leave-one-source-out cross-validation"
        name = f"a {self.holdout:.0%} holdout" if self.holdout else f"{self.folds}-fold cross-validation"
        return name + (f", repeated {self.repeats} times" if self.repeats > 1 else "")


class Split(NamedTuple):
    """Positions in a `Plan`."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Plan:
    """The images of a bench, in key order within each dataset, so that their names do not matter."""

    scheme: Scheme
    target: Target
    datasets: list[str]
    """The dataset that is benched and, if there is one, the external cohort."""
    table: dict[str, Array]
    """For each image: `dataset`, `row` in it, `id`, `key`, `y`, `group`, `part`, `source` and any other column."""
    splits: list[Split]
    """These choose the winner."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Images that are neither trained nor scored on, by reason."""

    @property
    def classes(self) -> list[str]:
        return self.target.classes

    @property
    def y(self) -> Array:
        return self.table["y"]

    @property
    def groups(self) -> Array:
        return self.table["group"]

    @property
    def scored(self) -> Array:
        """The positions that `splits` score, in the order of their predictions."""
        return np.concatenate([split.test for split in self.splits])

    @property
    def final(self) -> Split:
        """All the training data, and all the test data, which may be none."""
        return Split(np.flatnonzero(self.table["part"] == ""), np.flatnonzero(self.table["part"] != ""))

    @property
    def tests(self) -> list[str]:
        """`TEST_SPLIT` and the external cohort's name, where they exist. The last gives the headline."""
        return list(dict.fromkeys(self.table["part"][self.final.test].tolist()))

    @property
    def unknown_patients(self) -> str:
        """A sentence on the images whose patient is not known; empty if there are none."""
        if not (count := int((self.table["patient"] == "").sum())):
            return ""
        which = "every image" if count == len(self.y) else f"{count} of {len(self.y)} images"
        return f"The patient is unknown for {which}, so one patient may be both trained on and scored."

    def inflation(self, on: str) -> float:
        """The factor on the variance of a score. Test data needs none."""
        return VALIDATION_INFLATION if on == VALIDATION else 1

    def with_augmentations(self, split: Split, augmentations: int) -> Split:
        """The split over the plan's rows followed by `augmentations` sets of augmented rows, which are never tested."""
        return Split(
            np.concatenate([split.train + augmentation * len(self.y) for augmentation in range(augmentations + 1)]),
            split.test,
        )

    def rows(self, dataset: str) -> list[int]:
        """The rows that come from one dataset. They are together in the plan."""
        return list(self.table["row"][self.table["dataset"] == dataset].tolist())

    def column(self, name: str) -> Array:
        """A column of text, whatever the case of its name; `view` also finds `file:view`."""
        texts = {"label": self.target.decode(self.y)} | {
            key: values
            for key, values in self.table.items()
            if values.dtype.kind in "OU" and key not in ("key", "part")
        }
        spelling = find_name(name, texts) or find_name(f"file:{name}", texts)
        if spelling is None:
            raise SpecError(f"there is no column '{name}'; the columns are {some(texts, 15)}")
        return texts[spelling]

    def without(self, dropped: Array, reason: str) -> Self:
        """The plan less the images that a boolean array marks. The others keep their folds."""
        if not dropped.any():
            return self
        position = np.cumsum(~dropped) - 1
        splits = [Split(*(position[side[~dropped[side]]] for side in split)) for split in self.splits]
        return replace(
            self,
            table={name: values[~dropped] for name, values in self.table.items()},
            splits=[split for split in splits if len(split.test)],
            left_out=self.left_out | {reason: [*self.left_out.get(reason, ()), *self.table["id"][dropped].tolist()]},
        )

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {
            "scheme": vars(self.scheme),
            "target": vars(self.target),
            "table": {name: values.tolist() for name, values in self.table.items()},
            "splits": [[side.tolist() for side in split] for split in self.splits],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "scheme": Scheme(**record["scheme"]),
            "target": Target(**record["target"]),
            "table": {name: as_column(values) for name, values in record["table"].items()},
            "splits": [Split(*map(np.array, split)) for split in record["splits"]],
        }
        return cls(**record | parts)


def as_column(values: Sequence[Any]) -> Array:
    """Text as objects, since one long clinical note would otherwise widen every row."""
    return np.array(values, object if len(values) and isinstance(values[0], str) else None)
