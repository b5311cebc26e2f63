"""The settings of each kind of training. Nothing heavy is imported, so a command or a recipe can check them quickly."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ..support.errors import FeaturekitError, SpecError

SCRATCH = ("scnn", "small-cnn", "shallow5", "shallow4", "shallow3")
TWO_BRANCH = "two-branch"
CHOICES = {
    "head": ("plain", "deep"),
    "contrast": ("minmax", "none", "equalize", "clahe"),
    "optimiser": ("adam", "sgd"),
}
_MANY = 100_000
_WHOLE = {
    "size": (32, 1024),
    "batch": (2, 4096),
    "epochs": (1, _MANY),
    "patience": (1, _MANY),
    "plateau": (1, _MANY),
    "copies": (0, 1000),
}
_REAL = {
    "rate": (1e-8, 1),
    "validation": (0.01, 0.5),
    "rotate": (0, 180),
    "shear": (0, 45),
    "zoom": (0, 1),
    "shift": (0, 0.5),
}
_OPTIONAL = ("mask", "rate", "patience", "plateau")


@dataclass(frozen=True)
class CnnDesign:
    """A classifying network and its training. Classes are always weighted, and a validation share chooses the epoch."""

    network: str = "resnet18"
    """A built-in backbone, `timm:model=NAME`, one of `SCRATCH`, or `two-branch`."""
    frozen: bool = False
    """Train only what follows the pretrained backbone."""
    head: str = "plain"
    """`deep` puts 4096, 1024 and 256 units before the output. `scnn` always has them."""
    size: int = 224
    contrast: str = "minmax"
    mask: str | None = None
    optimiser: str = "adam"
    """`sgd` has a momentum of 0.9."""
    rate: float | None = None
    """The learning rate of every layer. `None` chooses one for each layer."""
    batch: int = 16
    epochs: int = 20
    patience: int | None = None
    """Stop after this many epochs without a lower validation loss."""
    plateau: int | None = None
    """Lower the rate after this many epochs without a lower validation loss.

    It is off because the rate falls anyway, and a small validation share makes plateaus of mere noise.
    """
    validation: float = 0.1
    """The proportion of the training groups that is held out to choose the epoch."""
    rotate: float = 10
    """The largest rotation either way, in degrees. `shear` is in degrees too."""
    shear: float = 0
    zoom: float = 0.1
    """The largest change of size: 0.1 is up to 1.1 times larger or smaller."""
    shift: float = 0.05
    """The largest shift, as a proportion of the side."""
    flip: bool = False
    copies: int = 0
    """Stored augmentations of each image, for a frozen backbone. The five settings above do not apply to one."""

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if not (value is None and key in _OPTIONAL) and (remedy := _remedy(key, value)):
                raise SpecError(f"{key}={value!r} is not allowed; {remedy}")
        if self.frozen and self.network in SCRATCH:
            raise SpecError(f"{self.network} has no pretrained weights to freeze; leave out frozen")
        if self.copies and not self.frozen:
            raise SpecError(
                "copies needs a frozen backbone, since other networks get new augmentations in every epoch; add "
                "frozen, or leave out copies"
            )
        if self.network == TWO_BRANCH and (self.frozen or self.head == "deep"):
            raise SpecError("two-branch is trained end to end, with a head of its own; leave out frozen and head")


def _remedy(key: str, value: Any) -> str | None:
    """Return what to give for a setting whose value is not allowed, or `None` if it is allowed."""
    if key in CHOICES:
        return None if value in CHOICES[key] else f"choose from {', '.join(CHOICES[key])}"
    if key in ("frozen", "flip"):
        return None if isinstance(value, bool) else "give true or false"
    if key in ("network", "mask"):
        return None if isinstance(value, str) and value else "give a name"
    low, high = (_WHOLE | _REAL)[key]
    number = isinstance(value, int if key in _WHOLE else int | float) and not isinstance(value, bool)
    if number and low <= value <= high:
        return None
    kind = "whole number" if key in _WHOLE else "number"
    return f"give a {kind} from {low:g} to {high:g}"


@dataclass(frozen=True)
class SegmenterSize:
    """A segmenter's size, with the settings that suit it."""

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
    "compact": SegmenterSize((16, 32, 56, 96, 160), steps=20_000),
    "large": SegmenterSize((32, 64, 128, 256, 384), steps=8_000),
    "paper": SegmenterSize(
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


def require_extra() -> None:
    """Raise an error that says what to install, before an import of torch can fail."""
    missing = [name for name in ("torch", "timm", "onnxscript") if find_spec(name) is None]
    if missing:
        raise FeaturekitError(f'training needs {", ".join(missing)}; run pip install ".[train]" in the checkout')
