"""Give each image its label, patient, source and split, from the folders and the label tables."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ...support.errors import FeaturekitError, FeaturekitWarning, SpecError
from ...support.numbers import number_text, read_numbers
from ...support.text import (
    find_name,
    is_missing,
    is_placeholder,
    normalise,
    pseudonym,
    shortened,
    some,
    squash,
    unify,
    words,
)
from ..dataset import LabelSource, Options
from ..folders import read_layout
from ..patients import apply_pattern, plain_ids
from ..shared_ids import FOLDER, PRIVATE
from ..tables.column_detection import (
    FOLDERS,
    ROLES,
    USUAL,
    are_parts,
    choose_roles,
    columns_named,
    one_hot_columns,
    possible_labels,
    require_column,
    split_of,
)
from ..tables.columns import find_among, is_age, meaning_of, uncapped_ages
from ..tables.conventions import without_level_endings
from ..tables.joining import Joined, join, with_same_headings
from ..tables.label_tables import read_imagefolder, read_labels
from ..tables.missing_codes import MissingRules
from ..tables.privacy import is_identifying, patient_names
from ..tables.table_files import LabelTable
from .curation import ChangeLog
from .finding_lists import NO_FINDING, Place, finding_names, findings_of, from_columns, from_lists
from .free_text import free_text_problem, has_semicolon_lists
from .relabelling import log_against_rest, log_classes, log_finding_columns, log_finding_lists
from .selection import OTHERS, Condition, is_nothing, map_labels, rule_sides
from .task_detection import as_binary, as_numbers, has_lists, refuse_missing_codes, task_of
from .voting import vote

NOT_SELECTED = "not selected by --where"
_ROW = "table:row"
"""Each row's position among the joined tables' rows, while they are read."""
_MOST_NAMED_VALUES = 12
"""The values of a column that has more could identify people, so the record of exclusions leaves them out."""


class WhereResult(NamedTuple):
    """The outcome of one `--where` for each row, with the column and the values that it tested."""

    column: str
    values: Sequence[str]
    passes: Sequence[bool]


@dataclass
class Annotations:
    """Rows of text about images. `columns` always has the `ROLES`."""

    ids: list[str]
    """The image of each row. It is blank for a table's row that names no image in the folder."""
    columns: dict[str, list[str]]
    origins: dict[str, str] = field(default_factory=dict)
    """Phrases for the user, which say where each role came from."""
    label_source: LabelSource = field(default_factory=LabelSource)
    labelled_by_folders: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    unmatched_rows: list[str] = field(default_factory=list)
    dropped_columns: list[str] = field(default_factory=list)
    hashed: bool = False
    """The patients are pseudonyms."""
    pending: list[Condition] = field(default_factory=list)
    """Conditions on columns that only the files' headers can give."""

    multilabel: bool = False
    """The labels are lists of findings."""
    log: ChangeLog = field(default_factory=ChangeLog)
    naming_columns: list[str] = field(default_factory=list)
    """The columns that name files or folders."""
    tables: list[Path] = field(default_factory=list)
    """The tables that were read."""
    strict: bool = True
    """Labels that are no classes are an error. A dataset that a store already holds must still open, with a warning."""

    def keep(self, rows: Sequence[int]) -> None:
        """Keep only these rows, in this order."""
        self.ids = [self.ids[row] for row in rows]
        self.columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}

    def select(self, passes: Sequence[bool], reason: str) -> None:
        """Keep the rows that pass, and record `reason` for each image that has no row left."""
        if all(passes):
            return
        before = self.ids
        self.keep([row for row, passed in enumerate(passes) if passed])
        kept = set(self.ids)
        self.left_out |= {image: reason for image in before if image and image not in kept}

    def select_where(self, verdicts: Sequence[WhereResult]) -> None:
        """Keep the rows that pass every `--where`, and log each excluded image under the first that it fails."""
        passes = [all(row) for row in zip(*(verdict.passes for verdict in verdicts), strict=True)]
        settled = {image for image, passed in zip(self.ids, passes, strict=False) if passed}
        for verdict in verdicts:
            may_name = self._has_public_values(verdict)
            excluded: dict[str | None, list[str]] = defaultdict(list)
            for image, value, passed in zip(self.ids, verdict.values, verdict.passes, strict=True):
                if not passed and image not in settled:
                    excluded[value if may_name else None].append(image)
                    settled.add(image)
            for shown, images in excluded.items():
                self.log.add("where", shown, "", images, verdict.column.removeprefix("file:").removeprefix("table:"))
        self.select(passes, NOT_SELECTED)

    def _has_public_values(self, verdict: WhereResult) -> bool:
        """Return True if a column holds a few categories, and neither file names nor identifiers."""
        name = verdict.column
        distinct = len(set(verdict.values))
        if name == "patient" or find_name(name, self.naming_columns) or {"id", "uid"}.intersection(words(name)):
            return False
        return name == "label" or distinct <= min(_MOST_NAMED_VALUES, len(self.ids) / 2)


def annotate(
    ids: list[str], options: Options, root: Path | None = None, found: Sequence[str] = (), *, strict: bool = True
) -> Annotations:
    """Return one row for each of `ids` that the tables and the conditions keep.

    `ids` are relative to `root`. So are the `metadata_files` that were `found` there, which serve if no table is given.
    """
    given = {
        "label": FOLDERS if options.label_pattern else next(iter(options.label_columns), None),
        "patient": options.group_column,
        "source": options.source_column,
        "split": options.split_column,
    }
    named = list(filter(None, [options.file_column, *given.values(), *options.label_columns]))
    labels, splits = read_layout(ids)
    notes = Annotations(ids, {"label": labels, "patient": [""] * len(ids), "source": [""] * len(ids), "split": splits})
    notes.strict = strict
    notes.origins = {role: FOLDERS for role in ("label", "split") if any(notes.columns[role])}
    notes.labelled_by_folders = any(labels) and not options.label_pattern
    if options.label_pattern:
        if options.label_column not in (None, FOLDERS):
            raise SpecError(
                "--label-pattern and --label-column cannot both give the labels; use only one of them, with --replace"
            )
        notes.columns["label"] = apply_pattern(ids, options.label_pattern, "--label-pattern")
        notes.origins["label"] = "the file names"

    tables = [read_labels(Path(path), root, named, options.encoding) for path in options.labels]
    has_other_labels = notes.labelled_by_folders or options.label_pattern or options.label_column == FOLDERS
    if root and not tables and (set(named) - {FOLDERS} or not has_other_labels):
        tables = read_imagefolder(root, found, named, options.encoding)
    if tables:
        _use_tables(notes, [without_level_endings(table, ids, named) for table in tables], given, options)
    elif set(named) - {FOLDERS}:
        raise SpecError("a column was named, but there is no table; add --labels FILE")
    else:
        _map_and_select(notes, options, {}, lambda row: notes.ids[row])
    if options.task == "binary" or options.positive:
        before = notes.columns["label"]
        notes.columns["label"] = as_binary(before, options.positive, findings=notes.multilabel)
        log_against_rest(notes.log, notes.ids, before, notes.columns["label"], findings=notes.multilabel)
    notes.columns |= {"patient": plain_ids(notes.columns["patient"]), "source": unify(notes.columns["source"])}
    return notes


def _use_tables(notes: Annotations, tables: list[LabelTable], given: dict[str, str | None], options: Options) -> None:
    """Take the labels and the other columns from the tables. `given` holds the columns that the user chose."""
    notes.tables = [table.path for table in tables]
    joined = join(with_same_headings(tables, options.label_columns), notes.ids, options.file_column)
    findings = _finding_columns(joined, options)
    if not given["label"] and (classes := _class_columns(joined, notes)):
        findings, options = classes, replace(options, task=options.task or "multiclass")
    chosen = _take_rows(notes, joined, given | {"label": findings[0]} if findings else given, findings)

    def place(row: int) -> str:
        line = joined.place(int(notes.columns[_ROW][row]), chosen.get("label", ""))
        return f"{tables[0].name}, {line}" if len(tables) == 1 else line

    roles = {squash(name): role for role, name in chosen.items() if name not in findings}
    _blank_missing_codes(notes, MissingRules.parse(options.missing), roles)
    if findings:
        _read_finding_columns(notes, findings, options, place)
    _map_and_select(notes, options, roles, place)
    if "label" in chosen and not findings and not notes.multilabel:
        _require_classes(notes, joined, chosen["label"], options)
    _collapse(notes, joined, chosen, options)
    for name in [*joined.file_columns, *findings]:
        notes.columns.pop(find_name(name, notes.columns.keys() - set(ROLES)) or "", None)


def _class_columns(joined: Joined, notes: Annotations) -> list[str]:
    """Return the columns of a table that has one for each class, if nothing else could give the label."""
    has_class_folders = 1 < len(set(notes.columns["label"])) <= len(notes.ids) / 2 and not joined.folders()
    if has_class_folders or columns_named(USUAL["label"], joined.names):
        return []
    return next(filter(None, (one_hot_columns(part.table.columns) for part in joined.parts)), [])


def _require_classes(notes: Annotations, joined: Joined, heading: str, options: Options) -> None:
    """Refuse a label column that would give nearly every row a class of its own."""
    labels = notes.columns["label"]
    images = list(filter(None, notes.ids))
    becomes_binary = options.positive and len(set(images)) == len(images)
    if becomes_binary or task_of(labels, options.task) == "regression":
        return
    sources = joined.sources(heading)
    by_source = {sources[int(row)]: label for row, label in zip(notes.columns[_ROW], labels, strict=True)}

    def other_columns() -> dict[str, list[str]]:
        taken = [heading, *joined.file_columns]
        return {name: joined.column(name) for name in joined.names if name not in taken}

    where = f"{some(part.table.path for part in joined.parts if part.table.find(heading))}: column '{heading}'"
    problem = free_text_problem(list(by_source.values()), where, other_columns)
    if problem and notes.strict:
        raise FeaturekitError(problem)
    if problem:
        warnings.warn(problem, FeaturekitWarning, stacklevel=2)


def _blank_missing_codes(notes: Annotations, rules: MissingRules, roles: dict[str, str]) -> None:
    """Apply `--missing` to the label and to the table's other columns."""
    names = [name for name in notes.columns if name not in ("patient", "source", "split", _ROW, FOLDER)]
    names = [name for name in names if not name.startswith(PRIVATE)]
    codes = {name: set(rules.of("")) for name in names}
    role_of = {meaning_of(heading): role for heading, role in roles.items()}
    for given in filter(None, rules.codes):
        name = role_of.get(given) or find_among(given, names)
        if name in codes:
            codes[name] |= rules.of(given)
        else:
            warnings.warn(f"--missing: the table has no column '{given}'", FeaturekitWarning, stacklevel=2)
    for name in filter(codes.__getitem__, names):
        cells = notes.columns[name]
        coded = {cell: value for cell, value in read_numbers(cells).items() if value in codes[name]}
        for code, value in coded.items():
            images = (image for image, cell in zip(notes.ids, cells, strict=True) if cell == code)
            notes.log.add("missing", number_text(value), "", images, name.removeprefix("table:"))
        notes.columns[name] = ["" if cell in coded else cell for cell in cells]


def _finding_columns(joined: Joined, options: Options) -> list[str]:
    """Return the tables' names for the label columns, if there are several."""
    if len(options.label_columns) < 2:
        return []
    if options.task == "regression":
        raise SpecError(f"--task regression takes one --label-column, not {some(options.label_columns)}")
    tables = some(part.table.path for part in joined.parts)
    names = list(dict.fromkeys(require_column(name, joined.names, tables) for name in options.label_columns))
    for name in names:
        joined.require_agreement(name)
    return names


def _read_finding_columns(notes: Annotations, names: list[str], options: Options, place: Place) -> None:
    """Make each row's label from the columns of the findings."""
    columns = {name: notes.columns[_kept_as(name)] for name in names}
    labels, findings = from_columns(columns, options.map, place, notes.ids)
    log_finding_columns(notes.log, notes.ids, columns, options.map)
    notes.multilabel = options.task in (None, "multilabel") or bool(options.positive)
    notes.columns["label"] = labels if notes.multilabel else ["" if "?" in label else label for label in labels]
    notes.label_source = LabelSource(findings=list(findings))
    notes.labelled_by_folders = False
    notes.origins |= {"label": f"{len(names)} columns", "findings": "|".join(findings)}


def _kept_as(name: str) -> str:
    """Return the name under which a table's column is kept, so that it cannot clash with a role."""
    return f"table:{name}" if name in ROLES else name


def _take_rows(notes: Annotations, joined: Joined, given: dict[str, str | None], findings: list[str]) -> dict[str, str]:
    """Make the label tables' rows the rows of `notes`, and return the heading of the column that fills each role.

    A role, such as the label or the patient, takes its values from its column. Other columns are kept beside them,
    unless they identify a person. An image with no row in the tables is left out.
    """
    tables = some(part.table.path for part in joined.parts)
    columns = {name: joined.column(name) for name in joined.names}
    chosen = choose_roles(columns, given, tables)
    position = {image: row for row, image in enumerate(notes.ids)}
    notes.left_out |= dict.fromkeys(sorted(position.keys() - joined.images), "no row in the table")
    notes.ids = joined.images
    notes.columns = {
        role: [values[position[image]] if image else "" for image in notes.ids]
        for role, values in notes.columns.items()
    }
    notes.origins["file"] = joined.describe()
    _add_splits(notes, joined.splits_by_name() if not given["split"] else [], "the tables' names", first=False)
    for role, name in chosen.items():
        if role == "split":
            _add_splits(notes, _read_splits(joined, name), joined.origin(name), first=True)
        else:
            joined.require_agreement(name)
            notes.columns[role] = columns[name]
            notes.origins[role] = joined.origin(name)
    if "label" in chosen:
        notes.label_source = LabelSource(heading=chosen["label"])
        notes.labelled_by_folders = False
    _hide_names(notes, columns, chosen.get("patient"))

    others = {name: values for name, values in columns.items() if name in findings or name not in chosen.values()}
    unused = {name: values for name, values in others.items() if not find_name(name, joined.file_columns + findings)}
    if "label" not in chosen and not given["label"]:
        _check_folders(notes, unused, tables)
    notes.dropped_columns = list(filter(is_identifying, unused))
    for name, values in others.items():
        notes.columns[PRIVATE + name if name in notes.dropped_columns else _kept_as(name)] = values
    notes.naming_columns = joined.file_columns
    folders = joined.folders()
    if folders:
        notes.columns[FOLDER] = folders
    notes.columns[_ROW] = list(map(str, range(len(notes.ids))))
    if "label" in chosen:
        stated = zip(notes.ids, *map(joined.stated, findings or [chosen["label"]]), strict=True)
        notes.select([any(rows) or not image for image, *rows in stated], "no row in the table")
    return chosen


def _add_splits(notes: Annotations, splits: list[str], origin: str, *, first: bool) -> None:
    """Merge `splits` with the known ones. Where an image has both, the new one wins if it comes `first`."""
    if any(splits):
        pairs = zip(splits, notes.columns["split"], strict=True)
        merged = [new or old if first else old or new for new, old in pairs]
        if first or merged != notes.columns["split"]:
            notes.columns["split"], notes.origins["split"] = merged, origin


def _read_splits(joined: Joined, name: str) -> list[str]:
    """Return each row's split from a column, and refuse a value that names none."""
    joined.require_agreement(name)
    values = joined.column(name)
    meaning = {value: split_of(value) for value in dict.fromkeys(values)}
    for value, split in meaning.items():
        if not split and not is_missing(value):
            raise FeaturekitError(
                f"column '{name}', {joined.place(values.index(value), name)}: '{shortened(value)}' is not the name of "
                f"a split; use train, val or test, or give another --split-column ({FOLDERS} for none)"
            )
    return [meaning[value] for value in values]


def _hide_names(notes: Annotations, columns: dict[str, list[str]], chosen: str | None) -> None:
    """Replace the patients' names by pseudonyms, if a name stands for the patient."""
    names = [chosen] if chosen else patient_names(list(columns))
    if names and is_identifying(names[0]) and squash(names[0]) not in USUAL["patient"]:
        rows = zip(notes.ids, *(columns[name] for name in names), strict=True)
        notes.columns["patient"] = [
            pseudonym(" ".join(parts)) if image and not is_placeholder(parts[0]) else "" for image, *parts in rows
        ]
        notes.origins["patient"] = f"pseudonyms of column {' and '.join(map(repr, names))}"
        notes.hashed = True


def _check_folders(notes: Annotations, unused: dict[str, list[str]], tables: str) -> None:
    """Refuse to take the labels from the folders if a column of the table could be the label too."""
    rows = [row for row, image in enumerate(notes.ids) if image]
    folders = [notes.columns["label"][row] for row in rows]
    possible = possible_labels({name: [values[row] for row in rows] for name, values in unused.items()}, folders)
    if possible and any(folders):
        raise FeaturekitError(
            f"{tables}: the label could be the folders ({some(sorted(set(folders)), 3)}) or a column "
            f"({some(possible, 8)}); choose with --label-column NAME, or --label-column {FOLDERS}"
        )


def _map_and_select(notes: Annotations, options: Options, roles: dict[str, str], place: Place) -> None:
    """Apply `--map` and `--where`. `roles` gives the role of each column, as a condition may use either name."""
    unmapped = notes.columns["label"]
    by_default = notes.labelled_by_folders and not (options.label_column or options.map)
    if by_default and are_parts(unmapped):
        unmapped = [""] * len(unmapped)
        del notes.origins["label"]
    if notes.label_source.findings is None:
        as_classes = options.task in ("binary", "multiclass") and not options.positive
        semicolons = not _takes_whole_labels(options) and has_semicolon_lists(unmapped)
        notes.multilabel = options.task == "multilabel" or (
            (semicolons or has_lists(unmapped)) and not as_classes and options.task != "regression"
        )
        if notes.multilabel:
            separators = "|;," if options.task == "multilabel" else "|;" if semicolons else "|"
            notes.columns["label"] = from_lists(unmapped, options.map, separators)
            log_finding_lists(notes.log, notes.ids, unmapped, options.map, separators)
        else:
            notes.columns["label"] = map_labels(unmapped, options.map)
            log_classes(notes.log, notes.ids, unmapped, options.map)
    verdicts = []
    for condition in map(Condition.parse, options.where):
        name = roles.get(squash(condition.column)) or find_name(condition.column, notes.columns)
        if notes.multilabel and (verdict := _test_findings(notes, condition, name, unmapped)) is not None:
            verdicts.append(verdict)
        elif name is None:
            notes.pending.append(condition)
        elif name == "label":
            verdicts.append(WhereResult(name, unify(unmapped), condition.test(unmapped, notes.columns[name])))
        else:
            verdicts.append(WhereResult(name, notes.columns[name], condition.test(notes.columns[name])))
    notes.select_where(verdicts)
    if options.task != "multiclass" and not notes.multilabel:
        _read_numeric_labels(notes, options, roles, place)


def _takes_whole_labels(options: Options) -> bool:
    """Return True if an option is about whole labels, so that one such as `Mass;Edema` must not be split."""
    olds = [old for old, _ in rule_sides(options.map)]
    return any(old == OTHERS or ";" in old for old in olds) or is_nothing(options.positive or "")


def _read_numeric_labels(notes: Annotations, options: Options, roles: dict[str, str], place: Place) -> None:
    """Stop at an undeclared code for a missing label, and write labels that are quantities as plain numbers."""
    labels = [image and label for image, label in zip(notes.ids, notes.columns["label"], strict=True)]
    if any(map(is_age, options.label_columns)):
        labels = uncapped_ages(labels)
    headings = ["label", *(heading for heading, role in roles.items() if role == "label")]
    if not any(map(MissingRules.parse(options.missing).settles, headings)):
        confirmed = read_numbers(new for _, new in rule_sides(options.map))
        refuse_missing_codes(labels, place, set(confirmed.values()))
    if options.task != "binary" and not options.positive:
        notes.columns["label"] = as_numbers(labels, place, required=options.task == "regression")


def _test_findings(
    notes: Annotations, condition: Condition, name: str | None, unmapped: list[str]
) -> WhereResult | None:
    """Return the rows that pass `label=A,B` or `A=1`, or `None` if the condition is about no finding."""
    labels = notes.columns["label"]
    states = {label: findings_of(label) for label in set(labels)}
    finding = name != "label" and find_name(condition.column, finding_names(states))
    if finding:
        text = {True: "1", False: "0", None: ""}
        cells = [label and text[states[label].get(finding, False)] for label in labels]
        return WhereResult(finding, cells, condition.test(cells, *[notes.columns[name]] if name else []))
    if name != "label":
        return None
    wholes = [labels, unmapped] if notes.label_source.findings is None else [labels]
    if any(map(is_nothing, condition.values)):  # beside `No Finding`, a finding is a class: the images with it alone
        return WhereResult(name, labels, condition.test(*wholes))
    lists = [[part.strip() for whole in row for part in whole.split("|")] for row in zip(*wholes, strict=True)]
    singles = [[parts[at % len(parts)] for parts in lists] for at in range(max(map(len, lists)))]
    return WhereResult(name, labels, condition.test(*singles, *wholes))


def _collapse(notes: Annotations, joined: Joined, chosen: dict[str, str], options: Options) -> None:
    """Leave one row for each image, in name order."""
    places = list(map(int, notes.columns.pop(_ROW)))
    notes.unmatched_rows += [joined.subject(places[row]) for row, image in enumerate(notes.ids) if not image]
    first, repeats = _rows_by_image(notes.ids)

    def said(role: str, row: int) -> str:
        return f"'{shortened(notes.columns[role][row])}' on {joined.place(places[row], chosen.get(role, ''))}"

    task = "multilabel" if notes.multilabel else task_of(notes.columns["label"], options.task, options.positive)
    row_for_each_finding = options.task == "multilabel" and notes.label_source.findings is None
    conflicts = []
    for row, others in repeats.items():
        for role, values in ((role, notes.columns[role]) for role in ROLES):
            stated = [values[each] for each in (row, *others)]
            if role == "label" and options.vote:
                values[row] = vote(notes.log, notes.ids[row], stated, task)
            elif role == "label" and row_for_each_finding and not {"", NO_FINDING} & set(stated):
                [values[row]] = from_lists(["|".join(stated)])
            elif (other := next((each for each in others if normalise(values[each]) != normalise(values[row])), 0)) > 0:
                conflicts.append((role, f"{notes.ids[row]} has {role} {said(role, row)} and {said(role, other)}"))
    if conflicts:
        remedy = ", or give --vote if they are several readers' labels" if conflicts[0][0] == "label" else ""
        raise FeaturekitError(
            f"{some(part.table.path for part in joined.parts)} has rows that conflict: "
            f"{some((text for _, text in conflicts), 3)}; correct or remove them{remedy}"
        )
    notes.unmatched_rows = list(dict.fromkeys(notes.unmatched_rows))
    notes.keep([first[image] for image in sorted(first)])


def _rows_by_image(ids: Sequence[str]) -> tuple[dict[str, int], dict[int, list[int]]]:
    """Return the first row of each image and, for each first row, any later rows of the same image."""
    first: dict[str, int] = {}
    repeats = defaultdict(list)
    for row, image in enumerate(ids):
        if image and first.setdefault(image, row) != row:
            repeats[first[image]].append(row)
    return first, repeats
