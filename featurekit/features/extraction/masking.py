"""A segmenter's masks, computed once and kept in the store."""

import zlib
from collections.abc import Iterable

import numpy as np

from ...plugin import Array, Mask
from ...store import Archive, RowWriter
from .. import registry
from ..catalogue import MASKS
from ..versions import mask_version


def pack(mask: Mask) -> Array:
    return np.frombuffer(zlib.compress(np.packbits(mask).tobytes()), np.uint8)


def unpack(packed: bytes, side: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=side * side)
    return bits.reshape(side, side).view(bool)


class MaskCache:
    """The stored masks of one segmenter. Only one thread may use `writer`."""

    def __init__(self, archive: Archive, name: str) -> None:
        segmenter = registry.segmenter(name)
        version = mask_version(segmenter)
        self._rows = archive.rows(MASKS, version)
        self._stored = self._rows.index().keys
        about = {"mask": name, "version": version, "size": segmenter.size}
        self.writer = RowWriter(self._rows, about, {}, ragged=True)

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The packed masks of those keys that have one."""
        known = list(self._stored.intersection(keys))
        return {key: row.tobytes() for key, row in zip(known, self._rows.take(known), strict=True)}
