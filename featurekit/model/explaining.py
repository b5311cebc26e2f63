"""Where an image's evidence for a class lies: two ways to find it, and its picture.

Each gives a square map that is never negative, by comparing the image with a `blank` chest. Against black or a flat
patch, the anatomy that every chest has would count as evidence, and would drown what sets this one apart.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..features.extraction.inputs import View
from ..images.prepare import prepare, resize_mask
from ..plugin import Array, Mask
from ..support.display import printable

_SIDE, _LINE, _MARGIN = 448, 24, 10
_OUTLINE, _ALARM = (80, 220, 255), (255, 190, 70)
_STEPS, _SPAN = 12, 3
"""Windows lie on a grid of this many steps a side, and each is this many steps wide."""
_GRAIN = 1 / 40
"""As a share of the image's side."""
_WAY = np.array([1, 3, 5, 7], np.float32) / 8


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `Model.explain` gives. `heat` and `lungs` are squares that span the image; a notebook shows the picture."""

    label: str
    probability: float | None
    """A regression has none."""
    unusual: bool
    method: str
    """`Grad-CAM` or `occlusion`."""
    heat: Array
    """The evidence for `label`; evidence against it is zero."""
    lungs: Mask
    pixels: Array
    value: float | None = None
    """What a regression predicts."""

    @property
    def lung_share(self) -> float | None:
        """The share of the heat that falls inside the lungs; `None` if there is no heat."""
        return float(self.heat[self.lungs].sum() / self.heat.sum()) if self.heat.any() else None

    @property
    def lung_area(self) -> float:
        """The share of the image that the lungs cover, which heat spread evenly would reach."""
        return float(self.lungs.mean())

    def png(self) -> bytes:
        """The image beside its heat map, with the lungs' outline and a caption."""
        from PIL import Image, ImageDraw, ImageFont

        panels = np.hstack(self._panels())
        lines = self._caption()
        picture = Image.new("RGB", (2 * _SIDE, len(panels) + len(lines) * _LINE + 2 * _MARGIN))
        picture.paste(Image.fromarray(panels), (_SIDE - panels.shape[1] // 2, 0))
        draw, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
        for number, line in enumerate(lines):
            draw.text((_MARGIN, len(panels) + _MARGIN + number * _LINE), line, _ALARM if number > 1 else "white", font)
        data = io.BytesIO()
        picture.save(data, "PNG", compress_level=1)
        return data.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()

    def __repr__(self) -> str:
        return f"Explanation({' '.join(self._caption())})"

    def _caption(self) -> list[str]:
        where = (
            "No region speaks for it."
            if self.lung_share is None
            else f"{self.lung_share:.0%} of the heat is in the lungs, which cover {self.lung_area:.0%} of the image."
        )
        answer = f"{self.value:.3g}" if self.probability is None else f"probability {self.probability:.3f}"
        lines = [f"{printable(self.label)}: {answer}. Heat map by {self.method}.", where]
        return lines + ["This image is unlike the training images."] * self.unusual

    def _panels(self) -> tuple[Array, Array]:
        height, width = (max(1, round(length * _SIDE / max(self.pixels.shape[:2]))) for length in self.pixels.shape[:2])
        method = cv2.INTER_AREA if height < len(self.pixels) else cv2.INTER_CUBIC
        grey = cv2.resize(prepare(self.pixels, 0), (width, height), interpolation=method)
        plain = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        heat = cv2.resize(self.heat / (self.heat.max() or 1), (width, height))
        colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=160, beta=95), cv2.COLORMAP_INFERNO)[..., ::-1]
        overlay = (plain + 0.7 * heat[..., None] * (colours.astype(np.float32) - plain)).astype(np.uint8)
        lungs = resize_mask(self.lungs, grey.shape).view(np.uint8)
        outlines = cv2.findContours(lungs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return plain, cv2.drawContours(overlay, outlines, -1, _OUTLINE, 1, cv2.LINE_AA)


def blank(view: View, average: Array) -> View:
    """The mean training image, with this image's brightness, contrast and grain.

    The grain comes from the other side, and is clipped, so that no lettering or edge stays where it was.
    """
    levels = view.image.astype(np.float32)
    shape = cv2.resize(average.astype(np.float32), levels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    shape = (shape - shape.mean()) / max(float(shape.std()), 1e-6)
    smooth = np.multiply.outer(shape, levels.std(axis=(0, 1))) + levels.mean(axis=(0, 1))
    grain = levels - cv2.GaussianBlur(levels, (0, 0), _GRAIN * len(levels))
    limit = 3 * np.median(np.abs(grain))
    return _with_levels(view, smooth + np.clip(grain, -limit, limit)[:, ::-1])


def grad_cam(
    odds: Callable[[Sequence[Array]], Array],
    maps: Sequence[Array],
    blank_maps: Sequence[Array],
    centres: Sequence[Array],
    side: int,
) -> Array:
    """Grad-CAM (Selvaraju et al., ICCV 2017), less the blank's, for features that are the means of `maps`.

    A position's heat is the slope of the log odds along its channels, so a difference for each position does
    the work of the gradient. The slope is averaged on the way from `centres`, the training means, to the
    image: a kernel's score has levelled off by the time it reaches a clear case.
    """
    ways = [
        centre + np.outer(_WAY, each.mean(axis=(1, 2)) - centre) for each, centre in zip(maps, centres, strict=True)
    ]
    heat = np.zeros((side, side), np.float32)
    for at, (each, other) in enumerate(zip(maps, blank_maps, strict=True)):
        steps = (each - other).reshape(len(each), -1).T / each[0].size
        blocks = [np.repeat(way, len(steps), axis=0) for way in ways]
        shift = np.tile(steps, (len(_WAY), 1))
        more, less = (odds([*blocks[:at], blocks[at] + step, *blocks[at + 1 :]]) for step in (shift, -shift))
        heat += _enlarged((more - less).reshape(-1, *each.shape[1:]).mean(axis=0) * len(steps) / 2, side)
    return np.maximum(heat, 0)


def occlusion(
    odds: Callable[[Sequence[Sequence[View]]], Array], views: Sequence[View], blanks: Sequence[View], side: int
) -> Array:
    """How far the log odds fall when the blank covers a window (Zeiler & Fergus, ECCV 2014)."""
    whole = odds([[view] for view in views])[0]
    starts = range(-1, _STEPS - _SPAN + 2)
    falls, counts = np.zeros((2, _STEPS, _STEPS))
    for top in starts:
        covered = [
            [_covered(view, cover, top, left) for left in starts] for view, cover in zip(views, blanks, strict=True)
        ]
        for left, fall in zip(starts, whole - odds(covered), strict=True):
            window = np.s_[max(top, 0) : top + _SPAN, max(left, 0) : left + _SPAN]
            falls[window] += fall
            counts[window] += 1
    return np.maximum(_enlarged(falls / counts, side), 0)


def _covered(view: View, cover: View, top: int, left: int) -> View:
    def ramp(start: int, length: int) -> Array:
        steps = (np.arange(length) + 0.5) / length * _STEPS - start
        return np.asarray(np.clip(np.minimum(steps, _SPAN - steps) + 0.5, 0, 1), np.float32)

    height, width = view.image.shape[:2]
    share = np.outer(ramp(top, height), ramp(left, width)).reshape(height, width, *[1] * (view.image.ndim - 2))
    return _with_levels(view, share * cover.image + (1 - share) * view.image)


def _with_levels(view: View, levels: Array) -> View:
    return view._replace(image=np.clip(levels + 0.5, 0, 255).astype(np.uint8))


def _enlarged(coarse: Array, side: int) -> Array:
    return cv2.resize(coarse.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
