"""`Model`: what `fk.fit` and `fk.load_model` give."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.text import some
from ..display import counts_text, printable
from ..errors import FeaturekitError, FeaturekitWarning, SpecError
from ..evaluation.calibration import Calibration
from ..evaluation.classifiers.description import in_grid_units
from ..evaluation.folds import Scaling
from ..evaluation.intervals import Estimate
from ..parallel import single_threaded
from ..plugin import Array, Device
from ..spec import PROVIDED
from ..workspace import PathLike
from ..writing import Writer
from .explaining import Explanation
from .file import read_model, unreadable, write_model
from .novelty import Novelty
from .parts import Part
from .predicting import Predictor, Row
from .scorers import KINDS, Scorer
from .sources import Source, gather

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    classes: list[str]
    parts: list[Part]
    scorer: Scorer
    calibration: Calibration
    """From the bench's out-of-fold scores."""
    novelty: Novelty
    average: Array
    """The mean training thumbnail."""
    about: dict[str, Any]
    _predictors: dict[Device, Predictor] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        """Lay the scorer's arrays out as a file gives them back: a product's last digits depend on the layout."""
        arrays = {name: value for name, value in _fields(self.scorer).items() if isinstance(value, np.ndarray)}
        laid_out = {name: np.ascontiguousarray(value) for name, value in arrays.items()}
        object.__setattr__(self, "scorer", dataclasses.replace(self.scorer, **laid_out))

    @property
    def features(self) -> str:
        return "+".join(part.spec for part in self.parts)

    @property
    def verdict(self) -> str:
        """In a line, what the bench and the audit found against the model."""
        return printable(f"Verdict ({self.about['verdict']['severity']}): {self.about['verdict']['text']}")

    def scores(self, blocks: Sequence[Array]) -> Array:
        """Uncalibrated `(rows, classes)` scores, from a float32 matrix of features for each part."""
        return self.scorer(self.scorer.join([part.scaling for part in self.parts], blocks))

    def predict(
        self,
        images: Any,
        *,
        masks: Any = None,
        mask_values: Any = None,
        explain: PathLike | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        device: Device = "auto",
        progress: bool = True,
    ) -> "pd.DataFrame":
        """A row for each image of a folder, a file, an array or a list of them.

        An image that fails has no `predicted` class, and its `note` says why. `masks`, for `mask=provided`, is a
        folder or has a mask for each image. `explain` is a folder to write heat maps to, and `overwrite` lets them
        replace files that featurekit did not write. `mask_values` replace those of the dataset it was fitted on.
        """
        import pandas as pd

        rows = self.records(images, masks, mask_values, explain, jobs, device, overwrite=overwrite, progress=progress)
        if failed := [f"{row['id']}: {row['note']}" for row in rows if row["predicted"] is None]:
            warnings.warn(f"{len(failed)} images failed ({some(failed, 3)})", FeaturekitWarning, stacklevel=2)
        numbers = [name for name in rows[0] if name.startswith(("p_", "novelty", "lung_"))]
        return pd.DataFrame(rows).astype(dict.fromkeys(numbers, "float64") | {"unusual": "boolean"})

    def records(
        self,
        images: Any,
        masks: Any,
        mask_values: Any,
        explain: PathLike | None,
        jobs: int | None,
        device: Device,
        *,
        overwrite: bool,
        progress: bool,
    ) -> list[Row]:
        """The rows of `predict` as dictionaries, with no pandas and no warning."""
        folder = None if explain is None else Path(explain).expanduser()
        sources = self._sources(images, masks, mask_values, [folder] if folder else [])
        return self._predictor(device).rows(sources, folder, jobs, overwrite=overwrite, progress=progress)

    def explain(
        self,
        image: Any,
        *,
        mask: Any = None,
        mask_values: Any = None,
        label: str | None = None,
        device: Device = "auto",
    ) -> Explanation:
        """Where one image's evidence for `label`, by default its predicted class, lies."""
        if label is not None and label not in self.classes:
            raise SpecError(f"the model has no class '{label}'; choose from {some(self.classes, 12)}")
        source, *others = self._sources(image, mask, mask_values, [])
        if others:
            raise SpecError("explain takes one image; for several, use predict(images, explain=FOLDER)")
        with single_threaded():
            return self._predictor(device).explain(source, None if label is None else self.classes.index(label))

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model as one file. Only with `overwrite` does it replace anything but an earlier model."""
        path = Path(path).expanduser()
        kind = next(name for name, cls in KINDS.items() if type(self.scorer) is cls)
        record = _fields(self) | {
            "parts": [_fields(part) | {"scaling": _fields(part.scaling)} for part in self.parts],
            "scorer": {"kind": kind, **_fields(self.scorer)},
            "calibration": _fields(self.calibration),
            "novelty": _fields(self.novelty),
        }
        with Writer("model", overwrite=overwrite).replacing(path) as draft:
            write_model(draft, record)
        return path

    def to_dict(self) -> dict[str, Any]:
        return {"features": self.features, "classes": self.classes, **self.about}

    def __str__(self) -> str:
        about = self.about
        lines = [
            f"{about['classifier']} on {self.features}, fitted on {sum(about['images'])} images: "
            f"{counts_text(dict(zip(self.classes, about['images'], strict=True)))}.",
            f"{about.get('estimator') or 'Settings: ' + (in_grid_units(about['params']) or 'none')}.",
            *(
                f"The bench's balanced accuracy on '{row['on']}': {Estimate(row['score'], row['low'], row['high'])}."
                for row in about["scores"]
            ),
            self.verdict,
        ]
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return f"Model({self.about['classifier']} on {self.features}: {some(self.classes)})"

    def _sources(self, images: Any, masks: Any, values: Any, skip: list[Path]) -> list[Source]:
        needed = any(part.extractor.mask == PROVIDED for part in self.parts)
        if needed and masks is None:
            raise SpecError(f"{self.features} needs each image's own mask; give them with --masks FOLDER")
        if masks is not None and not needed:
            raise SpecError(f"{self.features} does not use mask=provided; leave out the masks")
        return gather(images, masks, skip, self.about.get("mask_values") if values is None else values)

    def _predictor(self, device: Device) -> Predictor:
        if device not in self._predictors:
            self._predictors[device] = Predictor(self, device)
        return self._predictors[device]


def _fields(item: Any) -> dict[str, Any]:
    return {found.name: getattr(item, found.name) for found in dataclasses.fields(item) if found.init}


def load_model(path: PathLike) -> Model:
    """Read a model file. One whose features this installation would compute differently is refused."""
    path = Path(path).expanduser()
    record = read_model(path)
    try:
        scorer = record["scorer"]
        model = Model(
            record["classes"],
            [Part(**part | {"scaling": Scaling(**part["scaling"])}) for part in record["parts"]],
            KINDS[scorer.pop("kind")](**scorer),
            Calibration(**record["calibration"]),
            Novelty(**record["novelty"]),
            record["average"],
            record["about"],
        )
        problems = [problem for part in model.parts if (problem := part.problem())]
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(path) from error
    if problems:
        raise FeaturekitError(
            f"cannot use {path}: {problems[0]}; install featurekit {model.about['featurekit']} with the same "
            "plugins and weights, or fit the model again"
        )
    return model
