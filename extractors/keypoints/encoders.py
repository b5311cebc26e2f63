"""Three ways to make one vector of an image's descriptors. No descriptors give zeros."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from featurekit.plugin import Array, Encoder, EncoderState, Vector

_POOL = 20_000
"""About how many descriptors a codebook learns from."""
_ITERATIONS = 15


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _kmeans(points: Array, count: int, seed: int) -> Any:
    from sklearn.cluster import KMeans

    # OpenMP's thread limit is per thread, and with more than one the sums depend on timing.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        return KMeans(count, init="random", n_init=1, max_iter=_ITERATIONS, tol=0, random_state=seed).fit(points)


def _distinct(descriptors: Array) -> Array:
    """Sorted, so the order in which keypoints came does not matter."""
    rows = np.ascontiguousarray(descriptors).view(f"V{descriptors.shape[1] * descriptors.itemsize}")
    return descriptors[np.unique(rows.ravel(), return_index=True)[1]]


@dataclass(frozen=True)
class _Words(Encoder):
    version = 1

    words: int
    width: int
    binary: bool

    def points(self, descriptors: Array) -> Array:
        """Bits as zeros and ones, whose squared distance is Hamming's; other descriptors at unit length."""
        if self.binary:
            return np.unpackbits(descriptors, axis=1).astype(np.float32)
        points = descriptors.astype(np.float32)
        return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12))

    @property
    def dimensions(self) -> int:
        return self.width * 8 if self.binary else self.width

    def fit(self, descriptors: Sequence[Array], seed: int) -> EncoderState:
        """One k-means over a sample that takes equally from each image."""
        random = np.random.default_rng(seed)
        cap = -(-max(_POOL, 40 * self.words) // len(descriptors))
        points = self.points(
            _distinct(np.concatenate([found[random.permutation(len(found))[:cap]] for found in descriptors]))
        )
        return {"centres": _kmeans(points, self.words, seed).cluster_centers_ if len(points) > self.words else points}

    def _nearest(self, points: Array, centres: Array) -> Array:
        return np.asarray(np.argmax(points @ centres.T - 0.5 * np.einsum("ij,ij->i", centres, centres), axis=1))

    def columns(self) -> list[str]:
        return [f"word{word}" for word in range(self.words)]


class BagOfWords(_Words):
    """The share of descriptors nearest to each word (Csurka et al., 2004)."""

    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        if not len(descriptors) or not len(state["centres"]):
            return np.zeros(self.words, np.float32)
        counts = np.bincount(self._nearest(self.points(descriptors), state["centres"]), minlength=self.words)
        return (counts / len(descriptors)).astype(np.float32)


class Vlad(_Words):
    """Summed residuals to each word, square-rooted and at unit length (Jégou et al., 2010)."""

    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        sums = np.zeros((self.words, self.dimensions), np.float32)
        centres = state["centres"]
        if len(descriptors) and len(centres):
            points = self.points(descriptors)
            nearest = self._nearest(points, centres)
            members = (nearest == np.arange(self.words)[:, None]).astype(np.float32)
            sums = members @ (points - centres[nearest])
        rooted = (np.sign(sums) * np.sqrt(np.abs(sums))).ravel()
        return np.asarray(rooted / max(np.linalg.norm(rooted), 1e-12), np.float32)

    def columns(self) -> list[str]:
        return [f"{word}_{axis}" for word in super().columns() for axis in range(self.dimensions)]


class GroupMeans(_Words):
    """Cluster one image's descriptors, and sort the clusters' means (after Bhattacharyya et al., 2022)."""

    learns = False

    def fit(self, descriptors: Sequence[Array], seed: int) -> EncoderState:
        return {}

    def encode(self, descriptors: Array, state: EncoderState) -> Vector:
        if not len(descriptors):
            return np.zeros(self.words, np.float32)
        points = self.points(_distinct(descriptors))
        groups = _kmeans(points, self.words, 0).cluster_centers_ if len(points) > self.words else points
        means = np.sort(groups.mean(axis=1))
        return np.interp(np.linspace(0, len(means) - 1, self.words), np.arange(len(means)), means).astype(np.float32)

    def columns(self) -> list[str]:
        return [f"mean{rank}" for rank in range(self.words)]
