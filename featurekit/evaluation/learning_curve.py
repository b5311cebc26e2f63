"""The score of an entry of the leaderboard against the number of patients that it is trained on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..learning.estimators import NETWORK
from ..learning.metrics.definitions import Metric
from ..learning.metrics.intervals import Estimate
from ..support.errors import FeaturekitError, require
from .entries import rebuilt
from .network_leakage import training_of
from .plan import VALIDATION, Plan, Split
from .ranking import LeaderboardEntry
from .run import Run, unchanged_set

_SHARES = (1 / 8, 1 / 8, 1 / 4, 1 / 4, 1 / 4)
"""Each size adds one of these proportions of a split's training groups: 1/8, 1/4, 1/2, 3/4 and then all."""
_FEWEST_GROUPS = 2
"""A size is passed over unless every split has this many training groups of each class."""


class CurvePoint(NamedTuple):
    """The score at one size of the training data."""

    patients: int
    """The mean number of training groups in a split."""
    images: int
    score: Estimate


@dataclass(frozen=True)
class LearningCurve:
    """An entry's pooled out-of-fold score at each size, with the smallest size first."""

    entry: LeaderboardEntry
    metric: Metric
    metric_name: str
    chance: float
    points: list[CurvePoint]
    half: CurvePoint
    """The point that is nearest to half of the largest size."""
    gain: Estimate
    """How much better the largest size scored than `half`, by a paired test."""
    optimism: float
    """How much of the largest size's score is due to the choice of this candidate by that very score."""
    has_trained_network: bool
    """True if the features come from a network that learned from these images, and was not trained again."""


def learning_curve(
    run: Run, entry: LeaderboardEntry, metric: Metric, *, jobs: int | None, progress: bool
) -> LearningCurve:
    """Fit an entry's best candidate on nested parts of each split's training groups, and score the same images."""
    plan = run.plan
    target = plan.target
    require(
        entry.cell.classifier != NETWORK.name,
        f"{entry.name} is not trained by the bench, so it has no learning curve; choose another --row",
    )
    if not plan.defines(VALIDATION, metric):
        raise FeaturekitError(f"the {metric.name} is not defined for these labels; choose another --metric")
    sizes = smaller_splits(plan)
    if not sizes:
        raise FeaturekitError("at least one class has too few patients for a learning curve; add more patients")
    bench, [(fusion, estimator)] = rebuilt(run, [entry], jobs, "; run the bench again", progress=progress)
    [cell] = bench.score([split for splits in sizes for split in splits], [(fusion, estimator.only(entry.params))])
    if cell.scores is None:
        raise FeaturekitError(f"{entry.name} cannot be fitted on fewer patients ({cell.note}); choose another --row")

    cases = plan.cases(VALIDATION)
    judged = [
        (scores, target.cross_fitted(cases, scores, target.rule(cases, scores)))
        for scores in np.split(cell.scores[0], len(sizes))
    ]
    judged.append((entry.scores, entry.validation_rule))
    points = [
        CurvePoint(_patients(plan, splits), _images(splits), target.score(cases, *own, metric))
        for splits, own in zip([*sizes, plan.splits], judged, strict=True)
    ]
    half = min(range(len(sizes)), key=lambda at: abs(2 * points[at].patients - points[-1].patients))
    better, worse = (judged[-1], judged[half]) if metric.sign > 0 else (judged[half], judged[-1])
    gain = target.difference(metric, cases, better, worse)
    assert gain is not None
    sets = (unchanged_set(run.archive, benched) for benched in entry.cell.sets)
    return LearningCurve(
        entry,
        metric,
        target.name_of(metric),
        plan.target.chance(cases, metric),
        points,
        points[half],
        gain.estimate,
        _optimism(run, entry, metric),
        any(training_of(run.archive, stored) for stored in sets),
    )


def smaller_splits(plan: Plan) -> list[list[Split]]:
    """Return the plan's splits with fewer training groups, for each size below the whole that can be learned from.

    The sizes are stratified and nested, and the held-out images stay the same.
    """
    parts = [
        plan.target.assign_folds(plan.y[split.train], plan.groups[split.train], _SHARES, (plan.scheme.seed, number))
        for number, split in enumerate(plan.splits)
    ]
    sizes = {}
    for size in range(len(_SHARES) - 1):
        splits = [Split(split.train[own <= size], split.test) for split, own in zip(plan.splits, parts, strict=True)]
        if all(_can_learn(plan, split) for split in splits):
            sizes[_patients(plan, splits)] = splits
    sizes.pop(_patients(plan, plan.splits), None)
    return list(sizes.values())


def _can_learn(plan: Plan, split: Split) -> bool:
    groups = plan.groups[split.train]
    kinds = plan.target.strata(plan.y[split.train]).T if plan.target.has_classes else [slice(None)]
    return all(len(np.unique(groups[kind])) >= _FEWEST_GROUPS for kind in kinds)


def _patients(plan: Plan, splits: list[Split]) -> int:
    return round(float(np.mean([len(np.unique(plan.groups[split.train])) for split in splits])))


def _images(splits: list[Split]) -> int:
    return round(float(np.mean([len(split.train) for split in splits])))


def _optimism(run: Run, entry: LeaderboardEntry, metric: Metric) -> float:
    """Return the bench's correction for selection, in another metric at the same proportion of its range."""
    target = run.plan.target
    cases = run.plan.cases(VALIDATION)
    corrected = run.scores[VALIDATION] if entry is run.winner else entry.corrected
    chance = target.chance(cases)
    proportion = target.metric.skill(entry.uncorrected, chance) - target.metric.skill(corrected.score, chance)
    return max(proportion, 0) * abs(metric.perfect - target.chance(cases, metric))
