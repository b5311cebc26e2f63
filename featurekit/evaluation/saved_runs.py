"""Keep runs in the store, under a name or an id, and find them again."""

import json
import re
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from ..features.catalogue import RUNS, run_names
from ..features.maintenance import NAMED_RUN
from ..features.snapshot_records import at_snapshot
from ..migrations.decision_rules import with_earlier_rule
from ..migrations.run_records import upgraded_run
from ..store import SNAPSHOTS, Archive
from ..support.errors import FeaturekitError, SpecError, require
from ..support.hashing import digest
from ..support.text import some
from .cells import FAILED, Cell
from .plan import VALIDATION, Plan
from .run import Run, Setup

_ID_LENGTH = 8
FORMAT = 2
"""The format of a saved run. Runs of 0.3.0 and before state none, and had other thresholds."""


def require_name(name: str | None) -> None:
    """Refuse a run's name that could not be a file's name."""
    require(
        name is None or bool(re.fullmatch(r"\w([\w.-]{0,62}\w)?", name)),
        f"'{name}' is not a valid name for a run; use up to 64 letters, digits, '_', '-' and '.'",
    )


def _identity(run: Run) -> str:
    """Return a hash that is equal for two benches with the same result."""
    cells = [cell and cell.key for cell in (*run.cells, run.control_cell, run.tested.get(run.winner.cell.key))]
    parts = [cells, vars(run.plan.question), run.plan.target.to_record(), run.plan.y.tobytes().hex()]
    if run.setup.snapshot:
        parts.append(run.setup.snapshot)
    return digest(*parts)[:16]


def save(run: Run, name: str | None, *, overwrite: bool) -> None:
    """Keep the run, with what `gc` must spare. The same bench again replaces its run, and makes it the latest."""
    identity = _identity(run)
    shelf = run.archive.shelf(RUNS, NAMED_RUN + name.casefold() if name else identity)
    if name and not overwrite and (kept := shelf.get("summary")) and kept["summary"]["id"] != identity:
        raise FeaturekitError(
            f"a different run is already saved as '{name}'; give another --name, or --overwrite (the scores are "
            "cached, so they will not be computed again)"
        )
    run.name = name or identity[:_ID_LENGTH]
    cells = [*run.cells, run.control_cell, *run.tested.values()]
    records = json.dumps([cell and cell.to_record() for cell in cells], default=repr)  # a grid may hold any object
    needs = {
        "rows": run.needed_rows,
        "cells": [cell.key for cell in cells if cell],
        "versions": [benched.version for benched in run.sets.values()],
    }
    record = {"format": FORMAT, "plan": run.plan.to_record(), "cells": json.loads(records), "tested": list(run.tested)}
    extra = {"id": identity, "external": run.plan.cohorts}
    shelf.put(record | {"setup": run.setup._asdict(), "needs": needs, "summary": _summary(run) | extra})


def _summary(run: Run) -> dict[str, Any]:
    """Return the line that `featurekit runs` shows, so that listing runs need not rank them again."""
    headline = asdict(run.headline)
    plan = run.plan
    about = {"run": run.name, "dataset": plan.datasets[0], "task": plan.target.task, "rows": len(run.cells)}
    keys = ("features", "classifier", "metric", "score", "low", "high", "scored_on")
    return about | {"target": plan.question.target or ""} | {key: headline[key] for key in keys}


def _shelf_of(archive: Archive, name: str | None) -> str:
    """Return the name of the store's record for a run's name or id, or for the latest run."""
    shelves = run_names(archive)
    if not shelves:
        raise FeaturekitError(f"{archive.root} has no saved bench run; run `featurekit bench` first")
    if name is None:
        return shelves[-1]
    known = {shelf[:_ID_LENGTH]: shelf for shelf in shelves if not shelf.startswith(NAMED_RUN)}
    known = {shelf.removeprefix(NAMED_RUN): shelf for shelf in shelves if shelf.startswith(NAMED_RUN)} | known
    if name.casefold() not in known:
        raise SpecError(f"the store has no run '{name}'; choose from {some(known, 8)} (see `featurekit runs`)")
    return known[name.casefold()]


def _latest_on(archive: Archive, snapshot: str) -> str | None:
    """Return the name of the store's record for the latest run that was benched on a snapshot, if there is one."""
    for shelf in reversed(run_names(archive)):
        if (archive.shelf(RUNS, shelf).get("setup") or {}).get("setup", {}).get("snapshot") == snapshot:
            return shelf
    return None


def load(archive: Archive, name: str | None = None, snapshot: str | None = None) -> Run:
    """Read the run with this name or id, or else the latest. It sees the store through its snapshot, if it has one.

    With `snapshot`, the run sees the store through that one, and the latest run on it comes before any other.
    """
    archive = at_snapshot(archive, snapshot)
    latest_on_snapshot = _latest_on(archive, archive.snapshot) if archive.snapshot and name is None else None
    shelf = latest_on_snapshot or _shelf_of(archive, name)
    record = upgraded_run(archive.shelf(RUNS, shelf).get() or {})
    every = [saved and Cell.from_record(saved) for saved in record["cells"]]
    if not all(cell.status == FAILED or cell.restore(archive).cached for cell in every if cell):
        raise FeaturekitError("some scores of that bench are no longer in the store; run it again")
    count = len(every) - len(record["tested"])
    (*cells, control), tests = every[:count], every[count:]
    name = record.get("summary", {}).get("run", shelf[:_ID_LENGTH])
    plan = Plan.from_record(record["plan"])
    if "format" not in record:
        plan = replace(plan, target=with_earlier_rule(plan.target))
    setup = Setup(**record["setup"])
    if not archive.snapshot and setup.snapshot in archive.names(SNAPSHOTS):
        archive = archive.at(setup.snapshot)
    run = Run(plan, cells, control, {}, setup, archive, name)
    keys = {(cell.features, cell.classifier): cell.key for cell in cells}
    run.tested = {keys[cell.features, cell.classifier]: cell for cell in tests}
    run.needed_rows = record["needs"]["rows"]
    return run


def benched_dataset(archive: Archive, name: str | None = None) -> str | None:
    """Return the name of the dataset that a run was trained on, or `None` if the store has no run at all."""
    if name is None and not run_names(archive):
        return None
    summary = (archive.shelf(RUNS, _shelf_of(archive, name)).get("summary") or {}).get("summary")
    return str(summary["dataset"]) if summary else load(archive, name).plan.datasets[0]


def summaries(archive: Archive) -> list[dict[str, Any]]:
    """Return a line about each saved run, oldest first."""
    lines = []
    for name in run_names(archive):
        shelf = archive.shelf(RUNS, name)
        try:
            summary = (shelf.get("summary") or {})["summary"]
        except KeyError:  # an earlier release saved none
            summary = _summary(load(archive, name[:_ID_LENGTH]))
        if _scored_one_class(archive, name, summary):
            summary = _summary(load(archive, summary["run"]))
        saved = datetime.fromtimestamp(shelf.written_ns() // 10**9).astimezone()
        about = {"run": summary["run"], "named": name.startswith(NAMED_RUN), "saved": f"{saved:%Y-%m-%d %H:%M}"}
        lines.append(about | {key: value for key, value in summary.items() if key not in ("id", "external")})
    return lines


def _scored_one_class(archive: Archive, shelf: str, summary: dict[str, Any]) -> bool:
    """Return whether a summary by 0.3.0, which has no `external`, quotes a metric that its data cannot define."""
    if "external" in summary or summary["scored_on"] == VALIDATION:
        return False
    record = upgraded_run(archive.shelf(RUNS, shelf).get() or {})
    return not Plan.from_record(record["plan"]).defines(summary["scored_on"])
