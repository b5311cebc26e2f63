"""What `Model.explain` gives: the classifier's evidence, any lesions that were detected, and their picture."""

from dataclasses import dataclass

from ..support.arrays import Array, Mask
from ..support.display import counted, printable
from .explanation_picture import Panel, draw_panels
from .lesion_maps import LesionBox, LesionMap

_FAINT = 0.35
"""Heat is scaled to its own peak, which would make a healthy chest glow like a sick one."""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The result of `Model.explain`, which a notebook shows as a picture. `heat` and `lungs` span the image."""

    label: str
    probability: float | None
    """The calibrated probability of `label`, or `None` in a regression."""
    unusual: bool
    method: str
    """How the heat map was made: `patch shares`, `Grad-CAM` or `occlusion`."""
    heat: Array
    """The evidence for `label`; evidence against it is zero."""
    lungs: Mask
    pixels: Array
    value: float | None = None
    """The predicted value, in a regression."""
    absent: bool = False
    """True if the model does not predict `label`, or predicts a low number. The heat map is then drawn faintly."""
    threshold: float | None = None
    """The probability above which the model predicts `label`, if it has such a threshold."""
    pooled: bool = False
    """True if the features are pooled in the lungs. The evidence then lies there, whatever the model has learned."""
    lesions: LesionMap | None = None
    """The detector's `probabilities`, `threshold` and `boxes`, if the model uses `lesions`."""

    @property
    def boxes(self) -> list[LesionBox]:
        """The detected lesions, in the pixels of the image file. A model without a detector has none."""
        return self.lesions.boxes if self.lesions else []

    @property
    def lung_share(self) -> float | None:
        """The proportion of the heat map's total that lies inside the lungs, or `None` if the map is empty."""
        return float(self.heat[self.lungs].sum() / self.heat.sum()) if self.heat.any() else None

    @property
    def lung_area(self) -> float:
        """The proportion of the image that the lungs cover. A uniform heat map would have this `lung_share`."""
        return float(self.lungs.mean())

    @property
    def shown_heat(self) -> Array:
        """The heat from 0 to 1, as pictures show it."""
        heat: Array = self.heat / (self.heat.max() or 1)
        return heat * _FAINT if self.absent else heat

    def png(self) -> bytes:
        """Draw the image beside its maps, with their colour bars and a caption, as a PNG file."""
        title = f"Classifier's evidence for {printable(self.label)}"
        panels = [Panel("Image"), Panel(title, self.shown_heat, {0: "none", 1: "most"}, outline=self.lungs)]
        if self.lesions:
            threshold = self.lesions.threshold
            ticks = {0: "0", threshold: f"threshold {threshold:.2f}", 1: "1"}
            title = "Detector's probability of a lesion"
            panels.append(Panel(title, self.lesions.probabilities, ticks, boxes=self.lesions.regions))
        return draw_panels(self.pixels, panels, self._caption(), self._warnings())

    def _repr_png_(self) -> bytes:
        return self.png()

    def __repr__(self) -> str:
        return f"Explanation({' '.join(self._caption() + self._warnings())})"

    def _caption(self) -> list[str]:
        answer = f"{self.value:.3g}" if self.probability is None else f"probability {self.probability:.3f}"
        if self.threshold is not None:
            answer += f", {'below' if self.absent else 'above'} the model's threshold of {self.threshold:.3f}"
        lines = [f"{printable(self.label)}: {answer}. Heat map by {self.method}."]
        if self.lung_share is None:
            lines.append("No region of the image provides evidence for it.")
        elif self.lungs.any() and not self.pooled:
            lines.append(
                f"{self.lung_share:.0%} of the evidence is in the lungs, which cover {self.lung_area:.0%} of the image."
            )
        if self.lesions:
            found = counted(len(self.boxes), "region") if self.boxes else "no region"
            lines.append(f"The lesion detector marks {found}.")
        return lines

    def _warnings(self) -> list[str]:
        return ["This image is unlike the training images."] if self.unusual else []
