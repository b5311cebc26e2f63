"""The model file: one checksummed HDF5 segment that holds a JSON document and the arrays that it refers to."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FeaturekitError
from ..plugin import Array
from ..store import DamagedError, StoreError, open_segment, write_segment

FORMAT = 2
"""Raise it when an older featurekit would misread a new file, and go on reading every earlier format."""
_DOCUMENT, _ARRAY = "model", "$array"
_FORMAT_1 = "This model's file records no audit, and its probabilities ignore the classes' prevalence. Fit it again."


def write_model(path: Path, record: Mapping[str, Any]) -> None:
    arrays: dict[str, Array] = {}

    def lift(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name[1:]] = value
            return {_ARRAY: name[1:]}
        if isinstance(value, Mapping):
            return {key: lift(item, f"{name}.{key}") for key, item in value.items()}
        return [lift(item, f"{name}.{at}") for at, item in enumerate(value)] if isinstance(value, list) else value

    document = {"format": FORMAT} | lift(record, "")
    write_segment(path, {_DOCUMENT: document, **arrays})


def read_model(path: Path) -> dict[str, Any]:
    def lower(value: Any) -> Any:
        if isinstance(value, dict):
            return segment[value[_ARRAY]] if _ARRAY in value else {key: lower(item) for key, item in value.items()}
        return [lower(item) for item in value] if isinstance(value, list) else value

    if not path.is_file():
        raise FeaturekitError(f"{path} is not a file; give a model file, which `featurekit fit` writes")
    try:
        with open_segment(path) as segment:
            document = segment[_DOCUMENT]
            if (version := document["format"]) <= FORMAT:
                return _migrated(lower(document))
    except (DamagedError, KeyError, TypeError) as error:
        raise unreadable(path) from error
    except StoreError as error:
        raise FeaturekitError(f"{path} was written by a newer featurekit; upgrade featurekit") from error
    raise FeaturekitError(
        f"{path} has model format {version}, and this featurekit reads up to {FORMAT}; upgrade featurekit"
    )


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """A record of any earlier format, in today's."""
    if record["format"] == 1:
        offsets = np.zeros(len(record["classes"]))
        record["calibration"] = {"inverse_temperature": record.pop("sharpness"), "offsets": offsets}
        record["about"]["verdict"] = {"severity": "caution", "text": _FORMAT_1}
    return record


def unreadable(path: Path) -> FeaturekitError:
    return FeaturekitError(f"{path} is damaged or is no featurekit model; copy it again, or run `featurekit fit`")
