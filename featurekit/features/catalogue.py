"""The feature sets of a store: their row keys, what they hold, and finding one by its spec."""

import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.labels.label_leakage import label_meanings
from ..datasets.scanning import regraded_rows
from ..datasets.tables.columns import meaning_of
from ..images.augment import augmentation_key
from ..migrations.content_keys import regraded_key
from ..migrations.misread_images import has_contrast_none
from ..plugin import Encoder, Extractor
from ..store import Archive, RowSet, StoreError
from ..support.display import agreeing, counted
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError, unknown
from ..support.hashing import digest
from ..support.text import some
from . import registry
from .column_screening import leaking_columns, sampled
from .snapshot_records import FixedSet, fixed_sets
from .spec import PROVIDED, format_spec, parse, split_pin
from .table_columns import CellRows, MedianFiller, TableEncoder, cell_keys, require_alike
from .versions import encoding_version, gives_version, short_hash, version_of

T = TypeVar("T")
FEATURES, SPECS, CODEBOOKS, MASKS = "features", "specs", "codebooks", "masks"
CELLS, RUNS = "cells", "runs"
IMPORTS = "imports"
"""Imported rows cannot be computed again, so they lie apart from those that `gc` thins out."""
TABLE, IMPORTED = "table", "imported"
"""The specs that name no extractor."""


def _held_versions(archive: Archive, extractor: Extractor, fingerprints: Sequence[str]) -> set[str]:
    """Return the versions of an extractor, under each of some fingerprints of its weights, that the store has."""
    names = archive.names(FEATURES)
    versions = (version_of(extractor, fingerprint) for fingerprint in fingerprints)
    return {version for version in versions if f"{extractor.name}-{version}" in names}


def _version_in(archive: Archive, extractor: Extractor) -> str:
    """Return the current version, unless the store has rows from the same weights under their former fingerprint."""
    version = version_of(extractor)
    weights = extractor.unpinned()
    held = _held_versions(archive, extractor, [extractor.fingerprint(), weights.former]) if weights else set()
    return version if version in held else next((one for one in held if gives_version(extractor, one)), version)


def _version_without_weights(archive: Archive, extractor: Extractor) -> str | None:
    """Return the stored version of an extractor whose weights are absent, unless the store has several."""
    weights = extractor.unpinned()
    if weights is None or weights.present:
        return None
    records = (archive.shelf(SPECS, name).get() or {} for name in archive.names(SPECS))
    recorded = [record["fingerprint"] for record in records if "fingerprint" in record]
    held = _held_versions(archive, extractor, [weights.former, *recorded])
    return None if len(held) > 1 else min(held, default=version_of(extractor, weights.former))


def row_keys(dataset: Dataset, *, provided: bool, augmentation: int = 0, regraded: RowSet | None = None) -> list[str]:
    """Return the key of each image's row.

    It is the image's key, joined with its mask's where the dataset's own masks are used.

    Rows made with `contrast=none` need `regraded`, from `scanning.regraded_rows`.
    """
    keys = dataset.keys
    if regraded and (images := regraded.index().keys):
        keys = [regraded_key(key) if key in images else key for key in keys]
    if provided:
        keys = [digest(*pair) for pair in zip(keys, dataset.mask_keys, strict=True)]
    return [augmentation_key(key, augmentation) for key in keys] if augmentation else keys


def every_row_key(archive: Archive, dataset: Dataset) -> set[str]:
    """Return the keys that any feature set could hold for a dataset's images, without their augmentations."""
    forms = product((False, True), (None, regraded_rows(archive)))
    return {key for provided, regraded in forms for key in row_keys(dataset, provided=provided, regraded=regraded)}


@dataclass(frozen=True)
class Coverage:
    """Which images of a dataset a feature set holds, failed on or lacks, by row number."""

    present: list[int]
    failed: dict[int, str]
    missing: list[int]
    provenance: list[dict[str, Any]]
    doubtful: dict[int, str] = field(default_factory=dict)
    """Why the mask of each such image looks wrong."""


@dataclass(frozen=True)
class FeatureSet:
    """The stored rows of one extractor, at one version."""

    name: str
    spec: str
    version: str
    """The version of the stored rows, without their encoding."""
    rows: RowSet
    provided: bool
    extractor: Extractor | None
    """`None` for a pinned set of vectors, whose extractor may no longer be installed, and for a `GivenSet`."""
    regraded: RowSet | None
    """What `row_keys` needs for `contrast=none`."""
    codebook: str | None = None
    """The codebook that a pin or a snapshot names."""
    fixed_failures: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The row keys that had failed when a snapshot was taken. They stay out of it, even if they have rows by now."""
    namesakes: Callable[[], list[str]] = field(default=list, compare=False, repr=False)
    """Lists the store's specs of the same extractor, for the message about a near miss."""

    @property
    def encoder(self) -> Encoder | None:
        return self.extractor.encoder() if self.extractor else None

    @property
    def identity(self) -> str:
        """The version together with the encoder's version and parameters."""
        if self.extractor is None or (encoder := self.encoder) is None:
            return self.version
        return encoding_version(self.version, self.extractor, encoder)

    @property
    def summary_columns(self) -> int:
        """The `Extractor.summary_columns` of its extractor, which a pinned version has too."""
        return registry.extractor_class(self.name).summary_columns if self.name in registry.extractor_names() else 0

    def columns(self) -> list[str]:
        """Return the names of a row's values, after any codebook; empty if they have none."""
        return encoder.columns() if (encoder := self.encoder) else self.rows.about().get("columns") or []

    def remedy(self, dataset: Dataset) -> str:
        """Return the command that makes the rows that a dataset lacks."""
        return f"featurekit extract -e {split_pin(self.spec)[0]}"

    def require_alike(self, main: Dataset, other: Dataset) -> None:
        """Refuse a second cohort whose values cannot be set beside the first one's."""

    def keys(self, dataset: Dataset, augmentation: int = 0) -> list[str]:
        """Return the row key of each image or, if `augmentation` is 1 or more, of that augmentation of it."""
        return row_keys(dataset, provided=self.provided, augmentation=augmentation, regraded=self.regraded)

    def keys_at(self, dataset: Dataset, rows: Sequence[int]) -> list[str]:
        keys = self.keys(dataset)
        return [keys[row] for row in rows]

    def augmentation_keys(self, dataset: Dataset, rows: Sequence[int], count: int) -> list[list[str]]:
        """Return the stored keys of `rows` for each of `count` augmentations. Where one failed, the image stands in."""
        if not count:
            return []
        index = self.rows.index()
        originals = self.keys_at(dataset, rows)
        wanted = [[(key, augmentation_key(key, number)) for key in originals] for number in range(1, count + 1)]
        if any(key not in index.keys and key not in index.failures for pairs in wanted for _, key in pairs):
            raise FeaturekitError(
                f"{self.spec} lacks augmented images; "
                f"run `featurekit extract -e {split_pin(self.spec)[0]} --augment {count}`"
            )
        return [[key if key in index.keys else original for original, key in pairs] for pairs in wanted]

    def coverage(self, dataset: Dataset) -> Coverage:
        """Sort a dataset's images into those that have a row, those that failed and those never tried."""
        keys = self.keys(dataset)
        index = self.rows.index(set(keys))
        index.keys -= self.fixed_failures.keys()
        index.failures |= self.fixed_failures
        doubtful = (
            {row: index.doubts[key] for row, key in enumerate(keys) if key in index.doubts} if index.doubts else {}
        )
        if index.keys.issuperset(keys):
            return Coverage(list(range(len(keys))), {}, [], index.provenance, doubtful)
        stored = np.fromiter(map(index.keys.__contains__, keys), bool, len(keys))
        absent = np.flatnonzero(~stored).tolist()
        return Coverage(
            np.flatnonzero(stored).tolist(),
            {row: index.failures[keys[row]] for row in absent if keys[row] in index.failures},
            [row for row in absent if keys[row] not in index.failures],
            index.provenance,
            doubtful,
        )

    def usable_rows(self, dataset: Dataset) -> list[int]:
        """Return the images that have a row. Images that failed are left out; images never tried are an error."""
        coverage = self.coverage(dataset)
        self.check(dataset, coverage)
        return coverage.present

    def check(self, dataset: Dataset, coverage: Coverage) -> None:
        """Refuse missing rows. Warn of failed images, and of rows made on different devices or libraries."""
        if coverage.missing:
            made = "imported" if self.name == IMPORTED else "extracted"
            which = f"new, changed or not yet {made}" if coverage.present else f"not {made}"
            near = [] if coverage.present else [spec for spec in self.namesakes() if spec != self.spec]
            verb = agreeing(len(coverage.missing), "is", "are")
            hint = f"the store has {some(near)}, so give that spec in full or " if near else ""
            raise FeaturekitError(
                f"{self.spec}: {len(coverage.missing)} of the {len(dataset)} images of '{dataset.name}' {verb} {which} "
                f"({some((dataset.ids[row] for row in coverage.missing), 2)}); {hint}run `{self.remedy(dataset)}`"
            )
        if coverage.failed:
            row, reason = next(iter(coverage.failed.items()))
            message = (
                f"{self.spec} failed on {counted(len(coverage.failed), 'image')}, such as {dataset.ids[row]}: {reason}"
            )
            if not coverage.present:
                raise FeaturekitError(message)
            warnings.warn(f"{message}. Images that failed are left out.", FeaturekitWarning, stacklevel=2)
        if len(coverage.provenance) > 1:
            first, *others = coverage.provenance
            differing = sorted({key for other in others for key in first | other if first.get(key) != other.get(key)})
            mixture = "; ".join(
                f"{key} {' and '.join(sorted({str(made.get(key)) for made in coverage.provenance}))}"
                for key in differing
            )
            warnings.warn(f"{self.spec} mixes rows made with {mixture}", FeaturekitWarning, stacklevel=2)

    def take(self, dataset: Dataset, rows: list[int]) -> Any:
        return self.rows.take(self.keys_at(dataset, rows))


@dataclass(frozen=True)
class GivenSet(FeatureSet):
    """Values that the user gives for each image. They are the same for its augmentations."""

    filler: Encoder | None = None
    """Fills in missing values and encodes categories, by what a fold's training rows hold."""
    reading: dict[str, Any] = field(default_factory=dict, compare=False)
    """Of an import, the `formats` of its columns and the columns that the user `included`."""
    screened: bool = True
    """Whether `usable_rows` refuses columns that leak the label. Merely loading the rows needs no such check."""

    @property
    def encoder(self) -> Encoder | None:
        return self.filler

    @property
    def identity(self) -> str:
        return short_hash(self.version, self.filler.version) if self.filler else self.version

    def remedy(self, dataset: Dataset) -> str:
        name = split_pin(self.spec)[0].partition(":")[2]
        return f"featurekit import FILE --name {name} --dataset {dataset.name}"

    def check(self, dataset: Dataset, coverage: Coverage) -> None:
        """Check the imported columns against the dataset's present label.

        An ordinary column at the import may since have become the label, as with `bench --target age`.
        """
        labels = label_meanings(dataset)
        same = [name for name in self.columns() if meaning_of(name) in labels]
        if same:
            raise SpecError(
                f"{self.spec} has the column '{same[0]}', which is the label; import it without that column"
            )
        super().check(dataset, coverage)

    def usable_rows(self, dataset: Dataset) -> list[int]:
        rows = super().usable_rows(dataset)
        if self.screened and (problem := self.leak(dataset, rows)):
            raise SpecError(problem)
        return rows

    def leak(self, dataset: Dataset, rows: list[int]) -> str:
        """Describe a column that is an identifier or a copy of the dataset's present label, or return a blank."""
        rows = sampled(rows)
        columns = zip(self.columns(), np.asarray(self.take(dataset, rows), float).T, strict=True)
        included = self.reading.get("included", [])
        unchecked = ((name, values) for name, values in columns if name not in included)
        for name, reason in leaking_columns(dataset.subset(rows), unchecked).items():
            return (
                f"{self.spec} has the column '{name}', whose values show it to be {reason}; import the file without "
                f"that column, or with --include {shlex.quote(name)} if it is a real measurement"
            )
        return ""

    def augmentation_keys(self, dataset: Dataset, rows: Sequence[int], count: int) -> list[list[str]]:
        return [self.keys_at(dataset, rows) for _ in range(count)]


@dataclass(frozen=True)
class TableSet(GivenSet):
    """Columns of the dataset itself. Every image has a row, which is read from its key."""

    def keys(self, dataset: Dataset, augmentation: int = 0) -> list[str]:
        return cell_keys(dataset, self.columns())

    def coverage(self, dataset: Dataset) -> Coverage:
        return Coverage(list(range(len(self.keys(dataset)))), {}, [], [])

    def require_alike(self, main: Dataset, other: Dataset) -> None:
        require_alike(self.columns(), main, other)

    def leak(self, dataset: Dataset, rows: list[int]) -> str:
        """Return a blank: `keys` has already refused such a column."""
        return ""


def _table_set(listed: str, pin: str | None) -> FeatureSet:
    """Return the feature set of `table:COLUMNS`."""
    names = tuple(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not names:
        raise SpecError(f"{TABLE} needs its columns, as in {TABLE}:age,sex")
    spec = f"{TABLE}:{','.join(names)}"
    if pin:
        raise SpecError(f"{spec} always uses the table's current values, so it cannot be pinned; leave out @{pin}")
    rows = CellRows(width=len(names))
    return TableSet(
        TABLE, spec, short_hash(spec), rows, provided=False, extractor=None, regraded=None, filler=TableEncoder(names)
    )


def _imported_set(archive: Archive, name: str, pin: str | None) -> FeatureSet:
    """Return the feature set of `imported:NAME`, at its latest or its pinned version."""
    spec = f"{IMPORTED}:{name}"
    known = [each.partition("-")[2] for each in archive.names(SPECS) if each.startswith(f"{IMPORTED}-")]
    if not known:
        raise SpecError(f"{spec}: nothing has been imported; run `featurekit import FILE --name {name or 'NAME'}`")
    if name not in known:
        raise unknown("import", name, known)
    pointer = archive.shelf(SPECS, f"{IMPORTED}-{name}").get() or {}
    if pin:
        versions = [each.rpartition("-") for each in archive.names(IMPORTS)]
        version = _only(f"{spec}@{pin}", [own for each, _, own in versions if each == name and own.startswith(pin)])
    elif not (version := pointer.get("version", "")):
        raise SpecError(f"{spec} was damaged; run `featurekit import FILE --name {name}` again")
    rows = archive.rows(IMPORTS, f"{name}-{version}")
    filler = MedianFiller(tuple(about["columns"])) if (about := rows.about()).get("gaps") else None
    spec = f"{spec}@{version}" if pin else spec
    return GivenSet(
        IMPORTED,
        spec,
        version,
        rows,
        provided=False,
        extractor=None,
        regraded=None,
        filler=filler,
        reading=pointer.get("reading", {}),
    )


def _only(spec: str, matches: Sequence[T]) -> T:
    """Return the one stored version that a pin names."""
    if len(matches) != 1:
        problem = "several versions start with those digits" if matches else "the store has no such version"
        raise FeaturekitError(f"{spec}: {problem}; `featurekit info` lists the versions")
    return matches[0]


def feature_set(archive: Archive, extractor: Extractor, version: str | None = None) -> FeatureSet:
    """Return the feature set that holds an extractor's rows, or will hold them."""
    version = version or _version_in(archive, extractor)
    rows = archive.rows(FEATURES, f"{extractor.name}-{version}")
    provided = extractor.mask_name() == PROVIDED
    regraded = regraded_rows(archive) if extractor.contrast == "none" else None
    namesakes = partial(_specs_of, archive, extractor.name)
    spec = format_spec(extractor)
    return FeatureSet(extractor.name, spec, version, rows, provided, extractor, regraded, namesakes=namesakes)


def _specs_of(archive: Archive, extractor: str) -> list[str]:
    """Return the specs with which an extractor has been run."""
    shelves = (name for name in archive.names(SPECS) if name.rpartition("-")[0] == extractor)
    return sorted({record["spec"] for name in shelves if (record := archive.shelf(SPECS, name).get("spec"))})


def _pinned(archive: Archive, name: str, about: dict[str, Any]) -> FeatureSet:
    """Return a set as the store describes it, without its extractor."""
    version = about["version"]
    rows = archive.rows(FEATURES, f"{name}-{version}")
    regraded = regraded_rows(archive) if has_contrast_none(rows.about()) else None
    return FeatureSet(name, f"{about['spec']}@{version}", version, rows, about["provided"], None, regraded)


def register(archive: Archive, stored: FeatureSet) -> None:
    """Record a spec in the store. Several encodings can share one set of rows."""
    shelf = archive.shelf(SPECS, f"{stored.name}-{stored.identity}")
    record = {"spec": stored.spec, "version": stored.version}
    if stored.extractor and stored.extractor.unpinned():
        record["fingerprint"] = stored.extractor.fingerprint()
    if (shelf.get() or {}).get("spec") != stored.spec:
        shelf.put(record)


def resolve(archive: Archive, spec: str) -> FeatureSet:
    """Return the current version of one spec, or the version that it pins or that a snapshot fixes."""
    plain, pin = split_pin(spec)
    name, _, settings = plain.partition(":")
    name = name.strip().lower()
    if name == TABLE:
        return _table_set(settings, pin)
    if archive.snapshot:
        return _in_snapshot(archive, spec)
    if name == IMPORTED:
        return _imported_set(archive, settings.strip().lower(), pin)
    if pin is None:
        current = parse(plain)
        return feature_set(archive, current, _version_without_weights(archive, current))
    matches = [
        (kind, full)
        for kind in (FEATURES, CODEBOOKS)
        for full in archive.names(kind)
        if full.startswith(f"{name}-{pin}")
    ]
    kind, full = _only(spec, matches)
    about = archive.rows(kind, full).about()
    stated = format_spec(parse(plain)) if ":" in plain else about["spec"]
    if stated != about["spec"] and (kind == CODEBOOKS or version_of(parse(stated)) != about["version"]):
        raise SpecError(f"{spec}: that version is {about['spec']}; leave out the keys or the version")
    return replace(
        _pinned(archive, name, about),
        spec=f"{stated}@{full.rpartition('-')[2]}",
        extractor=parse(stated) if about["ragged"] else None,
        codebook=full if kind == CODEBOOKS else None,
    )


def _in_snapshot(archive: Archive, spec: str) -> FeatureSet:
    """Return the set that a snapshot fixes under a spec. A pin also reaches the versions outside the snapshot."""
    sets = fixed_sets(archive)
    present = archive.at(None)
    fixed = next((each for each in sets if each.is_named(spec)), None)
    if fixed is None:
        stored = resolve(present, spec)
        fixed = next((each for each in sets if each.is_named(stored.spec)), None)
        if fixed is None and split_pin(spec)[1]:
            return stored
        if fixed is None:
            held = some([each.spec for each in sets], 8) or "no features"
            raise SpecError(
                f"the snapshot '{archive.snapshot}' has {held}, but not {stored.spec}; "
                "to use features that were extracted later, pin them as SPEC@VERSION"
            )
    return _as_fixed(present, fixed)


def _as_fixed(archive: Archive, fixed: FixedSet) -> FeatureSet:
    """Return a snapshot's set. If today's code would make another version, it is pinned."""
    if fixed.name == IMPORTED:
        stored = replace(resolve(archive, f"{fixed.spec}@{fixed.version}"), spec=fixed.spec)
    elif current := _if_current(archive, fixed.spec, fixed.version):
        stored = current
    elif about := archive.rows(*fixed.folder).about():
        extractor = parse(fixed.spec) if about["ragged"] else None
        stored = replace(_pinned(archive, fixed.name, about), spec=f"{fixed.spec}@{fixed.version}", extractor=extractor)
    else:
        raise FeaturekitError(f"the store has lost the rows of {fixed.spec}@{fixed.version}; restore it from a copy")
    codebook = fixed.codebook if fixed.codebook in archive.names(CODEBOOKS) else None
    return replace(stored, codebook=codebook, fixed_failures=fixed.failures)


def _if_current(archive: Archive, spec: str, version: str) -> FeatureSet | None:
    """Return the set of a spec, if today's code and files would make this version of it."""
    try:
        stored = resolve(archive, spec)
    except StoreError:  # a damaged store must not make a set look outdated
        raise
    except FeaturekitError:  # its plugin or its file is gone
        return None
    return stored if stored.version == version else None


def stored_sets(archive: Archive) -> tuple[list[FeatureSet], list[FeatureSet]]:
    """Return the sets that today's code and files would make again, and the outdated ones.

    Only a pin reaches an outdated set. In a snapshot, the sets that it fixes are the current ones.
    """
    if archive.snapshot:
        return [_as_fixed(archive.at(None), fixed) for fixed in fixed_sets(archive)], []
    current: dict[str, FeatureSet] = {}
    for name in archive.names(SPECS):
        record = archive.shelf(SPECS, name).get()
        if record and (stored := _if_current(archive, record["spec"], record["version"])):
            current[stored.identity] = stored
    live = {stored.rows for stored in current.values()}
    for stored in current.values():
        live.update(member.rows for member in fold_sets(archive, stored))
    outdated = []
    for name in archive.names(FEATURES):
        rows = archive.rows(FEATURES, name)
        if rows not in live and (about := rows.about()):
            outdated.append(_pinned(archive, name.rpartition("-")[0], about))
    for name in archive.names(IMPORTS):
        if archive.rows(IMPORTS, name) not in live:
            with suppress(SpecError):  # its first import was interrupted
                outdated.append(_imported_set(archive, *name.rsplit("-", 1)))
    return sorted(current.values(), key=lambda stored: stored.spec), outdated


def fold_sets(archive: Archive, stored: FeatureSet) -> Iterator[FeatureSet]:
    """Yield the sets of the networks that stand in for a trained network in each fold."""
    try:
        training = stored.extractor and stored.extractor.training()
        for member in training.folds if training else ():
            yield feature_set(archive, member)
    except StoreError:
        raise
    except FeaturekitError:  # the network of a fold is gone
        return


def run_names(archive: Archive) -> list[str]:
    """Return the store's saved bench runs, oldest first."""
    latest = {name: archive.shelf(RUNS, name).segments()[-1:] for name in archive.names(RUNS)}
    return sorted((name for name in latest if latest[name]), key=lambda name: latest[name][0].name)
