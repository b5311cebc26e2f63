"""The census transform histogram, plain or as a spatial pyramid."""

from dataclasses import dataclass

from featurekit.plugin import Array, Encoder, Image, Mask, require

from .histograms import CodeHistogram
from .neighbours import READING_ORDER, neighbour_codes
from .pyramid import SPLITS, BlockPca, pyramid_blocks


@dataclass(frozen=True)
class Centrist(CodeHistogram):
    """Census transform histogram.

    Wu & Rehg, IEEE TPAMI 33(8), 2011.
    """

    name = "centrist"
    version = 1
    encoder_keys = ("components",)

    pyramid: bool = False
    """Describe 31 blocks at three scales, and reduce each by PCA: the paper's spatial PACT."""
    components: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("components", 1, 254)
        require(not self.pyramid or self.grid == 1, "pyramid=true has its own blocks; leave grid out")
        require(self.pyramid or self.components == Centrist.components, "components needs pyramid=true; add it")

    def smallest_side(self) -> int:
        return 3 * SPLITS[0] if self.pyramid else 3

    def codes(self, image: Image, mask: Mask | None) -> list[Array]:
        return [neighbour_codes(image, READING_ORDER)]

    def describe(self, image: Image, mask: Mask | None) -> Array:
        return pyramid_blocks(image, mask) if self.pyramid else super().describe(image, mask)

    def encoder(self) -> Encoder | None:
        return BlockPca(self.components) if self.pyramid else None

    def columns(self) -> list[str]:
        encoder = self.encoder()
        return encoder.columns() if encoder else super().columns()
