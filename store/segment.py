"""One segment: an HDF5 file of named arrays and JSON documents, each with a checksum."""

import errno
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xxhash
from numpy.typing import NDArray

from .files import DamagedError, StoreError, publishing

FORMAT = 1
GONE = (errno.ENOENT, errno.ESTALE)
"""The errors for a file that was replaced after it was listed, on a local disk and on NFS."""
_CHUNK_BYTES = 1 << 20
"""Rows are read in chunks of this size, so that they are hashed while they are still in the processor's cache."""


def require_format(version: int, path: Path) -> None:
    """Refuse a file that a newer featurekit wrote."""
    if version > FORMAT:
        raise StoreError(
            f"{path} has store format {version}, and this featurekit reads up to {FORMAT}; upgrade featurekit"
        )


def _new_digest(dtype: np.dtype[Any], shape: tuple[int, ...]) -> xxhash.xxh3_64:
    return xxhash.xxh3_64(f"{dtype.str}{shape}".encode())


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _checksum(array: NDArray[Any]) -> int:
    digest = _new_digest(array.dtype, array.shape)
    digest.update(_bytes_of(array))
    return digest.intdigest()


def _checked(array: NDArray[Any], dataset: h5py.Dataset) -> NDArray[Any]:
    """Return an array after comparing it with the checksum of its dataset."""
    if _checksum(np.atleast_1d(array)) != dataset.attrs["xxh3"]:
        raise ValueError(f"wrong checksum on '{dataset.name}'")
    return array


def write_segment(path: Path, contents: Mapping[str, Any]) -> None:
    """Write each array as a dataset, and anything else as a dataset of JSON bytes."""
    # h5py crashes the process when the disk fills, so it only ever writes to memory.
    image = io.BytesIO()
    # The 1.10 layout has checksums on HDF5's own metadata.
    with h5py.File(image, "w", libver=("v110", "v110"), alignment_threshold=1, alignment_interval=64) as file:
        file.attrs["format"] = FORMAT
        for name, value in contents.items():
            is_json = not isinstance(value, np.ndarray)
            array = np.frombuffer(json.dumps(value).encode(), np.uint8) if is_json else value
            dataset = file.create_dataset(name, data=array)
            dataset.attrs["json"] = np.uint8(is_json)
            dataset.attrs["xxh3"] = np.uint64(_checksum(np.ascontiguousarray(array)))
    with publishing(path) as draft:
        draft.write_bytes(image.getbuffer())


@dataclass(frozen=True)
class StoredRows:
    """The place of an array's rows in a segment's file.

    They are read without HDF5, whose global lock would let only one thread read at a time.
    """

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    checksum: int

    def copy_to(self, out: Any, positions: NDArray[Any]) -> None:
        """Set `out[positions] = rows`, skipping the rows whose position is -1, and check the checksum."""
        row_bytes = self.dtype.itemsize * int(np.prod(self.shape[1:]))
        step = max(1, _CHUNK_BYTES // max(1, row_bytes))
        jumps = np.cumsum(np.diff(positions, prepend=0) != 1)
        buffer = np.empty((step, *self.shape[1:]), self.dtype)
        digest = _new_digest(self.dtype, self.shape)
        with _reporting_damage(self.path), self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, len(positions), step):
                places = positions[start : start + step]
                is_run = places[0] >= 0 and jumps[start] == jumps[start + len(places) - 1]
                is_in_place = is_run and isinstance(out, np.ndarray)
                chunk = out[places[0] : places[-1] + 1] if is_in_place else buffer[: len(places)]
                data = _bytes_of(chunk)
                file.readinto(data)
                digest.update(data)
                if not is_in_place:
                    used = slice(None) if places.min() >= 0 else places >= 0
                    out[places[used]] = chunk[used]
            if digest.intdigest() != self.checksum:
                raise ValueError("wrong checksum on the rows")


class Segment(Mapping[str, Any]):
    """An open segment. Every read is checked."""

    def __init__(self, file: h5py.File, path: Path) -> None:
        self._file = file
        self.path = path

    def __getitem__(self, name: str) -> Any:
        with _reporting_damage(self.path):
            dataset = self._file[name]
            array = _checked(np.asarray(dataset[()]), dataset)
            return json.loads(array.tobytes()) if dataset.attrs["json"] else array

    def unparsed(self, name: str) -> NDArray[Any]:
        """Return the bytes of a JSON document, for a caller that may never need to parse it."""
        with _reporting_damage(self.path):
            dataset = self._file[name]
            return _checked(dataset[()], dataset)

    def rows(self, name: str) -> StoredRows:
        """Locate the rows of an array without reading them."""
        with _reporting_damage(self.path):
            dataset = self._file[name]
            offset = dataset.id.get_offset() or 0  # an empty dataset has none
            return StoredRows(self.path, offset, dataset.shape, dataset.dtype, int(dataset.attrs["xxh3"]))

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        with _reporting_damage(self.path):
            return iter(list(self._file))

    def __len__(self) -> int:
        return len(self._file)


@contextmanager
def open_segment(path: Path) -> Iterator[Segment]:
    with _reporting_damage(path):
        file = _open(path)
    with file:
        with _reporting_damage(path):
            version = int(file.attrs["format"])
        require_format(version, path)
        yield Segment(file, path)


def _open(path: Path) -> h5py.File:
    """Open without a lock, since segments never change, and many network file systems have none."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking flag" not in str(error):
            raise
        return h5py.File(path, "r")  # this process, a notebook say, already has it open with a lock


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    """Turn the errors of reading a corrupt file into a `DamagedError`."""
    try:
        yield
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's complaint, such as no permission: the file may be fine
            raise
        raise DamagedError(f"{path} is damaged; run `featurekit verify --repair`, then extract again") from error
