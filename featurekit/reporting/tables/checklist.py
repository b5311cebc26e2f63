"""The TRIPOD+AI checklist, marked with what the report covers and what the authors must add."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from ..study import Study
from .by_subgroup import known_columns
from .formats import Table, Value


def _row(item: Mapping[str, str], has: Mapping[str, bool]) -> list[Value]:
    """Mark one item. `has` says whether the study has each thing that an item may depend on."""
    if "only_with" in item and not has[item["only_with"]]:
        return [item["item"], item["topic"], "Does not apply", "", ""]
    place = item.get("report", "") if "needs" not in item or has[item["needs"]] else ""
    to_add = item.get("authors", "")
    status = "Authors"
    if place:
        status = "Partly covered" if to_add else "Covered"
    return [item["item"], item["topic"], status, place, to_add]


def checklist(study: Study) -> Table:
    """Return a row for each item of the checklist."""
    has = {
        "external": bool(study.cohorts),
        "clusters": len(study.cohorts) > 1 or study.has_mixed_sources,
        "recalibration": any(transfer.refitted for transfer in study.transfers.values()),
        "subgroups": any(subgroups.by_cohort for subgroups in study.subgroups.values()),
        "characteristics": bool(set(known_columns(study.plan)) - {"source"}),
    }
    items = tomllib.loads(Path(__file__).with_name("tripod.toml").read_text("utf-8"))["items"]
    return Table(["Item", "Topic", "Status", "In this report", "The authors must"], [_row(item, has) for item in items])
