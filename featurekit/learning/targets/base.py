"""The contract of a target, and the rules that turn an estimator's scores into predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...support.arrays import Array
from ...support.errors import SpecError, require
from ...support.text import squash
from ..balancing import balancing_weights
from ..calibration import Calibration
from ..metrics.definitions import AUC, BALANCED_ACCURACY, Cases, Difference, Metric, estimate
from ..metrics.intervals import Estimate
from ..rules import FixedRule, Rule, threshold_for_recall

_CROSS_FITTING_PARTS = 5
FEWEST_GROUPS = 5
"""A finding is scored, and a class is calibrated anew, if this many groups have it and as many do not."""


class Units(NamedTuple):
    """The mean and the spread of the numbers to predict. Estimators learn them standardised, so one grid serves all."""

    mean: float
    spread: float

    def restore(self, weights: Array, biases: Array) -> tuple[Array, Array]:
        """Return the weights and biases of a last layer that gives the user's units."""
        return weights * self.spread, biases.astype(np.float64) * self.spread + self.mean


@dataclass(frozen=True)
class Target(ABC):
    """What is predicted, with all the behaviour that depends on the task.

    Throughout, `y` is what `encode` gives, and `scores` are an estimator's `(rows, outputs)`.
    """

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
    has_classes: ClassVar[bool] = False
    """True if each image belongs to exactly one class."""
    labels_in_columns: ClassVar[bool] = False
    """True if `y`, its weights and the predictions have a column for each output."""
    ranking_metric: ClassVar[Metric] = AUC
    """The measure of how well scores order the images, which no calibration or threshold changes."""
    reversal_remedy: ClassVar[str] = "the labels are not swapped"
    """What to check when the labels run against a model's scores."""
    in_subgroups: ClassVar[tuple[str, ...]] = ("AUC", "sensitivity", "specificity")

    def __post_init__(self) -> None:
        fixed = {name: value for name in ("sensitivity", "specificity") if (value := getattr(self, name)) is not None}
        require(len(fixed) < 2, "one threshold cannot set both --sensitivity and --specificity; give only one of them")
        for name, value in fixed.items():
            require(0 < value <= 1, f"{name}={value:g} is not allowed; give a proportion such as 0.9")
            remedy = "choose one class with --target" if self.classes else "leave it out"
            require(self.has_threshold, f"a {self.task} task has no single threshold for --{name} to set; {remedy}")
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
        """The metric that ranks the leaderboard and gives the primary result."""
        return self.metric_named(self.ranked_by)

    @property
    def secondary_metrics(self) -> list[Metric]:
        """The other metrics that the leaderboard shows."""
        return [metric for metric in self.choices[:2] if metric is not self.metric]

    @property
    def operating_point(self) -> str:
        """The required operating point, such as `a sensitivity of 90%`; empty for the default thresholds."""
        if self.sensitivity:
            return f"a sensitivity of {100 * self.sensitivity:g}%"
        if self.specificity:
            return f"a specificity of {100 * self.specificity:g}%"
        return ""

    def metric_named(self, name: str | None) -> Metric:
        """Return the metric that a user named, in any of its spellings, or the task's default for `None`."""
        for metric in self.choices:
            if name is None or squash(name) in map(squash, (metric.name, metric.key, *metric.spellings)):
                return metric
        known = ", ".join(metric.key for metric in self.choices)
        raise SpecError(f"metric={name} is not allowed for a {self.task} task; choose from {known}")

    def name_of(self, metric: Metric) -> str:
        """Return a metric's name for use in a sentence."""
        return f"mean {metric.name}" if metric.uses_ranks and len(self.scored_names) > 1 else metric.name

    def to_record(self) -> dict[str, Any]:
        return {"task": self.task} | vars(self)

    @abstractmethod
    def encode(self, labels: Sequence[str]) -> Array:
        """Turn labels, in any case and spacing, into `y`."""

    @abstractmethod
    def decode(self, y: Any) -> Any:
        """Turn `y` back into labels, as a table of predictions has them."""

    @abstractmethod
    def known(self, y: Array) -> Array:
        """Return True for each row whose label this target can score."""

    @abstractmethod
    def truth(self, y: Array) -> Array:
        """Turn labels or predictions into the matrix `Cases.truth`."""

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """Return `(rows, strata)` booleans: the kinds of image that are spread evenly over the folds."""

    def counts(self, y: Array) -> dict[str, int]:
        """Count the images of each class or finding."""
        return dict(zip(self.classes, self.strata(y).sum(axis=0).tolist(), strict=False))

    def present(self, y: Array) -> list[str]:
        return [name for name, count in self.counts(y).items() if count]

    def cases(self, y: Array, groups: Array, weights: Array | None = None, inflation: float = 1) -> Cases:
        """Bundle the labels, groups and weights that a metric is taken on."""
        if weights is None:
            weights = np.ones(y.shape)
        return Cases(y, self.truth(y), groups, weights, inflation, self.labels_in_columns)

    @abstractmethod
    def sample_weight(self, y: Array) -> Array:
        """Return training weights, in the shape of `y`, under which every class counts the same."""

    def row_weights(self, weights: Array) -> Array:
        """Reduce weights in the shape of `y` to one for each row."""
        return weights

    @abstractmethod
    def output_matrix(self, y: Array) -> Array:
        """Return the `(rows, outputs)` that an estimator learns: standardised numbers, or indicators of 1 and 0."""

    def units(self, y: Array) -> Units:
        """Return the conversion from `output_matrix` back to the user's units. Only a regression needs one."""
        return Units(0.0, 1.0)

    def least_squares(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """Pose the task as least squares: return `(rows, outputs)` targets, and a weight for each row."""
        return self.output_matrix(y), weights

    def assign_folds(self, y: Array, groups: Array, shares: Sequence[float], seed: int | Sequence[int]) -> Array:
        """Give each row a part, numbered like `shares`, the fraction of every stratum that each part should get.

        Groups go in a random order, except that those large enough to unbalance a part go first.
        """
        group_of = np.unique(groups, return_inverse=True)[1]
        strata = self.strata(y)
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

    def balance(self, y: Array, categories: Array, amounts: Array | None = None) -> Array:
        """Return weights, in the shape of `y`, under which a column says nothing about the labels.

        The arguments that describe the column are those of `balancing_weights`.
        """
        return balancing_weights(self.strata(y).argmax(axis=1), categories, amounts)

    @abstractmethod
    def calibrate(self, y: Array, scores: Array, start: Calibration | None = None) -> Calibration:
        """Fit the calibration of held-out scores. A similar calibration as `start` saves time."""

    def thresholds(self, cases: Cases, scores: Array, rule: Rule) -> Array:
        """Return a threshold for each output, from held-out scores and the rule's calibration."""
        if self.operating_point:
            return self._fixed_thresholds(cases, scores)
        return self.prevalence_thresholds(cases.y, scores, rule.calibration)

    @abstractmethod
    def prevalence_thresholds(self, y: Array, scores: Array, calibration: Calibration) -> Array:
        """Return the scores at which each output's probability equals its mean on these images.

        That mean is the prevalence, and for calibrated probabilities these thresholds maximise balanced accuracy.
        With few cases they are much steadier than the thresholds that happen to score best.
        """

    def _fixed_thresholds(self, cases: Cases, scores: Array) -> Array:
        """Return the thresholds for the required sensitivity or specificity. Only a task that `has_threshold` can."""
        raise NotImplementedError

    def cutoffs(self, rule: Rule) -> dict[str, float]:
        """Return the probability above which each class or finding that has a threshold is predicted."""
        return {}

    def rule(self, cases: Cases, scores: Array) -> Rule:
        """Return the calibration and thresholds that suit some held-out scores."""
        return _FittedRule(self, cases, scores)

    def cross_fitted(self, cases: Cases, scores: Array, rule: Rule, parts: Callable[[], Array] | None = None) -> Rule:
        """Return the rule by which the same scores that fitted `rule` are judged.

        A threshold looks better on the images that set it. So each part of the groups is classified by thresholds
        from the other parts. `parts` lets many candidates share one call of `cross_fitting_parts`.

        A required sensitivity needs none of this: it is met by construction, and the negative images, which give
        the specificity, had no say in the threshold. The same holds for a required specificity.
        """
        if self.operating_point or not self.classes:
            return rule
        return _CrossFittedRule(self, cases, scores, rule, parts or partial(self.cross_fitting_parts, cases))

    @property
    def calibration_reorders(self) -> bool:
        """True if calibration can change the order of the images, so that even an AUC needs it cross-fitted."""
        return False

    def cross_fitting_parts(self, cases: Cases) -> Array:
        """Assign each row to one of five stratified parts of whole groups."""
        return self.assign_folds(cases.y, cases.groups, [1 / _CROSS_FITTING_PARTS] * _CROSS_FITTING_PARTS, seed=0)

    def refit(self, cases: Cases, scores: Array, rule: Rule) -> Rule:
        """Return what replaces `rule` at another site, from a few labelled images of that site."""
        return self.rule(cases, scores)

    def refit_shortage(self, cases: Cases) -> str:
        """Name what too few groups have for `refit`, such as "each class", or return "" if there are enough."""
        return "each class" if self.rare_classes(cases) else ""

    def unranked(self, cases: Cases, scores: Array) -> list[str]:
        """Return the outputs that `refit` leaves as they are, because their scores are no better than chance."""
        return []

    @property
    def class_pairs(self) -> list[tuple[int, int]]:
        """The pairs of classes whose labels could be swapped without bringing `ranking_metric` down to chance."""
        return []

    def rule_metrics(self, cases: Cases, predicted: Array, probabilities: Array) -> dict[str, float]:
        """Return the scores that a rule's calibration and thresholds affect, by name and without intervals."""
        metrics = {BALANCED_ACCURACY.name: estimate(BALANCED_ACCURACY, cases, predicted).score}
        if self.has_threshold:
            correct = self.truth(predicted) == cases.truth
            for name, side in (("sensitivity", 1), ("specificity", 0)):
                weights = cases.column_weights * (cases.truth == side)
                rates = [np.average(correct[:, at], weights=weights[:, at]) for at, _ in cases.scorable_columns]
                metrics[name] = float(np.mean(rates)) if rates else np.nan
        metrics["Brier score"] = self._brier_score(cases, probabilities)
        return metrics

    def _brier_score(self, cases: Cases, probabilities: Array) -> float:
        """Return the mean squared error of the probabilities, over the known labels."""
        return float(np.average(np.nan_to_num(probabilities - cases.truth) ** 2, weights=cases.column_weights))

    def rare_classes(self, cases: Cases) -> dict[str, int]:
        """Return each class or finding that too few groups have, or too few lack, with the smaller number."""
        fewest = cases.fewest_groups.tolist()
        return {name: count for name, count in zip(self.scored_names, fewest, strict=True) if count < FEWEST_GROUPS}

    @abstractmethod
    def decide(self, scores: Array, rule: Rule) -> Array:
        """Return the predictions, in the form of `y`."""

    @abstractmethod
    def probabilities(self, scores: Array, calibration: Calibration) -> Array:
        """Return calibrated `(rows, classes)` probabilities."""

    def ranks(self, scores: Array, rule: Rule) -> Array:
        """Return, for each column of `truth`, values in the order of its probabilities."""
        return scores

    def evidence(self, scores: Array, calibration: Calibration, output: int) -> Array:
        """Return what a heat map divides among the regions of an image: log odds, or a predicted number."""
        return calibration.logits(scores)[:, output]

    def lacking(self, y: Array) -> Array:
        """Return `(rows, outputs)` booleans: the images that a heat map of each output compares with."""
        return np.asarray(self.truth(y) == 0)

    def explained(self, scores: Array, rule: Rule) -> int:
        """Choose the output that one image's heat map shows: the one furthest beyond its threshold."""
        return int(rule.margins(scores).argmax())

    def cross_calibrated(self, cases: Cases, scores: Array) -> Array:
        """Return each row's probabilities, from a calibration that was fitted on other groups."""
        parts = self.cross_fitting_parts(cases)
        probabilities = np.empty((len(scores), len(self.classes)))
        for rows in (parts == part for part in np.unique(parts)):
            probabilities[rows] = self.probabilities(scores[rows], self.calibrate(cases.y[~rows], scores[~rows]))
        return probabilities

    def metric_inputs(self, metric: Metric, scores: Array, rule: Rule) -> Array:
        """Return what a metric is computed from: ranking scores, or predictions."""
        return self.ranks(scores, rule) if metric.uses_ranks else self.decide(scores, rule)

    def score(self, cases: Cases, scores: Array, rule: Rule, metric: Metric | None = None) -> Estimate:
        """Return a metric with its interval; by default, the leading metric."""
        metric = metric or self.metric
        return estimate(metric, cases, self.metric_inputs(metric, scores, rule))

    def difference(
        self, metric: Metric, cases: Cases, first: tuple[Array, Rule], second: tuple[Array, Rule]
    ) -> Difference | None:
        """Test whether two entries differ, or return `None` if the metric has no value on these cases."""
        totals = metric.totals(cases)
        if totals is None:
            return None
        outcomes = []
        for scores, rule in (first, second):
            outcomes.append(metric.outcomes(cases, self.metric_inputs(metric, scores, rule)))
            if self.operating_point and cases.in_validation and not metric.uses_ranks:
                outcomes[-1] = self._with_moving_threshold(cases, outcomes[-1], rule)
        return metric.difference(totals, outcomes[0].astype(np.float64) - outcomes[1], cases.inflation)

    def _with_moving_threshold(self, cases: Cases, correct: Array, rule: Rule) -> Array:
        """Return each image's influence on a score, where these same images fix the thresholds.

        A miss on the fixed side moves the threshold, so it costs the other side, by the slope of the ROC curve.
        """
        outcomes = correct.astype(np.float64)
        cutoffs = list(self.cutoffs(rule).values())
        start = 0
        for column, rows in cases.scorable_columns:
            own = outcomes[start : start + len(rows)]
            positive = cases.truth[rows, column] == 1
            cutoff = np.clip(cutoffs[column], 1e-3, 1 - 1e-3)
            ratio = cutoff / (1 - cutoff) * (~positive).sum() / positive.sum()
            side, slope = (positive, 1 / ratio) if self.sensitivity else (~positive, ratio)
            share = np.average(own[side], weights=cases.column_weights[rows, column][side])
            own[side] = share + slope * (own[side] - share)
            start += len(rows)
        return outcomes

    def chance(self, cases: Cases, metric: Metric | None = None) -> float:
        """Return the score of always giving the same answer."""
        return (metric or self.metric).chance(cases, np.nan)

    @abstractmethod
    def metrics(self, cases: Cases, scores: Array, rule: Rule) -> list[dict[str, Any]]:
        """Return a row for each metric and class: `metric`, `class`, `score`, `low` and `high`."""

    def columns(self, scores: Array, rule: Rule) -> dict[str, list[Any]]:
        """Return the columns of a table of predictions."""
        probabilities = self.probabilities(scores, rule.calibration).T.tolist()
        by_class = {f"p_{name}": column for name, column in zip(self.classes, probabilities, strict=True)}
        return {"predicted": self.decode(self.decide(scores, rule)).tolist()} | by_class

    def _fixed_threshold(self, cases: Cases, column: int, values: Array) -> float:
        """Return the threshold on `values` at which one column of `truth` should have the required rate on new data."""
        sign, side, rate = (1, 1, self.sensitivity) if self.sensitivity else (-1, 0, self.specificity or 1)
        rows = cases.truth[:, column] == side
        own = sign * values[rows].astype(np.float64)
        return sign * threshold_for_recall(own, cases.groups[rows], cases.column_weights[rows, column], rate)


@dataclass(frozen=True, eq=False)
class _FittedRule(Rule):
    """A rule that is fitted when it is first used, since ranking candidates by their AUC needs none."""

    target: Target
    cases: Cases
    scores: Array

    @cached_property
    def calibration(self) -> Calibration:
        return self.target.calibrate(self.cases.y, self.scores)

    @cached_property
    def thresholds(self) -> Array:
        return self.target.thresholds(self.cases, self.scores, self)


@dataclass(frozen=True, eq=False)
class _CrossFittedRule(Rule):
    """A rule with thresholds for each of some held-out rows, which were fitted without that row's part."""

    target: Target
    cases: Cases
    scores: Array
    whole: Rule
    """The rule that was fitted on all the rows."""
    parts: Callable[[], Array]

    @cached_property
    def _rules(self) -> list[Rule]:
        """For each part, the rule that was fitted on the other parts."""
        rules: list[Rule] = []
        for part in range(_CROSS_FITTING_PARTS):
            others = np.flatnonzero(self._parts != part)
            y = self.cases.y[others]
            scores = self.scores.take(others, axis=0)
            calibration = self.target.calibrate(y, scores, self.whole.calibration)
            rules.append(FixedRule(calibration, self.target.prevalence_thresholds(y, scores, calibration)))
        return rules

    @cached_property
    def _parts(self) -> Array:
        return self.parts()

    def _by_row(self, by_part: Sequence[float | Array]) -> Array:
        return np.array(by_part).take(self._parts, axis=0)

    @property
    def calibration(self) -> Calibration:
        """Each row's calibration from the other parts, or one for all rows if that keeps the scores' order."""
        if not self.target.calibration_reorders:
            return self.whole.calibration
        slopes = self._by_row([rule.calibration.inverse_temperature for rule in self._rules])
        return Calibration(slopes, self._by_row([rule.calibration.offsets for rule in self._rules]))

    @property
    def thresholds(self) -> Array:
        return self._by_row([rule.thresholds for rule in self._rules])
