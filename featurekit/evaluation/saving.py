"""Save a bench run in the store, and read the latest one back. The scores stay in the cached cells."""

import json
from collections.abc import Iterable
from typing import Any

from ..errors import FeaturekitError
from ..hashing import digest
from ..store import Archive
from .classifiers.description import Description
from .grid import FAILED, Cell
from .plan import Plan
from .result import BenchResult
from .runs import RUNS, run_names

_SAVED = ("features", "classifier", "key", "candidates", "status", "note", "descriptions")


def save_result(archive: Archive, result: BenchResult, row_keys: Iterable[str]) -> None:
    """Running the same bench again replaces its run, and makes it the latest."""
    everything = [*result.cells, result.control_cell, result.test_cell]
    cells = [cell and {name: getattr(cell, name) for name in _SAVED} for cell in everything]
    keys = [cell.key for cell in everything if cell]
    record = {
        "plan": result.plan.to_record(),
        "cells": json.loads(json.dumps(cells, default=repr)),  # a scikit-learn grid may hold any object
        "about": result.about,
        "needs": {
            "rows": sorted({*row_keys, *result.plan.table["key"]}),
            "cells": keys,
            "versions": list(result.about["sets"].values()),
        },
    }
    archive.shelf(RUNS, digest(keys)[:16]).put(record)


def load_result(archive: Archive) -> BenchResult:
    names = run_names(archive)
    record = archive.shelf(RUNS, names[-1]).get() if names else None
    if record is None:
        raise FeaturekitError(f"{archive.root} holds no bench run; run `featurekit bench` first")

    def restored(saved: dict[str, Any]) -> Cell:
        cell = Cell(**saved)
        cell.descriptions = [Description(*each) for each in cell.descriptions]
        if cell.status != FAILED and not cell.restore(archive).cached:
            raise FeaturekitError("some scores of the last bench are no longer in the store; run it again")
        return cell

    *cells, control, test = record["cells"]
    return BenchResult(
        Plan.from_record(record["plan"]),
        list(map(restored, cells)),
        control and restored(control),
        test and restored(test),
        record["about"],
    )
