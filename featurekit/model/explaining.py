"""What `Model.explain` gives: a heat map, and its picture."""

import io
from dataclasses import dataclass

import cv2
import numpy as np

from ..images.prepare import prepare, resize_mask
from ..support.arrays import Array, Mask
from ..support.display import printable

_SIDE = 448
_LINE = 24
_MARGIN = 10
_FAINT = 0.35
"""Heat is scaled to its own peak, which would make a healthy chest glow like a sick one."""
_OUTLINE = (80, 220, 255)
_ALARM = (255, 190, 70)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `Model.explain` gives. `heat` and `lungs` are squares that span the image; a notebook shows the picture."""

    label: str
    probability: float | None
    """A regression has none."""
    unusual: bool
    method: str
    """`patch shares`, `Grad-CAM` or `occlusion`."""
    heat: Array
    """The evidence for `label`; evidence against it is zero."""
    lungs: Mask
    pixels: Array
    value: float | None = None
    """What a regression predicts."""
    absent: bool = False
    """The model does not predict `label`, or predicts a low number, so the picture shows its heat faintly."""

    @property
    def lung_share(self) -> float | None:
        """The share of the heat that falls inside the lungs; `None` if there is no heat."""
        return float(self.heat[self.lungs].sum() / self.heat.sum()) if self.heat.any() else None

    @property
    def lung_area(self) -> float:
        """The share of the image that the lungs cover, which heat spread evenly would reach."""
        return float(self.lungs.mean())

    def png(self) -> bytes:
        """Draw the image beside its heat map, with the lungs' outline and a caption, as a PNG file."""
        from PIL import Image, ImageDraw, ImageFont

        panels = np.hstack(self._panels())
        lines = self._caption()
        picture = Image.new("RGB", (2 * _SIDE, len(panels) + len(lines) * _LINE + 2 * _MARGIN))
        picture.paste(Image.fromarray(panels), (_SIDE - panels.shape[1] // 2, 0))
        draw = ImageDraw.Draw(picture)
        font = ImageFont.load_default(16)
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
        if self.heat.any() and not self.lungs.any():  # a general dataset's model
            lines[1] = "The brighter a region, the more it speaks for it."
        if self.unusual:
            lines.append("This image is unlike the training images.")
        return lines

    def _panels(self) -> tuple[Array, Array]:
        height, width = (max(1, round(length * _SIDE / max(self.pixels.shape[:2]))) for length in self.pixels.shape[:2])
        method = cv2.INTER_AREA if height < len(self.pixels) else cv2.INTER_CUBIC
        grey = cv2.resize(prepare(self.pixels, 0), (width, height), interpolation=method)
        plain = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        heat = cv2.resize(self.heat / (self.heat.max() or 1), (width, height)) * (_FAINT if self.absent else 1)
        colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=160, beta=95), cv2.COLORMAP_INFERNO)[..., ::-1]
        overlay = (plain + 0.7 * heat[..., None] * (colours.astype(np.float32) - plain)).astype(np.uint8)
        lungs = resize_mask(self.lungs, grey.shape).view(np.uint8)
        outlines = cv2.findContours(lungs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return plain, cv2.drawContours(overlay, outlines, -1, _OUTLINE, 1, cv2.LINE_AA)
