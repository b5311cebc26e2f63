"""Augment a batch of radiographs, so that they look as if other hospitals took them, of sicker patients.

Images and masks are `(batch, 1, side, side)` in [0, 1].
"""

import math
import string

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..support.arrays import Array, Image
from .augment import affine, blur, chance, clouds, coordinates, sample, spread, uniform

SIDE = 256
_LETTERS = list(string.ascii_uppercase + string.digits + "  :-")


def vary(pairs: Tensor, overlays: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Return augmented images and masks of `side` pixels.

    `pairs` has the image and its mask as two channels, and `overlays` come from `clutter`.
    """
    x, y = affine(pairs, degrees=22, zoom=1.5, stretch=1.35, shift=0.15, flip=0.25)
    bend = uniform(pairs, 0, 0.04)
    x, y = x + bend * clouds(pairs, 0.12), y + bend * clouds(pairs, 0.12)
    on_film = torch.maximum(x.abs(), y.abs()) <= 1
    layers = torch.cat((sample(pairs, x, y), on_film, overlays), 1)
    images, masks, on_film, hardware, lettering = functional.avg_pool2d(layers, x.shape[-1] // side).chunk(5, 1)
    masks = masks * on_film

    images = _add_opacities(images, masks)
    images = _reacquire(images, hardware, 0.4)
    # Beyond the film, half of the images keep their smeared edge, so that a border is not always there.
    shown = _frame(images) * torch.maximum(on_film, chance(images, 0.5))
    images = torch.lerp(uniform(images, -1.5, 1.3).clamp(0, 1), _fade(images), shown)
    images = torch.lerp(images, chance(images, 0.8), lettering * chance(images, 0.5))
    images = torch.lerp(images, 1 - images, chance(images, 0.03))
    return _stretch(images), masks * shown


def vary_crop(layers: Tensor, hardware: Tensor) -> Tensor:
    """Augment images that are cropped to the lungs, with their masks in the other channels, and add no disease."""
    x, y = affine(layers, degrees=8, zoom=1.12, stretch=1.12, shift=0.04, flip=0.5)
    images = _reacquire(sample(layers[:, :1], x, y, "bicubic"), hardware, 0.25)
    return torch.cat((_stretch(images), sample(layers[:, 1:], x, y)), 1)


def _reacquire(images: Tensor, hardware: Tensor, probability: float) -> Tensor:
    """Add tubes and implants with this probability, and imitate another machine."""
    images = images + (1.1 - images) * hardware * chance(images, probability) * uniform(images, 0.3, 1)
    return _blur_and_grain(_process(_stretch(images)))


def _stretch(images: Tensor) -> Tensor:
    """Scale each image to run from 0 to 1."""
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return (images - low) / (high - low).clamp_min(1e-3)


def _add_opacities(images: Tensor, masks: Tensor) -> Tensor:
    """Raise air towards the level of soft tissue, in patches or up to a white-out.

    The opacity ends well beyond the lungs, so that its own edge does not give the mask away.
    """
    near = (3 * blur(masks, 0.06)).clamp(max=1)
    around = near * (1 - masks) + 1e-3
    tissue = blur(images * around, 0.1) / blur(around, 0.1) + uniform(images, -0.02, 0.12)
    x, y = coordinates(images)
    lean = x * spread(images, 4) + y * uniform(images, -1, 2) + uniform(images, -1.5, 2)
    density = torch.sigmoid((clouds(images, uniform(images, 0.03, 0.12)) + lean) * uniform(images, 1, 3))
    mottle = 1 + clouds(images, uniform(images, 0.005, 0.02)) * uniform(images, 0, 0.25)
    air = (tissue - blur(images, uniform(images, 0.002, 0.015))).relu()
    return images + air * near * density * mottle * uniform(images, 0.4, 1.1) * chance(images, 0.55)


def _process(images: Tensor) -> Tensor:
    """Imitate another maker's processing: equalisation, tone curve, uneven exposure, local contrast and clipping."""
    ranked = images[..., ::8, ::8].flatten(1).sort().values
    even = torch.searchsorted(ranked, images.flatten(1).contiguous()).view_as(images) / ranked.shape[1]
    images = torch.lerp(images, even, chance(images, 0.3) * uniform(images))
    images = images.clamp(0, 1) ** (spread(images, 1.1) + 0.15).exp()
    for waves in (2, 3):
        images = images + spread(images, 0.6) * torch.sin(waves * math.pi * images) / (waves * math.pi)
    images = images + clouds(images, 0.2) * spread(images, 0.12)
    reach = uniform(images, 0.02, 0.12)
    detail = images - blur(images, reach)
    local = 0.5 + 0.2 * detail / (blur(detail.square(), reach).sqrt() + 0.03)
    images = torch.lerp(images, local, chance(images, 0.35) * uniform(images, 0, 0.7))
    black = uniform(images, -0.4, 0.25).relu()
    white = 1 - uniform(images, -0.4, 0.15).relu()
    return _stretch(_stretch(images).clamp(black, white))


def _blur_and_grain(images: Tensor) -> Tensor:
    """Blur or sharpen, and add grain."""
    soft = blur(images, uniform(images, 0.003, 0.012))
    images = torch.lerp(images, soft, chance(images, 0.4) * uniform(images, -1.2, 1))
    return images + torch.randn_like(images) * chance(images, 0.4) * spread(images, 0.05)


def _fade(images: Tensor) -> Tensor:
    """Compress the chest into part of the grey range, as a bright marker or a black border does."""
    low = uniform(images, -0.6, 0.35).relu()
    high = 1 - uniform(images, -0.6, 0.4).relu()
    return low + images.clamp(0, 1) * (high - low)


def _frame(images: Tensor) -> Tensor:
    """Return 1 inside a random collimator and 0 outside it. Each of its four edges may be absent.

    Coordinates run from -1 to 1 across the image. An absent edge lies at 2, beyond it; a present one cuts up to `depth`
    into it.
    """
    x, y = coordinates(images)
    tilt = spread(images, 0.25) * chance(images, 0.3)
    framed = chance(images, 0.35)
    x, y = x + tilt * y, y - tilt * x
    inside = torch.ones_like(images)
    for outward, depth in ((x, 0.3), (-x, 0.3), (y, 0.5), (-y, 0.2)):
        inside = inside * (outward < 2 - framed * chance(images, 0.6) * uniform(images, 1, 1 + depth))
    return inside


def clutter(count: int, seed: int) -> Image:
    """Draw `(count, 2, 256, 256)` overlays: one of tubes, leads and implants, and one of lettering."""
    rng = np.random.default_rng(seed)
    return np.array([(_hardware(rng), _lettering(rng)) for _ in range(count)])


def _hardware(rng: np.random.Generator) -> Array:
    """Draw a few tubes and leads as Bézier curves, and sometimes an implant as an ellipse."""
    overlay = np.zeros((SIDE, SIDE), np.uint8)
    t = np.linspace(0, 1, 40)[:, None]
    bezier = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for _ in range(rng.integers(1, 8)):
        path = (bezier @ rng.uniform(-0.2 * SIDE, 1.2 * SIDE, (4, 2))).astype(np.int32)
        level = int(rng.integers(70, 256))
        thickness = int(rng.choice([1, 1, 1, 2, 2, 4]))
        cv2.polylines(overlay, [path], isClosed=False, color=level, thickness=thickness, lineType=cv2.LINE_AA)
        if rng.random() < 0.5:
            cv2.circle(overlay, path[-1].tolist(), int(rng.integers(2, 7)), level, cv2.FILLED, cv2.LINE_AA)
    if rng.random() < 0.4:
        implant = (rng.uniform(40, SIDE - 40, 2).tolist(), rng.uniform(16, 44, 2).tolist(), rng.uniform(0, 180))
        cv2.ellipse(overlay, implant, int(rng.integers(150, 256)), cv2.FILLED, cv2.LINE_AA)
    return overlay


def _lettering(rng: np.random.Generator) -> Array:
    """Draw a few burnt-in markers and words, mostly near the edges, and sometimes an arrow."""
    overlay = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.integers(1, 5)):
        text = "".join(rng.choice(_LETTERS, rng.choice([1, 1, 2, 6, 12])))
        corner = (rng.beta(0.5, 0.5, 2) * (SIDE - 24) + (0, 16)).astype(int).tolist()
        font, weight = int(rng.integers(0, 4)), int(rng.integers(1, 3))
        cv2.putText(overlay, text, corner, font, rng.uniform(0.25, 0.8), 255, weight, cv2.LINE_AA)
    if rng.random() < 0.2:
        tail = rng.integers(30, SIDE - 30, 2)
        cv2.arrowedLine(overlay, tail.tolist(), (tail + rng.integers(-25, 25, 2)).tolist(), 255, 2, tipLength=0.4)
    return overlay
