"""Stored features, lined up with a dataset's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .catalogue import FeatureSet, resolve
from .data import library
from .data.dataset import Dataset
from .encoding import encode_in_parallel, read_codebook, shared_codebook
from .errors import FeaturekitError, SpecError
from .plugin import Array
from .spec import split_joined, split_pin
from .store import Archive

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


def common_rows(sets: Sequence[FeatureSet], dataset: Dataset) -> list[int]:
    """The images that every one of the sets has a row for."""
    rows = sorted(set.intersection(*(set(found.usable_rows(dataset)) for found in sets)))
    if not rows:
        raise FeaturekitError(f"no image has rows in all of {', '.join(found.spec for found in sets)}")
    return rows


def _about(dataset: Dataset, rows: list[int]) -> dict[str, Any]:
    lists: dict[str, Any] = {
        "ids": dataset.ids,
        "y": dataset.labels,
        "groups": dataset.groups,
        "splits": dataset.splits,
    }
    return {name: np.array(values)[rows] for name, values in lists.items()}


def load_features(archive: Archive, spec: str, name: str | None) -> Features:
    dataset = library.current(archive, name)
    sets = [resolve(archive, part) for part in split_joined(spec)]
    rows = common_rows(sets, dataset)
    blocks, versions, columns = [], [], []
    for found in sets:
        values, version = found.take(dataset, rows), found.version
        if encoder := found.encoder:
            if found.codebook:
                version, state = read_codebook(archive, found.codebook)
            else:
                first = library.require_names(archive)[0]
                main = dataset if dataset.name == first else library.current(archive, first)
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
    dataset = library.current(archive, name)
    found = resolve(archive, spec)
    if found.encoder is None:
        raise SpecError(f"{spec} stores vectors, not descriptors; use load()")
    rows = found.usable_rows(dataset)
    return Descriptors(split_pin(found.spec)[0], found.version, X=found.take(dataset, rows), **_about(dataset, rows))
