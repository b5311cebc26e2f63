"""Lay out the picture of an explanation: panels side by side, each with a title and a colour bar, and a caption."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ..images.cropping import Box
from ..images.prepare import prepare
from ..support.arrays import Array, Image, Mask
from .overlays import LUNGS, colour_bar, draw_outline, overlaid

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

_SIDE = 448
_LINE = 24
_MARGIN = 10
_BAR_HEIGHT = 10
_TEXT, _SMALL_TEXT = 16, 13
_ALARM = (255, 190, 70)


class Panel(NamedTuple):
    """The image, with any map of values from 0 to 1 over it."""

    title: str
    values: Array | None = None
    ticks: Mapping[float, str] = {}
    """The labels of the colour bar, by their values."""
    outline: Mask | None = None
    boxes: Sequence[tuple[Box, float]] = ()
    """Boxes to draw, each with its probability."""

    def picture(self, grey: Image) -> Array:
        if self.values is None:
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        picture = overlaid(grey, self.values)
        if self.outline is not None:
            draw_outline(picture, self.outline, LUNGS)
        return picture


def draw_panels(pixels: Array, panels: Sequence[Panel], caption: Sequence[str], warnings: Sequence[str]) -> bytes:
    """Return the picture as a PNG file."""
    from PIL import Image, ImageDraw

    grey = _fitted(pixels)
    height, width = grey.shape
    top = _LINE + _MARGIN
    bar_top = top + height + _MARGIN
    caption_top = bar_top + _BAR_HEIGHT + _LINE + _MARGIN
    lines = [(line, (255, 255, 255)) for line in caption] + [(line, _ALARM) for line in warnings]
    picture = Image.new("RGB", (len(panels) * _SIDE, caption_top + len(lines) * _LINE + _MARGIN))
    draw = ImageDraw.Draw(picture)
    for number, panel in enumerate(panels):
        start = number * _SIDE
        left = start + (_SIDE - width) // 2
        draw.text((start + _SIDE // 2, _MARGIN), panel.title, "white", anchor="ma", font_size=_TEXT)
        picture.paste(Image.fromarray(panel.picture(grey)), (left, top))
        _draw_boxes(draw, panel.boxes, (left, top), grey.shape)
        if panel.values is not None:
            length = _SIDE * 3 // 4
            bar_left = start + (_SIDE - length) // 2
            picture.paste(Image.fromarray(colour_bar(length, _BAR_HEIGHT)), (bar_left, bar_top))
            _draw_ticks(draw, panel.ticks, (bar_left, bar_top), length)
    for number, (line, colour) in enumerate(lines):
        draw.text((_MARGIN, caption_top + number * _LINE), line, colour, font_size=_TEXT)
    data = io.BytesIO()
    picture.save(data, "PNG", compress_level=1)
    return data.getvalue()


def _fitted(pixels: Array) -> Image:
    """Return the image in 8-bit grey, with `_SIDE` pixels along its longer side."""
    height, width = (max(1, round(length * _SIDE / max(pixels.shape[:2]))) for length in pixels.shape[:2])
    method = cv2.INTER_AREA if height < len(pixels) else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(prepare(pixels, 0), (width, height), interpolation=method))


def _draw_boxes(
    draw: "ImageDraw", boxes: Sequence[tuple[Box, float]], corner: tuple[int, int], shape: tuple[int, ...]
) -> None:
    for box, probability in boxes:
        rows, columns = box.slices(shape)
        left, top = corner[0] + columns.start, corner[1] + rows.start
        draw.rectangle((left, top, corner[0] + columns.stop, corner[1] + rows.stop), outline=LUNGS, width=2)
        label = f"{probability:.2f}"
        draw.text(
            (left, top - 3), label, LUNGS, anchor="lb", font_size=_SMALL_TEXT, stroke_width=2, stroke_fill="black"
        )


def _draw_ticks(draw: "ImageDraw", ticks: Mapping[float, str], corner: tuple[int, int], length: int) -> None:
    """Mark values on a colour bar. The labels of its ends stand beside it, and the others below it."""
    left, top = corner
    for value, label in ticks.items():
        x = left + round(value * length)
        if value in (0, 1):
            place, anchor = (
                ((x + 6, top + _BAR_HEIGHT // 2), "lm") if value else ((x - 6, top + _BAR_HEIGHT // 2), "rm")
            )
        else:
            draw.line((x, top - 2, x, top + _BAR_HEIGHT + 3), "white", 2)
            place, anchor = (x, top + _BAR_HEIGHT + 5), "ma"
        draw.text(place, label, "white", anchor=anchor, font_size=_SMALL_TEXT)
