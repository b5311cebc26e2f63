"""One entry's scores within each value of a column, such as the view or an age band."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..datasets.tables.columns import band_order, bands
from ..learning.metrics.intervals import Estimate
from ..learning.tasks import BINARY
from ..support.text import squash
from .defined_metrics import defined_score
from .plan import Plan
from .proportions import counted_metrics
from .run import Predictions


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The predictions for the images that have one value of a column."""

    value: str
    predictions: Predictions

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The number of `images`, the `classes` among them and, in a binary task, the number of `positives`."""
        target = self.predictions.target
        first_rows = np.unique(self.predictions.rows, return_index=True)[1]  # repeats score an image several times
        y = self.predictions.cases.y[first_rows]
        facts = {"images": len(y), "classes": ", ".join(target.present(y))}
        if target.task == BINARY:
            facts["positives"] = target.counts(y)[target.scored_names[0]]
        return facts

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """The overall value of each metric."""
        overall = {name: estimates[0] for name, estimates in counted_metrics(self.predictions).items()}
        return overall | {self.predictions.target.metric.name: defined_score(self.predictions)}

    def record(self) -> dict[str, Any]:
        """Return the line of `BenchResult.scores_by`."""
        target = self.predictions.target
        line = {"value": self.value} | self.facts | vars(self.metrics[target.metric.name])
        for metric in target.in_subgroups:
            key = squash(metric)
            estimate = self.metrics[metric]
            line |= {key: estimate.score, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
        return line


def divided(plan: Plan, predictions: Predictions, column: str) -> list[Subgroup]:
    """Divide some predictions by the values of a column.

    Numbers are banded over the whole plan, so that internal validation and test data have the same bands.
    """
    values = np.array(bands(plan.column(column).tolist()), object)[predictions.rows]
    return [Subgroup(value, predictions.take(values == value)) for value in band_order(values)]


def subgroups(plan: Plan, predictions: Predictions, column: str) -> list[dict[str, Any]]:
    """Return a line of counts and metrics for each value of a column."""
    return [subgroup.record() for subgroup in divided(plan, predictions, column)]
