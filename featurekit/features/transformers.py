"""Extractors and encoders on plain arrays, and as scikit-learn transformers."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from ..images.listing import list_images
from ..images.mask_regions import values_text
from ..plugin import Encoder, EncoderState
from ..support.arguments import checked
from ..support.arrays import Array
from ..support.errors import FeaturekitWarning, SpecError
from ..support.parallel import batched, run_tasks, single_threaded
from ..support.runtime import Device
from .encoding import encode_in_parallel
from .extraction.direct import DirectExtractor, GivenMask, pixels_of
from .extraction.units import mixed_units_message, units_in
from .extraction.worker import row_provenance
from .spec import parse


def _encoder_of(spec: str) -> Encoder:
    encoder = parse(spec).encoder()
    if encoder is None:
        raise SpecError(f"{spec} gives vectors, so it has no encoder; use sift or brisk")
    return encoder


class DescriptorEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that learns a codebook from descriptors, and encodes them. `fk.encoder` makes one.

    Its methods take `X`, a list with one `(keypoints, width)` array for each image, and ignore `y`.
    """

    def __init__(self, spec: str, seed: int = 0, jobs: int | None = None) -> None:
        self.spec = spec
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Sequence[Array], y: object = None) -> Self:
        """Learn the codebook from `X`."""
        with single_threaded():
            self.state_ = _encoder_of(self.spec).fit(list_images(X), self.seed)
        return self

    def transform(self, X: Sequence[Array]) -> Array:
        """Return `(images, columns)` float32. It raises `NotFittedError` if a codebook is needed first."""
        encoder = _encoder_of(self.spec)
        if encoder.learns and not hasattr(self, "state_"):
            raise NotFittedError(
                f"{self.spec} needs a codebook; call fit() on training data first, or use descriptors()"
            )
        state: EncoderState = getattr(self, "state_", {})
        return encode_in_parallel(encoder, state, list_images(X), self.jobs)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array([f"{parse(self.spec).name}_{column}" for column in _encoder_of(self.spec).columns()], object)


class ImageExtractor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that gives each image the vector that `fk.extract` stores. `fk.extractor` makes one.

    Its scikit-learn methods take `X`, a list or one column of arrays or paths, and ignore `y`.
    A single image as `X` gives one row. Images are taken as they are, without the image check.
    """

    def __init__(self, spec: str, device: Device = "auto", seed: int = 0, jobs: int | None = None) -> None:
        self.spec = spec
        self.device = device
        self.seed = seed
        self.jobs = jobs

    def __call__(self, image: Any, mask: Any = None, *, mask_values: Any = None) -> Array:
        """Extract the features of one image.

        Parameters
        ----------
        image : array or path
            Pixels of any depth, or an image file.
        mask : array, path or list of them, default=None
            Only these pixels count. Several masks are joined.
        mask_values : list, default=None
            The levels or RGB triples that count, where the mask is a label map.

        Returns
        -------
        ndarray of shape (columns,)

        Raises
        ------
        FeaturekitError
            If the image or its mask cannot be used.
        """
        row = self.descriptors(image, mask, mask_values=mask_values)
        return row if row.ndim == 1 else np.asarray(self._encoding().transform([row])[0])

    def descriptors(self, image: Any, mask: Any = None, *, mask_values: Any = None) -> Array:
        """Return one image's `(keypoints, width)` descriptors, from `sift` or `brisk`.

        It takes the same arguments as a call to the extractor.
        """
        rows, _ = self._rows([image], None if mask is None else GivenMask(mask, values_text(mask_values)))
        return rows[0]

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        """Learn the codebook of a keypoint extractor. The others have nothing to learn."""
        if self._started().extractor.encoder():
            self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Any], y: object = None) -> Array:
        if not self._started().extractor.encoder():
            return self.transform(X)
        descriptors = self._all_rows(X)
        self.encoder_ = DescriptorEncoder(self.spec, self.seed, self.jobs).fit(descriptors)
        return self.encoder_.transform(descriptors)

    def transform(self, X: Iterable[Any]) -> Array:
        """Return `(images, columns)` float32, from arrays or paths."""
        rows = self._all_rows(X)
        return self._encoding().transform(rows) if self._started().extractor.encoder() else np.array(rows)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        extractor = self._started().extractor
        if extractor.encoder():
            return self._encoding().get_feature_names_out()
        columns = extractor.columns() or range(self._width())
        return np.array([f"{extractor.name}_{column}" for column in columns], object)

    def __sklearn_is_fitted__(self) -> bool:
        encoder = parse(self.spec).encoder()
        return encoder is None or not encoder.learns or hasattr(self, "encoder_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_running"}

    def _width(self) -> int:
        """Return the length of a vector, found by extracting one."""
        direct = self._started()
        square = np.pad(np.eye(32) + 1, 16) / 2
        return len(direct.rows([direct.view(square, square > 0 if direct.extractor.mask_name() else None)])[0])

    def _encoding(self) -> DescriptorEncoder:
        return getattr(self, "encoder_", None) or DescriptorEncoder(self.spec, self.seed, self.jobs)

    def _started(self) -> DirectExtractor:
        settings = (self.spec, self.device)
        if vars(self).get("_running", (None,))[0] != settings:
            self._running = (settings, DirectExtractor(parse(self.spec), self.device))
        return self._running[1]

    def _all_rows(self, images: Iterable[Any]) -> list[Array]:
        chunks = batched(list_images(images), max(4, self._started().runner.batch))
        done = list(run_tasks(self._rows, chunks, self.jobs))
        if len({unit for _, units in done for unit in units}) > 1:
            warnings.warn(mixed_units_message(self.spec), FeaturekitWarning, stacklevel=2)
        return [row for rows, _ in done for row in rows]

    def _rows(self, images: Sequence[Any], mask: GivenMask | None = None) -> tuple[list[Array], set[str]]:
        """Return the row of each image, and the units that occur in them."""
        direct = self._started()
        views = [direct.view(pixels_of(image), mask) for image in images]
        return direct.rows(views), units_in(row_provenance(direct.extractor, view) for view in views)


@checked
def extractor(spec: str, *, device: Device = "auto") -> ImageExtractor:
    """Make an extractor to call on one array or file, or to use as a scikit-learn transformer.

    Parameters
    ----------
    spec : str
        One extractor with its keys, such as `lbp:radius=1`. `sift` and `brisk` need `fit` before use.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where a network runs.

    Returns
    -------
    ImageExtractor

    Raises
    ------
    SpecError
        If the spec has an unknown name or key, or a value that is not allowed.

    Examples
    --------
    >>> fk.extractor("lbp:grid=1")(np.eye(64)).shape
    (59,)
    """
    parse(spec)
    return ImageExtractor(spec, device)


@checked
def encoder(spec: str, *, seed: int = 0) -> DescriptorEncoder:
    """Make a scikit-learn transformer that turns the descriptors of `Store.descriptors` into vectors.

    Parameters
    ----------
    spec : str
        `sift` or `brisk`, with any keys, such as `brisk:words=32`.
    seed : int, default=0
        Seed of the codebook's fit.

    Returns
    -------
    DescriptorEncoder

    Raises
    ------
    SpecError
        If the spec is wrong, or its extractor gives vectors and no descriptors.

    Examples
    --------
    >>> descriptors = [np.random.default_rng(seed).random((20, 128), np.float32) for seed in range(3)]
    >>> fk.encoder("sift:words=4").fit_transform(descriptors).shape
    (3, 4)
    """
    _encoder_of(spec)
    return DescriptorEncoder(spec, seed)
