"""A segmenter's masks, computed once and kept in the store."""

import zlib
from collections.abc import Iterable

import numpy as np

from .. import registry
from ..catalogue import MASKS, mask_version
from ..data.prepare import prepare
from ..plugin import Array, Mask
from ..store import Archive, RowWriter


class MaskCache:
    """`mask` may be called from several threads; only one thread uses `writer`."""

    def __init__(self, archive: Archive, name: str, keys: Iterable[str]) -> None:
        self.segmenter = registry.segmenter(name)
        version = mask_version(self.segmenter)
        rows = archive.rows(MASKS, version)
        cached = list(rows.index().keys.intersection(keys))
        self._packed = dict(zip(cached, rows.take(cached), strict=True))
        self.writer = RowWriter(rows, {"mask": name, "version": version, "size": self.segmenter.size}, {}, ragged=True)

    def mask(self, key: str, pixels: Array) -> tuple[Mask, Array | None]:
        """The image's mask and, if it is new, the row to store."""
        side = self.segmenter.size
        if (packed := self._packed.get(key)) is not None:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(packed.tobytes()), np.uint8), count=side * side)
            return bits.reshape(side, side).view(bool), None
        mask = self.segmenter(prepare(pixels, side))
        return mask, np.frombuffer(zlib.compress(np.packbits(mask).tobytes()), np.uint8)
