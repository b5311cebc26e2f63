"""The segmenter's sizes, each with the settings that suit it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    widths: tuple[int, ...] | None
    """Channels of each level of the compact U-Net, or `None` for the paper's."""
    steps: int
    side: int = 128
    batch: int = 64
    rate: float = 4e-3
    betas: tuple[float, float] = (0.9, 0.99)
    decay: float = 0.05
    cross_entropy: float = 1000
    """Weight beside the adversarial loss (1) and L1 (100), whose gradient vanishes on a confident mistake."""
    discriminator: int = 16
    """Channels of the PatchGAN's first layer."""


SIZES = {
    "compact": Size((16, 32, 56, 96, 160), steps=20_000),
    "large": Size((32, 64, 128, 256, 384), steps=8_000),
    "paper": Size(
        None,
        steps=100_000,
        side=256,
        batch=1,
        rate=2e-4,
        betas=(0.5, 0.999),
        decay=0,
        cross_entropy=0,
        discriminator=64,
    ),
}
