"""Give each image its label, patient, source and split, from the folders and the label table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import FeaturekitError, SpecError
from .dataset import Options
from .folders import SPLITS, read_layout
from .matching import FileIndex
from .selection import Condition, map_labels
from .tables import Table, read_table
from .text import find_name, fold, is_missing, is_placeholder, pseudonym, some, squash, unify

ROLES = ("label", "patient", "source", "split")
_USUAL = {
    "file": "file filename image filepath path imagename imagefile imagepath imageindex imageid img "
    "imgname imgpath imgid fname name id sopinstanceuid dicomid patientid",
    "label": "label labels class classname finding findings findinglabels diagnosis target category",
    "patient": "patientid patient subjectid subject pid patientnumber patientno participantid personid mrn",
    "source": "source site hospital institution collection dataset origin",
    "split": "split subset partition set",
}
_IDENTIFYING = re.compile(r"(patients?|first|last|sur|full)?name|.*birth.*|dob")


@dataclass
class Annotations:
    """Rows of text about images. `columns` always has the `ROLES`."""

    ids: list[str]
    columns: dict[str, list[str]]
    origins: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    unmatched_rows: list[str] = field(default_factory=list)
    pending: list[Condition] = field(default_factory=list)
    """Conditions on columns that only the files' headers can give."""

    def keep(self, rows: Sequence[int]) -> None:
        self.ids = [self.ids[row] for row in rows]
        self.columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}

    def select(self, passes: Sequence[bool], reason: str) -> None:
        before = self.ids
        self.keep([row for row, passed in enumerate(passes) if passed])
        kept = set(self.ids)
        self.left_out |= {image: reason for image in before if image and image not in kept}


def annotate(ids: list[str], options: Options) -> Annotations:
    """One row for each of `ids` that the table and the conditions keep."""
    labels, splits = read_layout(ids)
    notes = Annotations(ids, {"label": labels, "patient": [""] * len(ids), "source": [""] * len(ids), "split": splits})
    if any(labels):
        notes.origins["label"] = "folders"
    aliases = _join_table(notes, options) if options.labels else {}
    if not options.labels and any(
        (options.file_column, options.label_column, options.group_column, options.source_column)
    ):
        raise SpecError("a column is named but there is no table; add --labels FILE")

    notes.columns["unmapped"] = notes.columns["label"]
    notes.columns["label"] = map_labels(notes.columns["label"], options.map)
    verdicts = []
    for condition in map(Condition.parse, options.where):
        name = aliases.get(squash(condition.column)) or find_name(condition.column, notes.columns)
        if name is None:
            notes.pending.append(condition)
        else:
            readings = ["unmapped", "label"] if name == "label" else [name]
            verdicts.append(condition.test(*(notes.columns[reading] for reading in readings)))
    del notes.columns["unmapped"]
    if verdicts:
        notes.select([all(row) for row in zip(*verdicts, strict=True)], "not selected by --where")
    if options.labels:
        _collapse(notes, options.labels)
    if options.group_pattern:
        _apply_pattern(notes, options.group_pattern)
    patients = ["" if is_placeholder(patient) else patient for patient in notes.columns["patient"]]
    notes.columns |= {"patient": unify(patients), "source": unify(notes.columns["source"])}
    return notes


def _join_table(notes: Annotations, options: Options) -> dict[str, str]:
    """Replace the rows by the table's. Return the role of each column that has one."""
    given = {
        "file": options.file_column,
        "label": options.label_column,
        "patient": options.group_column,
        "source": options.source_column,
    }
    expected = [*filter(None, given.values()), *" ".join(_USUAL.values()).split()]
    table = read_table(Path(str(options.labels)), expected)
    file_column, images = _match_files(table, notes.ids, options.file_column)
    chosen = {role: _role_column(table, role, given.get(role)) for role in ROLES}

    by_image = {image: row for row, image in enumerate(notes.ids)}
    named = set(images)
    notes.left_out |= {image: "no row in the table" for image in notes.ids if image not in named}
    notes.ids = images
    for role, column in chosen.items():
        from_folders = [notes.columns[role][by_image[image]] if image else "" for image in images]
        notes.columns[role] = table.columns[column] if column else from_folders
        if column and role == "split":
            stated = _read_splits(table, column)
            notes.columns[role] = [split or other for split, other in zip(stated, from_folders, strict=True)]
        if column and role == "patient" and _IDENTIFYING.fullmatch(squash(column)):
            notes.columns[role] = list(map(pseudonym, table.columns[column]))
        if column:
            notes.origins[role] = f"column '{column}'"
    for name, values in table.columns.items():
        if name not in (file_column, *chosen.values()) and not _IDENTIFYING.fullmatch(squash(name)):
            notes.columns[f"table:{name}" if name in ROLES else name] = values
    notes.columns |= {"table:file": table.columns[file_column], "table:line": list(map(str, table.lines))}
    return {squash(file_column): "table:file"} | {squash(name): role for role, name in chosen.items() if name}


def _named_column(table: Table, name: str) -> str:
    if (column := table.find(name)) is None:
        raise FeaturekitError(f"{table.path} has no column '{name}'; its columns are {some(table.columns, 12)}")
    return column


def _usual_columns(table: Table, role: str) -> list[str]:
    return [column for name in _USUAL[role].split() if (column := table.find(name))]


def _role_column(table: Table, role: str, given: str | None) -> str | None:
    if given:
        return _named_column(table, given)
    found = _usual_columns(table, role)
    if role == "split":
        found = [name for name in found if any(squash(value) in SPLITS for value in set(table.columns[name]))]
    if role == "label" and len(found) > 1 and squash(found[0]) != "label":
        raise FeaturekitError(f"{table.path}: {' or '.join(found)} could be the label; choose with --label-column")
    return found[0] if found else None


def _read_splits(table: Table, column: str) -> list[str]:
    for line, value in zip(table.lines, table.columns[column], strict=True):
        if squash(value) not in SPLITS and not is_missing(value):
            raise FeaturekitError(f"{table.path}, line {line}: '{value}' is no split; use train, val or test")
    return [SPLITS.get(squash(value), "") for value in table.columns[column]]


def _match_files(table: Table, ids: list[str], given: str | None) -> tuple[str, list[str]]:
    """The column that names the most images, and each row's image, blank if it has none."""
    index = FileIndex(ids)
    candidates = [_named_column(table, given)] if given else _usual_columns(table, "file")
    matches = {column: index.match(table.columns[column]) for column in candidates}
    column = max(matches, key=lambda name: sum(map(bool, matches[name])), default=None)
    if column is None or not any(matches[column]):
        sample = f"column '{column}' has {some(table.columns[column], 2) or 'no rows'}; " if column else ""
        raise FeaturekitError(
            f"{table.path} names none of the images ({sample}the folder has {some(ids, 2)}); "
            f"check the folder, or give --file-column, one of {some(table.columns, 12)}"
        )
    for line, value, images in zip(table.lines, table.columns[column], matches[column], strict=True):
        if len(images) > 1:
            raise FeaturekitError(
                f"{table.path}, line {line}: '{value}' fits {some(images, 3)}; give its folder and suffix"
            )
    return column, [images[0] if images else "" for images in matches[column]]


def _collapse(notes: Annotations, table: str) -> None:
    """Leave one row for each image, in name order."""
    lines, files = notes.columns.pop("table:line"), notes.columns.pop("table:file")
    first: dict[str, int] = {}
    conflicts = []
    for row, image in enumerate(notes.ids):
        if not image:
            notes.unmatched_rows.append(files[row] or f"line {lines[row]}")
        elif (other := first.setdefault(image, row)) != row:
            conflicts += [
                f"{image} has {role} '{values[other]}' on line {lines[other]} and '{values[row]}' on line {lines[row]}"
                for role in ROLES
                if fold((values := notes.columns[role])[row]) != fold(values[other])
            ]
    if conflicts:
        raise FeaturekitError(f"{table} has rows that conflict: {some(conflicts, 3)}; correct or remove them")
    notes.unmatched_rows = list(dict.fromkeys(notes.unmatched_rows))
    notes.keep([first[image] for image in sorted(first)])


def _apply_pattern(notes: Annotations, pattern: str) -> None:
    """The patient is the pattern's first group, or its whole match. A pattern with a slash sees the folders."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SpecError(f"--group-pattern '{pattern}' is no regular expression: {error}") from None
    matches = [expression.search(image if "/" in pattern else image.rpartition("/")[2]) for image in notes.ids]
    if not any(matches):
        raise FeaturekitError(f"--group-pattern '{pattern}' matches no name, such as {some(notes.ids, 2)}; correct it")
    found = [next(filter(None, match.groups()), match[0]) if match else "" for match in matches]
    stated = notes.columns["patient"]
    notes.columns["patient"] = [new if is_placeholder(old) else old for old, new in zip(stated, found, strict=True)]
    notes.columns["name:patient"] = found
    notes.origins["patient"] = " and ".join(filter(None, [notes.origins.get("patient"), "file names"]))
