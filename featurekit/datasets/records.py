"""Keep the named datasets of a store, and keep them true to their folders.

A file's stamp is its size and times, which show a change without reading it. A companion is an extraction that takes
the pixels of each new image as it is first read.
"""

import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..migrations.content_keys import same_file
from ..store import HOME, Archive, StoreError
from ..support.display import counted
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError, unknown
from ..support.suffixes import not_a_folder
from ..support.text import some
from .building import Scan, build, scan
from .checking import known_kinds, store_corrected
from .correcting import reviewed
from .correction_log import read_log
from .dataset import MAIN, Dataset, Options
from .folders import is_broken_link
from .relocation import follow_folder, follow_project, is_dataset_folder, keep_offline
from .scanning import Companion, survey, surveyed_keys

KIND = "datasets"


def recorded(archive: Archive, name: str, *, warn: bool = False) -> Dataset | None:
    """Return the dataset as it was last saved, at the place that it has moved to with the store.

    Its stamps may be left out, since only a rebuild needs them.
    """
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise SpecError(f"'{name}' is not a valid name for a dataset; use up to 64 letters, digits, '_', '-' and '.'")
    record = archive.shelf(KIND, name).get("dataset", HOME)
    if not record:
        return None
    dataset, doubts = follow_project(archive, Dataset.from_record(record), record[HOME])
    if warn:
        for doubt in doubts:
            _warn(archive, doubt)
    return dataset


def _save(archive: Archive, dataset: Dataset) -> None:
    """Save a dataset. Its stamps are a separate part of the record, since most commands do not need them."""
    record = replace(dataset, cache=replace(dataset.cache, stamps={})).to_record()
    archive.shelf(KIND, dataset.name).put(record | {"stamps": dataset.cache.stamps})


def _update(archive: Archive, previous: Dataset, dataset: Dataset) -> None:
    """Save it, unless an `add` has meanwhile given its name another folder or other options."""
    with archive.changing_record():
        now = recorded(archive, previous.name)
        if now and (now.root, now.options) == (previous.root, previous.options):
            _save(archive, dataset)


def _save_first(archive: Archive, dataset: Dataset) -> None:
    """Save it if its name is still free, and the disk has room."""
    with suppress(StoreError), archive.changing_record():
        if recorded(archive, dataset.name) is None:
            _save(archive, dataset)


def _note_home(archive: Archive, name: str) -> None:
    """Save a dataset again if the store has moved, so that a later move can be followed.

    Every saved record notes where the store is, as its `HOME`.
    """
    if archive.shelf(KIND, name).get(HOME) != {HOME: archive.root}:
        with suppress(StoreError), archive.changing_record():
            dataset = recorded(archive, name)
            if dataset:
                _save(archive, _with_stamps(archive, dataset))


def _with_stamps(archive: Archive, dataset: Dataset) -> Dataset:
    record = archive.shelf(KIND, dataset.name).get() or {}
    stamps = record.get("stamps", dataset.cache.stamps)
    return replace(dataset, cache=replace(dataset.cache, stamps=stamps))


def _warn(archive: Archive, message: str) -> None:
    """Warn once for each command, however often it looks at the dataset."""
    if archive.is_first(message):
        warnings.warn(message, FeaturekitWarning, stacklevel=2)


def dataset_names(archive: Archive) -> list[str]:
    """Return the names of the datasets, with `main` first."""
    return sorted(archive.names(KIND), key=lambda name: name != MAIN)


def all_recorded(archive: Archive) -> list[Dataset]:
    return [dataset for name in dataset_names(archive) if (dataset := recorded(archive, name))]


def require_names(archive: Archive) -> list[str]:
    """Return the names of the datasets, or raise an error if there are none."""
    names = dataset_names(archive)
    if not names:
        state = "holds no dataset" if archive.exists() else "is not a store"
        raise FeaturekitError(f"{archive.root} {state}; run `featurekit add FOLDER`, or give another --store")
    return names


def require(archive: Archive, name: str | None) -> Dataset:
    """Return the record of the named dataset, or else of the default one."""
    names = require_names(archive)
    name = name or (names[0] if len(names) == 1 else MAIN)
    dataset = recorded(archive, name, warn=True)
    if dataset is None:
        raise unknown("dataset", name, names)
    return dataset


def current(
    archive: Archive,
    name: str | None,
    jobs: int | None = None,
    *,
    save: bool = False,
    progress: bool = False,
    companion: Companion | None = None,
) -> Dataset:
    """Return the dataset as its folder is now, so that no changed file or label goes unnoticed."""
    with archive.in_use():
        dataset = refresh(archive, require(archive, name), jobs, save=save, progress=progress, companion=companion)
        with suppress(StoreError):  # a read-only store still serves whatever needs no thumbnail
            restore_surveys(archive, dataset, jobs, progress=progress, companion=companion)
        return dataset


def restore_surveys(
    archive: Archive,
    dataset: Dataset,
    jobs: int | None = None,
    *,
    progress: bool = False,
    companion: Companion | None = None,
) -> None:
    """Make again the thumbnails and headers that the store has lost, of the images that are in reach."""
    stored = surveyed_keys(archive)
    lost = {image: key for image, key in zip(dataset.ids, dataset.keys, strict=True) if key not in stored}
    if lost:
        root = Path(dataset.root)
        kinds = known_kinds(dataset.options, dataset)
        found, _ = survey(archive, root, list(lost), {}, jobs, kinds=kinds, progress=progress, companion=companion)
        store_corrected(archive, {lost[image]: key for image, key in found.items() if same_file(key, lost[image])})


def refresh(
    archive: Archive,
    previous: Dataset,
    jobs: int | None = None,
    *,
    save: bool = False,
    progress: bool = False,
    companion: Companion | None = None,
) -> Dataset:
    """Return a recorded dataset as its files are now, with the corrections that reviewers made."""
    if archive.snapshot:  # it fixes the dataset, whatever has become of the files
        return previous
    return _corrected(archive, _as_read(archive, previous, jobs, save=save, progress=progress, companion=companion))


def _corrected(archive: Archive, dataset: Dataset) -> Dataset:
    """Apply the log of corrections, and warn of any that the table now contradicts. A record never holds them."""
    dataset = reviewed(dataset, read_log(archive))
    if dataset.review and dataset.review.conflicts:
        examples = some((f"{image}: {why}" for image, why in dataset.review.conflicts.items()), 2)
        images = counted(len(dataset.review.conflicts), "reviewed image")
        _warn(
            archive,
            f"in '{dataset.name}', the label has changed for {images} ({examples}); "
            "review them again, or undo their corrections with `featurekit corrections --undo`",
        )
    return dataset


def _as_read(
    archive: Archive, previous: Dataset, jobs: int | None, *, save: bool, progress: bool, companion: Companion | None
) -> Dataset:
    """Build a dataset again if its files have changed. If they are out of reach, warn and return `previous`."""
    files = _rescan(archive, previous)
    if isinstance(files, str):
        _warn(
            archive,
            f"{files} cannot be reached, so '{previous.name}' is used as it was last recorded; if the files have "
            "moved, run `featurekit add` on their new location",
        )
        return previous
    if files.snapshot == previous.cache.snapshot and not (save and previous.unreadable):
        if save:
            _note_home(archive, previous.name)
        return previous
    with archive.in_use():
        dataset = _rebuild(archive, files, previous, jobs, replacing=False, progress=progress, companion=companion)
        if save:
            _update(archive, previous, dataset)
        elif dataset.keys == previous.keys and dataset.cache.snapshot != previous.cache.snapshot:
            with suppress(StoreError):  # the files were only touched or copied: spare the next load reading them all
                _update(archive, previous, dataset)
    return dataset


def _rescan(archive: Archive, dataset: Dataset) -> Scan | str:
    """Scan the dataset's files again, or name the folder or table that is out of reach."""
    for path in [dataset.root, *dataset.options.paths]:
        if not os.path.exists(path):  # noqa: PTH110
            return path
    try:
        files = scan(archive, dataset.name, Path(dataset.root), dataset.options, dataset)
    except OSError as error:
        return f"{error.filename or dataset.root} ({error.strerror})"
    if not files.images:
        return f"every image of {dataset.root}"
    return f"every mask of {dataset.options.masks}" if dataset.options.masks and not files.masks else files


def _rebuild(
    archive: Archive,
    files: Scan,
    previous: Dataset | None,
    jobs: int | None,
    *,
    replacing: bool,
    progress: bool,
    companion: Companion | None,
) -> Dataset:
    """Build the dataset. Recorded files that are out of reach stay in it, unless it is being replaced."""
    name = files.name
    if previous:
        previous = _with_stamps(archive, previous)
    if previous and not replacing:
        files, offline = keep_offline(files, previous.cache.stamps, archive.shelf(KIND, name).written_ns())
        if offline:
            _warn(
                archive,
                f"'{name}' keeps its recorded files in {some(map(str, offline), 2)}, which cannot be reached; connect "
                "it again or, if the files no longer exist, delete that link or empty folder",
            )
    broken = [path for path in files.others if is_broken_link(files.root / path)]
    if broken:
        _warn(
            archive, f"'{name}' may be missing some images, because of a broken link in {files.root}: {some(broken, 3)}"
        )
    return build(
        archive, files, previous, jobs, progress=progress, keep=partial(_save_first, archive), companion=companion
    )


def add(
    archive: Archive,
    folder: Path,
    name: str | None,
    given: dict[str, Any],
    jobs: int | None,
    *,
    replacing: bool = False,
    progress: bool = False,
    companion: Companion | None = None,
) -> Dataset:
    """Add a folder, or bring it up to date. `given` options override those that it had.

    `companion` is given the pixels of each new image as the survey decodes it.
    """
    root = folder.expanduser().resolve()
    if not root.is_dir():
        raise FeaturekitError(not_a_folder(folder))

    def dataset_to_update(name: str) -> Dataset | None:
        dataset = recorded(archive, name, warn=not replacing)
        if dataset and not replacing and not is_dataset_folder(dataset, root):
            raise FeaturekitError(
                f"the dataset '{name}' already uses the folder {dataset.root}; run `featurekit add {folder}` with "
                "--name OTHER, or with --replace"
            )
        return dataset

    with archive.in_use():
        if name is None:
            known = [] if replacing else all_recorded(archive)
            name = next((dataset.name for dataset in known if is_dataset_folder(dataset, root)), MAIN)
        previous = dataset_to_update(name)
        options = follow_folder(previous, root) if previous and not replacing else Options()
        files = scan(archive, name, root, replace(options, **given), previous)
        if (
            previous
            and previous.root == str(root)
            and previous.cache.snapshot == files.snapshot
            and not previous.unreadable
        ):
            restore_surveys(archive, previous, jobs, progress=progress, companion=companion)
            _note_home(archive, name)
            return _corrected(archive, previous)
        dataset = _rebuild(archive, files, previous, jobs, replacing=replacing, progress=progress, companion=companion)
        with archive.changing_record():
            dataset_to_update(name)  # another `add` may have taken the name meanwhile
            _save(archive, dataset)
        return _corrected(archive, dataset)


def name_for(archive: Archive, folder: Path, wanted: str) -> str:
    """Return the name of the folder's dataset, or else `wanted`, with a number if another folder has it."""
    known = list(all_recorded(archive))
    root = folder.expanduser().resolve()
    names = [wanted, *(f"{wanted}-{number + 2}" for number in range(len(known)))]
    free = next(name for name in names if name not in {dataset.name for dataset in known})
    return next((dataset.name for dataset in known if is_dataset_folder(dataset, root)), free)
