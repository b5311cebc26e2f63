"""Features from a user's own ONNX model."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from featurekit.plugin import (
    TRAINING_NOTE,
    Array,
    Device,
    FeaturekitError,
    SpecError,
    first_line,
    open_session,
    require,
)

from .batches import Infer
from .layers import IMAGENET
from .network import Network, usual_batch
from .weights import file_sha256

_SCALES = {
    "imagenet": IMAGENET,
    "unit": ((0,) * 3, (1,) * 3),
    "signed": ((0.5,) * 3, (0.5,) * 3),
    "bytes": ((0,) * 3, (1 / 255,) * 3),
}
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


@dataclass(frozen=True)
class UserOnnx(Network):
    """An output of your own ONNX model, given as path=FILE."""

    name = "onnx"
    version = 1
    path: Path | None = None
    scale: Literal["imagenet", "unit", "signed", "bytes"] = "imagenet"
    """The input that the model expects: ImageNet's normalisation, 0 to 1, -1 to 1, or 0 to 255."""
    output: str | None = None
    """The name of the output to use, if not the first."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.path is not None, "onnx needs a model; write onnx:path=FILE")

    def description(self) -> str:
        output = f"the output '{self.output}'" if self.output else "the first output"
        levels = {"unit": "0-1", "signed": "-1 to 1", "bytes": "0-255"}.get(self.scale)
        return (
            f"{output} of the authors' ONNX model {self._file.name} (SHA-256 {file_sha256(self._file)[:12]}), "
            "averaged over any positions or tokens, from grey levels scaled to "
            + (levels or "0-1 and normalised by ImageNet's means and standard deviations")
        )

    def fingerprint(self) -> str:
        """The files beside the model that hold its weights. The model itself is versioned as a `Path`."""
        import onnx

        try:
            model = onnx.load(self._file, "protobuf", load_external_data=False)
            hashes = [file_sha256(self._file.parent / name) for name in sorted(set(_external_files(model)))]
        except Exception as error:
            raise self._unloadable(error) from error
        self._refuse_trained([note.key for note in model.metadata_props])
        return ",".join(hashes)

    def open(self, device: Device) -> tuple[Infer, int]:
        try:
            session = open_session(self._file, device)
        except Exception as error:
            raise self._unloadable(error) from error
        self._refuse_trained(session.get_modelmeta().custom_metadata_map)
        source, channel_axis = self._input(session.get_inputs())
        output = self._output([one.name for one in session.get_outputs()])
        levels = self._levels(source.shape[channel_axis]).astype(_TYPES[source.type])

        def infer(images: Array) -> Array:
            batch = np.ascontiguousarray(np.moveaxis(levels[images], -1, channel_axis))
            values = np.asarray(session.run([output], {source.name: batch})[0], np.float32)
            if values.ndim < 2 or len(values) != len(images):
                raise SpecError(f"{self.path}: '{output}' is not one row per image; choose another output=")
            return _pool(values, channel_axis)

        return infer, source.shape[0] if isinstance(source.shape[0], int) else usual_batch(device)

    @property
    def _file(self) -> Path:
        return Path(self.path or "")

    def _unloadable(self, error: Exception) -> FeaturekitError:
        return FeaturekitError(f"{self.path} does not load ({first_line(error)}); give a whole ONNX model")

    def _refuse_trained(self, notes: Container[str]) -> None:
        require(TRAINING_NOTE not in notes, f"{self.path} was trained on your images; write cnn:path={self.path}")

    def _input(self, inputs: list[Any]) -> tuple[Any, int]:
        """The model's input, and the axis of its channels."""
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in _TYPES else []
        axes = [axis for axis in (1, 3) if len(shape) == 4 and shape[axis] in (1, 3)]
        if not axes:
            found = ", ".join(f"{one.type} {one.shape}" for one in inputs)
            raise SpecError(f"{self.path} takes {found}; export it for a batch of grey or RGB floats")
        sides = {side for side in (shape[2], shape[4 - axes[0]]) if isinstance(side, int)}
        remedy = f"add size={min(sides)}" if len(sides) == 1 else "export it for square images"
        require(sides <= {self.size}, f"{self.path} takes {shape}, not size={self.size}; {remedy}")
        return inputs[0], axes[0]

    def _output(self, names: list[str]) -> str:
        output = self.output or names[0]
        require(output in names, f"{self.path} has no output '{output}'; choose from {', '.join(names)}")
        return output

    def _levels(self, channels: int) -> Array:
        """The model's `(256, channels)` input for each grey level."""
        constants = np.array(_SCALES[self.scale])
        mean, deviation = constants if channels == 3 else constants.mean(axis=1, keepdims=True)
        return np.asarray((np.arange(256)[:, None] / 255 - mean) / deviation)


def _pool(values: Array, channel_axis: int) -> Array:
    """Average maps over their positions, and `(batch, tokens, width)` over the tokens."""
    if values.ndim == 4:
        values = np.moveaxis(values, channel_axis, -1)
    return np.asarray(values.reshape(len(values), -1, values.shape[-1]).mean(axis=1))


def _external_files(message: Any) -> Iterator[str]:
    """The files that the tensors anywhere in a model refer to."""
    if hasattr(message, "external_data"):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _external_files(part)
