"""What the report's tables hold."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..auditing import Audit
from ..evaluation.cells import OK
from ..learning.intervals import Estimate
from ..support.display import keys_by_value
from ..support.errors import SpecError
from ..support.text import some, unify
from .result import BenchResult
from .study import Study
from .table import Table, Value
from .text import part_title, without_folders

MOST_VALUES = 40
_MOST_MISTAKES = 12
_SUBGROUPS = {
    "source": ("source",),
    "view": ("view", "view position", "projection"),
    "sex": ("sex", "gender", "patient sex", "patient gender"),
}


def _estimate(row: dict[Any, Any]) -> Estimate:
    return Estimate(row["score"], row["low"], row["high"])


def data(study: Study) -> Table:
    plan = study.plan
    rows: list[list[Value]] = []
    for on in study.scores:
        part = study.part(on)
        title = part_title(plan, on) if on in plan.tests else f"Training data of “{plan.datasets[0]}”"
        counts = plan.target.counts(plan.y[part]).values()
        rows.append([title, len(part), len(set(plan.groups[part])), *counts])
    return Table(["Data", "Images", "Groups", *plan.classes], rows)


def left_out(study: Study, *, names: bool) -> Table:
    """By reason: files that `add` did not take, then images that the bench did not use."""
    rows: list[list[Value]] = []
    for name, dataset in study.datasets.items():
        reasons = dataset.left_out | {file: f"unreadable: {why}" for file, why in dataset.unreadable.items()}
        files = keys_by_value((file, without_folders(reason)) for file, reason in reasons.items())
        rows += [[f"Adding “{name}”", reason, len(ids), some(ids, 2)] for reason, ids in files.items()]
        if dataset.unmatched_rows:
            rows.append([f"Adding “{name}”", "a row of the table with no file", len(dataset.unmatched_rows), ""])
    rows += [["Bench", without_folders(why), len(ids), some(ids, 2)] for why, ids in study.plan.left_out.items()]
    width = 4 if names else 3
    return Table(["Step", "Reason", "Count", "Such as"][:width], [row[:width] for row in rows])


def leaderboard(result: BenchResult) -> Table:
    rows: list[list[Value]] = []
    for number, row in enumerate(result.to_dict()["leaderboard"], 1):
        scored = row["score"] is not None
        remark = row["note"] if row["status"] == OK else f"{row['status']}: {row['note']}"
        rows.append(
            [
                str(number) if scored else "",
                without_folders(row["features"]),
                without_folders(row["classifier"]),
                _estimate(row) if scored else None,
                row["uncorrected"],
                "" if not scored else "best" if number == 1 else "tied" if row["tied"] else "behind",
                without_folders("; ".join(filter(None, [row["params"], remark]))),
            ]
        )
    return Table(["#", "Features", "Classifier", "Balanced accuracy", "Uncorrected", "Paired test", "Setting"], rows)


def metrics(classes: list[str], frame: pd.DataFrame) -> Table:
    """A row for each metric of `BenchResult.metrics`, which gives the average first, then any classes."""
    estimates: dict[str, list[Value]] = {}
    for row in frame.to_dict("records"):
        estimates.setdefault(row["metric"], []).append(_estimate(row))
    rows = [
        [name[0].upper() + name[1:], *values, *[None] * (len(classes) + 1 - len(values))]
        for name, values in estimates.items()
    ]
    return Table(["Metric", "Overall", *classes], rows)


def subgroup_columns(study: Study) -> Iterator[tuple[str, str, int]]:
    """Source, view and sex where they are known: the name, its column, and how many values it has."""
    for name, spellings in _SUBGROUPS.items():
        for column in spellings:
            with suppress(SpecError):
                if values := set(unify(study.plan.column(column).tolist())) - {""}:
                    yield name, column, len(values)
                    break


def scores_by(study: Study, name: str, column: str) -> Table:
    rows: list[list[Value]] = []
    for on in study.scores:
        if any(unify(study.plan.column(column)[study.part(on)].tolist())):
            rows += [
                [part_title(study.plan, on), row["value"] or "unknown", _estimate(row), row["images"], row["classes"]]
                for row in study.result.scores_by(column, on).to_dict("records")
            ]
    return Table(["Scored on", name.capitalize(), "Balanced accuracy", "Images", "Classes"], rows)


def mistakes(result: BenchResult, *, names: bool) -> dict[int, list[Value]]:
    """A row for each of the surest mistakes, by its position in the plan. Repeated folds give an image once."""
    plan, said = result.plan, result.predicted()
    positions, y, scores, predicted, probabilities = (
        said.rows,
        said.cases.y,
        said.scores,
        said.predicted,
        said.probabilities,
    )
    shortfall = scores[np.arange(len(y)), y] - scores.max(axis=1)
    wrong = np.flatnonzero(predicted != y)
    rows: dict[int, list[Value]] = {}
    for at in wrong[np.argsort(shortfall[wrong], kind="stable")]:
        position = int(positions[at])
        name = plan.table["id"][position] if names else f"sha256:{plan.table['key'][position][:10]}"
        classes = plan.target.decode([y[at], predicted[at]])
        rows.setdefault(position, [name, *classes, float(probabilities[at, predicted[at]])])
        if len(rows) == _MOST_MISTAKES:
            break
    return rows


def findings(audit: Audit) -> Table:
    rows: list[list[Value]] = [
        [each.severity, each.title, each.estimate, each.chance, without_folders(each.text), each.advice]
        for each in audit.findings
    ]
    return Table(["Severity", "Finding", "Balanced accuracy", "Chance", "Details", "What to do"], rows)


def versions(study: Study) -> Table:
    """The libraries of the bench, and each feature set with the libraries that made its rows."""
    rows: list[list[Value]] = [[name, version, ""] for name, version in study.result.setup.libraries.items()]
    for spec, benched in study.result.sets.items():
        provenance = []
        if stored := study.sets.get(spec):
            keys = {key for each in study.datasets.values() for key in stored.keys(each)}
            provenance = stored.rows.index(keys).provenance
        facts = dict.fromkeys(f"{key} {value}" for each in provenance for key, value in each.items())
        rows.append([without_folders(spec), benched.version, ", ".join(facts)])
    return Table(["Library or features", "Version", "Made with"], rows)
