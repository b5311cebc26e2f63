"""The lung masks of a plan's images, through the cache that `extract` shares."""

from contextlib import closing

from ..datasets.dataset import Dataset
from ..features import registry
from ..features.catalogue import mask_version
from ..features.extraction.inputs import segment
from ..features.extraction.masking import MaskCache, pack, unpack
from ..features.extraction.worker import read_unchanged
from ..plugin import Array, Mask
from ..support.errors import ImageError
from ..support.parallel import progress_bar, run_tasks
from .controls import coverage
from .scoring import Scorer

SEGMENTER = "lungs"


def find_lungs(scorer: Scorer, dataset: Dataset) -> tuple[dict[str, Array], str]:
    """Each key's `coverage`, and the masks' version. An image with no mask that can no longer be read is absent."""
    rows = {dataset.keys[row]: row for row in scorer.plan.rows(dataset.name)}
    segmenter, cache = registry.segmenter(SEGMENTER), MaskCache(scorer.archive, SEGMENTER)
    lungs = {key: coverage(unpack(packed, segmenter.size)) for key, packed in cache.read(rows).items()}

    def make(key: str) -> Mask | None:
        try:
            return segment(segmenter, read_unchanged(dataset.path(rows[key]), key))
        except ImageError:
            return None

    todo = [key for key in rows if key not in lungs]
    bar = progress_bar("segmenting", len(todo), "image", show=scorer.progress)
    with cache.writer, bar, closing(run_tasks(make, todo, scorer.jobs)) as made:
        for key, mask in zip(todo, made, strict=True):
            if mask is not None:
                lungs[key] = coverage(mask)
                cache.writer.add(key, pack(mask))
            bar.update()
    return lungs, mask_version(segmenter)
