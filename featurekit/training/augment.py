"""Random changes to a `(batch, channels, side, side)` tensor, each image with its own draw.

Nothing here waits for the device or branches on data, so it can be replayed as a CUDA graph.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(batch: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Draw a uniform number for each image, in a shape that broadcasts over the image."""
    return batch.new_empty(len(batch), 1, 1, 1).uniform_(low, high)


def chance(batch: Tensor, probability: float) -> Tensor:
    """Draw 1 for each image with this probability, and otherwise 0."""
    return batch.new_empty(len(batch), 1, 1, 1).bernoulli_(probability)


def spread(batch: Tensor, limit: float) -> Tensor:
    """Draw a number within ±`limit` for each image, more often small than large."""
    return uniform(batch, -limit, limit) * uniform(batch, 0.3, 1)


def coordinates(batch: Tensor) -> tuple[Tensor, Tensor]:
    """Return the x and y of the pixels' centres, where the image spans -1 to 1."""
    side = batch.shape[-1]
    line = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=batch.device)
    return line[None, :], line[:, None]


def blur(batch: Tensor, sigma: Tensor | float) -> Tensor:
    """Apply a Gaussian blur. `sigma` is a proportion of the side, and may differ from image to image."""
    x, y = coordinates(batch)
    weights = torch.softmax(-(((x - y) / sigma) ** 2) / 8, dim=-1)
    return weights @ batch @ weights.mT


def clouds(batch: Tensor, sigma: Tensor | float) -> Tensor:
    """Draw one channel of smooth noise with unit variance."""
    noise = blur(torch.randn_like(batch[:, :1]), sigma)
    return noise / noise.square().mean((2, 3), keepdim=True).sqrt()


def affine(
    batch: Tensor, *, degrees: float, zoom: float, stretch: float, shift: float, flip: float, shear: float = 0
) -> tuple[Tensor, Tensor]:
    """Draw a random affine map for each image, as the x and y from which `sample` takes each pixel.

    `zoom` and `stretch` are the largest factors either way, `shift` is a share of the side, and
    `flip` is the probability of a mirror image. `shear` is in degrees.
    """
    x, y = coordinates(batch)
    scale = spread(batch, math.log(zoom))
    aspect = spread(batch, math.log(stretch) / 2)
    x = (x + spread(batch, 2 * shift)) * (scale + aspect).exp() * (1 - 2 * chance(batch, flip))
    y = (y + spread(batch, 2 * shift)) * (scale - aspect).exp()
    if shear:
        x = x + y * spread(batch, math.radians(shear)).tan()
    angle = spread(batch, math.radians(degrees))
    return x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()


def sample(batch: Tensor, x: Tensor, y: Tensor, mode: str = "bilinear") -> Tensor:
    """Read each image at `x` and `y`. Beyond its edge, the nearest pixel is repeated."""
    grid = torch.stack((x[:, 0], y[:, 0]), dim=-1)
    return functional.grid_sample(batch, grid, mode, padding_mode="border", align_corners=False)
