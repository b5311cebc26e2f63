"""Snapshots, which fix the rows, labels, groups and feature versions of datasets under a name.

A snapshot is one record. It holds a whole copy of each dataset's record, and names the feature versions, whose rows
stay where they are. `Archive.at` shows the store through it.
"""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..datasets import records
from ..datasets.dataset import Dataset
from ..store import SNAPSHOTS, Archive
from ..support.display import counted
from ..support.errors import FeaturekitError, FeaturekitWarning, require
from ..support.text import some
from .catalogue import FeatureSet, GivenSet, fold_sets, stored_sets
from .loading import learned
from .snapshot_arrays import dataset_parts
from .snapshot_records import FixedSet, at_snapshot, fixed_sets

_PER_IMAGE = {"edited": "keys", "relabelled": "labels", "moved to another split": "splits", "remasked": "mask_keys"}
"""Each way in which an image can change, and the list of a dataset that shows it."""


def take(archive: Archive, name: str, dataset_names: Sequence[str]) -> dict[str, Any]:
    """Fix some datasets, by default all, and describe the snapshot. Taking an unchanged one again does nothing."""
    require(
        re.fullmatch(r"\w([\w.-]{0,62}\w)?", name),
        f"'{name}' is not a valid name for a snapshot; use up to 64 letters, digits, '_', '-' and '.'",
    )
    with archive.in_use():
        names = dict.fromkeys(dataset_names or records.require_names(archive))
        datasets = {each: records.current(archive, each) for each in names}
        sets = stored_sets(archive)[0]
        record = _record(archive, list(datasets.values()), sets)
        shelf = archive.shelf(SNAPSHOTS, name.casefold())
        with archive.changing_record():
            if not shelf.segments():
                shelf.put(record)
        about = describe(archive, name, datasets, sets)
        if about["changes"] or about["images"].keys() != datasets.keys():
            raise FeaturekitError(
                f"the snapshot '{name}' already exists with different data; choose another name, or delete it with "
                f"`featurekit snapshot {name} --delete`"
            )
        return about


def _record(archive: Archive, datasets: list[Dataset], sets: list[FeatureSet]) -> dict[str, Any]:
    """Return all that a snapshot holds."""
    about = {
        "sets": [_fixed(archive, stored, datasets)._asdict() for stored in sets],
        "versions": [each.version for stored in sets for each in (stored, *fold_sets(archive, stored))],
    }
    record = {"about": about, records.KIND: [dataset.name for dataset in datasets]}
    for dataset in datasets:
        without_stamps = replace(dataset, cache=replace(dataset.cache, stamps={}))
        record |= dataset_parts(without_stamps)
    return record


def _fixed(archive: Archive, stored: FeatureSet, datasets: list[Dataset]) -> FixedSet:
    """Fix one feature set, and warn if a dataset has only some of its rows."""
    failures: dict[str, str] = {}
    direct = {}
    codebook = None
    encoder = stored.encoder
    for dataset in datasets:
        coverage = stored.coverage(dataset)
        keys = stored.keys(dataset)
        failures |= {keys[row]: why for row, why in coverage.failed.items()}
        if coverage.missing and coverage.present:
            message = (
                f"{stored.spec} lacks {counted(len(coverage.missing), 'image')} of '{dataset.name}'; "
                f"run `{stored.remedy(dataset)}` before the images change"
            )
            warnings.warn(message, FeaturekitWarning, stacklevel=2)
        is_complete = len(coverage.present) == len(dataset) and len(coverage.provenance) == 1
        if is_complete and not encoder and keys == dataset.keys:
            direct[dataset.name] = {dataset.ids[row]: why for row, why in coverage.doubtful.items()}
        if dataset is datasets[0] and encoder and not coverage.missing and not isinstance(stored, GivenSet):
            codebook = _codebook(archive, stored, dataset)
    folder = stored.rows.folder
    return FixedSet(
        stored.name, stored.spec, stored.version, [folder.parent.name, folder.name], codebook, failures, direct
    )


def _codebook(archive: Archive, stored: FeatureSet, dataset: Dataset) -> str | None:
    """Return the name of the codebook that `Store.load` uses now, or `None` if it cannot be fitted yet."""
    try:
        return f"{stored.name}-{learned(archive, stored, dataset)[0]}"
    except FeaturekitError:  # the store's first dataset lacks these descriptors
        return None


def delete(archive: Archive, name: str) -> None:
    """Delete a snapshot. The next `gc` frees the rows that only it needed."""
    with archive.in_use():
        archive.shelf(SNAPSHOTS, str(at_snapshot(archive, name).snapshot)).clear()


def describe(archive: Archive, name: str, datasets: dict[str, Dataset], sets: Sequence[FeatureSet]) -> dict[str, Any]:
    """Describe a snapshot, and how it differs from the present `datasets` and the current feature `sets`."""
    view = at_snapshot(archive, name)
    shelf = archive.shelf(SNAPSHOTS, str(view.snapshot))
    fixed = records.all_recorded(view)
    versions = {each.spec: each.version for each in fixed_sets(view)}
    changes = [
        f"'{dataset.name}': {counted(len(ids), 'image')} {how} ({some(ids, 2)})"
        for dataset in fixed
        if dataset.name in datasets
        for how, ids in _changed_images(dataset, datasets[dataset.name]).items()
    ]
    current = {stored.spec: stored.version for stored in sets}
    changes += [f"{spec}: its version is outdated" for spec in versions if current.get(spec) != versions[spec]]
    changes += [f"{spec}: added" for spec in current if spec not in versions]
    taken = datetime.fromtimestamp(shelf.written_ns() // 10**9).astimezone()
    return {
        "name": view.snapshot,
        "taken": f"{taken:%Y-%m-%d %H:%M}",
        "images": {dataset.name: len(dataset) for dataset in fixed},
        "features": versions,
        "changes": changes,
    }


def _changed_images(before: Dataset, now: Dataset) -> dict[str, list[str]]:
    """Return the ids of the images that have changed, by the kind of change."""
    row_now = {image: row for row, image in enumerate(now.ids)}
    pairs = [(row, row_now[image]) for row, image in enumerate(before.ids) if image in row_now]

    def differing(old: Sequence[object], new: Sequence[object]) -> list[str]:
        return [before.ids[row] for row, other in pairs if old[row] != new[other]]

    changes = {
        "added": sorted(row_now.keys() - set(before.ids)),
        "removed": [image for image in before.ids if image not in row_now],
    }
    changes |= {how: differing(getattr(before, name), getattr(now, name)) for how, name in _PER_IMAGE.items()}
    changes["regrouped"] = _regrouped(before, now, pairs)
    changes["with other values in the table"] = differing(_cells(before), _cells(now))
    return {how: ids for how, ids in changes.items() if ids}


def _cells(dataset: Dataset) -> list[tuple[str, ...]]:
    """Return each image's source and its cells in the table's other columns."""
    columns = [cells for name, cells in sorted(dataset.columns.items()) if not name.startswith("file:")]
    return list(zip(dataset.sources, *columns, strict=True))


def _regrouped(before: Dataset, now: Dataset, pairs: list[tuple[int, int]]) -> list[str]:
    """Return the images whose group has other members now. The groups' numbers do not count."""
    groups = [(before.groups[row], now.groups[other]) for row, other in pairs]
    together = Counter(groups)
    old_sizes = Counter(old for old, _ in groups)
    new_sizes = Counter(new for _, new in groups)
    return [
        before.ids[row]
        for (row, _), (old, new) in zip(pairs, groups, strict=True)
        if not old_sizes[old] == together[old, new] == new_sizes[new]
    ]
