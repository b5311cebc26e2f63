"""Tell files that are out of reach, behind a link or a mount that is offline, from files that were deleted."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from .building import Scan
from .folders import in_name_order, is_broken_link

_MASK = "mask:"


def keep_offline(found: Scan, stamps: Mapping[str, tuple[str, str]], recorded_ns: int) -> tuple[Scan, list[Path]]:
    """The scan with the recorded files that are out of reach put back, and the places that are offline."""
    images = {path: mark for path, (mark, _) in stamps.items() if not path.startswith(_MASK)}
    masks = {path.removeprefix(_MASK): mark for path, (mark, _) in stamps.items() if path.startswith(_MASK)}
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

    images = restored(found.root, found.images, images)
    masks = restored(Path(found.options.masks or found.root), found.masks, masks)
    if not places:
        return found, []
    others = [path for path in found.others if found.root / path not in places]
    return replace(found, images=images, masks=masks, others=others), sorted(places)
