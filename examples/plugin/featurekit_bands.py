"""An example of a third-party featurekit extractor."""

from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Extractor, Image, Mask, Vector, require


@dataclass(frozen=True)
class Bands(Extractor):
    """Mean brightness of horizontal bands, from top to bottom."""

    name = "bands"
    version = 1

    count: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.count <= 64, f"count={self.count} is not allowed; use 1 to 64")

    def __call__(self, image: Image, mask: Mask | None) -> Vector:
        inside = np.ones(image.shape, bool) if mask is None else mask
        bands = zip(np.array_split(image, self.count), np.array_split(inside, self.count), strict=True)
        return np.array([band[keep].mean() / 255 if keep.any() else 0.0 for band, keep in bands])

    def columns(self) -> list[str]:
        return [f"band{index}" for index in range(self.count)]
