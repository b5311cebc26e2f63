"""Build a `Dataset` from a folder as it is now."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from ..images.decoding import DECODER_VERSION, FORMATS
from ..images.image_check import CHECK_VERSION
from ..store import Archive
from ..support.errors import FeaturekitError, FeaturekitWarning
from ..support.hashing import bytes_key, digest
from ..support.suffixes import skipped_formats, why_skipped
from ..support.text import find_name, normalise, some
from .checking import check_pictures, known_kinds, read_pictures
from .dataset import CacheState, Dataset, Options, ReadingLog
from .duplicates.search import SEARCH_VERSION
from .folders import list_folder, stamp
from .grouping import link_groups, near_copies
from .labels.annotation import Annotations, WhereResult, annotate
from .labels.task_detection import task_of
from .mask_files import BOTH, MASK_VERSION, mask_advice, mask_key, masks_among, match_masks
from .patients import identify
from .scanning import BLANK, NO_PICTURE, SURVEY_VERSION, Companion, read_each, read_headers, survey
from .shared_ids import FOLDER, PRIVATE, described, linking_columns
from .tables.column_detection import ROLES
from .tables.columns import OLDEST, meaning_of, without_zeroed_ages
from .tables.conventions import metadata_files
from .tables.table_files import TABLE_SUFFIXES
from .unnamed_masks import find_masks, match_unnamed_masks, require_few_strays

READING_VERSION = 5
"""Raise it when the same folder and tables could give other labels, patients or columns."""
MASK_PREFIX = "mask:"
"""Marks the paths of masks among a dataset's stamps."""
_PRIVATE_FACTS = ("patient", "issuer", "study")


@dataclass(frozen=True)
class Scan:
    """The files of a dataset and their stamps. Making one reads no image."""

    name: str
    root: Path
    options: Options
    images: dict[str, str]
    masks: dict[str, str]
    others: list[str]
    outputs: set[str]
    mask_others: list[str]
    """The files in the folder of `--masks` that are no images."""

    @cached_property
    def snapshot(self) -> str:
        """A hash of all that could make `build` give another dataset."""
        paths = [*map(Path, self.options.labels), *(self.root / path for path in metadata_files(self.others))]
        tables = [stamp(table.stat()) for table in paths if table.is_file()]
        versions = (DECODER_VERSION, SURVEY_VERSION, SEARCH_VERSION, READING_VERSION, MASK_VERSION, CHECK_VERSION)
        return digest(_fingerprint(self.images), _fingerprint(self.masks), tables, asdict(self.options), versions)

    def annotations(self, *, strict: bool) -> Annotations:
        """Read the labels and the other columns from the folders and the tables."""
        return annotate(list(self.images), self.options, self.root, metadata_files(self.others), strict=strict)


def _fingerprint(stamps: dict[str, str]) -> str:
    """Hash the paths and stamps of some files.

    Every command needs this, and JSON would take ten times as long. No path holds a NUL.
    """
    return bytes_key("\0".join([*stamps, *stamps.values()]).encode(errors="surrogatepass"))


def scan(archive: Archive, name: str, root: Path, options: Options, previous: Dataset | None) -> Scan:
    """List a dataset's images and masks. featurekit's own outputs are set apart."""
    mask_root = Path(options.masks or root)
    skip = [archive.root] if mask_root == root else [archive.root, mask_root]
    listing = list_folder(root, skip=skip, known=set(previous.ids if previous else ()))
    images = listing.images
    masks = {path: images.pop(path) for path in masks_among(images)}
    outputs = listing.outputs - masks.keys()
    for path in outputs:
        images.pop(path, None)
    mask_others = listing.others if options.masks else []
    if mask_root != root:
        mask_listing = list_folder(mask_root, skip=[root, archive.root])
        masks, mask_others = mask_listing.images, mask_listing.others
    return Scan(name, root, options, images, masks, listing.others, outputs, mask_others)


def build(
    archive: Archive,
    files: Scan,
    previous: Dataset | None,
    jobs: int | None,
    *,
    progress: bool,
    keep: Callable[[Dataset], None],
    companion: Companion | None = None,
) -> Dataset:
    """Make the dataset of a scan. Nothing that `previous` or the store knows of a file is worked out again.

    `companion` is an extraction that shares the survey. If it is stopped, `keep` is given a `draft`, from which the
    work can resume.
    """
    if not files.images:
        advice = skipped_formats(files.others) or "check the folder"
        raise FeaturekitError(f"{files.root} contains no {FORMATS} image; {advice}")
    snapshot = files.snapshot  # before the table is read, so that a change meanwhile is not missed
    strict = previous is None or previous.options != files.options
    notes = files.annotations(strict=strict)
    known = previous.cache.stamps if previous else {}
    stamps = files.images | {MASK_PREFIX + path: mark for path, mark in files.masks.items()}
    file_keys = _unchanged_keys(stamps, known)

    archive.create()
    # A condition on the headers may leave most files out, so no work is spent on them before it is applied.
    if companion is not None and (notes.pending or not companion.joins(lambda: draft(files))):
        companion = None
    kinds = known_kinds(files.options, previous)
    try:
        readable, unreadable = survey(
            archive, files.root, notes.ids, file_keys, jobs, kinds=kinds, progress=progress, companion=companion
        )
    except BaseException:
        if companion is not None and previous is None:
            keep(draft(files))
        raise
    file_keys |= readable
    mask_of = match_masks(files.images, files.masks)
    pictures = {} if files.options.as_is else read_pictures(archive, readable, jobs)
    unnamed = find_masks(pictures, [image for image, why in unreadable.items() if why == BLANK])
    if unnamed and Path(files.options.masks or files.root) == files.root:
        files, mask_of = _with_unnamed_masks(files, unnamed, mask_of)
        stamps |= {MASK_PREFIX + path: mark for path, mark in files.masks.items()}
        file_keys |= _unchanged_keys(stamps, known)
        notes = files.annotations(strict=strict)  # their folders are no classes
        unreadable = {image: why for image, why in unreadable.items() if image in files.images}
    notes.left_out |= {image: why for image, why in unreadable.items() if why in NO_PICTURE}
    unreadable = {image: why for image, why in unreadable.items() if why not in NO_PICTURE}
    notes.keep([row for row, image in enumerate(notes.ids) if image in readable])
    _add_headers(notes, read_headers(archive, [readable[image] for image in notes.ids]))
    keys, picture_log = check_pictures(archive, notes, readable, pictures)
    if not notes.ids:
        reasons = [f"{image}: {why}" for image, why in (unreadable or notes.left_out).items()]
        raise FeaturekitError(f"no image of {files.root} can be used ({some(reasons, 2)})")

    if files.options.masks and not mask_of:
        raise FeaturekitError(f"{files.options.masks} has no mask for any image; {mask_advice(files.mask_others)}")
    masks = [mask_of.get(image, "") for image in notes.ids]
    used = list(filter(None, dict.fromkeys(BOTH.join(masks).split(BOTH))))
    for mask, key in _read_masks(files, previous, used, file_keys, jobs, progress=progress).items():
        if key:
            file_keys[MASK_PREFIX + mask] = key
        else:  # it keeps its recorded key until it is in reach again
            stamps[MASK_PREFIX + mask] = snapshot = ""

    same_search = previous and previous.cache.search_version == SEARCH_VERSION and set(previous.keys) == set(keys)
    copies = previous.copies if previous and same_search else near_copies(archive, keys, jobs)
    dataset = _labelled(files, notes, keys, copies)
    keyed_stamps = {path: (stamps[path], key) for path, key in file_keys.items()}
    return replace(
        dataset,
        cache=replace(dataset.cache, snapshot=snapshot, stamps=keyed_stamps),
        masks=masks,
        mask_keys=[BOTH.join(file_keys.get(MASK_PREFIX + part, "") for part in mask.split(BOTH)) for mask in masks],
        left_out=notes.left_out | _unused_files(files, mask_of, notes.tables),
        unreadable=unreadable,
        picture_log=picture_log,
    )


def _unchanged_keys(stamps: dict[str, str], known: dict[str, tuple[str, str]]) -> dict[str, str]:
    """Return the recorded keys of the files whose stamps are as they were."""
    return {path: known[path][1] for path, mark in stamps.items() if path in known and known[path][0] == mark}


def _with_unnamed_masks(files: Scan, unnamed: list[str], mask_of: dict[str, str]) -> tuple[Scan, dict[str, str]]:
    """Move some pictures from a scan's images to its masks. Return it, and each image's mask.

    `mask_of` has the masks that are named as such, which come first.
    """
    masks = {path: files.images[path] for path in unnamed}
    images = {path: mark for path, mark in files.images.items() if path not in masks}
    matched = match_unnamed_masks(images, masks)
    require_few_strays(files.root, sorted(masks.keys() - matched.values()), len(images))
    named = {image: mask for image, mask in mask_of.items() if image in images}
    return replace(files, images=images, masks=files.masks | masks), matched | named


def draft(files: Scan) -> Dataset:
    """Return the dataset as far as names and tables tell, without reading an image.

    Its keys match no stored row, and any use of its record builds it anew.
    """
    notes = files.annotations(strict=False)
    return _labelled(files, notes, [digest("unread", image) for image in notes.ids], [])


def _labelled(files: Scan, notes: Annotations, keys: list[str], copies: list[tuple[str, str, float]]) -> Dataset:
    """Return a dataset with its labels, patients and groups, but no masks or stamps."""
    columns = notes.columns
    private = {fact: columns.pop(f"file:{fact}") for fact in _PRIVATE_FACTS if f"file:{fact}" in columns}
    origin = notes.origins.pop("patient", "")
    people = identify(notes.ids, columns["patient"], origin, files.options.group_pattern, private, hashed=notes.hashed)
    others = {column: values for column, values in columns.items() if column not in ROLES}
    groups = link_groups(keys, copies, people.links)
    has_classes = not notes.multilabel and task_of(columns["label"], files.options.task) != "regression"
    classes = columns["label"] if has_classes else [""] * len(keys)
    links = linking_columns(others, people.patients, groups, classes, columns["split"])
    if links:
        groups = link_groups(keys, copies, [*people.links, *links.values()])
        notes.origins["shared_ids"] = " and ".join(map(described, links))
    others = {name: values for name, values in others.items() if name != FOLDER and not name.startswith(PRIVATE)}
    # An id that names one image still shows that two cohorts overlap, as a study's does.
    studies = [
        study or (image_id and digest("image", normalise(image_id)))
        for study, image_id in zip(private.get("study", [""] * len(keys)), people.image_ids, strict=True)
    ]
    return Dataset(
        name=files.name,
        root=str(files.root),
        options=files.options,
        ids=notes.ids,
        keys=keys,
        labels=columns["label"],
        splits=columns["split"],
        patients=people.patients,
        sources=columns["source"],
        groups=groups,
        masks=[""] * len(keys),
        mask_keys=[""] * len(keys),
        columns=others,
        copies=copies,
        left_out=notes.left_out,
        unreadable={},
        aliases=people.aliases,
        studies={key: study for key, study in zip(keys, studies, strict=True) if study},
        label_source=notes.label_source,
        cache=CacheState(snapshot="", stamps={}, search_version=SEARCH_VERSION, mask_version=MASK_VERSION),
        log=ReadingLog(
            origins=notes.origins | people.origins,
            changes=notes.log.changes(set(notes.ids)),
            unmatched_rows=notes.unmatched_rows,
            dropped_columns=notes.dropped_columns,
        ),
    )


def _read_masks(
    files: Scan, previous: Dataset | None, masks: list[str], known: dict[str, str], jobs: int | None, *, progress: bool
) -> dict[str, str]:
    """Return the keys of the masks that are new, or may be read differently now.

    An unclear mask stops only the `add` that asks for it: a store must still serve what needs no mask.
    """
    options = files.options
    before = previous.options if previous else Options()
    if previous and (previous.cache.mask_version, before.mask_values) == (MASK_VERSION, options.mask_values):
        masks = [mask for mask in masks if MASK_PREFIX + mask not in known or not files.masks[mask]]
    asked = (options.masks, options.mask_values) != (before.masks, before.mask_values)
    keys = {}
    problems = []
    read = partial(mask_key, Path(options.masks or files.root), options.mask_values)
    with closing(read_each(read, masks, jobs, unit="mask", progress=progress)) as results:
        for mask, (key, problem) in results:
            if problem and asked:
                raise FeaturekitError(f"the mask {problem}")
            keys[mask] = key
            if problem:
                problems.append(problem)
    if problems:
        warnings.warn(f"mask=provided cannot use {some(problems, 1)}", FeaturekitWarning, stacklevel=2)
    return keys


def _add_headers(notes: Annotations, headers: dict[str, list[str]]) -> None:
    """Keep the headers as columns, let them fill blanks, and apply the conditions that waited for them."""
    notes.columns |= {f"file:{name}": values for name, values in headers.items()}
    institutions = headers.get("institution", [])
    if any(institutions):
        notes.columns["source"] = [own or read for own, read in zip(notes.columns["source"], institutions, strict=True)]
        notes.origins.setdefault("source", "DICOM headers")
    _blank_unknown_ages(notes)
    verdicts = []
    for condition in notes.pending:
        columns = headers | notes.columns
        name = find_name(condition.column, columns)
        if name is None:
            known = [column for column in columns if ":" not in column]
            raise FeaturekitError(f"{condition}: there is no such column; the columns are {some(known, 15)}")
        verdicts.append(WhereResult(name, columns[name], condition.test(columns[name])))
    notes.select_where(verdicts)


def _blank_unknown_ages(notes: Annotations) -> None:
    """Blank the ages that software wrote for want of a real one: `000Y` throughout a source, or a header's `999Y`."""
    for name in [name for name in notes.columns if meaning_of(name) == "age"]:
        ages = notes.columns[name]
        if name.startswith("file:"):
            ages = ["" if age and float(age) > OLDEST else age for age in ages]
        notes.columns[name] = without_zeroed_ages(ages, notes.columns["source"])


def _unused_files(files: Scan, mask_of: dict[str, str], tables: list[Path]) -> dict[str, str]:
    """Return the files that are neither images, their masks nor given tables, each with the reason."""
    unused_table = "not an image" if tables else "a table that was not given with --labels"
    reasons = {
        path: unused_table if TABLE_SUFFIXES & set(Path(path.lower()).suffixes) else why_skipped(path)
        for path in [*files.others, *(path for path in files.mask_others if skipped_formats([path]))]
    } | dict.fromkeys(sorted(files.outputs), "an output of featurekit")
    reasons = {path: why for path, why in reasons.items() if files.root / path not in tables}
    spare_masks = sorted(files.masks.keys() - set(BOTH.join(mask_of.values()).split(BOTH)))
    return reasons | dict.fromkeys(spare_masks, "taken for a mask, but of no one image")
