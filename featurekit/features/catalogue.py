"""The feature sets of a store: their versions, their row keys, and finding one by its spec."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.survey import regraded_rows
from ..images.augment import augmentation_key
from ..images.decoding import DECODER_VERSION
from ..images.keys import regraded_key
from ..plugin import Encoder, Extractor, Segmenter
from ..store import Archive, RowSet
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError
from ..support.hashing import digest, file_key
from ..support.text import some
from . import registry
from .spec import PROVIDED, format_spec, parse, split_pin

FEATURES, SPECS, CODEBOOKS, MASKS = "features", "specs", "codebooks", "masks"
CELLS, RUNS = "cells", "runs"
VERSION_LENGTH = 16


def mask_version(segmenter: Segmenter) -> str:
    return digest(segmenter.version, segmenter.size, segmenter.fingerprint(), DECODER_VERSION)[:VERSION_LENGTH]


def _settings(extractor: Extractor) -> dict[str, Any]:
    values = extractor.versioned_keys()
    return {key: file_key(value) if isinstance(value, Path) else value for key, value in values.items()}


def version_of(extractor: Extractor, fingerprint: str | None = None) -> str:
    """A hash of everything that shapes the stored rows. Files count by their contents, not their names."""
    settings = {key: value for key, value in _settings(extractor).items() if key not in extractor.encoder_keys}
    if extractor.mask not in (None, PROVIDED):
        settings["mask"] = mask_version(registry.segmenter(str(extractor.mask)))
    parts = (extractor.name, extractor.version, DECODER_VERSION, settings, fingerprint or extractor.fingerprint())
    return digest(*parts)[:VERSION_LENGTH]


def gives_version(extractor: Extractor, version: str) -> bool:
    """Whether the extractor gives the rows of `version`, which may know its weights by their former fingerprint."""
    if version == version_of(extractor):
        return True
    weights = extractor.unpinned()
    return weights is not None and version == version_of(extractor, weights.former) and weights.is_former()


def _held_versions(archive: Archive, extractor: Extractor, fingerprints: Sequence[str]) -> set[str]:
    names = archive.names(FEATURES)
    versions = (version_of(extractor, fingerprint) for fingerprint in fingerprints)
    return {version for version in versions if f"{extractor.name}-{version}" in names}


def _version_in(archive: Archive, extractor: Extractor) -> str:
    """Rows under a former fingerprint stay in use, once it is proven to stand for the same weights."""
    version, weights = version_of(extractor), extractor.unpinned()
    held = _held_versions(archive, extractor, [extractor.fingerprint(), weights.former]) if weights else set()
    return version if version in held else next((one for one in held if gives_version(extractor, one)), version)


def _version_without_weights(archive: Archive, extractor: Extractor) -> str | None:
    """Reading needs no download, as long as the store's rows of this spec are all from one file of weights."""
    weights = extractor.unpinned()
    if weights is None or weights.present:
        return None
    records = (archive.shelf(SPECS, name).get() or {} for name in archive.names(SPECS))
    recorded = [record["fingerprint"] for record in records if "fingerprint" in record]
    held = _held_versions(archive, extractor, [weights.former, *recorded])
    return None if len(held) > 1 else min(held, default=version_of(extractor, weights.former))


def row_keys(dataset: Dataset, *, provided: bool, copy: int = 0, regraded: RowSet | None = None) -> list[str]:
    """A row's key is its image's, joined with its mask's where the dataset's own masks are used.

    Rows made with `contrast=none` need `regraded`, from `survey.regraded_rows`.
    """
    keys = dataset.keys
    if regraded and (images := regraded.index().keys):
        keys = [regraded_key(key) if key in images else key for key in keys]
    if provided:
        keys = [digest(*pair) for pair in zip(keys, dataset.mask_keys, strict=True)]
    return [augmentation_key(key, copy) for key in keys] if copy else keys


def every_row_key(archive: Archive, dataset: Dataset) -> set[str]:
    """The keys that any feature set could hold for a dataset's images, without their augmented copies."""
    forms = product((False, True), (None, regraded_rows(archive)))
    return {key for provided, regraded in forms for key in row_keys(dataset, provided=provided, regraded=regraded)}


@dataclass(frozen=True)
class Coverage:
    """How the images of a dataset stand in a feature set. Each holds row numbers."""

    present: list[int]
    failed: dict[int, str]
    missing: list[int]
    provenance: list[dict[str, Any]]


@dataclass(frozen=True)
class FeatureSet:
    name: str
    spec: str
    version: str
    """Of the stored rows. It leaves out the encoding."""
    rows: RowSet
    provided: bool
    extractor: Extractor | None
    """Only a pinned set of vectors has none: what made it may be gone."""
    regraded: RowSet | None
    """What `row_keys` needs for `contrast=none`."""
    codebook: str | None = None
    """The codebook that a pin names."""

    @property
    def encoder(self) -> Encoder | None:
        return self.extractor.encoder() if self.extractor else None

    @property
    def identity(self) -> str:
        """The version together with the encoder's version and parameters."""
        if self.extractor is None or (encoder := self.encoder) is None:
            return self.version
        settings = _settings(self.extractor)
        encoding = {key: settings[key] for key in self.extractor.encoder_keys if key in settings}
        return digest(self.version, encoder.version, encoding)[:VERSION_LENGTH]

    def keys(self, dataset: Dataset, copy: int = 0) -> list[str]:
        """Of the images or, from 1 on, of an augmented copy of each."""
        return row_keys(dataset, provided=self.provided, copy=copy, regraded=self.regraded)

    def keys_at(self, dataset: Dataset, rows: Sequence[int]) -> list[str]:
        keys = self.keys(dataset)
        return [keys[row] for row in rows]

    def augmentation_keys(self, dataset: Dataset, rows: Sequence[int], copies: int) -> list[list[str]]:
        """For each augmented copy, the stored keys of `rows`. An image stands in for a copy that failed."""
        if not copies:
            return []
        index, originals = self.rows.index(), self.keys_at(dataset, rows)
        wanted = [[(key, augmentation_key(key, copy)) for key in originals] for copy in range(1, copies + 1)]
        if any(key not in index.keys and key not in index.failures for pairs in wanted for _, key in pairs):
            raise FeaturekitError(
                f"{self.spec} lacks augmented copies; "
                f"run `featurekit extract -e {split_pin(self.spec)[0]} --augment {copies}`"
            )
        return [[key if key in index.keys else original for original, key in pairs] for pairs in wanted]

    def coverage(self, dataset: Dataset) -> Coverage:
        keys = self.keys(dataset)
        index = self.rows.index(set(keys))
        stored = np.fromiter(map(index.keys.__contains__, keys), bool, len(keys))
        absent = np.flatnonzero(~stored).tolist()
        return Coverage(
            np.flatnonzero(stored).tolist(),
            {row: index.failures[keys[row]] for row in absent if keys[row] in index.failures},
            [row for row in absent if keys[row] not in index.failures],
            index.provenance,
        )

    def usable_rows(self, dataset: Dataset) -> list[int]:
        """The images that have a row. Images that failed are left out; images never tried are an error."""
        coverage = self.coverage(dataset)
        self.check(dataset, coverage)
        return coverage.present

    def check(self, dataset: Dataset, coverage: Coverage) -> None:
        """Refuse or warn of what a set lacks, and of rows that were made in different circumstances."""
        if coverage.missing:
            which = "new, changed or not yet extracted" if coverage.present else "not extracted"
            raise FeaturekitError(
                f"{self.spec}: {len(coverage.missing)} of the {len(dataset)} images of '{dataset.name}' are {which} "
                f"({some((dataset.ids[row] for row in coverage.missing), 2)}); "
                f"run `featurekit extract -e {split_pin(self.spec)[0]}`"
            )
        if coverage.failed:
            row, reason = next(iter(coverage.failed.items()))
            message = f"{self.spec} failed on {len(coverage.failed)} images, such as {dataset.ids[row]}: {reason}"
            if not coverage.present:
                raise FeaturekitError(message)
            warnings.warn(f"{message}. They are left out.", FeaturekitWarning, stacklevel=2)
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


def feature_set(archive: Archive, extractor: Extractor, version: str | None = None) -> FeatureSet:
    """Where an extractor's rows are, or will be."""
    version = version or _version_in(archive, extractor)
    rows = archive.rows(FEATURES, f"{extractor.name}-{version}")
    provided, regraded = extractor.mask == PROVIDED, regraded_rows(archive) if extractor.contrast == "none" else None
    return FeatureSet(extractor.name, format_spec(extractor), version, rows, provided, extractor, regraded)


def _regraded(archive: Archive, rows: RowSet) -> RowSet | None:
    """For a set whose extractor may be gone. featurekit 0.2.0 recorded the contrast only in the spec."""
    about = rows.about()
    by_depth = about.get("contrast") == "none" or "contrast=none" in about.get("spec", "")
    return regraded_rows(archive) if by_depth else None


def register(archive: Archive, found: FeatureSet) -> None:
    """Remember that a spec was asked for. Several encodings can share one set of rows."""
    shelf = archive.shelf(SPECS, f"{found.name}-{found.identity}")
    record = {"spec": found.spec, "version": found.version}
    if found.extractor and found.extractor.unpinned():
        record["fingerprint"] = found.extractor.fingerprint()
    if (shelf.get() or {}).get("spec") != found.spec:
        shelf.put(record)


def resolve(archive: Archive, spec: str) -> FeatureSet:
    """The current version of one spec, or the version that it pins."""
    plain, pin = split_pin(spec)
    if pin is None:
        current = parse(plain)
        return feature_set(archive, current, _version_without_weights(archive, current))
    name = plain.partition(":")[0].strip().lower()
    matches = [
        (kind, full)
        for kind in (FEATURES, CODEBOOKS)
        for full in archive.names(kind)
        if full.startswith(f"{name}-{pin}")
    ]
    if len(matches) != 1:
        problem = "several versions begin so" if matches else "the store has no such version"
        raise FeaturekitError(f"{spec}: {problem}; `featurekit info` lists the versions")
    kind, full = matches[0]
    about = archive.rows(kind, full).about()
    rows = archive.rows(FEATURES, f"{name}-{about['version']}")
    stated = format_spec(parse(plain)) if ":" in plain else about["spec"]
    if stated != about["spec"] and (kind == CODEBOOKS or version_of(parse(stated)) != about["version"]):
        raise SpecError(f"{spec}: that version is {about['spec']}; leave out the keys or the version")
    extractor = parse(stated) if about["ragged"] else None
    pinned = f"{stated}@{full.rpartition('-')[2]}"
    return FeatureSet(
        name,
        pinned,
        about["version"],
        rows,
        about["provided"],
        extractor,
        _regraded(archive, rows),
        full if kind == CODEBOOKS else None,
    )


def stored_sets(archive: Archive) -> tuple[list[FeatureSet], list[FeatureSet]]:
    """The sets that today's code and files would make again, and the outdated ones, which only a pin reaches."""
    current: dict[str, FeatureSet] = {}
    for name in archive.names(SPECS):
        record = archive.shelf(SPECS, name).get() or {}
        try:
            found = resolve(archive, record["spec"])
        except (FeaturekitError, KeyError):  # its plugin or its file is gone
            continue
        if found.version == record["version"]:
            current[found.identity] = found
    live = {found.rows for found in current.values()}
    for found in current.values():
        with suppress(FeaturekitError):  # the network of a fold is gone
            training = found.extractor and found.extractor.training()
            live.update(feature_set(archive, member).rows for member in (training.folds if training else ()))
    outdated = []
    for name in archive.names(FEATURES):
        rows = archive.rows(FEATURES, name)
        if rows not in live and (about := rows.about()):
            spec = f"{about['spec']}@{about['version']}"
            regraded = _regraded(archive, rows)
            outdated.append(
                FeatureSet(name.rpartition("-")[0], spec, about["version"], rows, about["provided"], None, regraded)
            )
    return sorted(current.values(), key=lambda found: found.spec), outdated


def run_names(archive: Archive) -> list[str]:
    """The store's saved bench runs, oldest first."""
    latest = {name: archive.shelf(RUNS, name).segments()[-1:] for name in archive.names(RUNS)}
    return sorted((name for name in latest if latest[name]), key=lambda name: latest[name][0].name)
