"""Find the image, or the folder of images, that each row of a table names, in time that grows in step with both."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from ..support.text import normalise, tidy, unpadded
from .folders import split_suffix

_UPLOAD = re.compile(r".*\bupload/\d+/([0-9a-f]{8}-(.+))")
"""Label Studio keeps `x.jpg` as `upload/7/a1b2c301-x.jpg`."""
_PREFIX = re.compile(r"^[^\W\d]+[-_ ]?(?=\d+$)")


def _parts(path: str) -> tuple[list[str], str]:
    """The folders and the stem, and the suffix, for either kind of slash."""
    *folders, name = [part for part in path.replace("\\", "/").split("/") if part.strip(".")] or [""]
    stem, suffix = split_suffix(name)
    return [*map(normalise, folders), normalise(stem)], suffix.lower()


class _Paths:
    """Paths, by their last few parts. `loosen` makes equal the stems that are to match."""

    def __init__(self, paths: Sequence[str], loosen: Callable[[str], str] = str) -> None:
        self._paths, self._loosen = paths, loosen
        self._keys = [self._key(path) for path in paths]
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._tails: dict[int, dict[str, list[str]]] = {}
        for path, key in zip(paths, self._keys, strict=True):
            self._whole[key].append(path)

    def _key(self, path: str) -> str:
        *folders, stem = _parts(path)[0]
        return "/".join([*folders, self._loosen(stem)])

    def _places(self, key: str) -> Iterator[Sequence[str]]:
        """The best fits first: the same path, a longer one that ends in it, then ever shorter ends of it."""
        yield self._whole.get(key, ())
        length = key.count("/") + 1
        if length not in self._tails:
            self._tails[length] = defaultdict(list)
            for path, whole in zip(self._paths, self._keys, strict=True):
                if whole.count("/") >= length:
                    self._tails[length]["/".join(whole.split("/")[-length:])].append(path)
        yield self._tails[length].get(key, ())
        while key := key.partition("/")[2]:
            yield self._whole.get(key, ())

    def fitting(self, value: str, *, any_suffix: bool = True) -> list[str]:
        suffix = "" if any_suffix else split_suffix(value)[1].lower()
        for place in self._places(self._key(value)):
            found = [path for path in place if path.lower().endswith(suffix)]
            if len(found) > 1:  # names that differ only in case are told apart by the row's own spelling
                return [path for path in found if tidy(path).endswith(value.replace("\\", "/"))] or found
            if found:
                return found
        return []


class FileIndex:
    """A row may leave out the suffix or the outer folders, or add folders that lie above the dataset's."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        self._files = _Paths(ids)

    def match(self, values: Sequence[str]) -> list[list[str]]:
        """The images that each value fits: one if all is well."""
        found = {value: self._files.fitting(value, any_suffix=False) for value in dict.fromkeys(values)}
        named = {image for images in found.values() for image in images}
        # A looser reading never takes a file that has a row of its own.
        for value in [value for value, images in found.items() if not images]:
            readings = ([image for image in images if image not in named] for images in self._loosely(value))
            found[value] = next(filter(None, readings), [])
        return [found[value] for value in values]

    def _loosely(self, value: str) -> Iterator[list[str]]:
        yield self._files.fitting(value)  # the table may still say x.dcm after the files became x.png
        if upload := _UPLOAD.fullmatch(unquote(value)):
            yield from map(self._files.fitting, upload.groups())
        if _parts(value)[0][-1].isdecimal():
            yield self._unpadded.fitting(value)

    def match_folders(self, values: Sequence[str]) -> list[list[str]]:
        """The folders that each value fits. `50000001` fits `s50000001`, as in MIMIC-CXR."""
        exact, numbered = self._folders
        found = {
            value: exact.fitting(value) or (numbered.fitting(value) if normalise(value).isdecimal() else [])
            for value in set(values)
        }
        return [found[value] for value in values]

    @cached_property
    def contents(self) -> dict[str, list[str]]:
        """The images in each folder, however deep."""
        contents = defaultdict(list)
        for image in self.ids:
            folder = image
            while folder := folder.rpartition("/")[0]:
                contents[folder].append(image)
        return contents

    @cached_property
    def _unpadded(self) -> _Paths:
        return _Paths(self.ids, unpadded)

    @cached_property
    def _folders(self) -> tuple[_Paths, _Paths]:
        folders = list(self.contents)
        return _Paths(folders), _Paths(folders, lambda name: unpadded(_PREFIX.sub("", name)))
