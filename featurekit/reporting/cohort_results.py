"""The results of one leaderboard entry on one cohort, as tables, figures and the verdict use them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..evaluation.plan import TEST_SPLIT, VALIDATION
from ..evaluation.proportions import counted_metrics
from ..evaluation.ranking import LeaderboardEntry
from ..evaluation.run import Predictions, Run
from ..learning.metrics.intervals import Estimate
from ..learning.targets import Target
from ..support.arrays import Array
from .figures.curve_data import Contrast, calibration_terms


@dataclass(frozen=True, eq=False)
class CohortResults:
    """The results of one leaderboard entry on one cohort.

    `on` names the cohort: `validation`, `test split` or an external cohort's name.
    """

    run: Run
    on: str
    entry: LeaderboardEntry

    @property
    def target(self) -> Target:
        return self.run.plan.target

    @property
    def slug(self) -> str:
        """The kind of data: `validation`, `test` or `external`."""
        return {VALIDATION: "validation", TEST_SPLIT: "test"}.get(self.on, "external")

    @property
    def number(self) -> int:
        """The position among the external cohorts, from 0. It is 0 for internal data too."""
        return self.run.plan.cohorts.index(self.on) if self.slug == "external" else 0

    @property
    def suffix(self) -> str:
        """The ending that sets a later external cohort's files apart, such as `-2`. It holds no user's text."""
        return f"-{self.number + 1}" if self.number else ""

    @property
    def key(self) -> str:
        """The cohort's name in exported files, such as `test`, `external` or `external-2`."""
        return self.slug + self.suffix

    @property
    def title(self) -> str:
        """A heading for these results, such as `Internal validation`."""
        if self.on == "external":  # the name that `run` gives a single cohort
            return "External cohort"
        internal = {VALIDATION: "Internal validation", TEST_SPLIT: "Test split"}
        return internal.get(self.on, f"External cohort “{self.on}”")

    @property
    def cohort(self) -> str:
        """A heading for the images themselves, such as `Training data`."""
        return "Training data" if self.on == VALIDATION else self.title

    @property
    def where(self) -> str:
        """A phrase for a sentence, such as `in the test split`."""
        name = f" “{self.on}”" if len(self.run.plan.cohorts) > 1 else ""
        internal = {VALIDATION: "in internal validation", TEST_SPLIT: "in the test split"}
        return internal.get(self.on, f"in the external cohort{name}")

    @property
    def has_score(self) -> bool:
        """Whether the cohort's labels define the leading metric."""
        return self.run.plan.defines(self.on)

    @cached_property
    def images(self) -> Array:
        """The cohort's positions in the plan. For validation, these are all the training images."""
        return self.run.plan.part(self.on)

    @cached_property
    def predictions(self) -> Predictions:
        return self.run.predicted(self.on, self.entry)

    @cached_property
    def score(self) -> Estimate:
        """The leading metric, as the report quotes it. In validation it is corrected for selection."""
        return self.run.scores[self.on] if self.entry is self.run.winner else self.entry.corrected

    @cached_property
    def chance(self) -> float:
        """The leading metric of a model that always gives the same answer, or NaN if it is not defined."""
        return self.target.chance(self.predictions.cases) if self.has_score else np.nan

    @cached_property
    def metrics(self) -> dict[str, list[Estimate]]:
        """Each metric overall, and then for each of several classes or findings. The leading one is `score`."""
        metrics = counted_metrics(self.predictions)
        if self.has_score:
            metrics[self.target.metric.name][0] = self.score
        return metrics

    def overall(self, metric: str) -> Estimate:
        """Return a metric's overall value, which may be a mean over classes or findings."""
        return self.metrics[metric][0]

    def of(self, metric: str, column: int) -> Estimate:
        """Return a metric for one column of `Target.scored_names`.

        Any overall value comes before those of the columns, so they are counted from the end.
        """
        by_column = self.metrics[metric][-len(self.target.scored_names) :]
        return by_column[column]

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """The classes or findings that some images of the cohort have and others lack. Only classification has any."""
        cases = self.predictions.cases
        ranks = self.predictions.ranks
        names = self.target.scored_names
        truth = cases.truth
        weights = cases.column_weights
        groups = cases.groups
        return [
            Contrast(names[at], at, rows, truth[rows, at] == 1, weights[rows, at], groups[rows], ranks[rows, at])
            for at, rows in cases.scorable_columns
        ]

    @cached_property
    def _probabilities(self) -> Array:
        """The probability of each class or finding.

        In validation they are cross-calibrated, because the run's calibration was fitted on those same scores.
        """
        target, _, cases, scores, _ = self.predictions
        return target.cross_calibrated(cases, scores) if self.on == VALIDATION else self.predictions.probabilities

    def probabilities(self, contrast: Contrast) -> Array:
        """Return a contrast's probabilities, from a calibration that never saw the image's group."""
        return np.asarray(self._probabilities[contrast.rows, self.target.classes.index(contrast.name)])

    @cached_property
    def calibrations(self) -> dict[int, tuple[Estimate, Estimate]]:
        """Each contrast's calibration slope and intercept, by its column."""
        return {
            contrast.column: calibration_terms(contrast, self.probabilities(contrast), self.predictions.cases.inflation)
            for contrast in self.contrasts
        }

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval of the leading metric is better than chance."""
        metric = self.target.metric
        return metric.skill(metric.worst(self.score), self.chance) > 0

    def is_matched_by(self, score: float) -> bool:
        """Return whether another model's score reaches the interval of the leading metric."""
        metric = self.target.metric
        return metric.sign * (score - metric.worst(self.score)) >= 0

    @property
    def ranks_above_chance(self) -> bool:
        """Whether the whole interval of the AUC or, for a regression, of the correlation is better than chance."""
        metric = self.target.ranking_metric
        return self.overall(metric.name).low > self.target.chance(self.predictions.cases, metric)


def winner_on(run: Run, on: str | None) -> CohortResults:
    """Return the selected model's results on a cohort. The default is that of `Run.part_name`."""
    return CohortResults(run, run.part_name(on), run.winner)
