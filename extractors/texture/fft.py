"""Fourier magnitudes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Image, Mask, Vector

from .pool_part import PoolPart, unit_image
from .statistics import statistics


@dataclass(frozen=True)
class Fft(PoolPart):
    """Statistics of the spectrum's magnitude, over the lower half of the positive horizontal frequencies.

    Part of the pool of Zargari Khuzani, Heidari & Shariati, Scientific Reports 11, 2021.
    """

    name = "fft"
    version = 1
    libraries = ("numba", "scipy")
    arrays = ("",)

    def summaries(self, image: Image, mask: Mask | None) -> Iterator[Vector]:
        from scipy import fft

        width = image.shape[1]
        stop = min(3 * (width // 2 + 1) // 2, width) - width // 2
        band = fft.rfft(unit_image(image, mask))[:, 1:stop]
        yield statistics(np.abs(fft.fft(band, axis=0)))
