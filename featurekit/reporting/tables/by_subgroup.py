"""The selected model's scores within each view, sex, age band and source."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ...datasets.tables.columns import bands, meaning_of
from ...evaluation.plan import Plan
from ...evaluation.subgroup_tests import SubgroupTest, compare_subgroups
from ...evaluation.subgroups import Subgroup, divided
from ...support.display import capitalised
from ...support.errors import SpecError
from ..cohort_results import CohortResults
from ..presenters import presenter_for
from .formats import Table, Value

USUAL = ("view", "sex", "age", "source")
MOST_VALUES = 40


def known_columns(plan: Plan) -> list[str]:
    """Return those of the usual columns that have a value for at least one image."""
    known = []
    for name in USUAL:
        with suppress(SpecError):
            if any(plan.column(name)):
                known.append(name)
    return known


class Subgroups:
    """One leaderboard entry's scores by one column. A cohort with only one value of that column is left out."""

    def __init__(self, column: str, all_results: Sequence[CohortResults]) -> None:
        self.column = column
        self._plan = all_results[0].run.plan
        self._presenter = presenter_for(self._plan.target)
        values = bands(self._plan.column(column).tolist())
        counts = {results: len({values[row] for row in results.predictions.rows}) for results in all_results}
        self.values = max(counts.values())
        self._all_results = [results for results, count in counts.items() if 1 < count <= MOST_VALUES]

    @cached_property
    def by_cohort(self) -> dict[CohortResults, list[Subgroup]]:
        """The subgroups of each cohort."""
        return {results: divided(self._plan, results.predictions, self.column) for results in self._all_results}

    @cached_property
    def tests(self) -> dict[CohortResults, list[SubgroupTest]]:
        """The tests for a difference between the subgroups of each cohort."""
        metrics = self._presenter.verdict.tested_metrics()
        return {results: compare_subgroups(subgroups, metrics) for results, subgroups in self.by_cohort.items()}

    def table(self) -> Table:
        """Return a table with a row for each subgroup of each cohort."""
        target = self._plan.target
        tables = self._presenter.tables
        metrics = list(dict.fromkeys([target.metric.name, *target.in_subgroups]))
        rows: list[list[Value]] = []
        for results, subgroups in self.by_cohort.items():
            for subgroup in subgroups:
                facts = subgroup.facts
                if facts["classes"] == ", ".join(target.classes):
                    facts = facts | {"classes": "all"}
                described = [facts[name] for name in ("images", *tables.subgroup_columns)]
                rows.append([results.title, subgroup.value, *described, *(subgroup.metrics[name] for name in metrics)])
        names = [self.column, "images", *tables.subgroup_columns, *map(tables.overall_name, metrics)]
        return Table(["Scored on", *map(capitalised, names)], rows, grouped=True)


def by_columns(all_results: Sequence[CohortResults], wanted: Sequence[str]) -> dict[str, Subgroups]:
    """Return the subgroups of the usual columns and the `wanted` ones, by the name of each exported table."""
    columns = {meaning_of(name): name for name in [*known_columns(all_results[0].run.plan), *wanted]}
    named: dict[str, Subgroups] = {}
    for number, (meaning, column) in enumerate(columns.items(), 1):
        slug = meaning if meaning in USUAL else "-".join(re.findall("[a-z0-9]+", column.lower()))[:40]
        if not slug or f"by-{slug}" in named:
            slug = f"column-{number}"
        named[f"by-{slug}"] = Subgroups(column, all_results)
    return named
