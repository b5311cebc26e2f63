"""The plan of a bench: its images, and which of them each split trains on and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..datasets.tables.columns import cleaned, find_among
from ..learning.metrics.definitions import Cases, Metric
from ..learning.metrics.intervals import VALIDATION_INFLATION
from ..learning.targets import Target, target_from
from ..support.arrays import Array
from ..support.errors import SpecError
from ..support.text import some
from .options import SplitOptions, TargetOptions

VALIDATION, TEST_SPLIT = "validation", "test split"
NO_LABEL = "no label"
"""The reason in `Plan.left_out` for unlabelled images."""
BALANCE = ":balance"
"""The key in `Plan.table` of the banded column that is balanced."""
BALANCE_AMOUNTS = ":balance amounts"
"""The key of that column's numbers, where its bands are ranges of them."""
_LEAST_WEIGHT = 1e-6


class Split(NamedTuple):
    """The positions in a `Plan` of the training images and of the scored images."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Plan:
    """The images of a bench, in key order within each dataset, so that their names do not matter."""

    scheme: SplitOptions
    target: Target
    datasets: list[str]
    """The dataset that is benched, and then its external cohorts in the order that they were given."""
    table: dict[str, Array]
    """For each image: `dataset`, `row` in it, `id`, `key`, `y`, `label`, `group`, `part`, `source` and more."""
    splits: list[Split]
    """These choose the winner."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Images that are neither trained nor scored on, by reason."""
    question: TargetOptions = field(default_factory=TargetOptions)

    @property
    def classes(self) -> list[str]:
        return self.target.classes

    @property
    def y(self) -> Array:
        """The labels, as the target encodes them."""
        return self.table["y"]

    @property
    def groups(self) -> Array:
        """Each image's group. No group is on both sides of a split."""
        return self.table["group"]

    @property
    def scored(self) -> Array:
        """The positions that `splits` score, in the order of their predictions."""
        return np.concatenate([split.test for split in self.splits])

    @property
    def final(self) -> Split:
        """The split that trains on all the training data, and scores all the test data, if there is any."""
        return Split(np.flatnonzero(self.table["part"] == ""), np.flatnonzero(self.table["part"] != ""))

    @property
    def tests(self) -> list[str]:
        """The names of the test data: `TEST_SPLIT` and the external cohorts, where they exist."""
        return list(dict.fromkeys(self.table["part"][self.final.test].tolist()))

    @property
    def cohorts(self) -> list[str]:
        """The names of the external cohorts."""
        return self.datasets[1:]

    @property
    def by_priority(self) -> list[str]:
        """The names of all that is scored: the external cohorts as given, then the test split, then validation."""
        return [*sorted(self.tests, key=lambda on: on == TEST_SPLIT), VALIDATION]

    @property
    def primary(self) -> str:
        """The data of the primary result: the first of `by_priority` whose labels define the leading metric."""
        return next((on for on in self.by_priority if self.defines(on)), VALIDATION)

    def defines(self, on: str, metric: Metric | None = None) -> bool:
        """Return whether the labels of some data define a metric, by default the leading one."""
        return defines(self.target, self.cases(on), metric)

    @property
    def knows_test_patients(self) -> bool:
        """True if any image outside the training data has a patient id."""
        return any(np.delete(self.table["patient"], self.final.train))

    @property
    def unknown_patients(self) -> str:
        """A sentence on the images whose patient is not known; empty if there are none."""
        count = int((self.table["patient"] == "").sum())
        if not count:
            return ""
        which = "every image" if count == len(self.y) else f"{count} of {len(self.y)} images"
        return (
            f"The patient is unknown for {which}, so images of one patient may be in both the training and the test "
            "data."
        )

    def part(self, on: str) -> Array:
        """Return the positions of some test data or, for `VALIDATION`, of all the training data."""
        return np.flatnonzero(self.table["part"] == ("" if on == VALIDATION else on))

    def weights(self, rows: Array, augmentations: int = 0) -> Array | None:
        """Return the weights that balance the `--balance` column among some rows, or `None` if there is none."""
        if not self.question.balance:
            return None
        rows = np.tile(rows, augmentations + 1)
        amounts = self.table[BALANCE_AMOUNTS][rows] if BALANCE_AMOUNTS in self.table else None
        return np.maximum(self.target.balance(self.y[rows], self.table[BALANCE][rows], amounts), _LEAST_WEIGHT)

    def cases(self, on: str) -> Cases:
        """Return the labels, groups and weights of some test data, or of validation in the order of `scored`."""
        rows, inflation = (self.scored, VALIDATION_INFLATION) if on == VALIDATION else (self.part(on), 1)
        return self.target.cases(self.y[rows], self.groups[rows], self.weights(rows), inflation)

    def chance(self, on: str = VALIDATION) -> float:
        """Return the leading metric of a model that gives every image the same prediction."""
        return self.target.chance(self.cases(on))

    def labels(self, rows: Array | slice = slice(None)) -> Array:
        """Return the labels as a table of predictions shows them, including findings that are not scored."""
        return np.asarray(self.table["label"][rows] if self.y.ndim == 2 else self.target.decode(self.y[rows]))

    def with_augmentations(self, split: Split, augmentations: int) -> Split:
        """Extend a split's training side with the augmented copies of its images.

        The copies are numbered after the plan's own rows, one full set after another. They are never scored.
        """
        return Split(
            np.concatenate([split.train + augmentation * len(self.y) for augmentation in range(augmentations + 1)]),
            split.test,
        )

    def rows(self, dataset: str) -> list[int]:
        """Return the dataset's own row numbers of its images, in the order of the plan."""
        return list(self.table["row"][self.table["dataset"] == dataset].tolist())

    def column(self, name: str) -> Array:
        """Return a column of text by any of its names, with one spelling for each value.

        For example, `view` also finds `file:view`.
        """
        hidden = ("key", "part", BALANCE)
        texts = {key: values for key, values in self.table.items() if values.dtype.kind in "OU" and key not in hidden}
        own = find_among(name, [key for key in texts if any(texts[key])]) or find_among(name, texts)
        if own is None:
            raise SpecError(f"there is no column '{name}'; the columns are {some(texts, 15)}")
        if own == "label":
            return self.labels() if self.classes else texts[own]
        return as_column(cleaned(own, texts[own].tolist()))

    def without(self, dropped: Array, reason: str) -> Self:
        """Return the plan without the images that a boolean array marks. The others keep their folds."""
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
            "target": self.target.to_record(),
            "question": vars(self.question),
            "table": {name: values.tolist() for name, values in self.table.items()},
            "splits": [[side.tolist() for side in split] for split in self.splits],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "scheme": SplitOptions(**record["scheme"]),
            "target": target_from(record["target"]),
            "question": TargetOptions(**record["question"]),
            "table": {name: as_column(values) for name, values in record["table"].items()},
            "splits": [Split(*map(np.array, split)) for split in record["splits"]],
        }
        return cls(**record | parts)


def defines(target: Target, cases: Cases, metric: Metric | None = None) -> bool:
    """Return whether these labels define a metric. Every metric that can rank classifiers needs two classes."""
    if target.classes:
        return bool(cases.scorable_columns)
    return (metric or target.metric).totals(cases) is not None


def as_column(values: Sequence[Any]) -> Array:
    """Make an array of a column. Text is kept as objects, since one long note would widen every row."""
    return np.array(values, object if len(values) and isinstance(values[0], str) else None)
