"""The selected model's results in internal validation and on each test set, side by side."""

from typing import Any

from ...evaluation.plan import VALIDATION
from ...evaluation.run import Run
from ...support.display import capitalised
from ...support.text import squash
from ..cohort_results import CohortResults, winner_on
from ..presenters import presenter_for
from .formats import Table, Value


def _all_results(run: Run) -> list[CohortResults]:
    return [winner_on(run, on) for on in [VALIDATION, *run.plan.tests]]


def cohort_records(run: Run) -> list[dict[str, Any]]:
    """Return a record for internal validation and for each test set, as `BenchResult.cohorts` lists them."""
    records = []
    for results in _all_results(run):
        record = {"on": results.on, "primary": results.on == run.plan.primary, "images": len(results.images)} | vars(
            results.score
        )
        for metric in results.target.in_subgroups:
            key = squash(metric)
            estimate = results.overall(metric)
            record |= {key: estimate.score, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
        records.append(record)
    return records


def cohort_table(run: Run) -> Table:
    """Return a table with a row for internal validation and for each test set."""
    tables = presenter_for(run.plan.target).tables
    other_metrics = tables.compared_metrics()
    rows: list[list[Value]] = []
    for results in _all_results(run):
        title = f"{results.title} (primary)" if results.on == run.plan.primary else results.title
        rows.append([title, len(results.images), results.score, *(results.overall(name) for name in other_metrics)])
    names = [run.plan.target.name_of(run.plan.target.metric), *map(tables.overall_name, other_metrics)]
    return Table(["Scored on", "Images", *map(capitalised, names)], rows)
