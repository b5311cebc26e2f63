"""`lesions`: what a detector that learned from radiologists' boxes finds in the lungs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from featurekit.plugin import Array, Detection, Device, Extractor, Film, Mask, Patches, Runner, Stages, require
from featurekit.support.fingerprints import recognised
from featurekit.support.lesion_note import PEAK_PATCHES

from ..networks.chest import Chest
from ..networks.pooling import patch_proportions
from ..networks.weights import file_sha256
from .detector import Detector, read_detector
from .measures import SUMMARY, column_names, lung_patches, measure, sigmoid

_SHIPPED = Path(__file__).with_name("lesions.onnx")
_SHIPPED_DATA = "of TBX11K (Liu et al., 2020) and the RSNA Pneumonia Detection Challenge (Shih et al., 2019)"


@dataclass(frozen=True)
class Lesions(Extractor):
    """The strength and extent of the lesions that a detector finds, in each lung and each zone."""

    name = "lesions"
    version = 1
    family = "detector"
    libraries = Chest.libraries
    recognises = True
    summary_columns = len(SUMMARY)

    crop: Literal["none", "lungs"] = field(default="lungs", kw_only=True)
    path: Path | None = None
    """A detector that `featurekit train lesions` made. The default is the one in the package."""
    precision: Literal["float32", "int8"] = "float32"
    """As for `chest`. The two share a pass of the network only if they have the same precision."""

    def __post_init__(self) -> None:
        for key in fields(Extractor):
            value = getattr(self, key.name)
            require(
                value == getattr(self.backbone, key.name),
                f"{self.name} cannot take {key.name}={value}, since its detector never saw such images; leave that out",
            )
        if self.path:
            require(
                self._detector.backbone == Chest.version,
                f"{self.path} was trained on another version of chest; train it again",
            )

    @cached_property
    def backbone(self) -> Chest:
        """The network whose tokens the detector reads."""
        return Chest(precision=self.precision)

    def mask_name(self) -> str | None:
        return self.backbone.mask_name()

    def columns(self) -> list[str]:
        return column_names(self._detector.kinds)

    def description(self) -> str:
        detector = self._detector
        origin = "that the authors supplied" if self.path else _SHIPPED_DATA
        return (
            f"{len(self.columns())} summaries of a lesion detector's map (the mean of the {PEAK_PATCHES} highest "
            "logits for a lesion of any kind, and its logistic function; and, for each kind, that mean and the mean "
            "probability in both lungs, each lung and three zones). These were averaged over the detector's "
            f"{detector.folds.max() + 1} small networks on the patch tokens of {self.backbone.title}, each trained "
            f"on the boxes ({', '.join(detector.kinds)}) of all but one fold of {len(detector.folds):,} films {origin}"
        )

    def fingerprint(self) -> str:
        return f"{self.backbone.fingerprint()} {Chest.version} {file_sha256(self._file)}"

    def recognised(self, thumbnails: Array) -> Array:
        return recognised(thumbnails, self._detector.fingerprints)

    def __call__(self, image: Film, mask: Mask | None) -> Array:
        return self._vector(self.backbone.layer_maps(image.pixels, mask), image, mask)

    def start(self, device: Device) -> Runner:
        """Start the backbone on the device. The detector is small, and always runs on the CPU."""
        runner = self.backbone.start(device)
        assert runner.stages
        stages = Stages(runner.stages.key, runner.stages.first, self._vector)

        def run(films: Sequence[Film], masks: Sequence[Mask | None]) -> list[Array]:
            return list(map(self._vector, stages.first([film.pixels for film in films]), films, masks))

        return replace(runner, run=run, stages=stages)

    def patches(self, image: Film, mask: Mask | None) -> Sequence[Patches]:
        return measure(*self._logits(self.backbone.layer_maps(image.pixels, mask), image, mask))

    def detection(self, image: Film, mask: Mask | None) -> Detection:
        logits, lungs = self._logits(self.backbone.layer_maps(image.pixels, mask), image, mask)
        overall, *by_kind = sigmoid(logits).mean(axis=0) * lung_patches(lungs)
        return Detection(overall, dict(zip(self._detector.kinds, by_kind, strict=True)), self._detector.threshold)

    @property
    def _file(self) -> Path:
        return self.path or _SHIPPED

    @property
    def _detector(self) -> Detector:
        return read_detector(self._file)

    def _logits(self, layers: Sequence[Array], film: Film, mask: Mask | None) -> tuple[Array, Array]:
        """Return the detector's logits, and the proportion of each patch that is lung."""
        lungs = patch_proportions(self.backbone.pooled_region(mask), layers[0])
        return self._detector.logits(layers, lungs, film.thumbnail), lungs

    def _vector(self, layers: Sequence[Array], film: Film, mask: Mask | None) -> Array:
        return np.concatenate([column.vector for column in measure(*self._logits(layers, film, mask))])
