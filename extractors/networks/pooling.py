"""Pool layers' `(rows, columns, width)` maps over a region, such as the lungs.

Sums are by `einsum`, not BLAS, whose last digits may depend on its number of threads.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from featurekit.plugin import Array, Mask, Patches

_SURROUNDINGS = np.float32(0.75)
"""The surroundings show what the scanner did to the whole image, but also vary by themselves, so not all is taken."""


@dataclass(frozen=True)
class Statistic(ABC):
    """One value for each channel."""

    name: str

    @abstractmethod
    def __call__(self, maps: Array, region: Mask) -> Array: ...

    @abstractmethod
    def patches(self, maps: Array, region: Mask) -> Patches:
        """Return this statistic as a sum over the patches."""


class _Mean(Statistic):
    def __call__(self, maps: Array, region: Mask) -> Array:
        return _sum(_weights(region, maps), maps)

    def patches(self, maps: Array, region: Mask) -> Patches:
        weights = _weights(region, maps)
        return Patches(weights[..., None] * maps, weights)


class _Deviation(Statistic):
    """It rises where one part of the lungs is unlike the rest."""

    def __call__(self, maps: Array, region: Mask) -> Array:
        weights = _weights(region, maps)
        return np.sqrt(_sum(weights, np.square(maps - _sum(weights, maps))))

    def patches(self, maps: Array, region: Mask) -> Patches:
        """Return the deviations as a sum over the patches.

        Each is the mean squared distance from the mean, divided by the deviation itself.
        """
        weights = _weights(region, maps)
        deviation = self(maps, region)
        spread = np.square(maps - _sum(weights, maps)) / np.where(deviation > 0, deviation, np.inf)
        return Patches(weights[..., None] * spread, weights)


class _Side(Statistic):
    """One lung against its surroundings. The sides meet in the middle of the region's box."""

    def __call__(self, maps: Array, region: Mask) -> Array:
        lung, around = self._weights(maps, region)
        return _sum(lung - _SURROUNDINGS * around, maps)

    def patches(self, maps: Array, region: Mask) -> Patches:
        """Return this statistic as a sum over the patches.

        The usual level of the surroundings is assigned to the lung, and what stands out from it stays where it is.
        """
        lung, around = self._weights(maps, region)
        usual = _sum(around, maps)
        inside, outside = maps - _SURROUNDINGS * usual, _SURROUNDINGS * (maps - usual)
        return Patches(lung[..., None] * inside - around[..., None] * outside, lung)

    def _weights(self, maps: Array, region: Mask) -> tuple[Array, Array]:
        start, _, width, _ = cv2.boundingRect(np.ascontiguousarray(region).view(np.uint8))
        places = 2 * (np.arange(region.shape[1]) - start) + 1
        half = places <= width if self.name == "right" else places >= width  # the patient's right
        return _weights(region & half, maps), _weights(~region & half, maps)


def patch_proportions(region: Mask, maps: Array) -> Array:
    """Return the proportion of each patch of some maps that lies in the region."""
    return cv2.resize(region.astype(np.float32), maps.shape[1::-1], interpolation=cv2.INTER_AREA)


def _weights(region: Mask, maps: Array) -> Array:
    """Weigh each patch by its proportion of the region. All weights are zero if the region is empty."""
    shares = patch_proportions(region, maps)
    return np.asarray(shares / (shares.sum() or 1))


def _sum(weights: Array, maps: Array) -> Array:
    return np.asarray(np.einsum("rk,rkc->c", weights, maps))


class Pooling:
    """`pool=lungs`: some statistics of each layer in turn."""

    statistics: tuple[Statistic, ...] = (_Mean("mean"), _Deviation("sd"))
    description = (
        "the mean and the standard deviation inside {region}, weighted by each position's area there, of {maps}"
    )

    def vector(self, layers: Sequence[Array], region: Mask) -> Array:
        parts = [statistic(maps, region) for statistic, maps in self._inputs(layers)]
        return np.concatenate([part / self._unit(part) for part in parts])

    def patches(self, layers: Sequence[Array], region: Mask) -> list[Patches]:
        parts = [statistic.patches(maps, region) for statistic, maps in self._inputs(layers)]
        return [Patches(part.terms / self._unit(part.vector), part.weights) for part in parts]

    def _inputs(self, layers: Sequence[Array]) -> Iterator[tuple[Statistic, Array]]:
        return ((statistic, maps) for maps in layers for statistic in self.statistics)

    def _unit(self, part: Array) -> float:
        return 1


class _Relative(Pooling):
    """`pool=relative`: each lung against its surroundings, and each layer against the one before."""

    statistics = (_Side("right"), _Side("left"), _Deviation("sd"))
    description = (
        "three vectors of unit length for each layer (for each side of the chest, the mean inside {region} less 0.75 "
        "times the mean outside, less the same for the preceding listed layer if that had the same shape; and the "
        "standard deviation inside), weighted by each position's area in those regions, of {maps}"
    )

    def _inputs(self, layers: Sequence[Array]) -> Iterator[tuple[Statistic, Array]]:
        """Yield each statistic with the values that it pools.

        A transformer's block only adds to its input, which would otherwise be counted again with every layer.
        """
        for before, maps in zip([None, *layers], layers, strict=False):
            added = maps - before if before is not None and before.shape == maps.shape else maps
            yield from zip(self.statistics, (added, added, maps), strict=True)

    def _unit(self, part: Array) -> float:
        return float(np.sqrt(np.square(part).sum())) or 1


POOLINGS = {"lungs": Pooling(), "relative": _Relative(), "whole": Pooling()}
