"""Stored features, lined up with a dataset's labels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..datasets import records
from ..datasets.dataset import Dataset
from ..plugin import Array
from ..store import Archive
from ..support.errors import FeaturekitError, SpecError
from .catalogue import Coverage, FeatureSet, resolve
from .encoding import encode_in_parallel, read_codebook, shared_codebook
from .spec import split_joined, split_pin

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class _Rows:
    spec: str
    version: str
    """Pin it with `spec@version`. Joined sets have a version for each part, joined with `+`."""
    ids: Array
    """Paths relative to the dataset's folder."""
    y: Array
    """Class names; an empty string where there is no label."""
    groups: Array
    """Give these to a splitter: images of one patient, and copies, share a group."""
    splits: Array
    """`train`, `val`, `test` or an empty string."""

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, repr=False)
class Features(_Rows):
    X: Array
    """`(images, columns)` float32."""
    columns: list[str]

    def __repr__(self) -> str:
        return f"Features({self.spec!r}, {len(self)} × {len(self.columns)}, version {self.version})"

    def to_pandas(self) -> "pd.DataFrame":
        """Indexed by `id`, with `label`, `group` and `split` before the features."""
        import pandas as pd

        index = pd.Index(self.ids, name="id")
        about = pd.DataFrame({"label": self.y, "group": self.groups, "split": self.splits}, index=index)
        return pd.concat([about, pd.DataFrame(self.X, index=index, columns=self.columns)], axis=1)


@dataclass(frozen=True, repr=False)
class Descriptors(_Rows):
    X: list[Array]
    """One `(keypoints, width)` array for each image."""

    def __repr__(self) -> str:
        return f"Descriptors({self.spec!r}, {len(self)} images, version {self.version})"


class _Stored(NamedTuple):
    coverages: list[Coverage]
    rows: list[int]
    """The images that every set has a row for."""
    values: list[Any]


def _read(sets: Sequence[FeatureSet], dataset: Dataset) -> _Stored:
    """It neither warns nor refuses, since `dataset` may turn out to be out of date."""
    coverages = [found.coverage(dataset) for found in sets]
    rows = coverages[0].present
    for coverage in coverages[1:]:
        rows = sorted(set(rows).intersection(coverage.present))
    if any(coverage.missing for coverage in coverages):
        rows = []
    return _Stored(coverages, rows, [found.take(dataset, rows) for found in sets])


def _load(archive: Archive, sets: Sequence[FeatureSet], recorded: Dataset) -> tuple[Dataset, list[int], list[Any]]:
    """The dataset as it is now, and the sets' common rows. They are read while the folder is being checked."""
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(_read, sets, recorded)
        dataset = records.refresh(archive, recorded)
    if dataset is recorded:  # else even the same images may have other row keys
        stored = ahead.result()
    else:
        del ahead
        stored = _read(sets, dataset)
    for found, coverage in zip(sets, stored.coverages, strict=True):
        found.check(dataset, coverage)
    if not stored.rows:
        raise FeaturekitError(f"no image has rows in all of {', '.join(found.spec for found in sets)}")
    return dataset, stored.rows, stored.values


def _about(dataset: Dataset, rows: list[int]) -> dict[str, Any]:
    lists: dict[str, Any] = {
        "ids": dataset.ids,
        "y": dataset.labels,
        "groups": dataset.groups,
        "splits": dataset.splits,
    }
    chosen = np.array(rows)
    return {name: np.array(values)[chosen] for name, values in lists.items()}


def load_features(archive: Archive, spec: str, name: str | None) -> Features:
    recorded = records.require(archive, name)
    sets = [resolve(archive, part) for part in split_joined(spec)]
    dataset, rows, stored = _load(archive, sets, recorded)
    blocks, versions, columns = [], [], []
    for found, values in zip(sets, stored, strict=True):
        version = found.version
        if encoder := found.encoder:
            if found.codebook:
                version, state = read_codebook(archive, found.codebook)
            else:
                first = records.require_names(archive)[0]
                main = dataset if dataset.name == first else records.current(archive, first)
                version, state = shared_codebook(archive, found, encoder, main)
            values, names = encode_in_parallel(encoder, state, values, None), encoder.columns()
        else:
            names = found.rows.about()["columns"] or list(map(str, range(values.shape[1])))
        namesakes = sum(other.name == found.name for other in sets) > 1
        columns += [f"{found.spec if namesakes else found.name}_{column}" for column in names]
        blocks.append(values)
        versions.append(version)
    return Features(
        spec="+".join(split_pin(found.spec)[0] for found in sets),
        version="+".join(versions),
        X=blocks[0] if len(blocks) == 1 else np.hstack(blocks),
        columns=columns,
        **_about(dataset, rows),
    )


def load_descriptors(archive: Archive, spec: str, name: str | None) -> Descriptors:
    recorded = records.require(archive, name)
    found = resolve(archive, spec)
    if found.encoder is None:
        raise SpecError(f"{spec} stores vectors, not descriptors; use load()")
    dataset, rows, [values] = _load(archive, [found], recorded)
    return Descriptors(split_pin(found.spec)[0], found.version, X=values, **_about(dataset, rows))
