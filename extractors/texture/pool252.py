"""The 252-feature pool."""

from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Image, Mask, Vector

from .base import Texture
from .dwt import Dwt
from .fft import Fft
from .glcm import Glcm
from .gldm import Gldm
from .intensity import Intensity
from .pool_part import POOL_SIZE

_PARTS = (Intensity(), Fft(), Dwt(), Gldm(), Glcm())


@dataclass(frozen=True)
class Pool252(Texture):
    """`intensity`, `fft`, `dwt`, `gldm` and `glcm` joined: 14 statistics of each of 18 arrays.

    Zargari Khuzani, Heidari & Shariati, Scientific Reports 11, 2021, without the faults of their code.
    """

    name = "pool252"
    version = sum(part.version for part in _PARTS)
    libraries = tuple(sorted({library for part in _PARTS for library in part.libraries}))

    size: int = POOL_SIZE

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        return np.concatenate([part.describe(image, mask) for part in _PARTS])

    def columns(self) -> list[str]:
        return [f"{part.name}_{column}" for part in _PARTS for column in part.columns()]
