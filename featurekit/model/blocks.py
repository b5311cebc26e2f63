"""One feature set of a model: its extractor, the files that it names, its codebook and its scaling."""

import dataclasses
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..features import registry
from ..features.encoding import encode_all
from ..features.spec import PROVIDED, format_spec, format_value, parse
from ..features.versions import gives_version, version_of
from ..learning.steps import Standardization
from ..plugin import EncoderState, Extractor
from ..support.arrays import Array
from ..support.errors import FeaturekitError, ImageError, SpecError
from ..support.linked_files import inline_external_data


@dataclass(frozen=True, eq=False)
class ImageBlock:
    """A block of a model whose features are extracted from the image."""

    name: str
    settings: dict[str, str]
    """Every key of the spec but those in `files`."""
    files: dict[str, dict[str, Any]]
    """The `suffix` and `data` of the file that a key names."""
    versions: list[Any]
    """The versions of the features and of their encoder."""
    codebook: EncoderState
    scaling: Standardization
    """The first transform of this block in the model's pipeline. It knows the columns' training means."""

    @classmethod
    def pack(cls, extractor: Extractor, codebook: EncoderState, scaling: Standardization) -> Self:
        paths = _paths(extractor)
        keys = [field.name for field in dataclasses.fields(extractor) if field.init and field.name not in paths]
        settings = {key: format_value(getattr(extractor, key)) for key in keys}
        files = {key: {"suffix": path.suffix, "data": _contents(path)} for key, path in paths.items()}
        part = cls(extractor.name, settings, files, [], dict(codebook), scaling)
        part.versions.extend(_versions(part.extractor))
        return part

    @cached_property
    def extractor(self) -> Extractor:
        """The extractor. Its files are unpacked into a private folder, which lasts as long as this block."""
        paths = {}
        if self.files:
            folder = Path(tempfile.mkdtemp(prefix="featurekit-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            for number, (key, file) in enumerate(self.files.items()):
                paths[key] = str((folder / str(number)).with_suffix(file["suffix"]))
                Path(paths[key]).write_bytes(file["data"])
        before = {key: format_value(value) for key, value in registry.extractor_class(self.name).keys_before().items()}
        return parse(self.name, **before | self.settings | paths)

    @property
    def spec(self) -> str:
        spec = format_spec(self.extractor)
        for path in _paths(self.extractor).values():
            spec = spec.replace(str(path), "(included)")
        return spec

    def problem(self) -> str | None:
        """Explain why this installation would not give the features that the model was fitted on, if it would not."""
        try:
            same = gives_version(self.extractor, self.versions[0]) and _versions(self.extractor)[1] == self.versions[1]
        except SpecError as error:
            return f"it needs {self.name}, which cannot be loaded on this machine ({error})"
        return None if same else f"{self.name}, its weights or its mask model differs from the one it was fitted on"

    def vectors(self, rows: Sequence[Array]) -> Array:
        """Return the unscaled block, from the extractor's outputs."""
        encoder = self.extractor.encoder()
        if encoder:
            return encode_all(encoder, self.codebook, rows)
        for row in rows:
            if len(row) != len(self.scaling.mean):
                raise ImageError(
                    f"it gives {len(row)} {self.name} values, not {len(self.scaling.mean)}; "
                    "resize it like the training images"
                )
        return np.array(rows)


def _versions(extractor: Extractor) -> list[Any]:
    encoder = extractor.encoder()
    return [version_of(extractor), encoder.version if encoder else None]


def _paths(extractor: Extractor) -> dict[str, Path]:
    values = {field.name: getattr(extractor, field.name) for field in dataclasses.fields(extractor)}
    if extractor.mask not in (None, PROVIDED, *registry.segmenter_names()):
        values["mask"] = Path(values["mask"])
    return {key: value for key, value in values.items() if isinstance(value, Path)}


def _contents(path: Path) -> Array:
    """Return a file's bytes. An ONNX model is joined with any weights that it keeps in files beside it."""
    if path.suffix.lower() != ".onnx":
        return np.fromfile(path, np.uint8)
    import onnx

    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        inline_external_data(model, path)
        return np.frombuffer(model.SerializeToString(), np.uint8)
    except Exception as error:  # protobuf's errors share no base class with ONNX's
        raise FeaturekitError(
            f"{path} cannot go inside a model file; use a self-contained ONNX model that is smaller than 2 GB"
        ) from error
