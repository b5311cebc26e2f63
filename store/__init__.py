"""A directory of immutable, checksummed HDF5 segments. It knows arrays and keys, and nothing of images."""

from .archive import Archive
from .files import DamagedError, StoreError, publishing
from .rows import RowSet, RowWriter
from .segment import FORMAT, open_segment, write_segment
from .shelf import Shelf

__all__ = [
    "FORMAT",
    "Archive",
    "DamagedError",
    "RowSet",
    "RowWriter",
    "Shelf",
    "StoreError",
    "open_segment",
    "publishing",
    "write_segment",
]
