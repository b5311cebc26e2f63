"""Build the report's tables of scores, exclusions, masks, check results and versions."""

from collections.abc import Sequence
from typing import Any

from ...auditing.check_results import CheckResult
from ...evaluation.cells import OK
from ...evaluation.plan import VALIDATION
from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised, keys_by_value
from ...support.text import some
from ..study import Study
from ..text.audit_section import advice
from ..text.shortcut_baselines import BaselineScore
from ..text.wording import metric_title, without_folders
from .formats import Table, Value
from .leaderboard import rows as leaderboard_rows


def scores(study: Study, baselines: list[BaselineScore]) -> Table:
    """Tabulate the leading metric of the selected model on each cohort, and of each shortcut baseline."""
    rows: list[list[Value]] = [
        [results.title, "selected model", results.score, results.chance] for results in study.results_on.values()
    ]
    rows += [[baseline.name, "shortcut baseline", baseline.estimate, baseline.chance] for baseline in baselines]
    return Table(["Scored on, or baseline", "Model", metric_title(study.plan.target), "Chance"], rows)


def left_out(study: Study, *, names: bool) -> Table:
    """Count by reason the files that `add` did not take, and then the images that the bench did not use."""
    rows: list[list[Value]] = []
    for name, dataset in study.datasets.items():
        reasons = dataset.left_out | {file: f"unreadable: {why}" for file, why in dataset.unreadable.items()}
        files = keys_by_value((file, without_folders(reason)) for file, reason in reasons.items())
        rows += [[f"Reading “{name}”", reason, len(ids), some(ids, 2)] for reason, ids in files.items()]
        for done, ids in keys_by_value(dataset.corrected.items()).items():
            rows.append([f"Reading “{name}”", f"kept, but {done}", len(ids), some(ids, 2)])
        if dataset.log.unmatched_rows:
            rows.append([f"Reading “{name}”", "a row of the table with no file", len(dataset.log.unmatched_rows), ""])
    rows += [["Analysis", without_folders(why), len(ids), some(ids, 2)] for why, ids in study.plan.left_out.items()]
    width = 4 if names else 3
    return Table(["Step", "Reason", "Count", "Examples"][:width], [row[:width] for row in rows])


def masks(study: Study, doubts: dict[int, str], *, names: bool) -> Table:
    """Tabulate the doubtful masks: a count for each cohort or, with `names`, a row for each image."""
    rows: list[list[Value]] = []
    for results in study.in_order:
        doubtful = [position for position in results.images.tolist() if position in doubts]
        if names:
            rows += [
                [results.cohort, *(study.plan.table[name][at] for name in ("id", "label")), doubts[at]]
                for at in doubtful
            ]
        else:
            rows.append([results.cohort, len(doubtful), len(results.images)])
    return Table(
        ["Data", "File", "Label", "Reason"] if names else ["Data", "Doubtful masks", "Images"], rows, grouped=names
    )


def _paired_test(place: int, row: dict[str, Any]) -> str:
    """Say how a scored row of the leaderboard compares with the selected model."""
    if place == 1:
        return "selected"
    return "tied" if row["tied"] else "worse"


def leaderboard(study: Study) -> Table:
    """Tabulate the leaderboard. The selected model's score is also corrected for selecting it."""
    target = study.plan.target
    lines = leaderboard_rows(study.result)
    plain = {metric.key: capitalised(target.name_of(metric)) for metric in target.secondary_metrics}
    tested = [results for results in study.in_order if f"on {results.on}" in lines[0]]
    plain |= {f"on {results.on}": f"{results.title} †" for results in tested}
    rows: list[list[Value]] = []
    for number, row in enumerate(lines, 1):
        scored = row["score"] is not None
        remark = row["note"] if row["status"] == OK else f"{row['status']}: {row['note']}"
        estimate = Estimate(row["score"], row["low"], row["high"]) if scored else None
        rows.append(
            [
                str(number) if scored else "",
                without_folders(row["features"]),
                without_folders(row["classifier"]),
                study.results_on[VALIDATION].score if number == 1 else estimate,
                *(row[key] for key in plain),
                _paired_test(number, row) if scored else "",
                without_folders("; ".join(filter(None, [row["params"], remark]))),
            ]
        )
    return Table(
        ["#", "Features", "Classifier", metric_title(study.plan.target), *plain.values(), "Paired test", "Setting"],
        rows,
    )


def check_results(study: Study, checks: Sequence[CheckResult]) -> Table:
    """Tabulate the check results of an audit, with their advice."""
    rows: list[list[Value]] = [
        [check.severity, check.title, check.estimate, check.chance, without_folders(check.text), *advice(study, check)]
        for check in checks
    ]
    header = ["Severity", "Check result", metric_title(study.plan.target), "Chance", "Details", "What to do", "Command"]
    return Table(header, rows)


def versions(study: Study) -> Table:
    """Tabulate the libraries of the bench, and each feature set with the libraries that computed it."""
    rows: list[list[Value]] = [[name, version, ""] for name, version in study.result.setup.libraries.items()]
    for spec, benched in study.result.sets.items():
        provenance = []
        stored = study.sets.get(spec)
        if stored:
            keys = {key for dataset in study.datasets.values() for key in stored.keys(dataset)}
            provenance = stored.rows.index(keys).provenance
        facts = dict.fromkeys(f"{key} {value}" for record in provenance for key, value in record.items())
        rows.append([without_folders(spec), benched.version, ", ".join(facts)])
    return Table(["Library or features", "Version", "Computed with"], rows)
