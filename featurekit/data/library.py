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
    """The dataset as it was last saved."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise SpecError(f"'{name}' cannot name a dataset; use up to 64 letters, digits, '_', '-' and '.'")
    record = archive.shelf(KIND, name).get()
    return Dataset.from_record(record) if record else None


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


def current(
    archive: Archive, name: str | None, jobs: int | None = None, *, save: bool = False, progress: bool = False
) -> Dataset:
    """The dataset as its folder is now, so that no changed file or label goes unnoticed.

    Where the images are out of reach, as in a store copied to another machine, the record stands.
    """
    names = require_names(archive)
    name = name or (names[0] if len(names) == 1 else MAIN)
    previous = recorded(archive, name)
    if previous is None:
        raise registry.unknown("dataset", name, names)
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
    dataset = build(archive, name, found, previous, jobs, progress=progress)
    if save:
        archive.shelf(KIND, name).put(dataset.to_record())
    elif dataset.keys == previous.keys:  # the files were only touched or copied: spare the next load reading them all
        with suppress(StoreError):
            archive.shelf(KIND, name).put(dataset.to_record())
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
    if name is None:
        homes = (dataset.name for dataset in all_recorded(archive) if _is_home(dataset, root))
        name = MAIN if replacing else next(homes, MAIN)
    previous = recorded(archive, name)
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
    dataset = build(archive, name, found, previous, jobs, progress=progress)
    archive.shelf(KIND, name).put(dataset.to_record())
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
