"""Choose the column of a table that names the images, or the folders that hold them."""

from collections.abc import Iterable

from ..support.errors import FeaturekitError
from ..support.text import normalise, some, squash, words
from .matching import FileIndex
from .roles import USUAL
from .tables import Table, is_image_name

_FILES = [
    *("file", "filename", "image", "filepath", "path", "imagename", "imagefile", "imagepath", "imageindex", "imageid"),
    *("img", "imgname", "imgpath", "imgid", "fname", "sopinstanceuid", "dicomid"),
]
_PERHAPS_FILES = ["name", "id", "patientid"]
_FOLDERS = ["folder", "directory", "dir", "studyid", "study", "studyinstanceuid", "accession", "accessionnumber"]
USUAL_NAMES = [*_FILES, *_PERHAPS_FILES, *_FOLDERS]
_SAMPLE = 200

Matches = list[list[str]]


def _present(table: Table, names: Iterable[str]) -> list[str]:
    spelt = {squash(name): name for name in table.columns}
    return [spelt[name] for name in names if name in spelt]


def _holds_file_names(values: list[str]) -> bool:
    sample = list(filter(None, values[:_SAMPLE]))
    return sum(map(is_image_name, sample)) > len(sample) / 2


def file_columns(table: Table) -> list[str]:
    """The columns that are plainly about files, by their names or their values."""
    plain = [name for name, values in table.columns.items() if _holds_file_names(values) and "mask" not in squash(name)]
    return list(dict.fromkeys([*_present(table, _FILES), *plain]))


def _is_counter(table: Table, column: str) -> bool:
    """True for numbers such as a labelling tool gives its tasks, which fit files like `1.jpg` by chance."""
    numbers = all(normalise(value).isdecimal() for value in table.columns[column][:_SAMPLE] if value)
    return numbers and squash(column).endswith(("id", "index"))


def locate(table: Table, index: FileIndex, given: str | None) -> tuple[str, Matches]:
    """The column that names the images, and the images of each row."""
    candidates = [given] if given else list(dict.fromkeys([*file_columns(table), *_present(table, _PERHAPS_FILES)]))
    matches = {column: index.match(table.columns[column]) for column in candidates}
    if any(map(any, matches.values())):
        column = _best(table, matches)
        return column, _unambiguous(table, column, matches[column])

    if not any(_holds_file_names(table.columns[column]) for column in candidates):
        others = [] if given else _present(table, [*_FOLDERS, *USUAL["patient"]])
        fit = [
            name for name in [*candidates, *others] if given or words(name) != ["id"] or not _is_counter(table, name)
        ]
        folders = {column: index.match_folders(table.columns[column]) for column in fit}
        if any(map(any, folders.values())):
            # A study's folder says more than its patient's.
            column = max(folders, key=lambda name: len({found[0] for found in folders[name] if len(found) == 1}))
            found = _unambiguous(table, column, folders[column])
            return column, [index.contents[folder[0]] if folder else [] for folder in found]

    sample = (
        f"column '{candidates[0]}' has {some(table.columns[candidates[0]], 2) or 'no rows'}; " if candidates else ""
    )
    raise FeaturekitError(
        f"{table.path} names none of the images ({sample}the folder has {some(index.ids, 2)}); "
        f"check the folder, or give --file-column, one of {some(table.columns, 12)}"
    )


def _best(table: Table, matches: dict[str, Matches]) -> str:
    """The column that names the most images, unless another casts doubt on it."""
    counts = {name: sum(map(bool, found)) for name, found in matches.items()}
    best = max(counts, key=lambda name: (counts[name], not _is_counter(table, name)))
    counter = _is_counter(table, best)
    for other, found in matches.items():
        differs = any(ours and theirs and ours != theirs for ours, theirs in zip(matches[best], found, strict=True))
        usual = squash(other) in _FILES and not _is_counter(table, other)
        if counter and (usual or _holds_file_names(table.columns[other])):
            doubt = differs or not counts[other]
        else:
            doubt = differs and counts[other] == counts[best] and (usual or squash(best) not in _FILES)
        if doubt:
            raise FeaturekitError(
                f"{table.path}: '{best}' ({some(table.columns[best], 1)}) and '{other}' "
                f"({some(table.columns[other], 1)}) name different images; choose with --file-column"
            )
    return best


def _unambiguous(table: Table, column: str, matches: Matches) -> Matches:
    for line, value, found in zip(table.lines, table.columns[column], matches, strict=True):
        if len(found) > 1:
            raise FeaturekitError(
                f"{table.path}, line {line}: '{value}' fits {some(found, 3)}; give its folder and suffix"
            )
    return matches
