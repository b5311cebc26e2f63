"""Read the dataset records of earlier releases."""

import re
from typing import Any

from .privacy import is_identifying
from .roles import FOLDERS, are_parts

FORMAT = 2
_PSEUDONYM = re.compile(r"[0-9a-f]{16}")


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Dataset`, from a record of any format."""
    record = dict(record)
    return _from_first(record) if record.pop("format", 1) == 1 else record


def _from_first(record: dict[str, Any]) -> dict[str, Any]:
    options, origins = record["options"], record["origins"]
    options = options | {"labels": [options["labels"]] if options["labels"] else []}
    if options["labels"] and origins.get("label") == FOLDERS and not are_parts(record["labels"]):
        options["label_column"] = FOLDERS  # a rebuild must not stop to ask what was settled then
    dropped = [name for name in record["columns"] if is_identifying(name)]
    return record | {
        "options": options,
        "search_version": 2,
        "columns": {name: values for name, values in record["columns"].items() if name not in dropped},
        "dropped_columns": dropped,
        "aliases": {patient: [(patient, "", True)] for patient in filter(_PSEUDONYM.fullmatch, record["patients"])},
        "studies": {},
    }
