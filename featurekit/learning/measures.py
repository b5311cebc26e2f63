"""The metrics that can rank a bench.

Each is written as a mean of outcomes, one for each image, or for each image and finding. So one bootstrap corrects
them all, and one paired test compares them all. Where a metric is no plain mean, as the AUC is not, an outcome is the
metric plus that image's influence on it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..plugin import Array
from .intervals import UNDEFINED, Estimate, Mean, Totals, Z, around, effective_sizes, mean_share


@dataclass(frozen=True, eq=False)
class Cases:
    """The images that a score is taken on."""

    y: Array
    truth: Array
    """`(rows, columns)`: 1, 0 or NaN for each class or finding that is scored; for a regression, the numbers."""
    groups: Array
    weights: Array
    """Of the shape of `y`."""
    inflation: float = 1
    """The factor on the variance of a score."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def in_validation(self) -> bool:
        return self.inflation > 1

    def take(self, rows: Array) -> Self:
        return replace(
            self, y=self.y[rows], truth=self.truth[rows], groups=self.groups[rows], weights=self.weights[rows]
        )

    @cached_property
    def column_weights(self) -> Array:
        """Of the shape of `truth`, and zero where that is unknown."""
        return np.where(np.isnan(self.truth), 0, self.weights.reshape(len(self), -1))

    @property
    def fewest_groups(self) -> Array:
        """For each class or finding, the groups that have it or those that lack it, whichever are fewer."""
        return np.array([min(len(np.unique(self.groups[each == side])) for side in (0, 1)) for each in self.truth.T])

    @cached_property
    def contested(self) -> list[tuple[int, Array]]:
        """Each column that has both a positive and a negative, with the rows where it is known."""
        both = (self.truth == 1).any(axis=0) & (self.truth == 0).any(axis=0)
        return [(column, np.flatnonzero(~np.isnan(self.truth[:, column]))) for column in np.flatnonzero(both).tolist()]


class Difference(NamedTuple):
    """The first of two scores on the same images, less the second."""

    estimate: Estimate
    p: float


class Metric(ABC):
    name: ClassVar[str]
    key: ClassVar[str]
    """Its name for `--metric`, and as a column."""
    spellings: ClassVar[tuple[str, ...]] = ()
    """What else `--metric` takes."""
    uses_ranks: ClassVar[bool] = False
    """True if it is given a score for each column, in place of the predictions."""
    perfect: ClassVar[float] = 1
    sign: ClassVar[int] = 1
    """-1 if less is better."""
    imagined: ClassVar[float] = 0
    """How many images a paired test imagines on which the two rows disagree, so that a few real ones prove little."""

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @abstractmethod
    def totals(self, cases: Cases) -> Totals | None:
        """How its outcomes are averaged; `None` if it has no value on these cases."""

    @abstractmethod
    def outcomes(self, cases: Cases, answers: Array) -> Array: ...

    @abstractmethod
    def chance(self, cases: Cases, median: float) -> float:
        """What giving every image the same answer scores. For a regression, that answer is `median`."""

    def mean(self, totals: Totals, outcomes: Array) -> Mean:
        return mean_share(totals.of(outcomes), totals.cases)

    def interval(self, mean: Mean, inflation: float) -> Estimate:
        return mean.estimate(inflation)

    def skill(self, score: float, chance: float) -> float:
        """The share of the way from chance to a perfect score."""
        return (score - chance) / ((self.perfect - chance) or np.inf)

    def worst(self, estimate: Estimate) -> float:
        """The less flattering end of an interval."""
        return estimate.low if self.sign > 0 else estimate.high

    def best(self, estimate: Estimate) -> float:
        return estimate.high if self.sign > 0 else estimate.low

    def difference(self, totals: Totals, first: Array, second: Array, inflation: float) -> Difference:
        """A paired t-test on the outcomes, with groups as the observations."""
        from scipy.special import stdtr

        mean, sizes = totals.mean(first.astype(np.float64) - second), effective_sizes(totals.cases)
        spread = (inflation * (mean.variance + self.imagined * np.mean(1 / sizes**2) / len(sizes) ** 2)) ** 0.5
        p = 2 * stdtr(totals.freedom, -abs(mean.score) / max(spread, 1e-12))
        margin = totals.quantile * spread
        return Difference(around(mean.score, mean.score - margin, mean.score + margin), float(p))


def _by_column(cases: Cases, *, sides: bool) -> Totals | None:
    """A stratum for each contested column, or for its positives and its negatives."""
    entries = [
        (2 * column + sides * cases.truth[rows, column], cases.groups[rows], cases.column_weights[rows, column])
        for column, rows in cases.contested
    ]
    return Totals(*map(np.concatenate, zip(*entries, strict=True))) if entries else None


class BalancedAccuracy(Metric):
    name, key, imagined = "balanced accuracy", "balanced_accuracy", 1

    def totals(self, cases: Cases) -> Totals | None:
        return Totals(cases.y, cases.groups, cases.weights) if cases.y.ndim == 1 else _by_column(cases, sides=True)

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        correct: Array = answers == cases.y
        return correct if correct.ndim == 1 else np.concatenate([correct[rows, at] for at, rows in cases.contested])

    def chance(self, cases: Cases, median: float) -> float:
        """It is more where the cases lack a class. For one class, it is a guess."""
        present = len(np.unique(cases.y)) if cases.y.ndim == 1 else 2
        return 1 / (present if present > 1 else max(cases.truth.shape[1], 2))


class Accuracy(BalancedAccuracy):
    name = key = "accuracy"

    def totals(self, cases: Cases) -> Totals:
        return Totals(np.zeros(len(cases)), cases.groups, cases.weights)

    def chance(self, cases: Cases, median: float) -> float:
        return float(np.bincount(cases.y, cases.weights).max() / cases.weights.sum())


class _Ranking(Metric):
    """The mean over classes or findings, each against the rest."""

    uses_ranks = True

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        parts = []
        for column, rows in cases.contested:
            positive, weights = cases.truth[rows, column] == 1, cases.column_weights[rows, column]
            levels = np.unique(answers[rows, column], return_inverse=True)[1]
            sides = (np.bincount(levels, weights * side) for side in (positive, ~positive))
            when_positive, when_negative = self._by_level(*sides)
            parts.append(np.where(positive, when_positive[levels], when_negative[levels]))
        return np.concatenate(parts)

    @abstractmethod
    def _by_level(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """The outcome of a positive and of a negative at each distinct score, lowest first, from their weights."""

    def interval(self, mean: Mean, inflation: float) -> Estimate:
        return mean.on_logit_scale(inflation)


class Auc(_Ranking):
    name, key, spellings = "AUC", "auc", ("roc auc", "auroc", "mean auc")

    def totals(self, cases: Cases) -> Totals | None:
        return _by_column(cases, sides=True)

    def _by_level(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """From DeLong's placements: the share of the other side that an image is rightly ranked against."""
        below, above = ((np.cumsum(side) - side / 2) / side.sum() for side in (negatives, positives))
        area = below @ positives / positives.sum()
        return 2 * below - area, 2 * (1 - above) - area

    def mean(self, totals: Totals, outcomes: Array) -> Mean:
        return mean_share(totals.of(outcomes), totals.cases, 0.2, reach=2)

    def chance(self, cases: Cases, median: float) -> float:
        return 0.5


class AveragePrecision(_Ranking):
    name, key, spellings = "average precision", "average_precision", ("ap", "auprc", "pr auc")

    def totals(self, cases: Cases) -> Totals | None:
        return _by_column(cases, sides=False)

    def _by_level(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        hits, called = (np.cumsum(side[::-1])[::-1] for side in (positives, positives + negatives))
        precision, pull = hits / called, positives / called
        area, scale = precision @ positives / hits[0], called[0] / hits[0]
        gained = precision - area + np.cumsum(pull * (1 - precision))
        return area + scale * gained, area - scale * np.cumsum(pull * precision)

    def mean(self, totals: Totals, outcomes: Array) -> Mean:
        """Half an imagined miss keeps a perfect ranking from seeming certain."""
        mean, miss = totals.mean(outcomes), 1 / effective_sizes(totals.cases).sum()
        return Mean(mean.score, (mean.score + miss) / (1 + 2 * miss), mean.variance + 2 * miss**2)

    def chance(self, cases: Cases, median: float) -> float:
        shares = [
            np.average(cases.truth[rows, at], None, cases.column_weights[rows, at]) for at, rows in cases.contested
        ]
        return float(np.mean(shares)) if shares else np.nan


class _OfNumbers(Metric):
    def totals(self, cases: Cases) -> Totals | None:
        return Totals(np.zeros(len(cases)), cases.groups, cases.weights)

    def mean(self, totals: Totals, outcomes: Array) -> Mean:
        mean = totals.mean(outcomes)
        return mean._replace(variance=mean.variance * (totals.quantile / Z) ** 2)

    def interval(self, mean: Mean, inflation: float) -> Estimate:
        """On the log scale of the distance from a perfect score, since errors are skewed."""
        short = max(self.sign * (self.perfect - mean.score), 0)
        reach = min(mean.margin(inflation) / max(short, 1e-300), 10)
        ends = self.perfect - self.sign * short * np.exp([-reach, 0, reach])
        return around(ends[1], ends.min(), ends.max())

    def chance(self, cases: Cases, median: float) -> float:
        return float(np.average(self.outcomes(cases, np.full(len(cases), median)), weights=cases.weights))


class MeanAbsoluteError(_OfNumbers):
    name, key, perfect, sign = "mean absolute error", "mae", 0, -1

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        return np.asarray(np.abs(answers - cases.y))


class RootMeanSquaredError(_OfNumbers):
    name, key, perfect, sign = "root mean squared error", "rmse", 0, -1

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        squares = (answers - cases.y) ** 2
        root = np.average(squares, weights=cases.weights) ** 0.5
        return np.asarray((squares / (root or 1) + root) / 2)


class _OfSpread(_OfNumbers):
    def totals(self, cases: Cases) -> Totals | None:
        return super().totals(cases) if np.ptp(cases.y) else None

    def chance(self, cases: Cases, median: float) -> float:
        return 0.0

    @staticmethod
    def _standard(values: Array, weights: Array) -> tuple[Array, float]:
        """Values of mean 0 and variance 1, and the deviation that they had."""
        centred = values - np.average(values, weights=weights)
        spread = float(np.average(centred**2, weights=weights) ** 0.5) if np.ptp(values) else np.inf
        return centred / spread, spread


class RSquared(_OfSpread):
    name, key = "R²", "r2"

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        standard, spread = self._standard(cases.y, cases.weights)
        squares = ((answers - cases.y) / spread) ** 2
        return np.asarray(1 - squares + np.average(squares, weights=cases.weights) * (standard**2 - 1))


class Correlation(_OfSpread):
    name, key, spellings = "correlation", "correlation", ("pearson", "r")

    def outcomes(self, cases: Cases, answers: Array) -> Array:
        first, second = (self._standard(values, cases.weights)[0] for values in (cases.y, answers))
        correlation = np.average(first * second, weights=cases.weights)
        return np.asarray(first * second + correlation * (1 - (first**2 + second**2) / 2))

    def interval(self, mean: Mean, inflation: float) -> Estimate:
        """On Fisher's scale, which is the logit of a correlation that is moved to between 0 and 1."""
        moved = Mean((mean.score + 1) / 2, (mean.score + 1) / 2, mean.variance / 4).on_logit_scale(inflation)
        return Estimate(2 * moved.score - 1, 2 * moved.low - 1, 2 * moved.high - 1)


BALANCED_ACCURACY, ACCURACY, AUC, AVERAGE_PRECISION = BalancedAccuracy(), Accuracy(), Auc(), AveragePrecision()
MAE, RMSE, R2, CORRELATION = MeanAbsoluteError(), RootMeanSquaredError(), RSquared(), Correlation()


def estimate(metric: Metric, cases: Cases, answers: Array) -> Estimate:
    """A metric with its interval, or NaN where it has no value."""
    if (totals := metric.totals(cases)) is None:
        return UNDEFINED
    return metric.interval(metric.mean(totals, metric.outcomes(cases, answers)), cases.inflation)
