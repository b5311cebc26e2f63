"""A directory of immutable, checksummed HDF5 segments. It knows arrays and keys, and nothing of images."""

from .archive import Archive
from .files import DamagedError, StoreError, publishing
from .locks import Lock
from .places import carried, possible_homes
from .rows import RowSet, RowWriter
from .segment import FORMAT, open_segment, write_segment
from .shelf import HOME, Shelf

__all__ = [
    "FORMAT",
    "HOME",
    "Archive",
    "DamagedError",
    "Lock",
    "RowSet",
    "RowWriter",
    "Shelf",
    "StoreError",
    "carried",
    "open_segment",
    "possible_homes",
    "publishing",
    "write_segment",
]
