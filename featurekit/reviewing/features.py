"""The stored features that a review works from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from ..datasets.dataset import Dataset
from ..evaluation.default_model import EXTRACTORS, FEATURES
from ..features.catalogue import FeatureSet, resolve, stored_sets
from ..features.loading import DatasetRows, loaded_blocks, preferred_spec
from ..features.spec import split_joined
from ..learning.pipeline import Pipeline, Rows
from ..learning.steps import Step, default_steps
from ..learning.targets import RegressionTarget
from ..store import Archive
from ..support.arrays import Array
from ..support.errors import FeaturekitError

_MOST_SAMPLED = 3000
_COMPONENTS = 50
_DETECTOR_WEIGHT = 0.3
"""The variance of a detector's columns in the embedding, beside 1 for the others, as in the default model's kernel."""


def review_sets(archive: Archive, datasets: Sequence[Dataset], spec: str | None) -> list[FeatureSet]:
    """Return the sets that `spec` names, or else those of the default model, or else the most suitable stored one."""
    if spec is None:
        defaults = [stored for stored in stored_sets(archive)[0] if stored.spec in EXTRACTORS]
        is_covered = all(stored.coverage(dataset).present for stored in defaults for dataset in datasets)
        spec = FEATURES if len(defaults) == len(EXTRACTORS) and is_covered else preferred_spec(archive, datasets)
    return [resolve(archive, part) for part in split_joined(spec)]


def covered_rows(sets: Sequence[FeatureSet], dataset: Dataset) -> list[int]:
    """Return the rows of a dataset that every set has features for."""
    return sorted(set.intersection(*(set(stored.coverage(dataset).present) for stored in sets)))


def first_positions(datasets: Sequence[Dataset]) -> list[int]:
    """Return the position of each dataset's first image, when the images are counted through all of them."""
    return list(accumulate(map(len, datasets), initial=0))[:-1]


def joined_groups(datasets: Sequence[Dataset]) -> Array:
    """Return the group of each image of some datasets, numbered so that no two datasets have a group in common."""
    offsets = accumulate((max(dataset.groups, default=0) + 1 for dataset in datasets), initial=0)
    return np.array(
        [offset + group for dataset, offset in zip(datasets, offsets, strict=False) for group in dataset.groups]
    )


@dataclass(frozen=True)
class ReviewFeatures:
    """A matrix for each feature set, with a row for each image of some datasets that has features in all of them."""

    positions: Array
    """Each row's image, counted through the datasets in their order."""
    groups: Array
    blocks: list[Array]
    summary_columns: list[int]

    @classmethod
    def load(cls, archive: Archive, sets: Sequence[FeatureSet], datasets: Sequence[Dataset]) -> Self:
        parts = []
        for dataset in datasets:
            rows = covered_rows(sets, dataset)
            parts.append(DatasetRows(dataset, rows, [stored.take(dataset, rows) for stored in sets], []))
        if not any(part.rows for part in parts):
            raise FeaturekitError(f"no image has {sets[0].spec} features; run `{sets[0].remedy(datasets[0])}`")
        starts = first_positions(datasets)
        positions = np.array([start + row for start, part in zip(starts, parts, strict=True) for row in part.rows])
        return cls(
            positions,
            joined_groups(datasets)[positions],
            [block.matrix for block in loaded_blocks(archive, sets, parts)],
            [stored.summary_columns for stored in sets],
        )

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> list[Array]:
        """Return each block's values for some rows."""
        return [block[rows] for block in self.blocks]

    def steps(self, components: int | None = None) -> list[tuple[Step, ...]]:
        """Return each block's steps as a bench has them. A detector's few columns are never reduced."""
        return [default_steps(None if summary else components, None, summary) for summary in self.summary_columns]

    def sample(self) -> Array:
        """Return a fixed random sample of the rows, which stands for all of them where they are many."""
        return np.sort(np.random.default_rng(0).permutation(len(self))[:_MOST_SAMPLED])

    def pipeline(self, components: int | None = None) -> Pipeline:
        """Fit the steps on the sample. They use no labels."""
        sample = self.sample()
        return Pipeline.fit(self.steps(components), self.take(sample), np.zeros(len(sample)), RegressionTarget([]))

    def embedding(self) -> Array:
        """Return a few columns for each row, in which similar images lie close together."""
        rows = Rows(self.pipeline(_COMPONENTS), self.blocks, reused=False)
        if rows.linear_rows is None:
            return rows.scaled
        return np.hstack([rows.kernel_rows.scaled, np.float32(_DETECTOR_WEIGHT**0.5) * rows.linear_rows.scaled])
