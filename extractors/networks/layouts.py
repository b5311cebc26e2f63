"""Infer where a user's model keeps its channels from its shapes, given here without the batch axis."""

from collections.abc import Sequence
from math import isqrt
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from featurekit.plugin import Array

Layout: TypeAlias = Literal["first", "last"]
Shape: TypeAlias = Sequence[int | None]
"""`None` stands for a length that the model leaves open."""

_EXTRA_TOKENS = (0, 1, 2, 5)
"""Beside the patches: none, a class token, a distillation token too, or a class token and four registers."""


class Input(NamedTuple):
    layout: Layout
    channels: int


def possible_inputs(shape: Shape) -> list[Input]:
    """The ways to read a declared shape as a grey or RGB image."""
    if len(shape) != 3:
        return []
    ends: dict[Layout, int | None] = {"first": shape[0], "last": shape[-1]}
    stated = [Input(layout, count) for layout, count in ends.items() if count in (1, 3)]
    return stated or [Input(layout, channels) for layout in ends if ends[layout] is None for channels in (3, 1)]


def like_input(axes: int, image: Layout) -> Layout:
    """Maps have their channels where the image has, and tokens have them last."""
    return image if axes == 3 else "last"


def output_layout(shape: Sequence[int], image: Layout) -> Layout | None:
    """Where an output has its channels, or `None` if its shape can be read both ways."""
    if len(shape) == 3 and max(shape) > 1:  # a square image gives square maps
        first, middle, last = shape
        return None if (first == middle) == (middle == last) else "first" if middle == last else "last"
    if len(shape) == 2 and _may_be_flattened_maps(*shape):
        return None
    return like_input(len(shape), image)


def _may_be_flattened_maps(rows: int, columns: int) -> bool:
    """Whether `(channels, positions)` is as likely as the usual `(tokens, width)`, whose width is even."""
    like_tokens = columns % 2 == 0 and any(_is_square(rows - extra) for extra in _EXTRA_TOKENS)
    return rows > columns and _is_square(columns) and not like_tokens


def _is_square(count: int) -> bool:
    return count > 0 and isqrt(count) ** 2 == count


def average(values: Array, layout: Layout) -> Array:
    """Average a batch of maps over their positions, or of tokens over the tokens."""
    if layout == "first":
        values = np.moveaxis(values, 1, -1)
    return np.asarray(values.reshape(len(values), -1, values.shape[-1]).mean(axis=1))
