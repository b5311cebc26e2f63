"""From a detector's map to named columns: the strength and the extent of each kind of lesion, in each region."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from featurekit.plugin import Array, Mask, Patches
from featurekit.support.lesion_note import ANY, LEAST_LUNG, PEAK_PATCHES

SUMMARY = (f"{ANY}_strength", f"{ANY}_probability")
_REGIONS = ("", "right_", "left_", "upper_", "middle_", "lower_")
_MEASURES = ("strength", "extent")


def column_names(kinds: Sequence[str]) -> list[str]:
    """Name the columns of `measure`, in its order."""
    return [*SUMMARY, *(f"{kind}_{region}{name}" for kind, region, name in product(kinds, _REGIONS, _MEASURES))]


def sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def lung_patches(lungs: Array) -> Mask:
    """Select the patches that the detector is read at, given each one's proportion of lung. There is at least one."""
    return np.asarray(lungs >= min(LEAST_LUNG, lungs.max()))


def measure(logits: Array, lungs: Array) -> list[Patches]:
    """Return each column as a weighted sum over the patches, from `(networks, outputs, rows, columns)` logits.

    Each network is measured by itself, and the results are averaged. The peaks of an averaged map would be lower, which
    would set the training films, for which only one network is used, apart from all others. A region that has no
    patch, such as a missing lung, takes the values of the least suspicious patch.
    """
    regions = np.array([region.ravel() for region in _regions(lung_patches(lungs))])
    values = logits.reshape(*logits.shape[:2], 1, -1)  # networks, outputs, regions, patches
    least_suspicious = regions[0] & (values == values[..., regions[0]].min(axis=-1, keepdims=True))
    members = np.where(regions.any(axis=1, keepdims=True), regions, least_suspicious)
    peaks = _peaks(values, members)
    areas = members * lungs.ravel()
    areas /= areas.sum(axis=-1, keepdims=True)

    def column(values: Array, weights: Array) -> Patches:
        terms = (values * weights).mean(axis=0)
        return Patches(terms.reshape(*lungs.shape, 1), weights.mean(axis=0).reshape(lungs.shape))

    overall, peak = values[:, 0, 0], peaks[:, 0, 0]
    columns = [column(overall, peak), column(sigmoid((overall * peak).sum(axis=1, keepdims=True)), peak)]
    probabilities = sigmoid(values)
    for output, region in product(range(1, logits.shape[1]), range(len(regions))):
        columns.append(column(values[:, output, 0], peaks[:, output, region]))
        columns.append(column(probabilities[:, output, 0], areas[:, output, region]))
    return columns


def _regions(patches: Mask) -> Iterator[Mask]:
    """Yield both lungs, the patient's right and left lung, and the upper, middle and lower third of their height."""
    left, top, width, height = cv2.boundingRect(patches.view(np.uint8))
    rows, columns = np.indices(patches.shape) + 0.5
    yield patches
    yield patches & (columns - left <= width / 2)
    yield patches & (columns - left >= width / 2)
    for zone in range(3):
        yield patches & (3 * (rows - top) // height == zone)


def _peaks(values: Array, members: Mask) -> Array:
    """Return equal weights for the highest values among the members, along the last axis, and zero elsewhere."""
    highest = np.argpartition(np.where(members, values, -np.inf), -PEAK_PATCHES)[..., -PEAK_PATCHES:]
    weights = np.zeros(members.shape, np.float32)
    np.put_along_axis(weights, highest, 1, axis=-1)
    weights *= members
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
