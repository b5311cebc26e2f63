"""Choose the column of a table that gives the label, the patient, the source or the split."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ...support.errors import FeaturekitError
from ...support.text import find_name, label_form, missing_among, normalise, some, squash, words
from ..folders import SPLITS
from .privacy import is_identifying

ROLES = ("label", "patient", "source", "split")
FOLDERS = "folders"
"""As the name of the label's or the split's column: take it from the folders, whatever the table holds."""
_PEOPLE = ("patient", "subject", "pat", "pt", "subj", "participant", "person", "individual", "case")
_NUMBERS = ("id", "number", "no", "num", "nr", "code", "uid", "identifier", "key")
_PATIENTS = (
    "patientid patient subjectid subject pid patientnumber patientno participantid personid mrn "
    + " ".join(person + number for person in _PEOPLE for number in _NUMBERS)
    + " idpatient participant medicalrecordnumber patientmrn anonid anonpatientid anonymizedpatientid"
)
_LABELS = (
    "label labels class classname finding findings findinglabels findinglabel diagnosis target category encodedpixels"
)
USUAL = {
    role: list(dict.fromkeys(names.split()))
    for role, names in {
        "label": _LABELS,
        "patient": _PATIENTS,
        "source": "source site hospital institution collection dataset origin",
        "split": "split subset partition set",
    }.items()
}
_NO_LABEL = re.compile(
    r"(age|sex|gender|view|projection|position|modality|date|time|year|offset|width|height|size|weight|spacing|rows"
    r"|columns|manufacturer|scanner|device|site|hospital|location|country|url|doi|licen[cs]e|repo|note|comment|id|uid"
    r"|mask|visit|fold|format|mode)s?"
)
_SEXES_AND_VIEWS = {"m", "f", "male", "female", "pa", "ap", "frontal", "lateral"}
_PART = re.compile(r"(images?|imgs?|files?|batch|part|chunk|shard|archive|folder|patient|subject|sub|p|s|study)\d+")

Columns = Mapping[str, Sequence[str]]


def columns_named(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Return the columns that spell one of the squashed `names`, in the order of those."""
    spelt = {squash(column): column for column in columns}
    return [spelt[name] for name in names if name in spelt]


def require_column(name: str, columns: Collection[str], table: str) -> str:
    """Return the table's own spelling of a column that the user named."""
    column = find_name(name, columns)
    if column is None:
        raise FeaturekitError(f"{table} has no column '{name}'; its columns are {some(columns, 12)}")
    return column


def choose_roles(columns: Columns, given: Mapping[str, str | None], table: str) -> dict[str, str]:
    """Return the column of each role that has one. `given` holds the user's choices, and `table` is for messages."""
    chosen = {}
    for role, name in given.items():
        if name and (find_name(name, columns) or not (name == FOLDERS and role in ("label", "split"))):
            chosen[role] = require_column(name, columns, table)
    for role in ("split", "label", "patient", "source"):
        if given.get(role):
            continue
        free = {name: values for name, values in columns.items() if name != chosen.get("split")}
        candidates = columns_named(USUAL[role], free)
        if role == "split":
            candidates = _split_columns({name: free[name] for name in free if name not in chosen.values()}, candidates)
        if len(candidates) > 1 and role in ("label", "split") and squash(candidates[0]) != role:
            raise FeaturekitError(
                f"{table}: {' or '.join(candidates)} could be the {role}; choose with --{role}-column"
            )
        if candidates:
            chosen[role] = candidates[0]
    return chosen


def split_of(value: str) -> str:
    """Return `train`, `val` or `test`, or blank if the value names no split. NIH's `train_val` is `train`."""
    return "train" if squash(value) == "trainval" else SPLITS.get(squash(value), "")


def _split_columns(columns: Columns, usual: list[str]) -> list[str]:
    """Return the columns whose values are splits, whatever their names. Columns that say the same count once."""
    by_splits: dict[tuple[str | None, ...], str] = {}
    for name in dict.fromkeys([*usual, *columns]):
        distinct = set(columns.get(name, ()))
        if len(distinct) > 20 and name not in usual:
            continue
        meaning = {value: split_of(value) for value in distinct - missing_among(distinct)}
        splits = set(meaning.values())
        # A word that we do not know beside `train` or `test` makes it no less a split; reading it then names the word.
        if any(splits) if name in usual else len(splits & {"train", "test"}) >= (1 if len(meaning) <= 3 else 2):
            by_splits.setdefault(tuple(map(meaning.get, columns[name])), name)
    return list(by_splits.values())


def are_parts(folders: Sequence[str]) -> bool:
    """Return True for folders such as `images_001` or `patient00001`, which divide a collection and are no classes."""
    names = set(folders) - {""}
    return bool(names) and all(_PART.fullmatch(squash(name)) for name in names)


def likeliest_label(columns: Columns) -> str | None:
    """Return the column whose values look most like classes: few, and not the splits, the sexes or the views."""

    def unlikeliness(name: str) -> tuple[bool, bool, int]:
        values = set(map(normalise, columns[name])) - {""}
        return len(values) < 2, all(map(split_of, values)) or values <= _SEXES_AND_VIEWS, len(values)

    return min(columns, key=unlikeliness, default=None)


def one_hot_columns(columns: Columns) -> list[str]:
    """Return the columns of 0 and 1, if there are three or more and each row has its only 1 in one of them.

    A few rows may hold something else, such as a blank. Reading the columns deals with those.
    """
    forms = {name: list(map(label_form, values)) for name, values in columns.items()}
    names = [name for name, cells in forms.items() if 2 * (cells.count("0") + cells.count("1")) > len(cells)]
    complete = [row for row in set(zip(*map(forms.__getitem__, names), strict=True)) if set(row) <= {"0", "1"}]
    return names if len(names) >= 3 and complete and all(row.count("1") == 1 for row in complete) else []


def possible_labels(columns: Columns, folders: Sequence[str] | None = None) -> list[str]:
    """Return the columns that could be the label as well as `folders` could.

    One that repeats the folders settles it.
    """
    possible = []
    for name, values in columns.items():
        if folders is not None and all(
            normalise(value) == normalise(folder) for value, folder in zip(values, folders, strict=True)
        ):
            return []
        known = is_identifying(name) or any(map(_NO_LABEL.fullmatch, words(name)))
        if not known and 1 < len(set(values)) <= max(len(values) / 2, 4):
            possible.append(name)
    return possible
