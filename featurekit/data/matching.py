"""Find the image that each row of a table names."""

from collections import defaultdict
from collections.abc import Sequence

from .folders import split_suffix
from .text import fold, tidy


def _parts(path: str) -> tuple[tuple[str, ...], str, str]:
    """Folders, stem and suffix, for either kind of slash."""
    *folders, name = [part for part in path.replace("\\", "/").split("/") if part.strip(".")] or [""]
    stem, suffix = split_suffix(name)
    return tuple(map(fold, folders)), fold(stem), suffix.lower()


class FileIndex:
    """A row may leave out the suffix or the outer folders, or add folders that lie above the dataset's."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._by_stem: dict[str, list[tuple[str, tuple[str, ...], str]]] = defaultdict(list)
        for image in ids:
            folders, stem, suffix = _parts(image)
            self._by_stem[stem].append((image, folders, suffix))

    def match(self, values: Sequence[str]) -> list[list[str]]:
        """The images that each value fits: one if all is well."""
        found = [self._fitting(value, any_suffix=False) for value in values]
        named = {image for images in found for image in images}
        # A table may still say x.dcm after the files became x.png, but never of a file with a row of its own.
        return [
            images or [image for image in self._fitting(value, any_suffix=True) if image not in named]
            for value, images in zip(values, found, strict=True)
        ]

    def _fitting(self, value: str, *, any_suffix: bool) -> list[str]:
        folders, stem, suffix = _parts(value)
        merits = {}
        for image, its_folders, its_suffix in self._by_stem.get(stem, ()):
            shared = min(len(folders), len(its_folders))
            same_place = not shared or folders[-shared:] == its_folders[-shared:]
            if same_place and (any_suffix or suffix in ("", its_suffix)):
                merits[image] = (shared, folders == its_folders)
        if len(merits) < 2:
            return list(merits)
        best = max(merits.values())
        fitting = [image for image, merit in merits.items() if merit == best]
        # Names that differ only in case are told apart by the row's own spelling.
        spelt = [image for image in fitting if tidy(image).endswith(value.replace("\\", "/"))]
        return spelt or fitting
