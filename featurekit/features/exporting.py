"""Write loaded features to one file for other tools."""

import io
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from ..support.arrays import Array
from ..support.display import csv_bytes, printable
from ..support.errors import SpecError
from ..support.writing import Writer
from .feature_matrix import Features


def _arrays(features: Features, *, metadata: bool) -> dict[str, Array]:
    names: tuple[str, ...] = ("X", "y", "ids", "groups", "splits", "columns", "spec", "version", "task")
    if features.findings:
        names += ("labels", "findings")
    arrays = {name: np.asarray(getattr(features, name)) for name in names}
    for name, column in features.metadata.items() if metadata else ():
        values = column.to_numpy() if column.dtype.kind in "if" else column.to_numpy(object, na_value="").astype(str)
        arrays[f"metadata_{printable(name).replace('/', '_')}"] = values  # a slash would make a group in HDF5
    return arrays


def _csv(features: Features, path: Path, *, metadata: bool) -> None:
    path.write_bytes(csv_bytes(features.to_pandas(metadata=metadata).reset_index()))


def _parquet(features: Features, path: Path, *, metadata: bool) -> None:
    frame = features.to_pandas(metadata=metadata).reset_index()
    frame.attrs = {"spec": features.spec, "version": features.version, "task": features.task}
    frame.to_parquet(path, index=False)


def _npz(features: Features, path: Path, *, metadata: bool) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **_arrays(features, metadata=metadata))


def _hdf5(features: Features, path: Path, *, metadata: bool) -> None:
    image = io.BytesIO()  # h5py crashes if it meets a full disk itself
    with h5py.File(image, "w") as file:
        for name, array in _arrays(features, metadata=metadata).items():
            is_text = array.dtype.kind == "U"
            data = np.vectorize(printable, [object])(array) if is_text else array
            file.create_dataset(name, data=data, dtype=h5py.string_dtype() if is_text else None)
    path.write_bytes(image.getbuffer())


_WRITERS = {".csv": _csv, ".parquet": _parquet, ".npz": _npz, ".h5": _hdf5, ".hdf5": _hdf5}


def export(load: Callable[[], Features], path: Path, *, metadata: bool, overwrite: bool) -> Features:
    """Write what `load` gives in the format that the suffix names. The path is checked before anything is loaded."""
    fill = _WRITERS.get(path.suffix.lower())
    if fill is None:
        raise SpecError(f"cannot tell the format of {path}; end its name in {', '.join(_WRITERS)}")
    writer = Writer("table", overwrite=overwrite)
    writer.check(path)
    features = load()
    with writer.replacing(path) as draft:
        fill(features, draft, metadata=metadata)
    return features
