"""The file of a lesion detector: its ONNX network, and the notes on what that learned from."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from featurekit.plugin import Array, loading, require
from featurekit.support.fingerprints import matching_rows
from featurekit.support.lesion_note import FORMAT, INPUTS, NOTE
from featurekit.support.runtime import open_session

from ..networks.weights import file_stamp

_REMEDY = "use the file that `featurekit train lesions` writes"


@dataclass(frozen=True, eq=False)
class Detector:
    """One small network for each fold of the training films, which all give a logit for each patch and output.

    The first output stands for a lesion of any kind, and the others for the `kinds`.
    """

    session: Any
    kinds: tuple[str, ...]
    threshold: float
    """The probability above which a patch counts as part of a lesion."""
    backbone: int
    """The version of `chest` whose tokens it learned from."""
    fingerprints: Array
    folds: Array
    """The fold of each training film, which is also the number of the network that did not see it."""

    def logits(self, layers: Sequence[Array], lungs: Array, thumbnail: Array) -> Array:
        """Return `(networks, outputs, rows, columns)` logits. A training film gets only its held-out network."""
        inputs = np.concatenate(layers, axis=-1)[None], lungs[None]
        by_fold = self.session.run(None, dict(zip(INPUTS, inputs, strict=True)))[0][0]
        [film] = matching_rows(thumbnail[None], self.fingerprints)
        return np.asarray(by_fold if film < 0 else by_fold[[self.folds[film]]])


def read_detector(path: Path) -> Detector:
    """Load a detector's file, unless it is already loaded and has not changed."""
    require(path.is_file(), f"path={path} is not a file; check the path")
    return _read(path, *file_stamp(path))


@lru_cache(maxsize=8)
def _read(path: Path, *stamp: int) -> Detector:
    with loading(path, _REMEDY):
        session = open_session(path, "cpu")
    notes = session.get_modelmeta().custom_metadata_map
    require(NOTE in notes, f"{path} is not a lesion detector; {_REMEDY}")
    note = json.loads(notes[NOTE])
    require(note["format"] <= FORMAT, f"{path} has detector format {note['format']}; upgrade featurekit")
    folds = np.array(note["folds"])
    fingerprints = np.frombuffer(base64.b64decode(note["fingerprints"]), np.uint8).reshape(len(folds), -1)
    return Detector(session, tuple(note["kinds"]), note["threshold"], note["backbone"], fingerprints, folds)
