"""A thumbnail as features."""

from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Image, Mask, Vector

from .base import Texture


@dataclass(frozen=True)
class Pixels(Texture):
    """A thumbnail from 0 to 1, row by row: a baseline that sees no fine texture."""

    name = "pixels"
    version = 1
    groups = ()
    libraries = ()

    size: int = 8

    def __post_init__(self) -> None:
        self.require_between("size", 1, 256)
        super().__post_init__()

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        return (image if mask is None else image * mask).ravel() / 255

    def columns(self) -> list[str]:
        return [f"r{row}c{column}" for row, column in np.ndindex(self.size, self.size)]
