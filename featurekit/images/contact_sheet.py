"""A picture of many masks, to check them by eye."""

import io

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from ..plugin import Array, Image, Mask
from ..support.display import printable
from .prepare import prepare, resize_mask

_ACROSS, _TILE = 10, 192
_GREEN, _RED = (40, 230, 120), (255, 70, 60)


def outlined(image: Image, mask: Mask, *, doubtful: bool) -> Array:
    """A small image with its mask's outline, in red if the mask is doubtful."""
    tile = prepare(image, _TILE, colour=True)
    outlines = cv2.findContours(resize_mask(mask, tile.shape).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(tile, outlines, -1, _RED if doubtful else _GREEN, 1, cv2.LINE_AA)


def contact_sheet(tiles: list[tuple[str, Array]]) -> bytes:
    """A JPEG of named tiles from `outlined`."""
    across, height = min(_ACROSS, len(tiles)), _TILE + 14
    sheet = Pillow.new("RGB", (across * _TILE, -(-len(tiles) // across) * height))
    for number, (name, tile) in enumerate(tiles):
        left, top = number % across * _TILE, number // across * height
        sheet.paste(Pillow.fromarray(tile), (left, top))
        ImageDraw.Draw(sheet).text((left + 2, top + _TILE), printable(name)[-32:], "white")
    picture = io.BytesIO()
    sheet.save(picture, "JPEG", quality=90, subsampling=0)
    return picture.getvalue()
