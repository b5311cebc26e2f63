"""Parameter-free threshold adjacency statistics."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from featurekit.plugin import Image, Mask, Vector

from .base import Texture

_THRESHOLDS = ("band", "low", "mean")


@dataclass(frozen=True)
class Pftas(Texture):
    """How many neighbours lie across each of three thresholds, as mahotas counts them.

    Hamilton et al., BMC Bioinformatics 8, 2007; Coelho et al., Structured Literature Image Finder, 2010.
    """

    name = "pftas"
    version = 1
    groups = ()
    libraries = ("mahotas",)

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        import mahotas

        if mask is None:
            return np.asarray(mahotas.features.pftas(image), float)
        if not mask.any():
            return np.zeros(len(self.columns()))
        return np.asarray(mahotas.features.pftas(image * mask, mahotas.otsu(image[mask])), float)

    def columns(self) -> list[str]:
        return [f"{name}_{side}_{count}" for side, name, count in product(("out", "in"), _THRESHOLDS, range(9))]
