"""Give each image its label, patient, source and split, from the folders and the label tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from ..support.errors import FeaturekitError, SpecError
from ..support.numbers import number_text
from ..support.text import find_name, is_missing, is_placeholder, normalise, pseudonym, some, squash, unify
from .dataset import Options
from .findings import NO_FINDING, Place, finding_names, findings_of, from_columns, from_lists, is_nothing, voted
from .folders import read_layout
from .joining import Joined, join
from .matching import USUAL_NAMES
from .patients import apply_pattern, plain_ids
from .privacy import is_identifying, patient_names
from .roles import FOLDERS, ROLES, USUAL, are_parts, choose_roles, possible_labels, require_column, split_of
from .selection import Condition, map_labels
from .tables import read_table
from .task_rules import as_binary, as_numbers, has_lists, task_of

_ROW = "table:row"
"""Each row's position among the joined tables' rows, while they are read."""


@dataclass
class Annotations:
    """Rows of text about images. `columns` always has the `ROLES`."""

    ids: list[str]
    columns: dict[str, list[str]]
    origins: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    unmatched_rows: list[str] = field(default_factory=list)
    dropped_columns: list[str] = field(default_factory=list)
    hashed: bool = False
    """The patients are pseudonyms."""
    pending: list[Condition] = field(default_factory=list)
    """Conditions on columns that only the files' headers can give."""

    multilabel: bool = False
    """The labels are lists of findings."""

    def keep(self, rows: Sequence[int]) -> None:
        self.ids = [self.ids[row] for row in rows]
        self.columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}

    def select(self, passes: Sequence[bool], reason: str) -> None:
        if all(passes):
            return
        before = self.ids
        self.keep([row for row, passed in enumerate(passes) if passed])
        kept = set(self.ids)
        self.left_out |= {image: reason for image in before if image and image not in kept}

    def select_where(self, verdicts: Sequence[Sequence[bool]]) -> None:
        """Keep the rows that pass every `--where`. `verdicts` has a list for each."""
        self.select([all(row) for row in zip(*verdicts, strict=True)], "not selected by --where")


def annotate(ids: list[str], options: Options) -> Annotations:
    """One row for each of `ids` that the tables and the conditions keep."""
    given = {
        "label": FOLDERS if options.label_pattern else next(iter(options.label_columns), None),
        "patient": options.group_column,
        "source": options.source_column,
        "split": options.split_column,
    }
    named = list(filter(None, [options.file_column, *given.values(), *options.label_columns]))
    labels, splits = read_layout(ids)
    notes = Annotations(ids, {"label": labels, "patient": [""] * len(ids), "source": [""] * len(ids), "split": splits})
    notes.origins = {role: FOLDERS for role in ("label", "split") if any(notes.columns[role])}
    if options.label_pattern:
        if options.label_column not in (None, FOLDERS):
            raise SpecError("--label-pattern and --label-column both give the labels; give one, with --replace")
        notes.columns["label"] = apply_pattern(ids, options.label_pattern, "--label-pattern")
        notes.origins["label"] = "the file names"

    if options.labels:
        expected = [*named, *USUAL_NAMES, *(name for names in USUAL.values() for name in names)]
        tables = [read_table(Path(path), expected, options.encoding) for path in options.labels]
        joined = join(tables, ids, options.file_column)
        findings = _finding_columns(joined, options)
        chosen = _take_rows(notes, joined, given, findings)

        def place(row: int) -> str:
            return f"{tables[0].path.name}, " * (len(tables) == 1) + joined.place(
                int(notes.columns[_ROW][row]), chosen.get("label", "")
            )

        roles = {squash(name): role for role, name in chosen.items() if name not in findings}
        if findings:
            _read_finding_columns(notes, findings, options, place)
        _map_and_select(notes, options, roles, place)
        _collapse(notes, joined, chosen, options)
        for name in [*joined.file_columns, *findings]:
            notes.columns.pop(find_name(name, notes.columns.keys() - set(ROLES)) or "", None)
    elif set(named) - {FOLDERS}:
        raise SpecError("a column is named but there is no table; add --labels FILE")
    else:
        _map_and_select(notes, options, {}, lambda row: notes.ids[row])
    if options.task == "binary" or options.positive:
        notes.columns["label"] = as_binary(notes.columns["label"], options.positive, findings=notes.multilabel)
    notes.columns |= {"patient": plain_ids(notes.columns["patient"]), "source": unify(notes.columns["source"])}
    return notes


def _finding_columns(joined: Joined, options: Options) -> list[str]:
    """The tables' names for the label columns, if there are several."""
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
    labels, findings = from_columns(
        {name: notes.columns[_kept_as(name)] for name in names}, options.map, place, notes.ids
    )
    notes.multilabel = options.task in (None, "multilabel") or bool(options.positive)
    notes.columns["label"] = labels if notes.multilabel else ["" if "?" in label else label for label in labels]
    notes.origins |= {"label": f"{len(names)} columns", "findings": "|".join(findings)}


def _kept_as(name: str) -> str:
    """A column's name among the annotations, where the roles have taken theirs."""
    return f"table:{name}" if name in ROLES else name


def _take_rows(notes: Annotations, joined: Joined, given: dict[str, str | None], findings: list[str]) -> dict[str, str]:
    """Replace the rows by the tables'. Return the column of each role that has one."""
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
            notes.columns[role], notes.origins[role] = columns[name], joined.origin(name)
    _hide_names(notes, columns, chosen.get("patient"))

    others = {name: values for name, values in columns.items() if name in findings or name not in chosen.values()}
    unused = {name: values for name, values in others.items() if not find_name(name, joined.file_columns + findings)}
    if "label" not in chosen and not given["label"]:
        _check_folders(notes, unused, tables)
    notes.dropped_columns = list(filter(is_identifying, unused))
    for name, values in others.items():
        if name not in notes.dropped_columns:
            notes.columns[_kept_as(name)] = values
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
    joined.require_agreement(name)
    values = joined.column(name)
    meaning = {value: split_of(value) for value in dict.fromkeys(values)}
    for value, split in meaning.items():
        if not split and not is_missing(value):
            raise FeaturekitError(
                f"column '{name}', {joined.place(values.index(value), name)}: '{value}' is no split; "
                f"use train, val or test, or give another --split-column ({FOLDERS} for none)"
            )
    return [meaning[value] for value in values]


def _hide_names(notes: Annotations, columns: dict[str, list[str]], chosen: str | None) -> None:
    """Where a name stands for the patient, only its pseudonym is kept."""
    names = [chosen] if chosen else patient_names(list(columns))
    if names and is_identifying(names[0]) and squash(names[0]) not in USUAL["patient"]:
        rows = zip(notes.ids, *(columns[name] for name in names), strict=True)
        notes.columns["patient"] = [
            pseudonym(" ".join(parts)) if image and not is_placeholder(parts[0]) else "" for image, *parts in rows
        ]
        notes.origins["patient"] = f"pseudonyms of column {' and '.join(map(repr, names))}"
        notes.hashed = True


def _check_folders(notes: Annotations, unused: dict[str, list[str]], tables: str) -> None:
    """The folders give the labels only if nothing in the table could."""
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
    by_default = notes.origins.get("label") == FOLDERS and not (options.label_column or options.map)
    if by_default and are_parts(unmapped):
        unmapped = [""] * len(unmapped)
        del notes.origins["label"]
    if "findings" not in notes.origins:
        as_classes = options.task in ("binary", "multiclass") and not options.positive
        notes.multilabel = options.task == "multilabel" or (
            has_lists(unmapped) and not as_classes and options.task != "regression"
        )
        if notes.multilabel:
            notes.columns["label"] = from_lists(unmapped, options.map, "|;," if options.task == "multilabel" else "|")
        else:
            notes.columns["label"] = map_labels(unmapped, options.map)
    verdicts = []
    for condition in map(Condition.parse, options.where):
        name = roles.get(squash(condition.column)) or find_name(condition.column, notes.columns)
        if notes.multilabel and (verdict := _test_findings(notes, condition, name, unmapped)) is not None:
            verdicts.append(verdict)
        elif name is None:
            notes.pending.append(condition)
        else:
            verdicts.append(condition.test(*[unmapped] * (name == "label"), notes.columns[name]))
    notes.select_where(verdicts)
    if options.task in (None, "regression") and not (options.positive or notes.multilabel):
        labels = [image and label for image, label in zip(notes.ids, notes.columns["label"], strict=True)]
        notes.columns["label"] = as_numbers(labels, place, required=options.task == "regression")


def _test_findings(
    notes: Annotations, condition: Condition, name: str | None, unmapped: list[str]
) -> list[bool] | None:
    """The rows that pass `label=A,B` or `A=1`, or `None` if the condition is about no finding."""
    labels = notes.columns["label"]
    states = {label: findings_of(label) for label in set(labels)}
    if finding := name != "label" and find_name(condition.column, finding_names(states)):
        text = {True: "1", False: "0", None: ""}
        cells = [label and text[states[label].get(finding, False)] for label in labels]
        return condition.test(cells, *[notes.columns[name]] if name else [])
    if name != "label":
        return None
    wholes = [labels] if "findings" in notes.origins else [labels, unmapped]
    if any(map(is_nothing, condition.values)):  # beside `No Finding`, a finding is a class: the images with it alone
        return condition.test(*wholes)
    lists = [[part.strip() for whole in row for part in whole.split("|")] for row in zip(*wholes, strict=True)]
    singles = [[parts[at % len(parts)] for parts in lists] for at in range(max(map(len, lists)))]
    return condition.test(*singles, *wholes)


def _collapse(notes: Annotations, joined: Joined, chosen: dict[str, str], options: Options) -> None:
    """Leave one row for each image, in name order."""
    places = list(map(int, notes.columns.pop(_ROW)))
    first: dict[str, int] = {}
    repeats = defaultdict(list)
    for row, image in enumerate(notes.ids):
        if not image:
            notes.unmatched_rows.append(joined.subject(places[row]))
        elif (other := first.setdefault(image, row)) != row:
            repeats[other].append(row)

    def said(role: str, row: int) -> str:
        return f"'{notes.columns[role][row]}' on {joined.place(places[row], chosen.get(role, ''))}"

    task = "multilabel" if notes.multilabel else task_of(notes.columns["label"], options.task, options.positive)
    row_for_each_finding = options.task == "multilabel" and "findings" not in notes.origins
    conflicts = []
    for row, others in repeats.items():
        for role, values in ((role, notes.columns[role]) for role in ROLES):
            stated = [values[each] for each in (row, *others)]
            if role == "label" and options.vote:
                values[row] = {"multilabel": voted, "regression": _mean}.get(task, _majority)(stated)
            elif role == "label" and row_for_each_finding and not {"", NO_FINDING} & set(stated):
                [values[row]] = from_lists(["|".join(stated)])
            elif (other := next((each for each in others if normalise(values[each]) != normalise(values[row])), 0)) > 0:
                conflicts.append((role, f"{notes.ids[row]} has {role} {said(role, row)} and {said(role, other)}"))
    if conflicts:
        remedy = ", or give --vote if they are several readers' labels" * (conflicts[0][0] == "label")
        raise FeaturekitError(
            f"{some(part.table.path for part in joined.parts)} has rows that conflict: "
            f"{some((text for _, text in conflicts), 3)}; correct or remove them{remedy}"
        )
    notes.unmatched_rows = list(dict.fromkeys(notes.unmatched_rows))
    notes.keep([first[image] for image in sorted(first)])


def _mean(labels: Sequence[str]) -> str:
    return number_text(fmean(map(float, filter(None, labels)))) if any(labels) else ""


def _majority(labels: Sequence[str]) -> str:
    """The label that more than half of the readers gave, if there is one."""
    votes = Counter(filter(None, labels))
    return next((label for label, count in votes.items() if count > votes.total() / 2), "")
