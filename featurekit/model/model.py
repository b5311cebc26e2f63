"""`Model`: what `fk.fit` and `fk.load_model` give."""

import warnings
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..features.opening import PathLike
from ..features.spec import PROVIDED
from ..support.arguments import checked
from ..support.arrays import Array
from ..support.display import counted, csv_text, printable
from ..support.errors import FeaturekitError, FeaturekitWarning, SpecError, require
from ..support.parallel import single_threaded
from ..support.runtime import Device
from ..support.suffixes import require_suffix_of
from ..support.text import some
from ..support.writing import Writer
from .card import card, class_thresholds, selected_features, summary, threshold_sentence
from .drift import Batch, drift_warning
from .explaining import Explanation
from .inputs import InputImage, gather
from .lesion_maps import LesionBox
from .model_file import ModelRecord, unreadable
from .predicting import ImagePredictor, Row
from .table_blocks import image_parts, with_values

if TYPE_CHECKING:
    import pandas as pd

BOX_FILE = "boxes.csv"


class Model:
    """A fitted pipeline and classifier that predicts from images, with no store.

    `fk.fit` makes one, and `fk.load_model` reads one. Printing it shows its scores and its verdict.
    scikit-learn's scorers and displays take it as a fitted estimator whose `X` is a list of images.

    Examples
    --------
    >>> fk.fit(store).classes
    ['SARS', 'normal', 'pneumonia']
    """

    def __init__(self, record: ModelRecord) -> None:
        self._record = record
        self._predictors: dict[Device, ImagePredictor] = {}

    @property
    def about(self) -> dict[str, Any]:
        """The classifier, its hyperparameters, the images per class, the bench's scores and the verdict."""
        return self._record.about

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the probabilities."""
        return self._record.target.classes

    @property
    def classes_(self) -> Array:
        """The `classes` as scikit-learn asks for them. Each finding has the classes 0 and 1."""
        target = self._record.target
        if not target.classes:
            raise AttributeError("a regression model has no classes")
        return np.array(target.classes) if target.has_classes else np.tile([0, 1], (len(target.classes), 1))

    @property
    def features(self) -> str:
        """The specs of its feature sets, joined by `+`."""
        return "+".join(part.spec for part in self._record.parts)

    @property
    def cutoffs(self) -> dict[str, float]:
        """The probability above which the positive class, or each finding, is predicted."""
        return self._record.target.cutoffs(self._record.rule)

    @property
    def verdict(self) -> str:
        """A one-line conclusion from the validation and the audit."""
        return printable(f"Verdict ({self.about['verdict']['severity']}): {self.about['verdict']['text']}")

    @checked
    def predict(
        self,
        images: Any,
        *,
        masks: Any = None,
        mask_values: Any = None,
        table: Any = None,
        explain: PathLike | None = None,
        as_is: bool = False,
        overwrite: bool = False,
        jobs: int | None = None,
        device: Device = "auto",
        progress: bool = True,
    ) -> "pd.DataFrame":
        """Predict from images, and flag those that are unlike the training images.

        Parameters
        ----------
        images : path, array or a list of them
            A path is an image file or a folder of them.
        masks : path or list, optional
            For a model with `mask=provided`: a folder of masks, or a file or array for each image.
        mask_values : str or list, optional
            The values of a mask that count as lung. By default, those of the dataset that the model was fitted on.
        table : path, DataFrame, dict or a list of them, optional
            For a model with `table:` or `imported:` features: their values, with a column of file names.
        explain : path, optional
            A folder to write each image's heat map to and, for a model with `lesions`, their boxes as `boxes.csv`.
        as_is : bool
            Turn the image check off, so that no image is rotated, inverted or refused for what it shows.
        overwrite : bool
            Let heat maps replace files that featurekit did not write.
        jobs : int, optional
            The number of threads. By default, one for each core.
        device : {"auto", "cpu", "cuda"}
            Where networks run.
        progress : bool
            Show a progress bar.

        Returns
        -------
        pandas.DataFrame
            A row for each image: `id`, `predicted`, a `p_NAME` for each class or finding, `novelty`, `unusual` and
            `note`. An image that fails, or is not of the model's kind, has nothing `predicted`, and its `note` says
            why. With ten images or more, `attrs["drift"]` measures how much they differ, as a group, from the training
            images; a value above 1 gives a warning. `attrs["thresholds"]` has the thresholds that were used. As an
            array, the table is the predicted labels, so scikit-learn's metrics take it as `y_pred`.

        Raises
        ------
        SpecError
            If there is no image, or masks are missing or not needed.

        Examples
        --------
        >>> table = fk.fit(store).predict("new")
        >>> table["id"].tolist()
        ['a.png']
        """
        import pandas as pd

        from .prediction_table import PredictionTable

        rows, drift = predict_rows(
            self,
            images,
            masks=masks,
            mask_values=mask_values,
            table=table,
            explain=explain,
            as_is=as_is,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            progress=progress,
        )
        failed = [f"{row['id']}: {row['note']}" for row in rows if row["predicted"] is None]
        if failed:
            warnings.warn(
                f"{counted(len(failed), 'image')} failed ({some(failed, 3)})", FeaturekitWarning, stacklevel=2
            )
        if drift and drift > 1:
            warnings.warn(drift_warning(drift), FeaturekitWarning, stacklevel=2)
        numbers = [name for name in rows[0] if name.startswith(("p_", "novelty", "lung_"))]
        if not self.classes:
            numbers.append("predicted")
        frame = pd.DataFrame(rows).astype(dict.fromkeys(numbers, "float64") | {"unusual": "boolean"})
        frame.attrs = {"drift": drift, "thresholds": class_thresholds(self._record)}
        return PredictionTable.of(frame, self.classes if self._record.target.labels_in_columns else [])

    def predict_proba(self, images: Any, **options: Any) -> Array:
        """Return calibrated probabilities as an array, as scikit-learn's classifiers do.

        Parameters
        ----------
        images : path, array or a list of them
            As for `predict`.
        **options : dict
            The other options of `predict`.

        Returns
        -------
        ndarray of shape (images, classes)
            Its columns are in the order of `classes`.

        Raises
        ------
        SpecError
            If the model is a regression.
        ImageError
            If an image fails.

        Examples
        --------
        >>> fk.fit(store, audit=False).predict_proba(["new/a.png"]).shape
        (1, 3)
        """
        from .prediction_table import require_success

        require(self.classes, "a regression model has no probabilities; use predict")
        table = self.predict(images, **options)
        require_success(table)
        return table[[f"p_{name}" for name in self.classes]].to_numpy(copy=True)

    def fit(self, images: Any, y: Any = None) -> NoReturn:
        """Raise an error, because a saved model cannot be fitted again. scikit-learn requires this method.

        Parameters
        ----------
        images, y : Any
            Not used.
        """
        raise SpecError("a saved model cannot be fitted again; cross-validate with fk.bench, and fit with fk.fit")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

        if not self.classes:
            return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())
        kinds = ClassifierTags(multi_label=self._record.target.labels_in_columns)
        return Tags("classifier", TargetTags(required=True), classifier_tags=kinds)

    @checked
    def explain(
        self,
        image: Any,
        *,
        mask: Any = None,
        mask_values: Any = None,
        table: Any = None,
        label: str | None = None,
        as_is: bool = False,
        device: Device = "auto",
    ) -> Explanation:
        """Show where in one image the evidence for a class lies.

        Parameters
        ----------
        image : path or array
            One image.
        mask : path or array, optional
            Its mask, for a model with `mask=provided`.
        mask_values, table, as_is, device : optional
            As for `predict`.
        label : str, optional
            The class or finding to explain. By default, the positive class, or else the most clearly predicted.

        Returns
        -------
        Explanation
            The heat map, the lungs and the probability. A notebook shows it as a picture.

        Raises
        ------
        SpecError
            If the model has no such class, or several images are given.
        ImageError
            If the image cannot be read, or is not of the model's kind.

        Examples
        --------
        >>> fk.fit(store).explain("new/a.png", label="normal").label
        'normal'
        """
        if label is not None and label not in self.classes:
            raise SpecError(f"the model has no class '{label}'; choose from {some(self.classes, 12)}")
        source, *others = self._sources(image, mask, mask_values, table, [], explaining=True)
        if others:
            raise SpecError("explain takes one image; for several, use predict(images, explain=FOLDER)")
        source = replace(source, as_is=as_is)
        with single_threaded():
            return self._predictor(device).explain(source, None if label is None else self.classes.index(label))

    @checked
    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model as one file, which `fk.load_model` reads.

        Parameters
        ----------
        path : path
            The file to write. An earlier model there is replaced.
        overwrite : bool
            Replace any other file too.

        Returns
        -------
        Path
            The file.

        Raises
        ------
        FeaturekitError
            If another kind of file is in the way, or the suffix names another format, such as `.onnx`.

        Examples
        --------
        >>> fk.fit(store).save("model.fkm").name
        'model.fkm'
        """
        path = Path(path).expanduser()
        require_suffix_of("HDF5", path)
        with Writer("model", overwrite=overwrite).replacing(path) as draft:
            self._record.write(draft)
        return path

    def card(self) -> str:
        """Describe the task, features, training data, threshold, validation and limits, as `featurekit info` does."""
        return card(self._record)

    def to_dict(self) -> dict[str, Any]:
        """Return the features, classes, classifier, scores and verdict."""
        return {
            "features": self.features,
            "classes": self.classes,
            "task": self._record.target.task,
            "thresholds": self.cutoffs,
            "selected_features": selected_features(self._record),
            **self.about,
        }

    def __str__(self) -> str:
        lines = summary(self._record)
        if self.cutoffs:
            lines.append(threshold_sentence(self._record))
        lines.append(self.verdict)
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.card())}</pre>"

    def __repr__(self) -> str:
        return f"Model({self.about['classifier']} on {self.features}: {some(self.classes)})"

    def _sources(
        self, images: Any, masks: Any, values: Any, table: Any, skip: list[Path], *, explaining: bool
    ) -> list[InputImage]:
        if explaining and not image_parts(self._record.parts):
            raise SpecError(
                f"{self.features} does not use the image, so there is no heat map; predict without --explain"
            )
        needed = any(part.extractor.mask_name() == PROVIDED for part in image_parts(self._record.parts))
        if needed and masks is None:
            raise SpecError(f"{self.features} needs each image's own mask; give them with --masks FOLDER")
        if masks is not None and not needed:
            raise SpecError(f"{self.features} does not use mask=provided; leave out the masks")
        sources = gather(images, masks, skip, self.about.get("mask_values") if values is None else values)
        return with_values(self._record.parts, sources, table)

    def _predictor(self, device: Device) -> ImagePredictor:
        if device not in self._predictors:
            self._predictors[device] = ImagePredictor(self._record, device)
        return self._predictors[device]


def record_of(model: Model) -> ModelRecord:
    """Return the record behind a model. It is for featurekit's own use, and may change in any release."""
    return model._record


def predict_rows(
    model: Model,
    images: Any,
    *,
    masks: Any,
    mask_values: Any,
    table: Any,
    explain: PathLike | None,
    as_is: bool,
    overwrite: bool,
    jobs: int | None,
    device: Device,
    progress: bool,
) -> tuple[list[Row], float | None]:
    """Return the rows of `Model.predict` as dictionaries, and the batch's drift, without warnings.

    The command line uses it because importing pandas takes longer than predicting an image.
    """
    folder = None if explain is None else Path(explain).expanduser()
    sources = model._sources(images, masks, mask_values, table, [folder] if folder else [], explaining=bool(folder))
    sources = [replace(source, as_is=as_is) for source in sources]
    record = model._record
    has_detector = any(part.extractor.family == "detector" for part in image_parts(record.parts))
    box_file = folder / BOX_FILE if folder and has_detector else None
    writer = Writer("table", overwrite=overwrite)
    if box_file:
        writer.check(box_file)
    rows = []
    boxes = []
    batch = Batch(record.drifts)
    for outcome in model._predictor(device).outcomes(sources, folder, jobs, overwrite=overwrite, progress=progress):
        rows.append(outcome.row)
        boxes += [(outcome.row["id"], *box) for box in outcome.boxes]
        batch.add(record.pipeline.in_kernel(outcome.blocks))
    if box_file:
        writer.write(box_file, csv_text(["id", *LesionBox._fields], boxes).encode("utf-8-sig"))
    return rows, batch.drift


def read_model(path: Path) -> Model:
    """Read a model file, without checking that this installation can compute its features."""
    try:
        return Model(ModelRecord.read(path))
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(path) from error


@checked
def load_model(path: PathLike) -> Model:
    """Read a model that `featurekit fit` or `Model.save` wrote. The file holds data only, and no code runs from it.

    Parameters
    ----------
    path : path
        The model file.

    Returns
    -------
    Model
        Ready to `predict` and `explain`.

    Raises
    ------
    FeaturekitError
        If the file is not a model, or this installation would compute its features differently.

    Examples
    --------
    >>> model = fk.load_model(fk.fit(store).save("model.fkm"))
    >>> sorted(model.classes)
    ['SARS', 'normal', 'pneumonia']
    """
    path = Path(path).expanduser()
    model = read_model(path)
    record = model._record
    try:
        problems = [problem for part in record.parts if (problem := part.problem())]
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(path) from error
    if problems:
        raise FeaturekitError(
            f"cannot use {path}: {problems[0]}; install featurekit {record.about['featurekit']} with the same "
            "plugins and weights, or fit the model again"
        )
    return model
