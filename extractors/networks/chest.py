"""The recommended features of a chest radiograph."""

from dataclasses import dataclass, field
from typing import Literal

from featurekit.plugin import Extractor

from .dinov2 import DinoV2
from .network import Pool


@dataclass(frozen=True)
class Chest(DinoV2):
    """The recommended features: DINOv2-small's patch features, contrasted between each lung and its surroundings."""

    name = "chest"
    version = 2
    pretrained = Extractor.pretrained  # type: ignore[assignment]  # `train cnn` takes dinov2 itself

    crop: Literal["none", "lungs"] = field(default="lungs", kw_only=True)
    pool: Pool = field(default="relative", kw_only=True)
    layers: str | None = field(default="5,7,8", kw_only=True)
