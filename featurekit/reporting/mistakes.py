"""The winner's most confident mistakes, and their pictures."""

from typing import NamedTuple

import cv2
import numpy as np

from ..features.extraction.worker import read_unchanged
from ..images.prepare import prepare
from ..support.errors import ImageError
from .study import Study

MOST = 12
_SIDE = 256


class Mistake(NamedTuple):
    position: int
    name: str
    """The file's, or the start of its key."""
    label: str
    predicted: str
    probability: float


def confident_mistakes(study: Study, on: str, *, names: bool) -> list[Mistake]:
    """Those whose label scored furthest below the prediction come first. Repeated folds give an image once."""
    plan, (rows, y, scores, predicted, probabilities) = study.plan, study.result.predicted(on)
    shortfall = scores[np.arange(len(y)), y] - scores.max(axis=1)
    found: dict[int, Mistake] = {}
    wrong = np.flatnonzero(predicted != y)
    for at in wrong[np.argsort(shortfall[wrong], kind="stable")]:
        row = int(rows[at])
        name = plan.table["id"][row] if names else f"sha256:{plan.table['key'][row][:10]}"
        classes = plan.classes[y[at]], plan.classes[predicted[at]]
        found.setdefault(row, Mistake(row, name, *classes, float(probabilities[at, predicted[at]])))
        if len(found) == MOST:
            break
    return list(found.values())


def thumbnail(study: Study, position: int) -> bytes | None:
    """A small JPEG with none of the file's metadata, unless the file has gone or changed."""
    table = study.plan.table
    dataset, key = study.datasets[table["dataset"][position]], table["key"][position]
    if key not in dataset.keys:
        return None
    try:
        image = prepare(read_unchanged(dataset.path(dataset.keys.index(key)), key), 0)
    except ImageError:
        return None
    size = [max(1, round(side * _SIDE / max(image.shape))) for side in reversed(image.shape)]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return bytes(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
