"""Read the dataset records of earlier releases."""

from typing import Any

FORMAT = 2


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Dataset`, from a record of any format."""
    record = dict(record)
    if record.pop("format", 1) == 1:
        record["search_version"] = 2
    return record
