"""The inputs of the grid: a block of features for the images of a plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import FeatureSet
from ..data.dataset import Dataset
from ..data.images import DECODER_VERSION
from ..data.survey import thumbnail_rows
from ..plugin import Array, Encoder
from ..store import Archive
from .plan import Plan


@dataclass(frozen=True, eq=False)
class Block:
    name: str
    version: str
    """Together with `keys`, it must fix the values: cells are cached by it."""
    keys: Sequence[str]
    load: Callable[[], Any]
    """Gives a float32 matrix or, for an encoder, a list of descriptor arrays. It is called only when needed."""
    encoder: Encoder | None = None
    components: int | None = None
    """Project on this many principal components, found in each fold."""


def stored_block(found: FeatureSet, plan: Plan, datasets: Sequence[Dataset], components: int | None = None) -> Block:
    keys = []
    for dataset in datasets:
        every = found.keys(dataset)
        keys += [every[row] for row in plan.rows(dataset.name)]
    return Block(found.spec, found.identity, keys, lambda: found.rows.take(keys), found.encoder, components)


def thumbnail_block(archive: Archive, plan: Plan, name: str, shrink: Callable[[Array], Array]) -> Block:
    """Features made from the `(images, 64, 64)` thumbnails that `add` stored. `name` must identify `shrink`."""
    keys = plan.table["key"].tolist()

    def load() -> Array:
        return np.asarray(shrink(thumbnail_rows(archive).take(keys)), np.float32).reshape(len(keys), -1)

    return Block(name, f"{name}-{DECODER_VERSION}", keys, load)


def cheapest_control(archive: Archive, plan: Plan) -> Block:
    """An 8×8 thumbnail shows no fine sign of disease, and costs nothing to make."""
    return thumbnail_block(
        archive, plan, "8×8 thumbnail", lambda small: small.reshape(-1, 8, 8, 8, 8).mean(axis=(2, 4))
    )
