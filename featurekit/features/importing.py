"""Bring features that were made elsewhere into the store, as `imported:NAME`."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from ..datasets import records
from ..datasets.columns import meaning_of
from ..datasets.dataset import Dataset
from ..datasets.matching import USUAL_NAMES
from ..datasets.restating import label_meanings, restates_label
from ..datasets.roles import USUAL
from ..plugin import Array
from ..store import Archive, RowWriter
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError
from ..support.hashing import bytes_key
from ..support.text import some, squash
from .catalogue import IMPORTED, IMPORTS, SPECS, resolve
from .sheets import Sheet
from .versions import short_hash

_GLANCE, _FEW_VALUES = 2000, 10
_ABOUT_IMAGES = {
    *USUAL_NAMES,
    *(name for names in USUAL.values() for name in names),
    *("group", "groups", "splits", "fold", "y", "index", "unnamed0", "mask", "ids"),
}


@dataclass(frozen=True)
class Import:
    """What `Store.import_features` brought in.

    Attributes
    ----------
    spec, version : str
        Such as `imported:pyrad`. Pin it with `spec@version`.
    dataset : str
        The dataset whose images the rows were matched to.
    rows : int
        The count of images that have a row.
    columns, skipped_columns : list of str
        The features, and the columns that are none: text, labels, ids and diagnostics.
    missing_cells : int
        Blank or infinite values, which each fold fills with its training median.
    images_without_rows, rows_without_images : list of str
        What could not be matched. A bench leaves those images out.
    """

    spec: str
    version: str
    dataset: str
    rows: int
    columns: list[str]
    skipped_columns: list[str]
    missing_cells: int
    images_without_rows: list[str]
    rows_without_images: list[str]


def import_sheet(archive: Archive, sheet: Sheet, name: str, dataset_name: str | None) -> Import:
    """Make the next version of `imported:NAME`: these rows for one dataset, and the last version's for the others."""
    name = name.strip().lower().removeprefix(f"{IMPORTED}:")
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SpecError(f"'{name}' cannot name features; use up to 64 letters, digits, '_' and '-'")
    if not sheet.table.columns:
        raise SpecError(f"{sheet.table.path} names no image; add a column of file names or, in Python, give ids=")
    spec, pointer = f"{IMPORTED}:{name}", archive.shelf(SPECS, f"{IMPORTED}-{name}")
    with archive.in_use():
        dataset = records.current(archive, dataset_name, save=True)
        file_column, matches = sheet.match(dataset.ids)
        features = _features(sheet, file_column, dataset)
        with archive.changing_record():
            before = pointer.get() or {"datasets": []}
            if before["datasets"][:1] in ([], [dataset.name]):  # later cohorts take the first one's columns
                restated = _restated(dataset, features, matches)
                features = {column: values for column, values in features.items() if column not in restated}
            columns, others = _columns(archive, spec, before["datasets"], dataset.name, features, sheet)
            matrix = np.column_stack([features[column] for column in columns])
            row_of = sheet.rows_by_image(matches, matrix)
            row_of = {image: row for image, row in row_of.items() if not np.isnan(matrix[row]).all()}
            rows, failures = _carried(archive, spec, others)
            rows |= _by_key(dataset, row_of, matrix)
            failures |= dict.fromkeys(dataset.keys, f"it has no values in {sheet.table.path.name}")
            version = _write(archive, name, columns, rows, failures)
            datasets = [each for each in before["datasets"] if each in others or each == dataset.name]
            pointer.put({"spec": spec, "version": version, "datasets": list(dict.fromkeys([*datasets, dataset.name]))})
    used = {file_column, *columns}
    return Import(
        spec,
        version,
        dataset.name,
        rows=sum(key in rows for key in dataset.keys),
        columns=columns,
        skipped_columns=[each for each in sheet.names if each not in used],
        missing_cells=int(np.isnan(matrix[list(row_of.values())]).sum()),
        images_without_rows=[image for image, key in zip(dataset.ids, dataset.keys, strict=True) if key not in rows],
        rows_without_images=[
            cell for cell, images in zip(sheet.texts(file_column), matches, strict=True) if not images
        ],
    )


def _features(sheet: Sheet, file_column: str, dataset: Dataset) -> dict[str, Array]:
    """The columns of numbers, less those that say what an image is called, whose it is, or what its label is."""
    options = dataset.options
    barred = _ABOUT_IMAGES | set(map(squash, filter(None, [file_column, options.group_column, options.split_column])))
    labels = label_meanings(dataset)
    names = [
        name
        for name in sheet.names
        if not (squash(name) in barred or meaning_of(name) in labels or squash(name).startswith("diagnostics"))
    ]
    return {name: values for name in names if (values := sheet.numbers(name)) is not None}


def _restated(dataset: Dataset, features: dict[str, Array], matches: list[list[str]]) -> list[str]:
    """The columns that are the label under another name. A few rows rule out nearly all the others quickly."""
    row_of = {image: row for row, images in enumerate(matches) for image in images}
    matched = dataset.subset([at for at, image in enumerate(dataset.ids) if image in row_of and dataset.labels[at]])
    rows = np.array([row_of[image] for image in matched.ids], int)
    if dataset.task == "regression":
        order = rows[:_GLANCE][np.argsort(np.array(matched.labels[:_GLANCE], float))]
        steps = {name: np.diff(values[order]) for name, values in features.items()}
        suspects = [name for name, step in steps.items() if not ((step > 0).any() and (step < 0).any())]
    else:
        suspects = [name for name, values in features.items() if len(np.unique(values[rows[:_GLANCE]])) <= _FEW_VALUES]
    cells = {
        name: ["" if np.isnan(value) else repr(value) for value in features[name][rows].tolist()] for name in suspects
    }
    return [name for name in suspects if restates_label(matched, name, cells[name])]


def _columns(
    archive: Archive, spec: str, datasets: list[str], dataset: str, features: dict[str, Array], sheet: Sheet
) -> tuple[list[str], list[str]]:
    """The new version's columns, and the datasets whose rows it keeps. The first dataset's file sets the columns."""
    own = [name for name, values in features.items() if not np.isnan(values).all()]
    if not own:
        raise FeaturekitError(f"{sheet.table.path} has no column of features; its columns are {some(sheet.names, 12)}")
    if not (others := [name for name in datasets if name != dataset and records.recorded(archive, name)]):
        return own, []
    known = resolve(archive, spec).rows.about().get("columns", [])
    if datasets[0] == dataset and set(own) != set(known):
        message = f"{spec} now has other columns; import it again for {some(others)}, with --dataset"
        warnings.warn(message, FeaturekitWarning, stacklevel=4)
        return own, []
    if lacking := [name for name in known if name not in features]:
        raise FeaturekitError(
            f"{sheet.table.path} lacks {some(lacking, 3)}, which {spec} has for '{others[0]}'; "
            "add those columns, or give another --name"
        )
    return (known, others) if known else (own, [])


def _carried(archive: Archive, spec: str, datasets: list[str]) -> tuple[dict[str, Array], dict[str, str]]:
    """The rows that the current version has for these datasets, and why it has none for their other images."""
    if not datasets:
        return {}, {}
    keys = {key for dataset in records.all_recorded(archive) if dataset.name in datasets for key in dataset.keys}
    stored = resolve(archive, spec).rows
    index = stored.index()
    held = sorted(keys & index.keys)
    failures = {key: why for key, why in index.failures.items() if key in keys}
    return dict(zip(held, stored.take(held), strict=True)), failures


def _by_key(dataset: Dataset, row_of: dict[str, int], matrix: Array) -> dict[str, Array]:
    """Rows go by their images' content, so a file that changes loses its row, and exact copies share one."""
    rows: dict[str, Array] = {}
    differing = []
    for image, key in zip(dataset.ids, dataset.keys, strict=True):
        if image in row_of:
            row = matrix[row_of[image]]
            differing += [image] * (not np.allclose(rows.setdefault(key, row), row, equal_nan=True))
    if not rows:
        raise FeaturekitError(f"every row that names an image of '{dataset.name}' is blank; check the file")
    if differing:
        message = f"exact copies of an image have different values ({some(differing, 3)}); the first copy's are used"
        warnings.warn(message, FeaturekitWarning, stacklevel=4)
    return rows


def _write(archive: Archive, name: str, columns: list[str], rows: dict[str, Array], failures: dict[str, str]) -> str:
    """Store a version under a hash of its contents, and return that."""
    version = short_hash(name, columns, {key: bytes_key(row.tobytes()) for key, row in rows.items()})
    stored = archive.rows(IMPORTS, f"{name}-{version}")
    gaps = any(np.isnan(row).any() for row in rows.values())
    about = {"spec": f"{IMPORTED}:{name}", "version": version, "columns": columns, "gaps": gaps}
    index = stored.index()
    with RowWriter(stored, about, {}) as writer:
        for key in [key for key in rows if key not in index.keys]:
            writer.add(key, rows[key])
        for key in sorted(failures.keys() - rows.keys() - index.failures.keys()):
            writer.fail(key, failures[key])
    return version
