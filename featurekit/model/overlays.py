"""Draw maps and outlines over a grey image."""

from typing import TypeAlias

import cv2
import numpy as np

from ..images.prepare import resize_mask
from ..support.arrays import Array, Image, Mask

Colour: TypeAlias = tuple[int, int, int]
LUNGS: Colour = (80, 220, 255)
DRAWN: Colour = (90, 255, 120)
_OPACITY = 0.7


def overlaid(grey: Image, values: Array) -> Array:
    """Return an RGB image with a map of values from 0 to 1 over it. Low values are transparent."""
    plain = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    values = cv2.resize(values.astype(np.float32), grey.shape[::-1])
    return np.asarray(plain + _OPACITY * values[..., None] * (_colours(values) - plain)).astype(np.uint8)


def translucent(values: Array) -> Array:
    """Return the RGBA layer that `overlaid` puts over an image."""
    return np.dstack([_colours(values), 255 * _OPACITY * values]).astype(np.uint8)


def _colours(values: Array) -> Array:
    colours = cv2.applyColorMap(cv2.convertScaleAbs(values, alpha=160, beta=95), cv2.COLORMAP_INFERNO)
    return np.asarray(colours[..., ::-1], np.float32)


def colour_bar(width: int, height: int) -> Array:
    """Return the colours of `overlaid` from 0 to 1, as they look on the grey of a lung."""
    return overlaid(np.full((height, width), 70, np.uint8), np.linspace(0, 1, width)[None])


def draw_outline(picture: Array, mask: Mask, colour: Colour) -> None:
    """Draw the edge of a mask of any size on an RGB picture."""
    region = resize_mask(mask, picture.shape).view(np.uint8)
    outlines = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(picture, outlines, -1, colour, 1, cv2.LINE_AA)
