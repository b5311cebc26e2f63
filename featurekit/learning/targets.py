"""What is predicted, and all that depends on its kind. Today there is one kind: one class for each image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..plugin import Array
from ..support.text import normalise
from .calibration import Calibration
from .intervals import ClassTotals, Estimate
from .metrics import metric_rows

_CALIBRATION_PARTS = 5


@dataclass(frozen=True)
class Target:
    """Throughout, `y` numbers each row's class from 0, and `scores` are an estimator's `(..., rows, classes)`."""

    classes: list[str]

    @classmethod
    def of(cls, labels: Iterable[str]) -> Self:
        return cls(sorted(set(labels)))

    def encode(self, labels: Sequence[str]) -> list[int]:
        """Each label's number, whatever its case and spacing, or -1 if it is no class."""
        known = {normalise(name): number for number, name in enumerate(self.classes)}
        numbers = {label: known.get(normalise(label), -1) for label in set(labels)}
        return [numbers[label] for label in labels]

    def decode(self, y: Any) -> Any:
        return np.array(self.classes, object)[y]

    def counts(self, y: Array) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(y, minlength=len(self.classes)).tolist(), strict=True))

    def present(self, y: Array) -> list[str]:
        return [name for name, count in self.counts(y).items() if count]

    def chance(self, y: Array | None = None) -> float:
        """What always giving one answer scores, which is more where `y` lacks a class. For one class, a guess."""
        present = 0 if y is None else len(self.present(y))
        return 1 / (present if present > 1 else len(self.classes))

    @staticmethod
    def assign_folds(y: Array, groups: Array, shares: Sequence[float], seed: int | Sequence[int]) -> Array:
        """Give each row a part, numbered like `shares`, the fraction of every class that each part should get.

        Groups go in a random order, except that those large enough to unbalance a part go first.

        >>> Target.assign_folds(np.array([0, 0, 1, 1]), np.arange(4), [0.5, 0.5], seed=0).sum().item()
        2
        """
        group_of = np.unique(groups, return_inverse=True)[1]
        counts = np.zeros((group_of.max() + 1, y.max() + 1))
        np.add.at(counts, (group_of, y), 1)
        counts /= np.maximum(counts.sum(axis=0), 1)
        target = np.asarray(shares)
        random = np.random.default_rng(seed)
        bulk = counts.max(axis=1) * random.uniform(0.5, 1.5, len(counts))
        order = random.permutation(len(counts))
        order = order[np.argsort(-np.where(bulk > 0.1 * target.min(), bulk, 0)[order], kind="stable")]

        filled = np.zeros((len(target), counts.shape[1]))
        part_of = np.empty(len(counts), int)
        for group in order:
            part_of[group] = part = np.argmin(filled @ counts[group] + 1e-9 * counts[group].sum() * filled.sum(axis=1))
            filled[part] += counts[group] / target[part]
        return part_of[group_of]

    @staticmethod
    def decide(scores: Array) -> Array:
        """The decision rule: the largest score, from an estimator that weighted all classes equally."""
        return np.asarray(scores.argmax(axis=-1))

    def score(self, y: Array, scores: Array, groups: Array, inflation: float = 1) -> Estimate:
        """The leading metric: balanced accuracy over the classes that are present."""
        return ClassTotals(y, groups).balanced(self.decide(scores) == y).estimate(inflation)

    def metrics(
        self, y: Array, scores: Array, probabilities: Array, groups: Array, inflation: float
    ) -> list[dict[str, Any]]:
        return metric_rows(self.classes, y, probabilities, self.decide(scores), groups, inflation)

    @staticmethod
    def calibrate(y: Array, scores: Array) -> Calibration:
        return Calibration.fit(scores, y)

    def cross_calibrated(self, y: Array, scores: Array, groups: Array) -> Array:
        """Probabilities for each row, from a calibration that was fitted on other groups."""
        parts = self.assign_folds(y, groups, [1 / _CALIBRATION_PARTS] * _CALIBRATION_PARTS, seed=0)
        probabilities = np.empty(scores.shape)
        for rows in (parts == part for part in np.unique(parts)):
            probabilities[rows] = self.calibrate(y[~rows], scores[~rows]).probabilities(scores[rows])
        return probabilities

    def columns(self, scores: Array, probabilities: Array) -> dict[str, Any]:
        """The columns of a table of predictions, for many rows or for one."""
        by_class = {f"p_{name}": column for name, column in zip(self.classes, probabilities.T.tolist(), strict=True)}
        return {"predicted": self.decode(self.decide(scores))} | by_class


def class_weights(y: Array) -> Array:
    """Row weights under which every class counts the same."""
    counts = np.bincount(y)
    return np.asarray((len(y) / len(counts) / counts)[y])
