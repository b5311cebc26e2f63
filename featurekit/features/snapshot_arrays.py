"""Load a snapshot at nearly the speed of the disk.

Parsing a large dataset's record takes longer than reading its features. So a snapshot also holds the ids, labels and
groups as arrays, and the record is parsed only if the metadata is asked for.
"""

import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..datasets import records
from ..datasets.dataset import MAIN, Dataset
from ..store import SNAPSHOTS, Archive, open_segment
from ..support.arrays import Array
from .feature_matrix import Features, LazyFrame, column_names, row_arrays
from .metadata import metadata_frame
from .snapshot_records import fixed_sets
from .spec import split_joined

if TYPE_CHECKING:
    import pandas as pd

_TEXTS = ("ids", "labels", "splits")
"""HDF5 has no type for NumPy's text, so these are stored as a row of code points for each image."""


def _part(dataset: str, name: str) -> str:
    """Return the name under which a snapshot holds one part of a dataset."""
    return f"{records.KIND}:{dataset}:{name}"


def dataset_parts(dataset: Dataset) -> dict[str, Any]:
    """Return what a snapshot holds of a dataset: its whole record, and the arrays that `load_directly` reads."""
    arrays = row_arrays(dataset, list(range(len(dataset))))
    parts = dataset.to_record() | {name: arrays[name].view(np.uint32).reshape(len(dataset), -1) for name in _TEXTS}
    parts |= {"keys": np.array(dataset.keys, "S64"), "groups": arrays["groups"]}
    parts["target"] = {"task": dataset.task, "findings": dataset.findings}
    if arrays["y"] is not arrays["labels"]:
        parts["y"] = arrays["y"]
    return {_part(dataset.name, name): value for name, value in parts.items()}


def load_directly(archive: Archive, spec: str, name: str | None) -> Features | None:
    """Load from a snapshot's arrays, or return `None` if these features need the dataset's record.

    They do if they are encoded, keyed by masks, or come with a warning, and if the spec spells out a default.
    """
    names = records.dataset_names(archive)
    dataset = name or (names[0] if len(names) == 1 else MAIN)
    known = {_terms(fixed.spec): fixed for fixed in fixed_sets(archive) if dataset in fixed.direct}
    sets = [known[terms] for terms in map(_terms, split_joined(spec)) if terms in known]
    if len(sets) < len(split_joined(spec)):
        return None
    about = archive.shelf(SNAPSHOTS, str(archive.snapshot)).read(partial(_read_arrays, dataset))
    keys = about.pop("keys").tolist()
    blocks = []
    columns = []
    for fixed in sets:
        rows = archive.rows(*fixed.folder)
        blocks.append(rows.take_encoded(keys))
        columns += column_names(fixed, sets, rows.about().get("columns") or range(blocks[-1].shape[1]))
    return Features(
        spec="+".join(fixed.spec for fixed in sets),
        version="+".join(fixed.version for fixed in sets),
        X=blocks[0] if len(blocks) == 1 else np.hstack(blocks),
        columns=columns,
        datasets=np.full(len(keys), dataset),
        doubtful_masks={image: why for fixed in sets for image, why in fixed.direct[dataset].items()},
        **about,
    )


def _terms(spec: str) -> frozenset[str]:
    """Return a form that is equal for a spec with its keys in any order. Parsing it would import its extractor."""
    return frozenset(re.split("[:,]", spec))


def _read_arrays(dataset: str, paths: list[Path]) -> dict[str, Any]:
    """Read one dataset's keys, and the fields of `Features` that describe its images."""
    part = partial(_part, dataset)
    with open_segment(paths[-1]) as segment:
        about: dict[str, Any] = segment[part("target")]
        for name in _TEXTS:
            points = segment[part(name)]
            about[name] = points.view(f"U{points.shape[1]}")[:, 0]
        about |= {name: segment[part(name)] for name in ("keys", "groups")}
        about["y"] = segment[part("y")] if part("y") in segment else about["labels"]
        about["_metadata"] = LazyFrame(partial(_parsed_metadata, segment.unparsed(part("dataset"))))
    return about


def _parsed_metadata(record: Array) -> "pd.DataFrame":
    dataset = Dataset.from_record({"dataset": json.loads(record.tobytes())})
    return metadata_frame([(dataset, list(range(len(dataset))))])
