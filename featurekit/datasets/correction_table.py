"""The log of corrections as a table for the user."""

from collections.abc import Sequence
from typing import Any

from .correcting import outcomes
from .correction_log import Decision, standing
from .dataset import Dataset

COLUMNS = ("number", "time", "action", "dataset", "id", "old", "new", "status")


def correction_records(log: Sequence[Decision], datasets: Sequence[Dataset]) -> list[dict[str, Any]]:
    """Return a record for each entry, with its image's present id. `datasets` are as their tables give them."""
    statuses = dict.fromkeys((entry.number for entry in log), "undone")
    statuses |= dict.fromkeys((entry.number for entry in standing(log)), "replaced, or its image is gone")
    statuses |= {entry.number: f"undoes {entry.undoes}" for entry in log if entry.undoes}
    ids = {}
    for dataset in datasets:
        for row, outcome in outcomes(dataset, log).items():
            entry = outcome.decision
            if entry.number not in ids or (entry.dataset, entry.id) == (dataset.name, dataset.ids[row]):
                ids[entry.number] = {"dataset": dataset.name, "id": dataset.ids[row]}
                statuses[entry.number] = f"conflict: {outcome.conflict}" if outcome.conflict else "in force"
    records = (entry._asdict() | ids.get(entry.number, {}) | {"status": statuses[entry.number]} for entry in log)
    return [{name: record[name] for name in COLUMNS} for record in records]
