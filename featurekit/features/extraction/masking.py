"""A segmenter's masks, computed once and kept in the store."""

import zlib
from collections.abc import Iterable

import numpy as np

from ...plugin import Array, Mask
from ...store import Archive, RowWriter
from .. import registry
from ..catalogue import MASKS, mask_version
from .inputs import segment


def pack(mask: Mask) -> Array:
    return np.frombuffer(zlib.compress(np.packbits(mask).tobytes()), np.uint8)


def unpack(packed: bytes, side: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=side * side)
    return bits.reshape(side, side).view(bool)


class MaskCache:
    """`mask` may be called from several threads, and knows the stored masks of `keys`. One thread uses `writer`."""

    def __init__(self, archive: Archive, name: str, keys: Iterable[str] = ()) -> None:
        self._segmenter = registry.segmenter(name)
        version = mask_version(self._segmenter)
        self._rows = archive.rows(MASKS, version)
        self._stored = self._rows.index().keys
        self._packed = self.read(keys)
        about = {"mask": name, "version": version, "size": self._segmenter.size}
        self.writer = RowWriter(self._rows, about, {}, ragged=True)

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The packed masks of those keys that had one."""
        known = list(self._stored.intersection(keys))
        return {key: row.tobytes() for key, row in zip(known, self._rows.take(known), strict=True)}

    def mask(self, key: str, pixels: Array) -> tuple[Mask, Array | None]:
        """The image's mask and, if it is new, the row to store."""
        if key in self._packed:
            return unpack(self._packed[key], self._segmenter.size), None
        mask = segment(self._segmenter, pixels)
        return mask, pack(mask)
