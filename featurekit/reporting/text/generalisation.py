"""Judge whether the result of internal validation holds on some test data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from ...evaluation.plan import VALIDATION
from ...learning.metrics.comparisons import independent_difference
from ...learning.metrics.definitions import Metric
from ...learning.metrics.intervals import Estimate
from ..cohort_results import CohortResults
from ..study import Study

Trend: TypeAlias = Literal["held", "unclear", "fell"]

LEAST_FALL = 0.1
"""A fall matters if it is more than this proportion of the internal score's lead over chance."""
_WIDE_INTERVAL = 0.2
"""A score is imprecise if the presenter's `interval_width` is greater than this."""


def is_imprecise(study: Study, results: CohortResults) -> bool:
    """Return whether the interval of the leading metric is too wide to rely on."""
    return study.presenter.verdict.interval_width(results) > _WIDE_INTERVAL


@dataclass(frozen=True)
class Generalisation:
    """The selected model's results on a test split or an external cohort, beside those of internal validation."""

    study: Study
    results: CohortResults

    @property
    def internal(self) -> CohortResults:
        return self.study.results_on[VALIDATION]

    def difference(self, metric: Metric) -> Estimate:
        """Return a metric on the test data, less that in internal validation."""
        return independent_difference(self.results.overall(metric.name), self.internal.overall(metric.name))

    def _trend(self, metric: Metric) -> Trend:
        """Call a fall that matters `fell` if it is significant, and `unclear` if it is not."""
        difference = self.difference(metric)
        chance = self.internal.target.chance(self.internal.predictions.cases, metric)
        lead = max(metric.sign * (self.internal.overall(metric.name).score - chance), 0)
        if -metric.sign * difference.score <= LEAST_FALL * lead:
            return "held"
        return "fell" if metric.sign * metric.best(difference) < 0 else "unclear"

    @cached_property
    def score(self) -> Trend:
        """What became of the leading metric."""
        return self._trend(self.results.target.metric)

    @cached_property
    def ranking(self) -> Trend:
        """What became of the AUC or, for a regression, the correlation. No recalibration changes it."""
        return self._trend(self.results.target.ranking_metric)

    @property
    def ranking_holds(self) -> bool:
        """Whether the model ranks these images better than chance, and about as well as the training images."""
        return self.ranking == "held" and self.results.ranks_above_chance


def external_validations(study: Study) -> list[Generalisation]:
    """Return the comparison for each external cohort whose labels vary, the primary one first."""
    return [Generalisation(study, results) for results in study.cohorts if study.presenter.verdict.labels_vary(results)]
