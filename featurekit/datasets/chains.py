"""Sets of images that copies link, directly or through others, and a word when one swallows much of a dataset."""

from collections.abc import Iterator

from .copies import linked_sets
from .dataset import Dataset, swollen_rows
from .dataset import swollen_group as _sentence

__all__ = ["linked_sets", "swollen_group", "swollen_rows"]


def swollen_group(dataset: Dataset) -> Iterator[str]:
    """A sentence about the group that near copies have swollen, if there is one. It names no file."""
    yield from filter(None, [_sentence(dataset)])
