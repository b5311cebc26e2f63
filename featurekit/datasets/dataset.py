"""A dataset: what `add` understood of a folder."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, Self

from ..images.correction import correction_of
from ..images.image_check import DESCRIPTIONS, Kind
from ..migrations.dataset_records import upgraded_dataset
from ..store import StoreError
from ..support.display import counted
from ..support.text import normalise
from .labels.curation import Change
from .labels.finding_lists import NO_FINDING, finding_names, findings_of
from .labels.selection import laterals
from .labels.task_detection import Task, plain_positive, positive_of, task_of
from .mask_files import mask_files
from .tables.missing_codes import MissingRules, codes_among

FORMAT = 5
"""The format of a dataset's record in the store."""
MAIN = "main"
EXCLUDED = "excluded by a reviewer"
"""The reason in `Dataset.left_out` for an image that the log of corrections excludes."""
_PER_IMAGE = ("ids", "keys", "labels", "splits", "patients", "sources", "groups", "masks", "mask_keys")
_OVERSIZED_SHARE, _OVERSIZED_IMAGES = 0.25, 10
"""A group is too large from this size, which is more than one fold of five."""

Alias = tuple[str, str, bool]
"""One id of a patient: its text, its issuer or collection if that is known, and whether the text is a pseudonym."""


@dataclass(frozen=True)
class Options:
    """How a folder is read. Paths are absolute."""

    labels: list[str] = field(default_factory=list)
    masks: str | None = None
    mask_values: str = ""
    file_column: str | None = None
    label_column: str | list[str] | None = None
    """A list has a column for each finding."""
    group_column: str | None = None
    source_column: str | None = None
    split_column: str | None = None
    label_pattern: str | None = None
    group_pattern: str | None = None
    encoding: str | None = None
    vote: bool = False
    where: list[str] = field(default_factory=list)
    map: list[str] = field(default_factory=list)
    task: Task | None = None
    positive: str | None = None
    missing: list[str] = field(default_factory=list)
    as_is: bool = False
    """The image check is off."""

    @property
    def label_columns(self) -> list[str]:
        return [self.label_column] if isinstance(self.label_column, str) else self.label_column or []

    @property
    def paths(self) -> list[str]:
        """The tables and folders that the options name."""
        return [*self.labels, self.masks] if self.masks else self.labels

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """Return the same options, with `change` applied to each of `paths`."""
        return replace(self, labels=[change(path) for path in self.labels], masks=self.masks and change(self.masks))


@dataclass(frozen=True)
class LabelSource:
    """The columns of the table that the labels were read from, whether they were named or recognised."""

    heading: str = ""
    """The heading of the label's column, if it has exactly one."""
    findings: list[str] | None = None
    """The findings, if each has a column of its own."""


@dataclass(frozen=True)
class CacheState:
    """What a dataset was built from, which tells whether it must be built again and what can then be reused."""

    snapshot: str
    """A hash that changes whenever an image, a mask or the table does. A blank forces a rebuild."""
    stamps: dict[str, tuple[str, str]]
    """Each file's stamp and key; `records` stores them apart and reads them only for a rebuild."""
    search_version: int
    """The version of the search that found the dataset's `copies`."""
    mask_version: int
    """The version of the mask reader that gave the dataset's `mask_keys`."""


@dataclass(frozen=True)
class PictureLog:
    """What the image check found in a dataset."""

    general: bool
    """The pictures are mostly not frontal chests, so all were left as they are."""
    kinds: dict[Kind, int]
    """The number of pictures of each kind, with those that were left out."""
    doubts: dict[str, str]
    """The images that were kept although the check was not sure of them, each with the reason."""


@dataclass(frozen=True)
class ReviewLog:
    """What the log of corrections changed in a dataset, with all that is needed to take it back."""

    originals: dict[str, str]
    """The label that the table or the folder gives, for each image that a reviewer confirmed or labelled."""
    excluded: dict[str, Any]
    """The `image_lists` of the images that reviewers excluded."""
    conflicts: dict[str, str]
    """The images whose label in the table has changed since their review, each with an explanation."""


@dataclass(frozen=True)
class ReadingLog:
    """How the folder and the tables were read. It is for summaries and reports, and no result depends on it."""

    origins: dict[str, str]
    """Phrases that say where the files' names, labels, patients, sources and splits came from."""
    changes: list[Change]
    """How the images were relabelled and selected, with counts."""
    unmatched_rows: list[str]
    """Rows of the table that name no file."""
    dropped_columns: list[str]
    """Columns of the table that identify people, and are not stored."""


@dataclass(frozen=True, repr=False)
class Dataset:
    """A folder of radiographs with their labels, patients and groups, as `Store.add` and `Store.dataset` return it.

    The lists below have one entry for each usable image, and `len(dataset)` counts them. A blank entry is unknown.

    Attributes
    ----------
    name : str
        The dataset's name in its store.
    root : str
        The folder of the images.
    ids : list of str
        Each image's path relative to `root`, with forward slashes.
    labels : list of str
        Each image's class, its number as text, or its findings. `Edema|Mass?` has edema and may have a mass, and
        `No Finding` has none. They include the corrections that reviewers made.
    task : str
        `binary`, `multiclass`, `multilabel` or `regression`.
    positive : str
        The positive class of a binary task, or else blank.
    findings : list of str
        The findings of a multi-label task, sorted, or else empty.
    patients, sources : list of str
        Each image's patient, and hospital or collection.
    splits : list of str
        `train`, `val` or `test`, where the folders or a table say so.
    groups : list of int
        Images of one patient, and duplicates of one image, have the same number. A group is never divided between
        folds.
    columns : dict of str to list of str
        The table's other columns, and what the files' headers say, such as `file:width`.
    left_out, unreadable : dict of str to str
        The files that were left out on purpose, and those that could not be read, each with the reason.
    corrected : dict of str to str
        The images that the image check rotated or inverted, each with what was done.
    is_general : bool
        True if most of the images are not frontal chest radiographs.

    Examples
    --------
    >>> dataset = store.dataset()
    >>> dataset.name, len(dataset.labels) == len(dataset)
    ('main', True)
    """

    name: str
    root: str
    options: Options
    ids: list[str]
    keys: list[str]
    """SHA-256 of each file's bytes. The key of a corrected image ends in a mark of its correction."""
    labels: list[str]
    splits: list[str]
    patients: list[str]
    sources: list[str]
    groups: list[int]
    masks: list[str]
    """Relative to the masks folder, if one was given, or else to `root`. See `mask_files.BOTH`."""
    mask_keys: list[str]
    columns: dict[str, list[str]]
    copies: list[tuple[str, str, float]]
    """Near copies: two keys and their likeness."""
    left_out: dict[str, str]
    unreadable: dict[str, str]
    aliases: dict[str, list[Alias]]
    """Every id of each patient for whom more is known than one plain id. See `patients.shared_patients`."""
    studies: dict[str, str]
    """A hash of the DICOM study, for each key that has one."""
    label_source: LabelSource
    cache: CacheState
    log: ReadingLog
    picture_log: PictureLog | None = None
    """It is `None` if the images were taken as they are."""
    review: ReviewLog | None = None
    """It is `None` if the log of corrections has nothing about these images."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} images, {self.class_counts() or self.task})"

    @cached_property
    def task(self) -> Task:
        """`binary`, `multiclass`, `multilabel` or `regression`."""
        options = self.options
        if self.label_source.findings is not None and not (options.task or options.positive):
            return "multilabel"
        return task_of(self.labels, options.task, options.positive)

    @cached_property
    def findings(self) -> list[str]:
        """The findings of a multi-label task, sorted. One that has a column counts even if no image has it."""
        if self.task != "multilabel":
            return []
        return finding_names([*self.labels, "|".join(self.label_source.findings or [])])

    @cached_property
    def positive(self) -> str:
        """The positive class of a binary task."""
        return positive_of(self.labels, self.options.positive) if self.task == "binary" else ""

    @property
    def is_general(self) -> bool:
        """True if most of the images are not frontal chest radiographs."""
        return bool(self.picture_log and self.picture_log.general)

    @property
    def corrected(self) -> dict[str, str]:
        """The images that the image check rotated or inverted, each with what was done."""
        corrections = zip(self.ids, map(correction_of, self.keys), strict=True)
        return {image: str(correction) for image, correction in corrections if correction}

    @property
    def excluded(self) -> dict[str, str]:
        """The part of `left_out` that the image check left out."""
        return {image: why for image, why in self.left_out.items() if why in DESCRIPTIONS.values()}

    def path(self, row: int) -> Path:
        """Return the path of one image's file.

        Parameters
        ----------
        row : int
            The image's position in `ids`.

        Returns
        -------
        Path
        """
        return Path(self.root, self.ids[row])

    def mask_files(self, row: int) -> list[Path]:
        """Return the files of one image's provided mask: none, one, or one for each lung."""
        return mask_files(Path(self.options.masks or self.root), self.masks[row])

    def subset(self, rows: Sequence[int]) -> Self:
        """Return some of the images as a dataset, which keeps the groups and the task of the whole."""
        lists: dict[str, Any] = {name: [getattr(self, name)[row] for row in rows] for name in _PER_IMAGE}
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        part = replace(self, **lists, columns=columns)
        vars(part).update(task=self.task, findings=self.findings, positive=self.positive)
        return part

    def image_lists(self) -> dict[str, Any]:
        """Return every list that has an entry for each image, by the name of its field."""
        return {name: getattr(self, name) for name in (*_PER_IMAGE, "columns")}

    def before_review(self) -> Self:
        """Return the dataset as its folder and its table give it. The images that reviewers excluded come last."""
        if self.review is None:
            return self
        excluded = self.review.excluded
        labels = [self.review.originals.get(image, label) for image, label in zip(self.ids, self.labels, strict=True)]
        kept = self.image_lists() | {"labels": labels}
        lists: dict[str, Any] = {name: kept[name] + excluded[name] for name in _PER_IMAGE}
        columns = {name: cells + excluded["columns"][name] for name, cells in self.columns.items()}
        left_out = {image: why for image, why in self.left_out.items() if why != EXCLUDED}
        return replace(self, **lists, columns=columns, left_out=left_out, review=None)

    def review_counts(self) -> dict[str, int]:
        """Count the images that reviewers `confirmed`, `relabelled`, `labelled` and `excluded`, and the `conflicts`."""
        counts = dict.fromkeys(["confirmed", "relabelled", "labelled", "excluded", "conflicts"], 0)
        if self.review is None:
            return counts
        for image, label in zip(self.ids, self.labels, strict=True):
            original = self.review.originals.get(image)
            if original is not None:
                counts["confirmed" if label == original else "relabelled" if original else "labelled"] += 1
        return counts | {"excluded": len(self.review.excluded["ids"]), "conflicts": len(self.review.conflicts)}

    def without_finding_columns(self) -> Self:
        """Forget that each finding had a column, for a dataset that is about to be given other labels."""
        origins = {role: origin for role, origin in self.log.origins.items() if role != "findings"}
        source = replace(self.label_source, findings=None)
        return replace(self, label_source=source, log=replace(self.log, origins=origins))

    def class_counts(self) -> dict[str, int]:
        """Count the images of each class, or with each finding. A regression has none.

        Returns
        -------
        dict of str to int
            In the order of the classes' names.

        Examples
        --------
        >>> list(store.dataset().class_counts())
        ['SARS', 'normal', 'pneumonia']
        """
        if self.task == "multilabel":
            return self._finding_counts(state=True)
        return {} if self.task == "regression" else dict(sorted(Counter(filter(None, self.labels)).items()))

    def _finding_counts(self, *, state: bool | None) -> dict[str, int]:
        """Count, for each finding, the images in which it is present (True) or unknown (`None`)."""
        labels = [(findings_of(label), count) for label, count in Counter(self.labels).items()]
        return {name: sum(count for has, count in labels if has.get(name, False) is state) for name in self.findings}

    def _task_summary(self) -> dict[str, Any]:
        """Return the entries of `summary` that describe the task."""
        values = sorted(map(float, filter(None, self.labels))) if self.task == "regression" else []
        return {
            "task": self.task,
            "positive": self.positive,
            "positive_is_guessed": bool(self.positive)
            and not (self.options.positive or plain_positive(self.class_counts())),
            "findings": self.findings,
            "no_finding": self.labels.count(NO_FINDING) if self.findings else 0,
            "unknown_findings": {name: count for name, count in self._finding_counts(state=None).items() if count},
            "range": {"min": values[0], "median": median(values), "max": values[-1]} if values else {},
        }

    def _suspected_codes(self) -> dict[str, list[float]]:
        """Return, by column, the numbers that look like undeclared codes for a missing value."""
        rules = MissingRules.parse(self.options.missing)
        unsettled = [name for name in self.columns if not (rules.settles(name) or name.startswith("file:"))]
        return {name: codes for name in unsettled if (codes := codes_among(self.columns[name]))}

    def summary(self) -> dict[str, Any]:
        """Summarise what was read from the folder and the tables.

        Returns
        -------
        dict
            What `featurekit add --json` prints: the task, counts of images, classes, patients, groups and duplicates,
            where each came from, and the files that were left out.

        Examples
        --------
        >>> store.dataset().summary()["unlabelled"]
        0
        """
        return {
            "name": self.name,
            "folder": self.root,
            "images": len(self),
            **self._task_summary(),
            "classes": self.class_counts(),
            "unlabelled": self.labels.count(""),
            "splits": dict(Counter(filter(None, self.splits))),
            "patients": len(set(filter(None, self.patients))),
            "without_patient": self.patients.count(""),
            "sources": dict(Counter(filter(None, self.sources)).most_common()),
            "groups": len(set(self.groups)),
            "exact_copies": len(self) - len(set(self.keys)),
            "near_copies": len(self.copies),
            "swollen_group": oversized_group(self),
            "masks": sum(map(bool, self.masks)),
            "laterals": laterals(self.columns, self.options.where),
            "general": self.is_general,
            "pictures": self.picture_log.kinds if self.picture_log else {},
            "corrected": self.corrected,
            "doubtful_images": self.picture_log.doubts if self.picture_log else {},
            "corrections": self.review_counts(),
            "suspected_codes": self._suspected_codes(),
            "origins": self.log.origins,
            "dropped_columns": self.log.dropped_columns,
            "left_out": self.left_out,
            "unreadable": self.unreadable,
            "rows_without_files": self.log.unmatched_rows,
        }

    def to_record(self) -> dict[str, Any]:
        """Return the record that the store keeps. The fields of `cache` and `log` lie beside the others in it."""
        record = {item.name: getattr(self, item.name) for item in fields(self) if item.name not in ("cache", "log")}
        record |= vars(self.cache) | vars(self.log)
        record |= {"options": asdict(self.options), "label_source": asdict(self.label_source), "format": FORMAT}
        record["picture_log"] = self.picture_log and asdict(self.picture_log)
        record["review"] = self.review and asdict(self.review)
        return {"dataset": record}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Make a dataset from a record of this format or an earlier one."""
        values = dict(record["dataset"])
        version = values.pop("format", 1)
        if version > FORMAT:
            raise StoreError(f"the dataset '{values['name']}' was recorded by a newer featurekit; upgrade featurekit")
        values = upgraded_dataset(values, version)
        values["options"] = Options(**values["options"])
        values["label_source"] = LabelSource(**values["label_source"])
        values["picture_log"] = values["picture_log"] and PictureLog(**values["picture_log"])
        values["review"] = values.get("review") and ReviewLog(**values["review"])
        values["changes"] = [Change(*change) for change in values["changes"]]
        cache = CacheState(**{item.name: values.pop(item.name) for item in fields(CacheState)})
        log = ReadingLog(**{item.name: values.pop(item.name) for item in fields(ReadingLog)})
        return cls(**values, cache=cache, log=log)


def oversized_group_rows(dataset: Dataset) -> list[int]:
    """Return the rows of the largest group with near duplicates, if it is too large and is not one patient's."""
    copied = {key for first, second, _ in dataset.copies for key in (first, second)}
    sizes = Counter(dataset.groups)
    chained = {group for group, key in zip(dataset.groups, dataset.keys, strict=True) if key in copied}
    largest = max(sorted(chained), key=sizes.__getitem__, default=None)
    rows = [row for row, group in enumerate(dataset.groups) if group == largest]
    visits = Counter(normalise(dataset.patients[row]) for row in rows if dataset.patients[row])
    one_patient = 2 * max(visits.values(), default=0) > len(rows)
    return [] if one_patient or len(rows) < max(_OVERSIZED_IMAGES, _OVERSIZED_SHARE * len(dataset)) else rows


def oversized_group(dataset: Dataset) -> str:
    """Return a sentence about the group of `oversized_group_rows`, or "" if there is none. It names no file."""
    rows = oversized_group_rows(dataset)
    if not rows:
        return ""
    return (
        f"A chain of near duplicates links {len(rows)} of the {len(dataset)} images of '{dataset.name}' into one "
        "group. A group is never divided between folds, and the dataset has only "
        f"{counted(len(set(dataset.groups)), 'group')}."
    )
