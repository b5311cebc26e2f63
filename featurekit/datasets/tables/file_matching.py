"""Find the column of a table that names the images or their folders, and each row's images, in linear time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

from ...support.errors import FeaturekitError
from ...support.text import normalise, shortened, some, squash, tidy, unpadded, words
from ..folders import split_suffix
from .column_detection import USUAL, columns_named
from .conventions import is_imagefolder_table
from .table_files import LabelTable, is_image_name, no_header

_UPLOAD = re.compile(r".*\bupload/\d+/([0-9a-f]{8}-(.+))")
"""Label Studio keeps `x.jpg` as `upload/7/a1b2c301-x.jpg`."""
_PREFIX = re.compile(r"^[^\W\d]+[-_ ]?(?=\d+$)")
_FILES = [
    *("file", "filename", "image", "filepath", "path", "imagename", "imagefile", "imagepath", "imageindex", "imageid"),
    *("img", "imgname", "imgpath", "imgid", "fname", "sopinstanceuid", "dicomid"),
]
_PERHAPS_FILES = ["name", "id", "patientid"]
_FOLDERS = ["folder", "directory", "dir", "studyid", "study", "studyinstanceuid", "accession", "accessionnumber"]
USUAL_NAMES = [*_FILES, *_PERHAPS_FILES, *_FOLDERS]
_SAMPLE = 200

Matches = list[list[str]]


class NoMatchError(FeaturekitError):
    """A table names none of the images."""


def _parts(path: str) -> list[str]:
    """Return the folders and the stem, for either kind of slash."""
    *folders, name = [part for part in path.replace("\\", "/").split("/") if part.strip(".")] or [""]
    return [*map(normalise, folders), normalise(split_suffix(name)[0])]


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
        *folders, stem = _parts(path)
        return "/".join([*folders, self._loosen(stem)])

    def _places(self, key: str) -> Iterator[Sequence[str]]:
        """Yield the paths that could fit, best first: the same path, one that ends in it, then ever shorter ends."""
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
        """Return the paths that fit `value` best."""
        suffix = "" if any_suffix else split_suffix(value)[1].lower()
        for place in self._places(self._key(value)):
            paths = [path for path in place if path.lower().endswith(suffix)]
            if len(paths) > 1:  # names that differ only in case are told apart by the row's own spelling
                return [path for path in paths if tidy(path).endswith(value.replace("\\", "/"))] or paths
            if paths:
                return paths
        return []


class FileIndex:
    """Finds images by name. A row may leave out the suffix or the outer folders, or add outer folders."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        self._files = _Paths(ids)

    def match(self, values: Sequence[str]) -> list[list[str]]:
        """Return the images that each value fits. There should be exactly one."""
        matches = {value: self._files.fitting(value, any_suffix=False) for value in dict.fromkeys(values)}
        named = {image for images in matches.values() for image in images}
        # A looser reading never takes a file that has a row of its own.
        for value in [value for value, images in matches.items() if not images]:
            readings = ([image for image in images if image not in named] for images in self._loosely(value))
            matches[value] = next(filter(None, readings), [])
        return [matches[value] for value in values]

    def _loosely(self, value: str) -> Iterator[list[str]]:
        """Yield the images that a value fits under ever looser readings of it."""
        yield self._files.fitting(value)  # the table may still say x.dcm after the files became x.png
        upload = _UPLOAD.fullmatch(unquote(value))
        if upload:
            yield from map(self._files.fitting, upload.groups())
        if _parts(value)[-1].isdecimal():
            yield self._unpadded.fitting(value)

    def match_folders(self, values: Sequence[str]) -> list[list[str]]:
        """Return the folders that each value fits. `50000001` fits `s50000001`, as in MIMIC-CXR."""
        exact, numbered = self._folders
        matches = {
            value: exact.fitting(value) or (numbered.fitting(value) if normalise(value).isdecimal() else [])
            for value in set(values)
        }
        return [matches[value] for value in values]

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


def _holds_file_names(values: list[str]) -> bool:
    sample = list(filter(None, values[:_SAMPLE]))
    return sum(map(is_image_name, sample)) > len(sample) / 2


def file_columns(table: LabelTable) -> list[str]:
    """Return the columns that are plainly about files, by their names or their values."""
    plain = [name for name, values in table.columns.items() if _holds_file_names(values) and "mask" not in squash(name)]
    return list(dict.fromkeys([*columns_named(_FILES, table.columns), *plain]))


def is_prose(table: LabelTable, column: str, index: FileIndex) -> bool:
    """Return True for a column of phrases that name no image, such as the `image` column of Indiana's reports."""
    values = table.columns[column]
    sample = list(filter(None, values[:_SAMPLE]))
    has_phrases = 2 * sum(" " in value for value in sample) >= len(sample) and not _holds_file_names(values)
    return has_phrases and not any(index.match(values)) and not any(index.match_folders(values))


def _quoted(table: LabelTable, column: str, most: int) -> str:
    return some(map(shortened, table.columns[column]), most)


def _is_counter(table: LabelTable, column: str) -> bool:
    """Return True for numbers such as a labelling tool gives its tasks, which fit files like `1.jpg` by chance."""
    numbers = all(normalise(value).isdecimal() for value in table.columns[column][:_SAMPLE] if value)
    return numbers and squash(column).endswith(("id", "index"))


def locate(table: LabelTable, index: FileIndex, given: str | None) -> tuple[str, Matches]:
    """Return the column that names the images, and the images of each row."""
    candidates = (
        [given] if given else list(dict.fromkeys([*file_columns(table), *columns_named(_PERHAPS_FILES, table.columns)]))
    )
    if not candidates and "".join(table.columns).isdecimal():  # a table without a header
        candidates = [max(table.columns, key=lambda name: len(set(chain(*index.match(table.columns[name])))))]
    if table.folder and is_imagefolder_table(table) and (own := index.contents.get(table.folder[:-1])):
        index = FileIndex(own)  # a row whose file is missing must not label another split's namesake
    matches = {column: index.match(table.columns[column]) for column in candidates}
    if any(map(any, matches.values())):
        column = _best(table, matches)
        return column, _unambiguous(table, column, matches[column])

    if not any(_holds_file_names(table.columns[column]) for column in candidates):
        others = [] if given else columns_named([*_FOLDERS, *USUAL["patient"]], table.columns)
        counters = [name for name in candidates if not given and words(name) == ["id"] and _is_counter(table, name)]
        usable = [name for name in [*candidates, *others] if name not in counters]
        folders = {column: index.match_folders(table.columns[column]) for column in usable}
        if any(map(any, folders.values())):
            # A study's folder says more than its patient's.
            column = max(folders, key=lambda name: len({fits[0] for fits in folders[name] if len(fits) == 1}))
            fits = _unambiguous(table, column, folders[column])
            return column, [index.contents[folder[0]] if folder else [] for folder in fits]

    if not candidates and any(index.match(list(table.columns))):
        raise no_header(table.path, [list(table.columns), *zip(*table.columns.values(), strict=True)])
    sample = ""
    if candidates:
        sample = f"column '{candidates[0]}' has {_quoted(table, candidates[0], 2) or 'no rows'}; "
    raise NoMatchError(
        f"{table.path} names none of the images ({sample}the folder has {some(index.ids, 2)}); "
        f"check the folder, or give --file-column, one of {some(map(shortened, table.columns), 12)}"
    )


def _best(table: LabelTable, matches: dict[str, Matches]) -> str:
    """Return the column that names the most images, unless another casts doubt on it."""
    counts = {name: sum(map(bool, rows)) for name, rows in matches.items()}
    best = max(counts, key=lambda name: (counts[name], not _is_counter(table, name)))
    counter = _is_counter(table, best)
    for other, rows in matches.items():
        differs = any(ours and theirs and ours != theirs for ours, theirs in zip(matches[best], rows, strict=True))
        usual = squash(other) in _FILES and not _is_counter(table, other)
        if counter and (usual or _holds_file_names(table.columns[other])):
            doubt = differs or not counts[other]
        else:
            doubt = differs and counts[other] == counts[best] and (usual or squash(best) not in _FILES)
        if doubt:
            raise FeaturekitError(
                f"{table.path}: '{best}' ({_quoted(table, best, 1)}) and '{other}' "
                f"({_quoted(table, other, 1)}) name different images; choose with --file-column"
            )
    return best


def _unambiguous(table: LabelTable, column: str, matches: Matches) -> Matches:
    """Return the matches. A row that fits several files must name one of them from the table's own folder."""
    settled = []
    for line, value, paths in zip(table.lines, table.columns[column], matches, strict=True):
        if len(paths) > 1:
            beside = [path for path in paths if _parts(path) == _parts(table.folder + value)]
            if len(beside) != 1:
                raise FeaturekitError(
                    f"{table.path}, line {line}: '{value}' matches several files: {some(paths, 3)}; give its folder "
                    "and file extension too"
                )
            paths = beside
        settled.append(paths)
    return settled
