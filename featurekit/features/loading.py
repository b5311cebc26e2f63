"""Load stored features, lined up with the labels of one dataset or several."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..datasets import records
from ..datasets.dataset import Dataset
from ..plugin import EncoderState
from ..store import Archive, StoreError
from ..support.arrays import Array
from ..support.errors import FeaturekitError, SpecError
from ..support.hashing import bytes_key
from .catalogue import Coverage, FeatureSet, GivenSet, resolve, stored_sets
from .combining import combined_arrays
from .encoding import encode_in_parallel, read_codebook, shared_codebook, shared_filling
from .feature_matrix import Descriptors, Features, LazyFrame, column_names, row_arrays
from .metadata import matching_rows, metadata_frame
from .snapshot_arrays import load_directly
from .spec import split_joined, split_pin
from .table_columns import TableEncoder
from .versions import short_hash

_PREFERRED = "chest"


class DatasetRows(NamedTuple):
    """The images of one dataset that were loaded."""

    dataset: Dataset
    rows: list[int]
    values: list[Any]
    """Their stored rows, for each feature set."""
    coverages: list[Coverage]


class LoadedBlock(NamedTuple):
    """One feature set's matrix, after any encoding."""

    matrix: Array
    columns: list[str]
    version: str
    state: EncoderState
    """What its encoder learned, if it has one."""


def _read(sets: Sequence[FeatureSet], dataset: Dataset, wanted: Array | None = None) -> DatasetRows:
    """Read the rows that all sets have, among those that `wanted` marks. The caller checks that none is missing."""
    coverages = [stored.coverage(dataset) for stored in sets]
    rows = coverages[0].present
    for coverage in coverages[1:]:
        rows = sorted(set(rows).intersection(coverage.present))
    if wanted is not None:
        rows = [row for row in rows if wanted[row]]
    if any(coverage.missing for coverage in coverages):
        rows = []
    return DatasetRows(dataset, rows, [stored.take(dataset, rows) for stored in sets], coverages)


def _read_while_refreshing(archive: Archive, sets: Sequence[FeatureSet], recorded: Dataset) -> DatasetRows:
    """Read a whole dataset's rows while its folder is being checked."""
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(_read, sets, recorded)
        dataset = records.refresh(archive, recorded)
    if dataset is recorded:  # else even the same images may have other row keys
        return ahead.result()
    del ahead
    return _read(sets, dataset)


def read_rows(
    archive: Archive, sets: Sequence[FeatureSet], recorded: Sequence[Dataset], where: Sequence[str]
) -> list[DatasetRows]:
    """Read the rows of each dataset, as it is now, that meet the conditions and are in all the sets."""
    if where:
        datasets = [records.refresh(archive, dataset) for dataset in recorded]
        parts = list(map(partial(_read, sets), datasets, matching_rows(datasets, where)))
    else:
        parts = [_read_while_refreshing(archive, sets, dataset) for dataset in recorded]
    for part in parts:
        for stored, coverage in zip(sets, part.coverages, strict=True):
            stored.check(part.dataset, coverage)
    if not any(part.rows for part in parts):
        raise FeaturekitError(f"no image has features in all of {', '.join(stored.spec for stored in sets)}")
    return parts


def recorded_datasets(archive: Archive, names: Sequence[str]) -> list[Dataset]:
    """Return the records of the named datasets, or else of the default one."""
    return [records.require(archive, name) for name in list(dict.fromkeys(names)) or [""]]


def preferred_spec(archive: Archive, datasets: Sequence[Dataset]) -> str:
    """Choose among the sets that the datasets have rows of: `chest`, or else a network, or else the first."""

    def preference(stored: FeatureSet) -> tuple[bool, bool, bool]:
        is_network = stored.extractor is not None and stored.extractor.family == "network"
        return stored.name != _PREFERRED, not is_network, stored.extractor is None

    sets = sorted(stored_sets(archive)[0], key=preference)
    if not sets:
        raise FeaturekitError(f"the store has no current features; run `featurekit extract -e {_PREFERRED}`")
    covering = (stored for stored in sets if all(stored.coverage(dataset).present for dataset in datasets))
    return sets[0].spec if len(sets) == 1 else next(covering, sets[0]).spec


def image_fields(archive: Archive, parts: Sequence[DatasetRows]) -> dict[str, Any]:
    """Return the fields of `Features` that describe the images."""
    chosen = [(part.dataset, part.rows) for part in parts]
    fields = row_arrays(*chosen[0]) if len(parts) == 1 else combined_arrays(archive, chosen)
    doubts: dict[str, str] = {}
    start = 0
    for part in parts:
        reasons = {row: why for coverage in part.coverages for row, why in coverage.doubtful.items()}
        if reasons:
            doubts |= {
                str(fields["ids"][at]): reasons[row] for at, row in enumerate(part.rows, start) if row in reasons
            }
        start += len(part.rows)
    return fields | {"doubtful_masks": doubts, "_metadata": LazyFrame(partial(metadata_frame, chosen))}


def learned(archive: Archive, stored: FeatureSet, dataset: Dataset) -> tuple[str, EncoderState]:
    """Return the version and the encoder's state that all the store's datasets share. The first dataset sets them."""
    encoder = stored.encoder
    if encoder is None:
        return stored.version, {}
    if stored.codebook:
        return read_codebook(archive, stored.codebook)
    first = records.require_names(archive)[0]
    main = dataset if dataset.name == first else records.current(archive, first)
    if not isinstance(stored, GivenSet):
        return shared_codebook(archive, stored, encoder, main)
    stored = replace(stored, screened=False)
    try:
        state = shared_filling(stored, encoder, main)
    except StoreError:
        raise
    except FeaturekitError:  # only this dataset has these values
        return stored.version, shared_filling(stored, encoder, dataset)
    stored.require_alike(main, dataset)
    return stored.version, state


def loaded_blocks(archive: Archive, sets: Sequence[FeatureSet], parts: Sequence[DatasetRows]) -> list[LoadedBlock]:
    """Encode each set's rows where it has an encoder, and stack those of all the datasets."""
    blocks = []
    for number, stored in enumerate(sets):
        for other in parts[1:]:
            stored.require_alike(parts[0].dataset, other.dataset)
        version, state = learned(archive, stored, parts[0].dataset)
        matrices = [part.values[number] for part in parts if part.rows]
        names = stored.columns()
        encoder = stored.encoder
        if encoder:
            matrices = [encode_in_parallel(encoder, state, values, None) for values in matrices]
        matrix = matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
        if isinstance(encoder, TableEncoder):  # a table's cells can be edited, while an image's key fixes its row
            version = short_hash(version, bytes_key(matrix.tobytes()))
            names = encoder.columns(state)
        blocks.append(LoadedBlock(matrix, column_names(stored, sets, names or range(matrix.shape[1])), version, state))
    return blocks


def load_features(archive: Archive, spec: str, names: Sequence[str], where: Sequence[str]) -> Features:
    """Load the matrix of a spec, or of several joined by `+`, for the named datasets or else the default one."""
    if archive.snapshot and len(names) <= 1 and not where:
        features = load_directly(archive, spec, next(iter(names), None))
        if features is not None:
            return features
    recorded = recorded_datasets(archive, names)
    sets = [resolve(archive, part) for part in split_joined(spec)]
    parts = read_rows(archive, sets, recorded, where)
    blocks = loaded_blocks(archive, sets, parts)
    return Features(
        spec="+".join(split_pin(stored.spec)[0] for stored in sets),
        version="+".join(block.version for block in blocks),
        X=blocks[0].matrix if len(blocks) == 1 else np.hstack([block.matrix for block in blocks]),
        columns=[column for block in blocks for column in block.columns],
        **image_fields(archive, parts),
    )


def load_descriptors(archive: Archive, spec: str, names: Sequence[str], where: Sequence[str]) -> Descriptors:
    """Load a keypoint extractor's descriptors for the named datasets, or else the default one."""
    recorded = recorded_datasets(archive, names)
    stored = resolve(archive, spec)
    if stored.encoder is None or isinstance(stored, GivenSet):
        raise SpecError(f"{spec} stores vectors, not descriptors; use load()")
    parts = read_rows(archive, [stored], recorded, where)
    descriptors = [each for part in parts for each in part.values[0]]
    return Descriptors(split_pin(stored.spec)[0], stored.version, X=descriptors, **image_fields(archive, parts))
