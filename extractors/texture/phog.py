"""Pyramid of histograms of oriented gradients."""

from dataclasses import dataclass

import numpy as np

from featurekit.plugin import Array, Image, Mask, Vector, kernel, require

from .base import Texture
from .edges import canny_edges


@kernel
def _vote(image: Image, places: Array, angle: int, levels: int, votes: Array) -> None:
    """Add the gradient at each edge pixel to the histogram of its cell, at every level."""
    height, width = image.shape
    bins = votes.shape[1]
    for place in places:
        r, c = divmod(place, width)
        above, below = max(r - 1, 0), min(r + 1, height - 1)
        left, right = max(c - 1, 0), min(c + 1, width - 1)
        dy = (float(image[below, c]) - float(image[above, c])) / (below - above)
        dx = (float(image[r, right]) - float(image[r, left])) / (right - left)
        weight = np.sqrt(dx * dx + dy * dy)
        if dx == 0:
            dx = 1e-5
        degrees = np.degrees(np.arctan2(dy, dx) if angle == 360 else np.arctan(dy / dx)) + angle / 2
        index = min(max(int(np.ceil(degrees * bins / angle - 1e-9)) - 1, 0), bins - 1)
        first = 0
        for level in range(levels + 1):
            side = 1 << level
            i, j = int(r / (height >> level)), int(c / (width >> level))
            if i < side and j < side:
                votes[first + j * side + i, index] += weight
            first += side * side


@dataclass(frozen=True)
class Phog(Texture):
    """Gradient directions on Canny edges, weighted by strength, in ever finer cells.

    Bosch, Zisserman & Muñoz, CIVR 2007.
    """

    name = "phog"
    version = 1

    bins: int = 8
    angle: int = 360
    """180 takes opposite gradients as the same."""
    levels: int = 3
    """The finest level, which has 2 ** levels cells along each side."""

    def __post_init__(self) -> None:
        self.require_between("bins", 1, 90)
        self.require_between("levels", 0, 5)
        require(self.angle in (180, 360), f"angle={self.angle} is not allowed; use 180 or 360")
        super().__post_init__()

    def smallest_side(self) -> int:
        return max(3, 1 << self.levels)

    def describe(self, image: Image, mask: Mask | None) -> Vector:
        return self.on_edges(image, canny_edges(image, mask))

    def on_edges(self, image: Image, edges: Mask) -> Vector:
        """Compute the descriptor on given edges instead of Canny's.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width)
            Grey levels.
        edges : ndarray of bool, shape (height, width)
            True at the pixels whose gradients count.

        Returns
        -------
        ndarray of float
            One value for each of `columns()`. They sum to 1, or are all 0 if no edge has a gradient.

        Raises
        ------
        ImageError
            If an array has another dtype or shape, or the image is too small.
        """
        self.check(image, edges)
        votes = np.zeros(((4 ** (self.levels + 1) - 1) // 3, self.bins))
        _vote(image, np.flatnonzero(edges), self.angle, self.levels, votes)
        return votes.ravel() / (votes.sum() or 1.0)

    def columns(self) -> list[str]:
        return [
            f"level{level}_r{i}c{j}_bin{index}"
            for level in range(self.levels + 1)
            for j, i, index in np.ndindex(2**level, 2**level, self.bins)
        ]
