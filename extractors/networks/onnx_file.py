"""A user's ONNX file: its inputs and outputs, where they keep their channels, and its external weight files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isqrt
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from featurekit.plugin import Array, Device, beside, loading, require
from featurekit.support.linked_files import external_tensors, inline_external_data
from featurekit.support.runtime import TRAINING_NOTE, open_session

from .weights import file_stamp

_loading = partial(loading, remedy="give a complete ONNX model")
Layout: TypeAlias = Literal["first", "last"]
Shape: TypeAlias = Sequence[int | None]
"""Without the batch axis. `None` stands for a length that the model leaves open."""

_EXTRA_TOKENS = (0, 1, 2, 5)
"""Beside the patches: none, a class token, a distillation token too, or a class token and four registers."""


class Input(NamedTuple):
    layout: Layout
    channels: int


def possible_inputs(shape: Shape) -> list[Input]:
    """Return the ways to read a declared shape as a grey or RGB image."""
    if len(shape) != 3:
        return []
    ends: dict[Layout, int | None] = {"first": shape[0], "last": shape[-1]}
    stated = [Input(layout, count) for layout, count in ends.items() if count in (1, 3)]
    return stated or [Input(layout, channels) for layout in ends if ends[layout] is None for channels in (3, 1)]


def like_input(axes: int, image: Layout) -> Layout:
    """Return the usual layout of an output: maps have their channels where the image has, and tokens last."""
    return image if axes == 3 else "last"


def output_layout(shape: Sequence[int], image: Layout) -> Layout | None:
    """Return where an output has its channels, or `None` if its shape can be read both ways."""
    if len(shape) == 3 and max(shape) > 1:  # a square image gives square maps
        first, middle, last = shape
        return None if (first == middle) == (middle == last) else "first" if middle == last else "last"
    if len(shape) == 2 and _may_be_flattened_maps(*shape):
        return None
    return like_input(len(shape), image)


def _may_be_flattened_maps(rows: int, columns: int) -> bool:
    """Return whether `(channels, positions)` is as likely as the usual `(tokens, width)`, whose width is even."""
    like_tokens = columns % 2 == 0 and any(_is_square(rows - extra) for extra in _EXTRA_TOKENS)
    return rows > columns and _is_square(columns) and not like_tokens


def _is_square(count: int) -> bool:
    return count > 0 and isqrt(count) ** 2 == count


def average(values: Array, layout: Layout) -> Array:
    """Average a batch of maps over their positions, or of tokens over the tokens."""
    if layout == "first":
        values = np.moveaxis(values, 1, -1)
    return np.asarray(values.reshape(len(values), -1, values.shape[-1]).mean(axis=1))


def as_maps(values: Array, layout: Layout) -> Array | None:
    """Return a batch of maps or tokens as `(batch, rows, columns, width)`, if it is one.

    Other tokens precede the patches.
    """
    if layout == "first":
        values = np.moveaxis(values, 1, -1)
    if values.ndim == 3:
        for extra in _EXTRA_TOKENS:
            count = values.shape[1] - extra
            if _is_square(count):
                values = values[:, extra:].reshape(len(values), isqrt(count), isqrt(count), -1)
                break
    return values if values.ndim == 4 and values.shape[1] * values.shape[2] > 1 else None


class Declared(NamedTuple):
    """The declared type and shape of an input or an output."""

    type: str
    shape: Shape
    text: str


@dataclass(frozen=True, eq=False)
class OnnxFile:
    path: Path
    inputs: dict[str, Declared]
    outputs: dict[str, Declared]
    locations: list[str]
    """The names of the files that hold its weights."""

    @property
    def batch(self) -> int | None:
        """The number of images that it takes at a time, if that is fixed."""
        return next(iter(self.inputs.values())).shape[0]

    def weight_files(self) -> dict[str, Path]:
        with _loading(self.path):
            files = {name: beside(self.path, name) for name in self.locations}
        for name, file in files.items():
            require(file.is_file(), f"{self.path} keeps its weights in {name}, which is missing; put that beside it")
        return files

    def open(self, device: Device) -> Any:
        """Open a session. ONNX Runtime follows no link out of a model's folder, so it is given the files' contents."""
        files = self.weight_files()
        with _loading(self.path):
            if not files:
                return open_session(self.path, device)
            model = _load(self.path)
            for part in (*model.graph.node, *model.functions):  # it takes only the main graph's weights that way
                inline_external_data(part, self.path)
            contents = {name: np.memmap(file, mode="r") for name, file in files.items()}
            return open_session(model.SerializeToString(), device, contents)


def read_onnx(path: Path) -> OnnxFile:
    with _loading(path):
        stamp = file_stamp(path)
    return _read(path, *stamp)


@lru_cache(maxsize=64)
def _read(path: Path, *stamp: int) -> OnnxFile:
    """Read a file once for each `stamp` of its state."""
    with _loading(path):
        model = _load(path)
    trained = any(note.key == TRAINING_NOTE for note in model.metadata_props)
    require(not trained, f"{path} was trained on your images; write cnn:path={path}")
    weights = {tensor.name for tensor in model.graph.initializer}  # older exporters list these among the inputs
    return OnnxFile(
        path,
        {value.name: _declared(value.type.tensor_type) for value in model.graph.input if value.name not in weights},
        {value.name: _declared(value.type.tensor_type) for value in model.graph.output},
        sorted({place["location"] for _, place in external_tensors(model)}),
    )


def _declared(tensor: Any) -> Declared:
    import onnx

    kind = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
    shape = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    lengths = (str(length or axis.dim_param or "?") for length, axis in zip(shape, tensor.shape.dim, strict=True))
    return Declared(kind, shape, f"{kind} [{', '.join(lengths)}]")


def _load(path: Path) -> Any:
    import onnx

    model = onnx.load(path, "protobuf", load_external_data=False)
    if not model.HasField("graph"):
        raise ValueError("it has no graph")
    return model
