"""A directory of immutable, checksummed HDF5 segments. It knows arrays and keys, and nothing of images."""

from .archive import SNAPSHOTS as SNAPSHOTS
from .archive import Archive as Archive
from .files import DamagedError as DamagedError
from .files import StoreError as StoreError
from .files import publishing as publishing
from .locks import Lock as Lock
from .places import carried as carried
from .places import possible_homes as possible_homes
from .rows import RowSet as RowSet
from .rows import RowWriter as RowWriter
from .segment import FORMAT as FORMAT
from .segment import open_segment as open_segment
from .segment import write_segment as write_segment
from .shelf import HOME as HOME
from .shelf import Shelf as Shelf
