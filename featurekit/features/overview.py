"""Describe what a store holds, as JSON and as tables."""

from typing import Any

from ..datasets import records
from ..datasets.dataset import Dataset
from ..store import FORMAT, SNAPSHOTS, Archive
from ..support.display import counted, counts_text, printable, size_text, table
from ..support.text import some
from .catalogue import TABLE, FeatureSet, resolve, run_names, stored_sets
from .snapshots import describe
from .spec import split_joined


def contents(archive: Archive, spec: str | None = None) -> dict[str, Any]:
    with archive.in_use():
        datasets = [records.current(archive, name) for name in records.require_names(archive)]
        current, outdated = stored_sets(archive)
        shown = [resolve(archive, part) for part in split_joined(spec)] if spec else current + outdated
        live = {stored.rows for stored in current}
        features = [
            _describe_set(stored, datasets) | {"current": stored.rows in live or stored.name == TABLE}
            for stored in shown
        ]
        by_name = {dataset.name: dataset for dataset in datasets}
        snapshots = [describe(archive, name, by_name, current) for name in archive.names(SNAPSHOTS)]
    return {
        "store": str(archive.root),
        "format": FORMAT,
        "datasets": [dataset.summary() for dataset in datasets],
        "features": features,
        "snapshots": snapshots,
        "runs": len(run_names(archive)),
    }


def _describe_set(stored: FeatureSet, datasets: list[Dataset]) -> dict[str, Any]:
    index = stored.rows.index()
    coverages = [(dataset, stored.coverage(dataset)) for dataset in datasets]
    names = stored.columns()
    return {
        "spec": stored.spec,
        "version": stored.version,
        "columns": len(names) if names else sum(row.shape[-1] for row in stored.rows.take(sorted(index.keys)[:1])),
        "rows": {dataset.name: len(coverage.present) for dataset, coverage in coverages},
        "failed": {
            dataset.name: {dataset.ids[row]: why for row, why in coverage.failed.items()}
            for dataset, coverage in coverages
        },
        "bytes": stored.rows.size(),
        "provenance": index.provenance,
    }


def _labels(dataset: dict[str, Any]) -> str:
    if dataset["findings"]:
        return f"{counted(len(dataset['findings']), 'finding')}: {some(dataset['findings'], 3)}"
    return "{min:g} to {max:g}".format(**dataset["range"]) if dataset["range"] else counts_text(dataset["classes"])


def overview(info: dict[str, Any], style: str) -> list[str]:
    """Return a title and tables of the datasets, the features and any snapshots, from `contents`."""
    sizes = {dataset["name"]: dataset["images"] for dataset in info["datasets"]}
    datasets = [
        [
            dataset["name"],
            dataset["images"],
            dataset["groups"],
            dataset["task"] if dataset["unlabelled"] < dataset["images"] else "",
            _labels(dataset),
            dataset["folder"],
        ]
        for dataset in info["datasets"]
    ]
    features = [
        [
            stored["spec"],
            stored["version"] + ("" if stored["current"] else " (outdated)"),
            stored["columns"],
            *(f"{stored['rows'][name]}/{size}" for name, size in sizes.items()),
            size_text(stored["bytes"]),
        ]
        for stored in info["features"]
    ]
    sections = [
        printable(f"Store {info['store']}: format {info['format']}, saved bench runs: {info['runs']}"),
        table(["dataset", "images", "groups", "task", "labels", "folder"], datasets, style=style),
        table(
            ["features", "version", "columns", *(f"rows in {name}" for name in sizes), "size"],
            features,
            style=style,
        ),
    ]
    if info["snapshots"]:
        sections.append(_snapshot_table(info["snapshots"], style))
    return sections


def _snapshot_table(snapshots: list[dict[str, Any]], style: str) -> str:
    """Tabulate the snapshots, with a line for each change since."""
    rows = []
    for snapshot in snapshots:
        first, *others = snapshot["changes"] or ["nothing"]
        rows.append([snapshot["name"], snapshot["taken"], counts_text(snapshot["images"]), first])
        rows += [["", "", "", change] for change in others]
    return table(["snapshot", "taken", "images", "changes since then"], rows, style=style)
