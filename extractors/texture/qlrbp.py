"""Quaternionic local ranking binary patterns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Array, Image, ImageError, Mask

from .codes import neighbour_codes
from .histograms import CodeHistogram


@dataclass(frozen=True)
class Qlrbp(CodeHistogram):
    """Binary patterns of each pixel's quaternion phase about the red, green and blue axes. Needs colour.

    Lan, Zhou & Tang, IEEE TIP 25(2), 2016.
    """

    name = "qlrbp"
    version = 1
    groups = ()
    colour = True

    def smallest_side(self) -> int:
        return 3

    def parts(self) -> list[str]:
        return ["red_", "green_", "blue_"]

    def codes(self, image: Image, mask: Mask | None) -> Iterator[Array]:
        counted = image if mask is None else image[mask]
        if (counted == counted[..., :1]).all():
            raise ImageError("it is grey, and qlrbp gives all grey levels one phase, so it sees no texture; use lbp")
        channels = np.moveaxis(image, 2, 0).astype(np.float64, order="C")
        total = channels.sum(axis=0)
        for channel in channels:
            # About an axis, the L1 norm of the cross product is the sum of the other two channels.
            phase = np.where(total > 0, np.arctan2(total - channel, -channel), np.pi / 2)
            yield neighbour_codes(phase, tie=1e-9)
