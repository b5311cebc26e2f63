"""Bring features that were made elsewhere into the store, as `imported:NAME`."""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..datasets import records
from ..datasets.dataset import Dataset
from ..datasets.labels.label_leakage import label_meanings
from ..datasets.tables.column_detection import USUAL, require_column
from ..datasets.tables.columns import meaning_of
from ..datasets.tables.file_matching import USUAL_NAMES
from ..datasets.tables.identifiers import is_whole
from ..datasets.tables.missing_codes import MissingRules, codes_text, is_usual_code, suspected_codes
from ..store import Archive, RowWriter
from ..support.arrays import Array
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError
from ..support.hashing import bytes_key
from ..support.text import some, squash
from .catalogue import IMPORTED, IMPORTS, SPECS, resolve
from .column_format import ColumnFormat
from .column_screening import leaking_columns, sampled
from .external_table import Sheet, as_float32
from .versions import short_hash

_WIDE = 50
"""Among more columns than this, some count is bound to have a stray 9 or 99."""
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
    skip_reasons : dict of str to str
        What each skipped column was taken for, such as `an identifier` or `a copy of the label`.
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
    skip_reasons: dict[str, str]


def import_sheet(
    archive: Archive,
    sheet: Sheet,
    name: str,
    dataset_name: str | None,
    missing: Sequence[str] = (),
    include: Sequence[str] = (),
) -> Import:
    """Make the next version of `imported:NAME`: these rows for one dataset, and the last version's for the others."""
    name = name.strip().lower().removeprefix(f"{IMPORTED}:")
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SpecError(f"'{name}' is not a valid name for features; use up to 64 letters, digits, '_' and '-'")
    if not sheet.table.columns:
        raise SpecError(f"{sheet.table.path} names no image; add a column of file names or, in Python, give ids=")
    spec = f"{IMPORTED}:{name}"
    latest = archive.shelf(SPECS, f"{IMPORTED}-{name}")
    rules = MissingRules.parse(missing)
    included = [require_column(column, sheet.names, str(sheet.table.path)) for column in include]
    with archive.in_use():
        dataset = records.current(archive, dataset_name, save=True)
        file_column, matches = sheet.match(dataset.ids)
        features, reasons = _features(sheet, file_column, dataset, included)
        features = {column: _without_codes(values, rules.of(column)) for column, values in features.items()}
        with archive.changing_record():
            before = latest.get() or {"datasets": []}
            # The dataset that was imported first decides the columns and their notation. Later ones must follow it.
            is_first = not before["datasets"] or before["datasets"][0] == dataset.name
            if is_first:
                reasons |= _leaking(dataset, features, matches, included)
                features = {column: values for column, values in features.items() if column not in reasons}
            columns, others = _columns(archive, spec, before["datasets"], dataset.name, features, sheet)
            _refuse_codes(sheet, {column: features[column] for column in columns}, rules)
            if is_first or not others:
                formats = {column: _format(sheet, column, features[column], rules) for column in columns}
                notation: dict[str, Any] = {"formats": formats, "included": included}
            else:
                notation = before.get("reading", {})
                _refuse_other_notation(sheet, notation.get("formats", {}))
            matrix = np.column_stack([as_float32(features[column]) for column in columns])
            row_of = sheet.rows_by_image(matches, matrix)
            row_of = {image: row for image, row in row_of.items() if not np.isnan(matrix[row]).all()}
            rows, failures = _carried(archive, spec, others)
            rows |= _by_key(dataset, row_of, matrix)
            # `_write` records this reason only for the images that have no row.
            failures |= dict.fromkeys(dataset.keys, f"it has no values in {sheet.table.path.name}")
            version = _write(archive, name, columns, rows, failures)
            datasets = [each for each in before["datasets"] if each in others or each == dataset.name]
            datasets = list(dict.fromkeys([*datasets, dataset.name]))
            latest.put({"spec": spec, "version": version, "datasets": datasets, "reading": notation})
    used = {file_column, *columns}
    skipped = [each for each in sheet.names if each not in used]
    return Import(
        spec,
        version,
        dataset.name,
        rows=sum(key in rows for key in dataset.keys),
        columns=columns,
        skipped_columns=skipped,
        missing_cells=int(np.isnan(matrix[list(row_of.values())]).sum()),
        images_without_rows=[image for image, key in zip(dataset.ids, dataset.keys, strict=True) if key not in rows],
        rows_without_images=[
            cell for cell, images in zip(sheet.texts(file_column), matches, strict=True) if not images
        ],
        skip_reasons={
            each: reasons.get(each, "blank" if is_first else "unused by the first dataset") for each in skipped
        },
    )


def _features(
    sheet: Sheet, file_column: str, dataset: Dataset, included: Collection[str]
) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the columns of numbers whose headings allow them as features, and what each other column is."""
    options = dataset.options
    barred = _ABOUT_IMAGES | set(map(squash, filter(None, [file_column, options.group_column, options.split_column])))
    labels = label_meanings(dataset)
    features, reasons = {}, {}
    for name in sheet.names:
        if meaning_of(name) in labels:
            reasons[name] = "the label"
        elif name not in included and squash(name) in barred:
            reasons[name] = "named for an id, label, group or split"
        elif name not in included and squash(name).startswith("diagnostics"):
            reasons[name] = "diagnostics"
        elif (values := sheet.numbers(name)) is None:
            reasons[name] = "text"
        else:
            features[name] = values
    return features, reasons


def _without_codes(values: Array, codes: set[float]) -> Array:
    return np.where(np.isin(values, list(codes)), np.nan, values) if codes else values


def _leaking(
    dataset: Dataset, features: dict[str, Array], matches: list[list[str]], included: Collection[str]
) -> dict[str, str]:
    """Return the columns that their values show to be identifiers or copies of the label."""
    row_of = {image: row for row, images in enumerate(matches) for image in images}
    matched = dataset.subset(sampled([at for at, image in enumerate(dataset.ids) if image in row_of]))
    rows = np.array([row_of[image] for image in matched.ids], int)
    columns = ((name, values[rows]) for name, values in features.items() if name not in included)
    return leaking_columns(matched, columns, rows)


def _refuse_codes(sheet: Sheet, features: dict[str, Array], rules: MissingRules) -> None:
    """Stop at a number that looks like a code for a missing value, unless the user has settled its column."""
    suspects = {}
    for name, values in features.items():
        known = values[~np.isnan(values)]
        if rules.settles(name) or not len(known):
            continue
        extremes = np.array([known.min(), known.max()])
        if not any(is_whole(extreme) or is_usual_code(extreme) for extreme in extremes):
            continue
        distinct, counts = np.unique(known, return_counts=True)
        frequencies = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
        codes = suspected_codes(frequencies, clear_only=len(features) > _WIDE)
        if codes:
            suspects[name] = codes
    if not suspects:
        return
    (name, codes), *others = suspects.items()
    row = int(np.flatnonzero(np.isin(features[name], codes))[0])
    message = f"{sheet.place(row)}: the column '{name}' has {codes_text(codes)}, far from its other values. "
    message += rules.advice(name, codes, "import")
    if others:
        every_code = codes_text(sorted({code for codes in suspects.values() for code in codes}))
        message += f". So do {some(other for other, _ in others)}; --missing={every_code} applies to all columns"
    raise FeaturekitError(message)


def _format(sheet: Sheet, name: str, values: Array, rules: MissingRules) -> dict[str, Any]:
    """Record how a column is written, for `predict`."""
    cells = set(sheet.texts(name)) if sheet.is_text(name) else set()
    written = ColumnFormat.learn(cells, float(np.nanmin(values)), float(np.nanmax(values)), rules.of(name))
    return asdict(written if cells or is_whole(values) else replace(written, point="decimal"))


def _refuse_other_notation(sheet: Sheet, formats: dict[str, dict[str, Any]]) -> None:
    """Stop if a later cohort's `3,900` would be 3.9 where the first cohort's is 3900."""
    for name, record in formats.items():
        if sheet.is_text(name) and (cell := ColumnFormat(**record).first_misread(sheet.texts(name))):
            raise FeaturekitError(
                f"{sheet.table.path}: '{cell}' in column '{name}' could hold thousands or decimals; "
                "write the column without a thousands separator"
            )


def _columns(
    archive: Archive, spec: str, datasets: list[str], dataset: str, features: dict[str, Array], sheet: Sheet
) -> tuple[list[str], list[str]]:
    """Return the new version's columns, and the datasets whose rows it keeps.

    The first dataset's file sets the columns.
    """
    own = [name for name, values in features.items() if not np.isnan(values).all()]
    if not own:
        raise FeaturekitError(
            f"{sheet.table.path} has no column of features; its columns ({some(sheet.names, 12)}) are text, blank, "
            "identifiers or copies of the label. If one is a real measurement, name it with --include"
        )
    others = [name for name in datasets if name != dataset and records.recorded(archive, name)]
    if not others:
        return own, []
    known = resolve(archive, spec).rows.about().get("columns", [])
    if datasets[0] == dataset and set(own) != set(known):
        message = f"{spec} now has other columns; import it again for {some(others)}, with --dataset"
        warnings.warn(message, FeaturekitWarning, stacklevel=4)
        return own, []
    lacking = [name for name in known if name not in features]
    if lacking:
        raise FeaturekitError(
            f"{sheet.table.path} lacks {some(lacking, 3)}, which {spec} has for '{others[0]}'; "
            "add those columns, or give another --name"
        )
    return (known, others) if known else (own, [])


def _carried(archive: Archive, spec: str, datasets: list[str]) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the rows that the current version has for these datasets, and why it has none for their other images."""
    if not datasets:
        return {}, {}
    keys = {key for dataset in records.all_recorded(archive) if dataset.name in datasets for key in dataset.keys}
    stored = resolve(archive, spec).rows
    index = stored.index()
    held = sorted(keys & index.keys)
    failures = {key: why for key, why in index.failures.items() if key in keys}
    return dict(zip(held, stored.take(held), strict=True)), failures


def _by_key(dataset: Dataset, row_of: dict[str, int], matrix: Array) -> dict[str, Array]:
    """Key the rows by their images' content, so that a changed file loses its row, and exact copies share one."""
    rows: dict[str, Array] = {}
    differing = []
    for image, key in zip(dataset.ids, dataset.keys, strict=True):
        if image in row_of:
            row = matrix[row_of[image]]
            if not np.allclose(rows.setdefault(key, row), row, equal_nan=True):
                differing.append(image)
    if not rows:
        raise FeaturekitError(f"every row that names an image of '{dataset.name}' is blank; check the file")
    if differing:
        message = (
            f"exact duplicates of an image have different values ({some(differing, 3)}); the values of the first are "
            "used"
        )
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
