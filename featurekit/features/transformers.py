"""Extractors and encoders on plain arrays, and as scikit-learn transformers."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from ..images.prepare import prepare
from ..images.regions import values_text
from ..plugin import Array, Device, Encoder, EncoderState
from ..support.errors import SpecError
from ..support.parallel import batched, run_tasks, single_threaded
from .encoding import encode_in_parallel
from .extraction.direct import DirectExtractor, GivenMask, pixels_of
from .spec import parse


def encoder_of(spec: str) -> Encoder:
    if (encoder := parse(spec).encoder()) is None:
        raise SpecError(f"{spec} gives vectors, so it has no encoder; use sift or brisk")
    return encoder


class DescriptorEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a codebook from descriptors, such as `store.descriptors("brisk").X`, and encodes them."""

    def __init__(self, spec: str, seed: int = 0, jobs: int | None = None) -> None:
        self.spec = spec
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Sequence[Array], y: object = None) -> Self:
        with single_threaded():
            self.state_ = encoder_of(self.spec).fit(list(X), self.seed)
        return self

    def transform(self, X: Sequence[Array]) -> Array:
        encoder = encoder_of(self.spec)
        if encoder.learns and not hasattr(self, "state_"):
            raise NotFittedError(
                f"{self.spec} needs a codebook; call fit() on training data first, or use descriptors()"
            )
        state: EncoderState = getattr(self, "state_", {})
        return encode_in_parallel(encoder, state, list(X), self.jobs)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array([f"{parse(self.spec).name}_{column}" for column in encoder_of(self.spec).columns()], object)


class ImageExtractor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives, for an array or a file, the same vector that `featurekit extract` stores.

    >>> ImageExtractor("lbp:grid=1")(np.eye(64)).shape
    (59,)
    """

    def __init__(self, spec: str, device: Device = "auto", seed: int = 0, jobs: int | None = None) -> None:
        self.spec = spec
        self.device = device
        self.seed = seed
        self.jobs = jobs

    def __call__(self, image: Any, mask: Any = None, *, mask_values: Any = None) -> Array:
        """One vector. Only the pixels of `mask`, or of a list of masks, count; in a label map, `mask_values`."""
        row = self.descriptors(image, mask, mask_values=mask_values)
        return row if row.ndim == 1 else np.asarray(self._encoding().transform([row])[0])

    def descriptors(self, image: Any, mask: Any = None, *, mask_values: Any = None) -> Array:
        """One image's `(keypoints, width)` descriptors, from `sift` or `brisk`."""
        return self._rows([image], None if mask is None else GivenMask(mask, values_text(mask_values)))[0]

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
        """`(images, columns)` float32, from arrays or paths."""
        rows = self._all_rows(X)
        return self._encoding().transform(rows) if self._started().extractor.encoder() else np.array(rows)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        extractor = self._started().extractor
        if extractor.encoder():
            return self._encoding().get_feature_names_out()
        columns = extractor.columns() or range(len(extractor(prepare(np.eye(64), extractor.size or 64), None)))
        return np.array([f"{extractor.name}_{column}" for column in columns], object)

    def __sklearn_is_fitted__(self) -> bool:
        encoder = parse(self.spec).encoder()
        return encoder is None or not encoder.learns or hasattr(self, "encoder_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_running"}

    def _encoding(self) -> DescriptorEncoder:
        return getattr(self, "encoder_", None) or DescriptorEncoder(self.spec, self.seed, self.jobs)

    def _started(self) -> DirectExtractor:
        settings = (self.spec, self.device)
        if vars(self).get("_running", (None,))[0] != settings:
            self._running = (settings, DirectExtractor(parse(self.spec), self.device))
        return self._running[1]

    def _all_rows(self, images: Iterable[Any]) -> list[Array]:
        chunks = batched(list(images), max(4, self._started().runner.batch))
        done = run_tasks(self._rows, chunks, self.jobs)
        return [row for rows in done for row in rows]

    def _rows(self, images: Sequence[Any], mask: GivenMask | None = None) -> list[Array]:
        direct = self._started()
        return direct.rows([direct.view(pixels_of(image), mask) for image in images])
