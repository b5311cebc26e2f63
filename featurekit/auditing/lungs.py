"""The lung masks of a plan's images, through the cache that `extract` shares."""

from contextlib import closing

import numpy as np

from .. import registry
from ..catalogue import MASKS, mask_version
from ..data.dataset import Dataset
from ..errors import ImageError
from ..extraction.masking import MaskCache
from ..extraction.worker import read_unchanged
from ..parallel import progress_bar, run_tasks
from ..plugin import Array
from .scoring import Scorer
from .views import coverage

SEGMENTER = "lungs"
_UNREAD = np.empty((0, 0), np.uint8)


def find_lungs(scorer: Scorer, dataset: Dataset) -> tuple[dict[str, Array], str]:
    """Each key's `coverage`, and the masks' version. An image with no mask that can no longer be read is absent."""
    rows = {dataset.keys[row]: row for row in scorer.plan.rows(dataset.name)}
    version = mask_version(registry.segmenter(SEGMENTER))
    stored = scorer.archive.rows(MASKS, version).index().keys & rows.keys()
    cache = MaskCache(scorer.archive, SEGMENTER, stored)

    def segment(key: str) -> tuple[Array, Array | None] | None:
        try:
            return cache.mask(key, read_unchanged(dataset.path(rows[key]), key))
        except ImageError:
            return None

    lungs = {key: coverage(cache.mask(key, _UNREAD)[0]) for key in stored}
    todo = [key for key in rows if key not in stored]
    bar = progress_bar("segmenting", len(todo), "image", show=scorer.progress)
    with cache.writer, bar, closing(run_tasks(segment, todo, scorer.jobs)) as made:
        for key, found in zip(todo, made, strict=True):
            if found and found[1] is not None:
                lungs[key] = coverage(found[0])
                cache.writer.add(key, found[1])
            bar.update()
    return lungs, version
