"""`Model`: what `fk.fit` and `fk.load_model` give."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..features.opening import PathLike
from ..features.spec import PROVIDED
from ..learning.intervals import Estimate
from ..plugin import Device
from ..support.display import counts_text, printable
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError
from ..support.parallel import single_threaded
from ..support.text import some
from ..support.writing import Writer
from .explaining import Explanation
from .file import Contents, unreadable
from .predicting import Predictor, Row
from .sources import Source, gather

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Model(Contents):
    """A fitted pipeline and classifier that predicts from images, with no store."""

    _predictors: dict[Device, Predictor] = field(default_factory=dict, init=False)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the probabilities."""
        return self.target.classes

    @property
    def features(self) -> str:
        return "+".join(part.spec for part in self.parts)

    @property
    def verdict(self) -> str:
        """In a line, what the bench and the audit found against the model."""
        return printable(f"Verdict ({self.about['verdict']['severity']}): {self.about['verdict']['text']}")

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
        with Writer("model", overwrite=overwrite).replacing(path) as draft:
            self.write(draft)
        return path

    def to_dict(self) -> dict[str, Any]:
        return {"features": self.features, "classes": self.classes, **self.about}

    def __str__(self) -> str:
        about = self.about
        lines = [
            f"{about['classifier']} on {self.features}, fitted on {sum(about['images'])} images: "
            f"{counts_text(dict(zip(self.classes, about['images'], strict=True)))}.",
            f"{about['estimator']}.",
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


def load_model(path: PathLike) -> Model:
    """Read a model file. One whose features this installation would compute differently is refused."""
    path = Path(path).expanduser()
    try:
        model = Model.read(path)
        problems = [problem for part in model.parts if (problem := part.problem())]
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(path) from error
    if problems:
        raise FeaturekitError(
            f"cannot use {path}: {problems[0]}; install featurekit {model.about['featurekit']} with the same "
            "plugins and weights, or fit the model again"
        )
    return model
