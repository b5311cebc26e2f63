"""Bring the record of a dataset that an earlier release added up to date."""

import re
from typing import Any

from ..datasets.labels.curation import Change
from ..datasets.tables.column_detection import FOLDERS, are_parts
from ..datasets.tables.privacy import is_identifying

_PSEUDONYM = re.compile(r"[0-9a-f]{16}")


def upgraded_dataset(record: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the fields of a dataset's record in today's format, given the format in which it was written."""
    if version == 1:
        record = _from_first(record)
    if version <= 3:
        record = record | {"changes": _uncounted_changes(record)}
    if "label_source" not in record:
        record = record | {"label_source": _label_source(record["origins"])}
    if version <= 4:  # its images are checked when its folder is next in reach
        record = record | {"picture_log": None}
    return record


def _label_source(origins: dict[str, str]) -> dict[str, Any]:
    """Recover the label's columns. Before format 4, only messages such as "column 'age'" recorded them."""
    quoted = origins.get("label", "").split("'")
    return {
        "heading": quoted[1] if len(quoted) > 1 else "",
        "findings": origins["findings"].split("|") if "findings" in origins else None,
    }


def _uncounted_changes(record: dict[str, Any]) -> list[Change]:
    """List what the options of a record before format 4 did. Reading the folder again supplies the counts."""
    options = record["options"]
    rules = [rule.partition("=") for rule in options["map"]]
    changes = [Change("class", "", old.strip(), new.strip(), None) for old, _, new in rules]
    if options.get("vote"):
        changes.append(Change("vote", "", "", "majority", None))
    return changes


def _from_first(record: dict[str, Any]) -> dict[str, Any]:
    """Convert format 1, which had one table, kept identifying columns, and knew one id for each patient."""
    options = record["options"]
    options = options | {"labels": [options["labels"]] if options["labels"] else []}
    if options["labels"] and record["origins"].get("label") == FOLDERS and not are_parts(record["labels"]):
        options["label_column"] = FOLDERS  # a rebuild must not stop to ask what was settled then
    dropped = [name for name in record["columns"] if is_identifying(name)]
    return record | {
        "options": options,
        "search_version": 2,
        "columns": {name: values for name, values in record["columns"].items() if name not in dropped},
        "dropped_columns": dropped,
        "aliases": {patient: [(patient, "", True)] for patient in filter(_PSEUDONYM.fullmatch, record["patients"])},
        "studies": {},
        "mask_version": 0,
    }
