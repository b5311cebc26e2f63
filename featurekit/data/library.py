"""The named datasets of a store, and keeping them true to their folders."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import FeaturekitError, SpecError
from ..hashing import file_key
from ..store import Archive, StoreError
from .building import build, scan
from .dataset import MAIN, Dataset, Options

KIND = "datasets"
_MOVE_SAMPLE = 20


def recorded(archive: Archive, name: str) -> Dataset | None:
    """The dataset as it was last saved. Its stamps may be left out, since only a rebuild needs them."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise SpecError(f"'{name}' cannot name a dataset; use up to 64 letters, digits, '_', '-' and '.'")
    record = archive.shelf(KIND, name).get("dataset")
    return Dataset.from_record(record) if record else None


def _save(archive: Archive, dataset: Dataset) -> None:
    archive.shelf(KIND, dataset.name).put(replace(dataset, stamps={}).to_record() | {"stamps": dataset.stamps})


def _with_stamps(archive: Archive, dataset: Dataset) -> Dataset:
    record = archive.shelf(KIND, dataset.name).get() or {}
    return replace(dataset, stamps=record.get("stamps", dataset.stamps))


def dataset_names(archive: Archive) -> list[str]:
    """With `main` first."""
    return sorted(archive.names(KIND), key=lambda name: name != MAIN)


def all_recorded(archive: Archive) -> list[Dataset]:
    return [dataset for name in dataset_names(archive) if (dataset := recorded(archive, name))]


def require_names(archive: Archive) -> list[str]:
    if not (names := dataset_names(archive)):
        state = "holds no dataset" if archive.exists() else "is not a store"
        raise FeaturekitError(f"{archive.root} {state}; run `featurekit add FOLDER`, or give another --store")
    return names


def require(archive: Archive, name: str | None) -> Dataset:
    """The record of the named dataset, or else of the default one."""
    names = require_names(archive)
    name = name or (names[0] if len(names) == 1 else MAIN)
    if (dataset := recorded(archive, name)) is None:
        raise registry.unknown("dataset", name, names)
    return dataset


def current(
    archive: Archive, name: str | None, jobs: int | None = None, *, save: bool = False, progress: bool = False
) -> Dataset:
    """The dataset as its folder is now, so that no changed file or label goes unnoticed."""
    return refresh(archive, require(archive, name), jobs, save=save, progress=progress)


def refresh(
    archive: Archive, previous: Dataset, jobs: int | None = None, *, save: bool = False, progress: bool = False
) -> Dataset:
    """`previous` itself if nothing has changed, or if its images are out of reach, as in a copied store."""
    root = Path(previous.root)
    if not root.is_dir() or not Path(previous.options.masks or root).is_dir():
        return previous
    found = scan(archive, root, previous.options, previous)
    snapshot = found.snapshot
    # With its table gone, a snapshot is the start of the recorded one.
    unchanged = snapshot == previous.snapshot or (snapshot.endswith("/") and previous.snapshot.startswith(snapshot))
    worth_retrying = save and previous.unreadable and snapshot == previous.snapshot
    if not found.images or (unchanged and not worth_retrying):
        return previous
    dataset = build(archive, previous.name, found, _with_stamps(archive, previous), jobs, progress=progress)
    if save:
        _save(archive, dataset)
    elif dataset.keys == previous.keys:  # the files were only touched or copied: spare the next load reading them all
        with suppress(StoreError):
            _save(archive, dataset)
    return dataset


def add(
    archive: Archive,
    folder: Path,
    name: str | None,
    given: dict[str, Any],
    jobs: int | None,
    *,
    replacing: bool = False,
    progress: bool = False,
) -> Dataset:
    """Add a folder, or bring it up to date. `given` options override those that it had."""
    root = folder.expanduser().resolve()
    if not root.is_dir():
        raise FeaturekitError(f"{folder} is not a folder; give the folder that holds the images")
    previous = None
    if name is None and not replacing:
        previous = next((dataset for dataset in all_recorded(archive) if _is_home(dataset, root)), None)
    if name is None:
        name = previous.name if previous else MAIN
    previous = previous or recorded(archive, name)
    options = Options()
    if previous and not replacing:
        if not _is_home(previous, root):
            raise FeaturekitError(
                f"the dataset '{name}' is already {previous.root}; "
                f"run `featurekit add {folder}` with --name OTHER, or with --replace"
            )
        options = _follow_move(previous, root)
    found = scan(archive, root, replace(options, **given), previous)
    if previous and previous.root == str(root) and previous.snapshot == found.snapshot and not previous.unreadable:
        return previous
    dataset = build(archive, name, found, previous and _with_stamps(archive, previous), jobs, progress=progress)
    _save(archive, dataset)
    return dataset


def _is_home(dataset: Dataset, root: Path) -> bool:
    """True for the dataset's folder, and for where that folder has moved."""
    if Path(dataset.root).exists():
        return root.samefile(dataset.root)
    rows = range(0, len(dataset), max(1, len(dataset) // _MOVE_SAMPLE))
    found = 0
    for row in rows:
        with suppress(OSError):
            found += file_key(root / dataset.ids[row]) == dataset.keys[row]
    return found > len(rows) / 2


def _follow_move(dataset: Dataset, root: Path) -> Options:
    """A table or a masks folder that has gone may have moved along with the images."""
    moved: dict[str, Any] = {}
    for option in ("labels", "masks"):
        if (old := getattr(dataset.options, option)) and not Path(old).exists():
            new = (root / os.path.relpath(old, dataset.root)).resolve()
            moved[option] = str(new) if new.exists() else old
    return replace(dataset.options, **moved)
