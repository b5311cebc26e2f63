"""The contract of a target, and the rule that turns an estimator's scores into answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ...plugin import Array, require
from ...support.errors import SpecError
from ...support.text import squash
from ..calibration import Calibration
from ..intervals import DIFFERENCE_INFLATION, Estimate
from ..measures import Cases, Difference, Metric, estimate

_CALIBRATION_PARTS = 5
FEWEST_GROUPS = 5
"""A finding is scored, and a class is calibrated anew, if this many groups have it and as many do not."""


class Rule(Protocol):
    """What is fitted on held-out scores, and then applies to any others."""

    @property
    def calibration(self) -> Calibration: ...

    @property
    def thresholds(self) -> Array:
        """One for each output, in the units of the scores."""


class FixedRule(NamedTuple):
    calibration: Calibration
    thresholds: Array


@dataclass(frozen=True)
class Target(ABC):
    """Throughout, `y` is what `encode` gives, and `scores` are an estimator's `(rows, outputs)`."""

    classes: list[str]
    """The names of the classes or the findings. A regression has none."""
    ranked_by: str | None = None
    """The name of the leading metric; by default, the first of `choices`."""
    sensitivity: float | None = None
    specificity: float | None = None
    """One of the two may fix the thresholds."""

    task: ClassVar[str]
    choices: ClassVar[tuple[Metric, ...]]
    """The metrics that may lead. The leaderboard shows the first two, and whichever leads."""
    has_threshold: ClassVar[bool] = False
    in_subgroups: ClassVar[tuple[str, ...]] = ("AUC", "sensitivity", "specificity")

    def __post_init__(self) -> None:
        fixed = {name: value for name in ("sensitivity", "specificity") if (value := getattr(self, name)) is not None}
        require(len(fixed) < 2, "one threshold cannot fix both --sensitivity and --specificity; give one")
        for name, value in fixed.items():
            require(0 < value <= 1, f"{name}={value:g} is not allowed; give a share such as 0.9")
            remedy = "choose one class with --target" if self.classes else "leave it out"
            require(self.has_threshold, f"a {self.task} task has no threshold for --{name} to fix; {remedy}")
        self.metric_named(self.ranked_by)

    @property
    def outputs(self) -> int:
        return max(len(self.classes), 1)

    @property
    def scored_names(self) -> list[str]:
        """The name of each column of `truth`."""
        return self.classes

    @property
    def metric(self) -> Metric:
        """What ranks the rows, and gives the headline."""
        return self.metric_named(self.ranked_by)

    @property
    def beside(self) -> list[Metric]:
        """What the leaderboard shows besides."""
        return [metric for metric in self.choices[:2] if metric is not self.metric]

    @property
    def operating_point(self) -> str:
        """Such as `a sensitivity of 90%`; empty if the thresholds are the default ones."""
        name, share = ("sensitivity", self.sensitivity) if self.sensitivity else ("specificity", self.specificity)
        return f"a {name} of {100 * share:g}%" if share else ""

    def metric_named(self, name: str | None) -> Metric:
        for metric in self.choices:
            if name is None or squash(name) in map(squash, (metric.name, metric.key, *metric.spellings)):
                return metric
        known = ", ".join(metric.key for metric in self.choices)
        raise SpecError(f"metric={name} is not allowed for a {self.task} task; choose from {known}")

    def name_of(self, metric: Metric) -> str:
        """A metric as a sentence names it."""
        return f"mean {metric.name}" if metric.uses_ranks and len(self.scored_names) > 1 else metric.name

    def to_record(self) -> dict[str, Any]:
        return {"task": self.task} | vars(self)

    @abstractmethod
    def encode(self, labels: Sequence[str]) -> Array:
        """`y`, from labels in any case and spacing."""

    @abstractmethod
    def decode(self, y: Any) -> Any:
        """Labels as a table of predictions has them."""

    @abstractmethod
    def known(self, y: Array) -> Array:
        """True for each row whose label this target can score."""

    @abstractmethod
    def truth(self, y: Array) -> Array:
        """`Cases.truth`, of labels or of predictions."""

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """`(rows, strata)` booleans: what every fold should have its share of."""

    def counts(self, y: Array) -> dict[str, int]:
        """The images of each class or finding."""
        return dict(zip(self.classes, self.strata(y).sum(axis=0).tolist(), strict=False))

    def present(self, y: Array) -> list[str]:
        return [name for name, count in self.counts(y).items() if count]

    def cases(self, y: Array, groups: Array, weights: Array | None = None, inflation: float = 1) -> Cases:
        return Cases(y, self.truth(y), groups, np.ones(y.shape) if weights is None else weights, inflation)

    def assign_folds(self, y: Array, groups: Array, shares: Sequence[float], seed: int | Sequence[int]) -> Array:
        """Give each row a part, numbered like `shares`, the fraction of every stratum that each part should get.

        Groups go in a random order, except that those large enough to unbalance a part go first.
        """
        group_of, strata = np.unique(groups, return_inverse=True)[1], self.strata(y)
        counts = np.zeros((group_of.max() + 1, strata.shape[1]))
        np.add.at(counts, group_of, strata)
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

    def balance(self, y: Array, values: Array) -> Array:
        """Weights under which every stratum has the same mix of `values` (Kamiran & Calders's reweighing).

        They are zero for a value that some stratum lacks, since no weight can balance it.
        """
        return reweighed(self.strata(y).argmax(axis=1), values)

    @abstractmethod
    def calibrate(self, y: Array, scores: Array) -> Calibration: ...

    def thresholds(self, cases: Cases, scores: Array, rule: Rule) -> Array:
        """By default the largest score wins, since the estimators weight all classes equally."""
        return np.zeros(self.outputs)

    def cutoffs(self, rule: Rule) -> dict[str, float]:
        """The probability above which each class or finding that has a threshold is predicted."""
        return {}

    def rule(self, cases: Cases, scores: Array) -> Rule:
        """The calibration and thresholds that suit some held-out scores."""
        return _FittedRule(self, cases, scores)

    @abstractmethod
    def refit(self, cases: Cases, scores: Array, rule: Rule) -> Rule:
        """What takes the place of a rule at another site, from a few labelled images of that site."""

    def scarce(self, cases: Cases) -> dict[str, int]:
        """Each class or finding that too few groups have, or too few lack, with the smaller number."""
        fewest = cases.fewest_groups.tolist()
        return {name: count for name, count in zip(self.scored_names, fewest, strict=True) if count < FEWEST_GROUPS}

    @abstractmethod
    def decide(self, scores: Array, rule: Rule) -> Array:
        """The predictions, in the form of `y`."""

    @abstractmethod
    def probabilities(self, scores: Array, calibration: Calibration) -> Array:
        """`(rows, classes)`"""

    def ranks(self, scores: Array, rule: Rule) -> Array:
        """For each column of `truth`, values in the order of its probabilities."""
        return scores

    def evidence(self, scores: Array, calibration: Calibration, output: int) -> Array:
        """What a heat map shares out among the parts of an image: log odds, or a predicted number."""
        return calibration.logits(scores)[:, output]

    def lacking(self, y: Array) -> Array:
        """`(rows, outputs)` booleans: the images that a heat map of each output compares with."""
        return np.asarray(self.truth(y) == 0)

    def explained(self, scores: Array, rule: Rule) -> int:
        """The output that a heat map shows, for one image's scores: the furthest beyond its threshold."""
        return int(((scores - rule.thresholds) * rule.calibration.inverse_temperature).argmax())

    def cross_calibrated(self, cases: Cases, scores: Array) -> Array:
        """Probabilities for each row, from a calibration that was fitted on other groups."""
        parts = self.assign_folds(cases.y, cases.groups, [1 / _CALIBRATION_PARTS] * _CALIBRATION_PARTS, seed=0)
        probabilities = np.empty((len(scores), len(self.classes)))
        for rows in (parts == part for part in np.unique(parts)):
            probabilities[rows] = self.probabilities(scores[rows], self.calibrate(cases.y[~rows], scores[~rows]))
        return probabilities

    def answers(self, metric: Metric, scores: Array, rule: Rule) -> Array:
        """What a metric is taken of."""
        return self.ranks(scores, rule) if metric.uses_ranks else self.decide(scores, rule)

    def score(self, cases: Cases, scores: Array, rule: Rule, metric: Metric | None = None) -> Estimate:
        """By default, the leading metric."""
        metric = metric or self.metric
        return estimate(metric, cases, self.answers(metric, scores, rule))

    def difference(
        self, metric: Metric, cases: Cases, first: tuple[Array, Rule], second: tuple[Array, Rule]
    ) -> Difference | None:
        """The paired test of two rows' scores and rules; `None` if the metric has no value on these cases."""
        if (totals := metric.totals(cases)) is None:
            return None
        outcomes = []
        for scores, rule in (first, second):
            outcomes.append(metric.outcomes(cases, self.answers(metric, scores, rule)))
            if self.operating_point and cases.in_validation and not metric.uses_ranks:
                outcomes[-1] = self._with_moving_threshold(cases, outcomes[-1], rule)
        return metric.difference(totals, outcomes[0], outcomes[1], DIFFERENCE_INFLATION if cases.in_validation else 1)

    def _with_moving_threshold(self, cases: Cases, correct: Array, rule: Rule) -> Array:
        """Each image's influence, where these same images fix the thresholds.

        A miss on the fixed side moves the threshold, so it costs the other side, by the slope of the ROC curve.
        """
        outcomes, cutoffs, start = correct.astype(np.float64), list(self.cutoffs(rule).values()), 0
        for column, rows in cases.contested:
            own, positive = outcomes[start : start + len(rows)], cases.truth[rows, column] == 1
            cutoff = np.clip(cutoffs[column], 1e-3, 1 - 1e-3)
            ratio = cutoff / (1 - cutoff) * (~positive).sum() / positive.sum()
            side, slope = (positive, 1 / ratio) if self.sensitivity else (~positive, ratio)
            share = np.average(own[side], weights=cases.column_weights[rows, column][side])
            own[side] = share + slope * (own[side] - share)
            start += len(rows)
        return outcomes

    def chance(self, cases: Cases, metric: Metric | None = None) -> float:
        """What always giving one answer scores."""
        return (metric or self.metric).chance(cases, np.nan)

    @abstractmethod
    def metrics(self, cases: Cases, scores: Array, rule: Rule) -> list[dict[str, Any]]:
        """A row for each metric and class: `metric`, `class`, `score`, `low` and `high`."""

    def columns(self, scores: Array, rule: Rule) -> dict[str, list[Any]]:
        """The columns of a table of predictions."""
        probabilities = self.probabilities(scores, rule.calibration).T.tolist()
        by_class = {f"p_{name}": column for name, column in zip(self.classes, probabilities, strict=True)}
        return {"predicted": self.decode(self.decide(scores, rule)).tolist()} | by_class

    def _fixed_threshold(self, values: Array, positive: Array, weights: Array) -> float:
        """The threshold that just reaches the required sensitivity or specificity. It lies between two scores."""
        sign, side, share = (1, positive, self.sensitivity) if self.sensitivity else (-1, ~positive, self.specificity)
        levels, level_of = np.unique(sign * values.astype(np.float64), return_inverse=True)
        reached = np.cumsum(np.bincount(level_of, weights * side)[::-1])[::-1]
        last = np.flatnonzero(reached >= reached[0] * (share or 1) * (1 - 1e-9))[-1]
        below = levels[last - 1] if last else levels[0] - 1e-3 * (np.ptp(levels) or 1)
        return float(sign * (levels[last] + below) / 2)


@dataclass(frozen=True, eq=False)
class _FittedRule:
    """Each part is fitted when it is first needed: ranking hundreds of candidates needs few of them."""

    target: Target
    cases: Cases
    scores: Array

    @cached_property
    def calibration(self) -> Calibration:
        return self.target.calibrate(self.cases.y, self.scores)

    @cached_property
    def thresholds(self) -> Array:
        return self.target.thresholds(self.cases, self.scores, self)


def reweighed(strata: Array, values: Array) -> Array:
    """`Target.balance`, for one stratum in each row."""
    stratum, value = (np.unique(each, return_inverse=True)[1] for each in (strata, values))
    counts = np.zeros((stratum.max(initial=0) + 1, value.max(initial=0) + 1))
    np.add.at(counts, (stratum, value), 1)
    counts *= counts.all(axis=0)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    return np.asarray((expected / np.maximum(counts, 1))[stratum, value])
