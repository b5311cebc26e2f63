"""What a model that has not seen an image's patient makes of the image, and of its label."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.options import DEFAULT_MEMORY, TargetOptions
from ..learning.estimators import ESTIMATORS
from ..learning.pipeline import Rows, TrainingRows
from ..learning.targets import Target
from ..learning.tasks import MULTILABEL, REGRESSION
from ..support.arrays import Array
from ..support.errors import FeaturekitError
from ..support.numbers import number_text
from ..support.parallel import progress_bar, run_tasks
from .features import ReviewFeatures
from .suspicion import label_text, suspicion

FOLDS = 5
_REPEATS = 3
_MOST_REPEATED = 3000
"""With more labelled images than this, the folds are not repeated, since the scores are steady enough."""
_ESTIMATOR = ESTIMATORS["ridge-rbf"]


class _HeldOut(NamedTuple):
    """The mean scores of each candidate, from the models that did not see an image."""

    labelled: Array
    unlabelled: Array


@dataclass(frozen=True)
class Opinions:
    """A model's view of each image of one dataset. It is NaN or blank where there is none."""

    outputs: list[str]
    """The names of the classes or the findings. A regression has none."""
    probabilities: Array
    predicted: list[str]
    label_scores: Array
    """From 0 to 1. A higher score is more suspect."""
    suggested: list[str]
    """Another label, for an image whose own is probably wrong, and a first one for an unlabelled image."""
    uncertainty: Array
    """From 0 to 1. It is highest where the model is undecided."""

    @classmethod
    def none(cls, count: int) -> Self:
        nothing = np.full(count, np.nan)
        return cls([], np.empty((count, 0)), [""] * count, nothing, [""] * count, nothing)

    def padded(self, count: int) -> Self:
        """Return the opinions of `count` images, with none for those after its own."""
        more = count - len(self.predicted)

        def longer(values: Array) -> Array:
            return np.concatenate([values, np.full((more, *values.shape[1:]), np.nan)])

        return replace(
            self,
            probabilities=longer(self.probabilities),
            predicted=self.predicted + [""] * more,
            label_scores=longer(self.label_scores),
            suggested=self.suggested + [""] * more,
            uncertainty=longer(self.uncertainty),
        )


def opinions_of(
    dataset: Dataset, features: ReviewFeatures, start: int, *, seed: int, jobs: int | None, progress: bool
) -> Opinions:
    """Score a dataset's images by cross-validation within it. `start` is its first position among the `features`.

    Raises `FeaturekitError` if it has too few labelled patients.
    """
    own = np.flatnonzero((features.positions >= start) & (features.positions < start + len(dataset)))
    images = features.positions[own] - start
    labels = np.array(dataset.labels, object)[images]
    is_learned = _are_learnable(dataset, labels, features.groups[own])
    if len(set(features.groups[own[is_learned]])) < FOLDS or len(set(labels[is_learned])) < 2:
        raise FeaturekitError(
            f"'{dataset.name}' needs {FOLDS} labelled patients, and two of each label, to find suspect labels"
        )
    target = TargetOptions().target_for(dataset, labels[is_learned].tolist())
    y = target.encode(labels[is_learned].tolist())
    held_out = _held_out(target, y, features, own[is_learned], own[~is_learned], seed, jobs, progress=progress)
    cases = target.cases(y, features.groups[own[is_learned]])
    best = int(np.argmin([_squared_error(target, y, scores) for scores in held_out.labelled]))
    rule = target.rule(cases, held_out.labelled[best])
    scores = np.empty((len(own), target.outputs))
    scores[is_learned], scores[~is_learned] = held_out.labelled[best], held_out.unlabelled[best]
    judged = suspicion(target, y, scores, is_learned, rule)

    def spread(values: Array, blank: object) -> Array:
        whole = np.full((len(dataset), *values.shape[1:]), blank, object if blank == "" else float)
        whole[images] = values
        return whole

    predicted = np.array([label_text(each) for each in target.decode(target.decide(scores, rule))], object)
    suggested = np.where(labels == "", predicted, judged.suggested)
    if target.task == REGRESSION and (y % 1 == 0).all():  # a score in whole points gets whole suggestions
        suggested = np.array([text and number_text(round(float(text))) for text in suggested], object)
    return Opinions(
        target.classes,
        spread(target.probabilities(scores, rule.calibration), np.nan),
        spread(predicted, "").tolist(),
        spread(judged.label_scores, np.nan),
        spread(suggested, "").tolist(),
        spread(judged.uncertainty, np.nan),
    )


def _are_learnable(dataset: Dataset, labels: Array, groups: Array) -> Array:
    """Mark the labelled images, but for a class that only one patient has, which no other patient can teach."""
    if dataset.task in (MULTILABEL, REGRESSION):
        return np.asarray(labels != "")
    classes = [label for label in set(labels) - {""} if len(set(groups[labels == label])) > 1]
    return np.isin(labels, classes)


def _held_out(
    target: Target,
    y: Array,
    features: ReviewFeatures,
    labelled: Array,
    unlabelled: Array,
    seed: int,
    jobs: int | None,
    *,
    progress: bool,
) -> _HeldOut:
    estimator = _ESTIMATOR.for_task(target.task).within(len(y), DEFAULT_MEMORY // 4)
    repeats = _REPEATS if len(y) <= _MOST_REPEATED else 1
    folds = [
        target.assign_folds(y, features.groups[labelled], [1 / FOLDS] * FOLDS, (seed, at)) for at in range(repeats)
    ]
    sides = [parts == part for parts in folds for part in np.unique(parts)]

    def scored(side: Array) -> Array:
        train = TrainingRows(features.take(labelled[~side]), y[~side], target, seed, features.steps())
        others = Rows(train.pipeline, features.take(np.concatenate([labelled[side], unlabelled])))
        fitted = sorted(estimator.path(train), key=lambda each: estimator.candidates.index(each.params))
        return np.array([each.predictor(others) for each in fitted])

    shape = len(estimator.candidates), len(y), target.outputs
    sums = _HeldOut(np.zeros(shape), np.zeros((shape[0], len(unlabelled), shape[2])))
    results = run_tasks(scored, sides, min(jobs or 2, 2))  # each fold holds its own copy of the features
    for side, scores in zip(
        sides, progress_bar("checking labels", len(sides), "fold", show=progress, over=results), strict=True
    ):
        sums.labelled[:, side] += scores[:, : side.sum()] / repeats
        sums.unlabelled[...] += scores[:, side.sum() :] / len(sides)
    return sums


def _squared_error(target: Target, y: Array, scores: Array) -> float:
    """Return the error of a candidate's calibrated predictions, which for probabilities is the Brier score."""
    calibration = target.calibrate(y, scores)
    if not target.classes:
        return float(np.square(scores[:, 0] - y).mean())
    truth = y if target.labels_in_columns else target.output_matrix(y)
    return float(np.nanmean(np.square(target.probabilities(scores, calibration) - truth)))
