"""Keep track of files that are not where they were recorded: moved, copied, or behind a mount that is offline."""

# ruff: noqa: PTH110, PTH112 - the tests of `Path` raise on a mount that has failed

import filecmp
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..images.decoding import image_hash
from ..migrations.content_keys import revised_key, same_file
from ..store import Archive, carried, possible_homes
from ..support.errors import ImageError
from .building import MASK_PREFIX, Scan
from .dataset import Dataset, Options
from .folders import in_name_order, is_broken_link, list_folder

_SAMPLE = 20


def is_dataset_folder(dataset: Dataset, root: Path) -> bool:
    """Return True for the dataset's folder, and for where that folder has moved."""
    if os.path.exists(dataset.root):
        return root.samefile(dataset.root)
    return _share_present(dataset, root) > 0.5


def follow_folder(dataset: Dataset, root: Path) -> Options:
    """Return the options for images that are now in `root`.

    A table or masks folder that has gone may have moved along.
    """

    def follow(old: str) -> str:
        new = carried(old, Path(dataset.root), root)
        return str(new) if not os.path.exists(old) and os.path.exists(new) else old

    return dataset.options.with_paths(follow)


def follow_project(archive: Archive, dataset: Dataset, home: Path | None) -> tuple[Dataset, list[str]]:
    """Point a dataset at the images and tables that moved with the store from `home`, and list any doubts.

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
        # No images moved with it, so this may be another file of that name, beside a store that was moved alone.
        if str(root) == dataset.root and os.path.exists(old) and not filecmp.cmp(new, old, shallow=False):
            doubts.append(f"the store has moved, so '{dataset.name}' now reads {new} instead of {old}")
        return str(new)

    options = dataset.options.with_paths(follow)
    if (str(root), options) != (dataset.root, dataset.options):
        dataset = replace(dataset, root=str(root), options=options, cache=replace(dataset.cache, snapshot=""))
    return dataset, doubts


def _infer_home(archive: Archive, dataset: Dataset) -> Path:
    """Infer where the store was, if its record does not say.

    The images show a move, and the original store shows a copy.
    """
    gone = not os.path.isdir(dataset.root)
    for path in [dataset.root, *dataset.options.paths]:
        for home in possible_homes(path, archive.root):
            if home == archive.root:
                continue
            moved = gone and _share_present(dataset, carried(dataset.root, home, archive.root)) > 0
            if moved or archive.is_copy_of(home):
                return home
    return archive.root


def _came_along(archive: Archive, dataset: Dataset, root: Path) -> bool:
    """Return True if `root` holds some of the dataset's images, even under other names."""
    if _share_present(dataset, root):
        return True
    with suppress(OSError, ImageError):
        names = list(list_folder(root).images) if _may_search(archive, root) else []
        keys = set(map(revised_key, dataset.keys))
        return any(revised_key(image_hash(root / names[row])) in keys for row in _sample(names))
    return False


def _may_search(archive: Archive, root: Path) -> bool:
    """Return False for the folders above the store, which may hold anything."""
    return os.path.isdir(root) and not archive.root.is_relative_to(root)


def _share_present(dataset: Dataset, root: Path) -> float:
    """Return the share of the dataset's images that `root` holds under the same names, from a sample."""
    rows = _sample(dataset.ids)
    present = 0
    for row in rows:
        with suppress(ImageError):
            present += same_file(dataset.keys[row], image_hash(root / dataset.ids[row]))
    return present / len(rows)


def _sample(names: Sequence[str]) -> range:
    """Return about `_SAMPLE` evenly spaced positions among some names."""
    return range(0, len(names), max(1, len(names) // _SAMPLE))


def keep_offline(files: Scan, stamps: Mapping[str, tuple[str, str]], recorded_ns: int) -> tuple[Scan, list[Path]]:
    """Return the scan with the recorded files that are out of reach put back, and the places that are offline."""
    images = {path: mark for path, (mark, _) in stamps.items() if not path.startswith(MASK_PREFIX)}
    masks = {path.removeprefix(MASK_PREFIX): mark for path, (mark, _) in stamps.items() if path.startswith(MASK_PREFIX)}
    places: set[Path] = set()

    @cache
    def obstacle(path: Path) -> Path | None:
        if is_broken_link(path):
            return path
        if not path.exists():
            return obstacle(path.parent) if path != path.parent else None
        # A mount point shows as an empty folder, and deleting the files would have changed it since the record.
        is_empty = path.is_dir() and not any(path.glob("[!.]*"))
        return path if is_empty and (path.is_symlink() or path.stat().st_mtime_ns < recorded_ns) else None

    def restored(root: Path, listed: dict[str, str], recorded: dict[str, str]) -> dict[str, str]:
        hidden = {}
        for path, mark in recorded.items():
            if listed.get(path) != mark and (place := obstacle(root / path)):
                hidden[path] = mark
                places.add(place)
        return in_name_order(listed | hidden) if hidden else listed

    images = restored(files.root, files.images, images)
    masks = restored(Path(files.options.masks or files.root), files.masks, masks)
    if not places:
        return files, []
    others = [path for path in files.others if files.root / path not in places]
    return replace(files, images=images, masks=masks, others=others), sorted(places)
