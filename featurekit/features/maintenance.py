"""Check a store against its checksums, and free the space that nothing needs."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

from ..datasets import records, scanning
from ..images.augment import augmentation_key
from ..store import SNAPSHOTS, Archive, Lock, RowSet, Shelf
from ..support.errors import FeaturekitWarning
from .catalogue import CELLS, CODEBOOKS, FEATURES, MASKS, RUNS, SPECS, every_row_key, run_names, stored_sets

NAMED_RUN = "named-"
"""Begins the shelf of a run that the user named, which is always kept."""
_LONGEST_GAP = 10
"""Augmentations are numbered from 1 without a gap, but a repair may have set some aside."""


@dataclass(frozen=True)
class Verification:
    """What `verify` checked, and which segments were damaged."""

    segments: int
    damaged: list[str]
    """Paths relative to the store."""
    repaired: bool


def verify(archive: Archive, *, repair: bool) -> Verification:
    """Check every segment. `repair` sets damaged ones aside, so that their contents are computed again."""
    with archive.in_use():
        segments = archive.segments()
        damaged = [path for path in segments if not archive.is_intact(path)]
        if repair:
            for path in damaged:
                archive.set_aside(path)
            for dataset in records.all_recorded(archive):
                records.restore_surveys(archive, dataset)
    return Verification(len(segments), [path.relative_to(archive.root).as_posix() for path in damaged], repair)


@dataclass
class Collection:
    """What `gc` removed or, in a dry run, would remove."""

    dry_run: bool
    in_use: bool = False
    """True if another command was running, so that nothing was removed."""
    rows: int = 0
    """The count of rows whose images no dataset, snapshot or saved run has."""
    merged_segments: int = 0
    outdated_sets: list[str] = field(default_factory=list)
    runs: int = 0
    cells: int = 0
    leftovers: int = 0
    freed_bytes: int = 0
    """An estimate, in a dry run."""


def collect(archive: Archive, *, dry_run: bool, outdated: bool, old_runs: bool) -> Collection:
    """Free unused space, unless another command is running: what that one uses is in no record yet."""
    records.require_names(archive)
    with archive.in_use() if dry_run else archive.alone() as lock:
        if lock is Lock.BUSY:
            return Collection(dry_run, in_use=True)
        if lock is Lock.UNAVAILABLE:
            message = f"{archive.root} cannot be locked; start no other command on it until gc ends"
            warnings.warn(message, FeaturekitWarning, stacklevel=3)
        return _collect(archive, dry_run=dry_run, outdated=outdated, old_runs=old_runs)


def _collect(archive: Archive, *, dry_run: bool, outdated: bool, old_runs: bool) -> Collection:
    """Remove the rows that nothing needs, and any outdated sets and old runs that were asked for."""
    report = Collection(dry_run)
    # Segments are listed before the datasets are read, so that rows added meanwhile are safe even with no lock.
    row_sets = [archive.rows(kind, name) for kind in (FEATURES, MASKS, scanning.KIND) for name in archive.names(kind)]
    listed = {rows: rows.segments() for rows in row_sets}
    cells = archive.names(CELLS)
    runs = run_names(archive)
    dropped_runs = [name for name in runs[:-1] if old_runs and not name.startswith(NAMED_RUN)]
    runs = [name for name in runs if name not in dropped_runs]

    keys, fixed_versions = _in_snapshots(archive)
    for saved in records.all_recorded(archive):
        for dataset in (saved, records.refresh(archive, saved).before_review()):
            keys |= every_row_key(archive, dataset)
    needs = [record["needs"] for name in runs if (record := archive.shelf(RUNS, name).get("needs"))]
    in_runs = {key for need in needs for key in need["rows"]}
    others = {key for rows in listed for key in _tried(rows) - keys}
    keys |= _augmentations(keys, others, spared=in_runs) | in_runs

    unwanted: list[Shelf] = [archive.shelf(RUNS, name) for name in dropped_runs]
    report.runs = len(dropped_runs)
    if old_runs:
        unused = set(cells).difference(*(need["cells"] for need in needs))
        unwanted += [archive.shelf(CELLS, name) for name in unused]
        report.cells = len(unused)
    if outdated:
        used = fixed_versions.union(*(need["versions"] for need in needs))
        stale = [stored for stored in stored_sets(archive)[1] if stored.version not in used and stored.rows in listed]
        report.outdated_sets = [each.spec for each in stale]
        unwanted += [each.rows for each in stale] + _dependants(archive, {each.version for each in stale})
    for shelf in unwanted:
        report.freed_bytes += shelf.size()
        if not dry_run:
            shelf.clear()

    for rows, segments in listed.items():
        if rows not in unwanted:
            _compact(rows, segments, keys, report)
    _remove_leftovers(archive, report, dry_run=dry_run)
    return report


def _in_snapshots(archive: Archive) -> tuple[set[str], set[str]]:
    """Return the row keys and the feature versions that the snapshots need."""
    keys: set[str] = set()
    versions: set[str] = set()
    for name in archive.names(SNAPSHOTS):
        record = archive.shelf(SNAPSHOTS, name).get("about")
        if record:
            versions.update(record["about"]["versions"])
            for dataset in records.all_recorded(archive.at(name)):
                keys |= every_row_key(archive, dataset.before_review())
    return keys, versions


def _remove_leftovers(archive: Archive, report: Collection, *, dry_run: bool) -> None:
    """Delete abandoned drafts and segments that were set aside, and count them in `report`."""
    for path in archive.leftovers():
        report.leftovers += 1
        report.freed_bytes += path.stat().st_size
        if not dry_run:
            path.unlink(missing_ok=True)


def _tried(rows: RowSet) -> set[str]:
    """Return the keys that have a row or a recorded failure."""
    index = rows.index()
    return index.keys | index.failures.keys()


def _augmentations(originals: set[str], stored: set[str], *, spared: set[str]) -> set[str]:
    """Return the `stored` keys that are augmentations of `originals`.

    Hashing is slow, so the search ends once all the remaining keys are `spared`.
    """
    augmentations: set[str] = set()
    number = last_stored = 0
    while stored - spared - augmentations and number < last_stored + _LONGEST_GAP:
        number += 1
        keys = stored.intersection(augmentation_key(key, number) for key in originals)
        if keys:
            augmentations |= keys
            last_stored = number
    return augmentations


def _dependants(archive: Archive, versions: set[str]) -> list[Shelf]:
    """Return the codebooks and specs that depend on these versions."""
    books = [archive.rows(CODEBOOKS, name) for name in archive.names(CODEBOOKS)]
    specs = [archive.shelf(SPECS, name) for name in archive.names(SPECS)]
    dependent: list[Shelf] = [book for book in books if book.about().get("version") in versions]
    return dependent + [spec for spec in specs if (spec.get() or {}).get("version") in versions]


def _compact(rows: RowSet, segments: list[Path], keep: set[str], report: Collection) -> None:
    """Merge a set's segments and drop the rows not in `keep`, if that gains anything. Count it in `report`."""
    stored = rows.index().keys
    before = rows.size()
    unused = len(stored - keep)
    if not unused and len(segments) <= rows.fewest_segments():
        return
    report.rows += unused
    report.merged_segments += len(segments)
    if report.dry_run:
        report.freed_bytes += before * unused // max(1, len(stored))
    else:
        rows.compact(segments, keep)
        report.freed_bytes += max(0, before - rows.size())
