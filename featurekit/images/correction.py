"""Turn a radiograph upright, and invert a negative."""

from typing import Any, NamedTuple

import numpy as np

from ..migrations.content_keys import mark_of, marked_key
from ..support.arrays import Array
from .radiograph import Scale, described, own_levels, stated_limits, with_limits


class Correction(NamedTuple):
    """What makes a radiograph upright, with bright bone."""

    turns: int = 0
    """Quarter turns anticlockwise."""
    invert: bool = False

    def __bool__(self) -> bool:
        return bool(self.turns or self.invert)

    def __str__(self) -> str:
        """Say what was done, as in "turned 90° clockwise and inverted"."""
        turn = ("", "turned 90° anticlockwise", "turned 180°", "turned 90° clockwise")[self.turns]
        return " and ".join(filter(None, (turn, "inverted" if self.invert else "")))

    def apply(self, pixels: Array) -> Array:
        """Return corrected pixels. They keep what their file says of them, and remember their turns for their mask."""
        if not self:
            return pixels
        facts: dict[str, Any] = getattr(pixels, "__dict__", {}) | {"turns": self.turns, "alpha": None, "indexed": None}
        if facts.get("own_levels"):
            facts["own_levels"] = lambda: self.apply(_own_levels_with_limits(pixels))
        if self.turns % 2:
            if spacing := facts.get("spacing"):
                facts["spacing"] = spacing[::-1]
            if scale := facts.get("scale"):
                facts["scale"] = Scale(1 / scale.aspect, scale.spacing and scale.spacing[::-1])
        levels = _inverted(pixels) if self.invert else np.asarray(pixels)
        return described(np.ascontiguousarray(np.rot90(levels, self.turns)), **facts)


CORRECTIONS = tuple(Correction(turns, invert) for invert in (False, True) for turns in range(4))
"""Every correction. The first changes nothing."""


def corrected_key(key: str, correction: Correction) -> str:
    """Return the content key of a corrected image. It still names the file, and it tells the correction."""
    return marked_key(key, f"corrected {correction.turns} {correction.invert}") if correction else key


_BY_MARK = {mark_of(corrected_key("0" * 64, correction)): correction for correction in CORRECTIONS[1:]}


def correction_of(key: str) -> Correction:
    """Return the correction that turns a file's pixels into the image that has this content key."""
    return _BY_MARK.get(mark_of(key), CORRECTIONS[0])


def _own_levels_with_limits(pixels: Array) -> Array:
    """Return a file's own levels, with the limits of its pixels if those hold them, as they do without a rescale."""
    levels = own_levels(pixels)
    limits = stated_limits(pixels)
    return with_limits(levels, *limits) if limits and limits[0] <= levels.min() <= levels.max() <= limits[1] else levels


def _inverted(pixels: Array) -> Array:
    """Swap black and white. Pixels that state no limits are mirrored within their own range."""
    levels = np.asarray(pixels)
    black, white = map(levels.dtype.type, stated_limits(pixels) or (levels.min(), levels.max()))
    return np.asarray(white - levels.clip(black, white) + black)
