"""What the features say about the collection. Each part is computed when the page first asks, and is then cached."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..evaluation.grid import BENCH_VERSION
from ..features.catalogue import CELLS, FeatureSet
from ..reviewing.features import ReviewFeatures, review_sets
from ..reviewing.layout import layout
from ..reviewing.opinions import Opinions, opinions_of
from ..reviewing.outliers import are_outliers
from ..reviewing.review import Appearance, Review
from ..store import StoreError
from ..support.errors import FeaturekitError
from ..support.hashing import bytes_key, digest
from .collection import ImageCollection, ShownImage

_VERSION = 1
"""Part of the cache's keys. Raise it when the map or a review's scores would change."""
_SIMILAR = 6


class Analysis:
    """The map, the outliers and the model's opinions of a collection, for the labels that it had at the start."""

    def __init__(self, collection: ImageCollection, features: str | None, jobs: int | None) -> None:
        self._collection = collection
        self._spec = features
        self._jobs = jobs
        self._lock = threading.Lock()
        self._loaded: ReviewFeatures | None = None
        self._appearance: Appearance | None = None
        self._opinions: list[Opinions] | None = None

    def map(self) -> dict[str, Any]:
        """Return each image's place on the map and its outlier score."""
        with self._lock, self._collection.archive.in_use():
            record = self._map_record
        x, y = record["places"].round(4).T.tolist()
        scores = record["outlier_scores"]
        return {
            "features": "+".join(stored.spec for stored in self._sets),
            "x": x,
            "y": y,
            "outlierScores": scores.round(3).tolist(),
            "isOutlier": are_outliers(scores).astype(int).tolist(),
        }

    def opinions(self, *, reveal: bool) -> dict[str, Any]:
        """Return what a review makes of each image's label, and which images to label next."""
        with self._lock, self._collection.archive.in_use():
            opinions, ranks = self._reviews
        shown = partial(self._collection.shown, reveal=reveal)
        return {
            "predicted": shown([label for each in opinions for label in each.predicted]),
            "suggested": shown([label for each in opinions for label in each.suggested]),
            "suspicion": shown(np.concatenate([each.label_scores for each in opinions]).round(4).tolist()),
            "uncertainty": shown(np.concatenate([each.uncertainty for each in opinions]).round(4).tolist()),
            "labelNext": ranks,
        }

    def probabilities(self, image: ShownImage) -> dict[str, float]:
        """Return an image's out-of-fold probabilities, or nothing if they are not ready."""
        if self._opinions is None:
            return {}
        opinions = self._opinions[self._collection.starts.index(image.position - image.row)]
        return dict(zip(opinions.outputs, opinions.probabilities[image.row].tolist(), strict=True))

    def similar(self, image: ShownImage) -> list[int]:
        """Return the positions of the nearest images of other patients, or nothing if the map is not ready."""
        if self._appearance is None:
            return []
        embedding = self._appearance.embedding
        groups = self._collection.groups
        distances = np.square(embedding - embedding[image.position]).sum(axis=1)
        others = np.flatnonzero(~np.isnan(distances) & (groups != groups[image.position]))
        return list(others[np.argsort(distances[others])[:_SIMILAR]].tolist())

    @cached_property
    def _sets(self) -> list[FeatureSet]:
        return review_sets(self._collection.archive, self._collection.datasets, self._spec)

    def _features(self) -> ReviewFeatures:
        self._loaded = self._loaded or ReviewFeatures.load(
            self._collection.archive, self._sets, self._collection.datasets
        )
        return self._loaded

    @cached_property
    def _identity(self) -> str:
        """A hash of the features, the images that have them, and their groups."""
        rows = [
            bytes_key("".join(stored.keys_at(dataset, stored.coverage(dataset).present)).encode())
            for stored in self._sets
            for dataset in self._collection.datasets
        ]
        groups = bytes_key(self._collection.groups.tobytes())
        return digest(_VERSION, BENCH_VERSION, [stored.identity for stored in self._sets], rows, groups)

    def _cached(self, make: Callable[[], dict[str, Any]], *key: object) -> dict[str, Any]:
        """Return a record from the store, or make and save it. `gc --old-runs` clears these with the bench's cells."""
        shelf = self._collection.archive.shelf(CELLS, digest(self._identity, *key)[:32])
        record = shelf.get()
        if not record:
            record = make()
            with suppress(StoreError):  # a read-only store can still be explored
                shelf.put(record)
        return record

    @cached_property
    def _map_record(self) -> dict[str, Any]:
        def make() -> dict[str, Any]:
            features = self._features()
            appearance = Appearance.of(features, len(self._collection), self._jobs)
            places = np.full((len(self._collection), 2), np.nan)
            places[features.positions] = layout(appearance.embedding[features.positions])
            return appearance._asdict() | {"places": places}

        record = self._cached(make, "map")
        self._appearance = Appearance(record["embedding"], record["outlier_scores"])
        return record

    @cached_property
    def _reviews(self) -> tuple[list[Opinions], dict[int, int]]:
        """The opinions of each dataset's images, and the rank of those that are the most useful to label next."""
        collection = self._collection
        embedding, outlier_scores = (self._map_record[name] for name in Appearance._fields)
        opinions = []
        ranks: dict[int, int] = {}
        for number, (start, reviewed) in enumerate(zip(collection.starts, collection.reviewed, strict=True)):
            record = self._cached(partial(self._judged, number), "opinions", start, reviewed.task, reviewed.labels)
            opinions.append(Opinions(**record))
            rows = slice(start, start + len(reviewed))
            review = Review(reviewed, Appearance(embedding[rows], outlier_scores[rows]), opinions[-1], seed=0)
            ranks |= {start + row: rank for row, rank in review.label_next().items()}
        self._opinions = opinions
        self._loaded = None  # nothing else needs the features
        return opinions, ranks

    def _judged(self, number: int) -> dict[str, Any]:
        """Judge one dataset's labels. The images that reviewers excluded get no opinion."""
        collection = self._collection
        reviewed, whole = collection.reviewed[number], collection.datasets[number]
        try:
            opinions = opinions_of(
                reviewed, self._features(), collection.starts[number], seed=0, jobs=self._jobs, progress=False
            )
        except StoreError:
            raise
        except FeaturekitError:  # it has too few labels
            opinions = Opinions.none(len(reviewed))
        return vars(opinions.padded(len(whole)))
