"""The model file: one checksummed HDF5 segment that holds a JSON document and the arrays that it refers to."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..learning.calibration import Calibration
from ..learning.estimators import Predictor
from ..learning.pipeline import Pipeline, Rows
from ..learning.rules import FixedRule, Rule
from ..learning.targets import Target, target_from
from ..migrations.model_files import upgraded_model
from ..migrations.model_pipeline import with_pipeline
from ..store import DamagedError, StoreError, open_segment, write_segment
from ..support.arrays import Array
from ..support.errors import FeaturekitError
from .admission import CHESTS
from .drift import Drift
from .membership import Membership
from .novelty import Novelty
from .table_blocks import ModelBlock, part_record, read_part

FORMAT = 5
"""Raise it when an older featurekit would misread a new file, and go on reading every earlier format."""
_DOCUMENT = "model"
_ARRAY = "$array"


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecord:
    """All that a model file holds."""

    target: Target
    parts: list[ModelBlock]
    pipeline: Pipeline
    predictor: Predictor
    calibration: Calibration
    thresholds: Array
    """The thresholds, which like the calibration come from the bench's out-of-fold scores."""
    novelty: Novelty
    average: Array
    """The mean training thumbnail."""
    about: dict[str, Any]
    drifts: list[Drift]
    """One for each part. Files of format 1 and 2 have none."""
    membership: Membership
    """Recognises the training images and patients, which must not be calibrated on."""
    baselines: list[Array]
    """For each part, the `(outputs, columns)` that heat maps compare with. Files of format 1 and 2 have none."""

    @property
    def rule(self) -> Rule:
        """The calibration and the thresholds."""
        return FixedRule(self.calibration, self.thresholds)

    @property
    def is_for_chests(self) -> bool:
        """True if it was trained on frontal chests that the image check passed."""
        return bool(self.about["pictures"] == CHESTS)

    def scores(self, blocks: Sequence[Array]) -> Array:
        """Return uncalibrated `(rows, outputs)` scores, from a float32 matrix of features for each block."""
        return self.predictor(Rows(self.pipeline, blocks))

    def write(self, path: Path) -> None:
        record = {
            "target": self.target.to_record(),
            "thresholds": self.thresholds,
            "parts": list(map(part_record, self.parts)),
            "pipeline": self.pipeline.to_record(),
            "scorer": self.predictor.to_record(),
            "calibration": asdict(self.calibration),
            "novelty": asdict(self.novelty),
            "membership": asdict(self.membership),
            "baselines": self.baselines,
            "drifts": [asdict(drift) for drift in self.drifts],
        }
        write_record(path, record | {"average": self.average, "about": self.about})

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a model file of any format."""
        record = with_pipeline(upgraded_model(read_record(path)))
        pipeline = Pipeline.from_record(record["pipeline"])
        scalings = [block.standardization for block in pipeline.blocks]
        return cls(
            target_from(record["target"]),
            [read_part(part, scaling) for part, scaling in zip(record["parts"], scalings, strict=True)],
            pipeline,
            Predictor.from_record(record["scorer"]),
            Calibration(**record["calibration"]),
            record["thresholds"],
            Novelty(**record["novelty"]),
            record["average"],
            record["about"],
            [Drift(**drift) for drift in record["drifts"]],
            Membership(**record["membership"]),
            record["baselines"],
        )


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record as a JSON document, in which each array is replaced by the name of its dataset."""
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


def read_record(path: Path) -> dict[str, Any]:
    """Read what `write_record` wrote, and put the arrays back in their places."""

    def lower(value: Any) -> Any:
        if isinstance(value, dict):
            return segment[value[_ARRAY]] if _ARRAY in value else {key: lower(item) for key, item in value.items()}
        return [lower(item) for item in value] if isinstance(value, list) else value

    if not path.is_file():
        raise FeaturekitError(f"{path} is not a file; give a model file, which `featurekit fit` writes")
    try:
        with open_segment(path) as segment:
            document = segment[_DOCUMENT]
            version = document["format"]
            if version <= FORMAT:
                return dict(lower(document))
    except (DamagedError, KeyError, TypeError) as error:
        raise unreadable(path) from error
    except StoreError as error:
        raise FeaturekitError(f"{path} was written by a newer featurekit; upgrade featurekit") from error
    raise FeaturekitError(
        f"{path} has model format {version}, and this featurekit reads up to {FORMAT}; upgrade featurekit"
    )


def unreadable(path: Path) -> FeaturekitError:
    return FeaturekitError(f"{path} is damaged or is not a featurekit model; copy it again, or run `featurekit fit`")
