"""The table of characteristics: age, sex, view and source, by cohort and by class."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from ...datasets.tables.columns import UNKNOWN, numbers
from ...evaluation.plan import Plan
from ...support.arrays import Array
from ...support.display import capitalised
from ..study import Study
from .by_subgroup import known_columns
from .formats import MultilineCell, Table, Value

_MOST_NAMED = 3


def _spread(values: Array, rows: Array) -> MultilineCell:
    """Give the median and the interquartile range of some rows, and the number that are missing."""
    known = values[rows][~np.isnan(values[rows])]
    missing = len(rows) - len(known)
    if not len(known):
        return MultilineCell([UNKNOWN])
    median, lower, upper = (
        np.format_float_positional(value, 3, fractional=False, trim="-")
        for value in np.quantile(known, [0.5, 0.25, 0.75])
    )
    lines = [f"{median} ({lower} to {upper})"]
    if missing:
        lines.append(f"{missing:,} {UNKNOWN}")
    return MultilineCell(lines)


def _proportions(values: Array, rows: Array) -> MultilineCell:
    """Give the count and the proportion of the commonest values among some rows."""
    counts = Counter(values[rows].tolist())
    missing = counts.pop("", 0)
    if not counts:
        return MultilineCell([UNKNOWN])
    named = sorted(counts.most_common(_MOST_NAMED + (len(counts) == _MOST_NAMED + 1)))
    others = [(f"{len(counts) - len(named)} others", counts.total() - sum(count for _, count in named))]
    proportions = [*named, *others, (UNKNOWN, missing)]
    return MultilineCell([f"{name}: {count:,} ({count / len(rows):.0%})" for name, count in proportions if count])


def patient_count(plan: Plan, rows: Array) -> int | None:
    """Count the patients of some images, or return `None` unless every image's patient is known."""
    patients = set(plan.table["patient"][rows].tolist())
    return None if "" in patients else len(patients)


def characteristics(study: Study) -> Table:
    """Tabulate the characteristics of each cohort and class. A patient counts once for each image."""
    plan = study.plan
    strata = study.presenter.tables.strata(plan)
    columns: dict[str, Callable[[Array], MultilineCell]] = {}
    for heading, labels in study.presenter.tables.numeric_labels(plan).items():
        columns[f"{heading}, median (IQR)"] = partial(_spread, labels)
    for name in sorted(known_columns(plan), key=("age", "sex", "view", "source").index):
        values = plan.column(name)
        if name == "age" and (ages := numbers(values.tolist())) is not None:
            columns["Age, median (IQR)"] = partial(_spread, ages)
        else:
            columns[capitalised(name)] = partial(_proportions, values)
    rows: list[list[Value]] = []
    for results in study.in_order:
        subsets = [(name, results.images[members[results.images]]) for name, members in strata.items()]
        for name, positions in [("All", results.images), *subsets]:
            described = [describe(positions) if len(positions) else None for describe in columns.values()]
            rows.append([results.cohort, name, len(positions), patient_count(plan, positions), *described])
    return Table(["Data", study.presenter.terms.stratum_heading, "Images", "Patients", *columns], rows, grouped=True)
