"""Follow a dataset whose folder, or whose whole project, has been moved or copied."""

# ruff: noqa: PTH110, PTH112 - the tests of `Path` raise on a mount that has failed

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..images.keys import revised_key, same_file
from ..store import Archive, carried, possible_homes
from ..support.hashing import file_key
from .dataset import Dataset, Options
from .folders import list_folder

_SAMPLE = 20


def option_paths(options: Options) -> list[str]:
    """The tables and folders that `options` name."""
    paths: list[str] = []

    def note(path: str) -> str:
        paths.append(path)
        return path

    options.with_paths(note)
    return paths


def is_dataset_folder(archive: Archive, dataset: Dataset, root: Path) -> bool:
    """True for the dataset's folder, and for where that folder has moved."""
    if os.path.exists(dataset.root):
        return root.samefile(dataset.root)
    return _share_found(archive, dataset, root) > 0.5


def follow_folder(dataset: Dataset, root: Path) -> Options:
    """A table or a masks folder that has gone may have moved along with the images."""

    def follow(old: str) -> str:
        new = carried(old, Path(dataset.root), root)
        return str(new) if not os.path.exists(old) and os.path.exists(new) else old

    return dataset.options.with_paths(follow)


def follow_project(archive: Archive, dataset: Dataset, home: Path | None) -> tuple[Dataset, list[str]]:
    """The dataset with the images and tables that came along with the store from `home`, and any doubts about that.

    Whatever did not come along is still read where it was.
    """
    home = home or _infer_home(archive, dataset)
    if home == archive.root:
        return dataset, []
    doubts = []
    root = carried(dataset.root, home, archive.root)
    if str(root) != dataset.root and not _came_along(archive, dataset, root):
        if _may_search(archive, root) and os.path.isdir(dataset.root):
            doubts.append(
                f"'{dataset.name}' still reads {dataset.root}, since {root} holds other images; "
                f"to read those, run `featurekit add {root} --name {dataset.name} --replace`"
            )
        root = Path(dataset.root)

    def follow(old: str) -> str:
        new = carried(old, home, archive.root)
        if str(new) == old or not os.path.exists(new):
            return old
        # With no images to vouch for it, this may be a namesake beside a store that was moved alone.
        if str(root) == dataset.root and os.path.exists(old) and not _same_file(new, Path(old)):
            doubts.append(f"the store has moved, so '{dataset.name}' now reads {new} in place of {old}")
        return str(new)

    options = dataset.options.with_paths(follow)
    if (str(root), options) != (dataset.root, dataset.options):
        dataset = replace(dataset, root=str(root), options=options, snapshot="")
    return dataset, doubts


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and file_key(first) == file_key(second)


def _infer_home(archive: Archive, dataset: Dataset) -> Path:
    """For a record that gives no home. A move shows in the images, and a copy in the store that it was made from."""
    gone = not os.path.isdir(dataset.root)
    for path in [dataset.root, *option_paths(dataset.options)]:
        for home in possible_homes(path, archive.root):
            if home == archive.root:
                continue
            moved = gone and _share_found(archive, dataset, carried(dataset.root, home, archive.root)) > 0
            if moved or archive.is_copy_of(home):
                return home
    return archive.root


def _came_along(archive: Archive, dataset: Dataset, root: Path) -> bool:
    """True if `root` holds some of the dataset's images, even under other names."""
    if _share_found(archive, dataset, root):
        return True
    with suppress(OSError):
        names, keys = (
            list(list_folder(root).images if _may_search(archive, root) else ()),
            set(map(revised_key, dataset.keys)),
        )
        return any(revised_key(file_key(root / names[row])) in keys for row in _sample(names))
    return False


def _may_search(archive: Archive, root: Path) -> bool:
    """A store always has folders above it, and they may hold anything."""
    return os.path.isdir(root) and not archive.root.is_relative_to(root)


def _share_found(archive: Archive, dataset: Dataset, root: Path) -> float:
    """The share of the dataset's images that `root` holds under the same names, from a sample."""
    rows = _sample(dataset.ids)
    found = 0
    for row in rows:
        with suppress(OSError):
            found += same_file(dataset.keys[row], file_key(root / dataset.ids[row]))
    return found / len(rows)


def _sample(names: Sequence[str]) -> range:
    return range(0, len(names), max(1, len(names) // _SAMPLE))
