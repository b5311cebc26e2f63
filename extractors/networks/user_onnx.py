"""Features from a user's own ONNX model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from featurekit.plugin import Array, Device, SpecError, added_key, require
from featurekit.support.runtime import first_line

from .graph import IMAGENET
from .network import Infer, PoolingNetwork, usual_batch
from .onnx_file import Input, Layout, OnnxFile, as_maps, average, like_input, output_layout, possible_inputs, read_onnx
from .weights import file_sha256

_SCALES = {
    "imagenet": IMAGENET,
    "unit": ((0,) * 3, (1,) * 3),
    "signed": ((0.5,) * 3, (0.5,) * 3),
    "bytes": ((0,) * 3, (1 / 255,) * 3),
}
_AVERAGED = "averaged over any positions or tokens, "
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64}


class _Layouts(NamedTuple):
    """Where a model has the channels of its input and of its output."""

    input: Input
    output: Layout
    like_input: bool


@dataclass(frozen=True)
class UserOnnx(PoolingNetwork):
    """An output of your own ONNX model, given as path=FILE."""

    name = "onnx"
    version = 1
    path: Path | None = None
    scale: Literal["imagenet", "unit", "signed", "bytes"] = "imagenet"
    """The input that the model expects: ImageNet's normalisation, 0 to 1, -1 to 1, or 0 to 255."""
    output: str | None = None
    """The name of the output to use, if not the first."""
    channels: int | None = added_key(None)
    """1 or 3, for a model that runs on both grey and RGB images."""
    input_layout: Literal["auto", "first", "last"] = added_key("auto")
    """Where the input has its channels, for a model that runs either way."""
    output_layout: Literal["auto", "first", "last", "input"] = added_key("auto", before="input")
    """Where the output has its channels. With `input`, maps have them where the input has, and tokens last."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.path is not None, "onnx needs a model; write onnx:path=FILE")
        require(self.channels in (None, 1, 3), f"channels={self.channels} is not allowed; use 1 or 3")

    def description(self) -> str:
        output = f"the output '{self.output}'" if self.output else "the first output"
        levels = {"unit": "0-1", "signed": "-1 to 1", "bytes": "0-255"}.get(self.scale)
        output, pooling = (self._pooling_of(output), "") if self.pools else (output, _AVERAGED)
        return (
            f"{output} of the authors' ONNX model {self._file.name} (SHA-256 {file_sha256(self._file)[:12]}), "
            f"{pooling}from grey levels scaled to "
            + (levels or "0-1 and normalised by ImageNet's means and standard deviations")
        )

    def fingerprint(self) -> str:
        """Return the hashes of its external weight files. The model itself is versioned as a `Path`."""
        return ",".join(map(file_sha256, read_onnx(self._file).weight_files().values()))

    def versioned_keys(self) -> dict[str, Any]:
        """Version the output layout that is used, whether the user gave it or it was inferred."""
        keys = {key: value for key, value in super().versioned_keys().items() if key != "output_layout"}
        chosen = _layouts_of(self, read_onnx(self._file))
        return keys if chosen.like_input else keys | {"output_layout": chosen.output}

    def open(self, device: Device) -> tuple[Infer, int]:
        model = read_onnx(self._file)
        chosen = _layouts_of(self, model)
        run = self._forward(model, model.open(device), chosen.input)

        def infer(images: Array) -> Iterable[Any]:
            values = run(images)
            if not self.pools:
                return list(average(values, chosen.output))
            maps = as_maps(values, chosen.output)
            if maps is None:
                raise SpecError(
                    f"{self.path} gives {list(values.shape[1:])} for each image, which is not a grid of patches; name "
                    "its maps or tokens with output=, or leave out pool="
                )
            return [[each] for each in maps]

        return infer, model.batch or usual_batch(device)

    @property
    def _file(self) -> Path:
        """`path`, typed as never `None`. `__post_init__` has refused a missing one."""
        return Path(self.path or "")

    def _find_layouts(self, model: OnnxFile) -> _Layouts:
        """Take the layouts from the declared shapes, or from a trial run where those leave them open."""
        inputs = self._inputs(model)
        shape = model.outputs[self._output(model)].shape[1:]
        source = inputs[0]
        known = [length or 0 for length in shape]
        if len(inputs) > 1 or not known or (len(known) > 1 and not all(known)):
            source, known = self._trial_run(model, inputs)
        usual = like_input(len(known), source.layout)
        if self.output_layout == "input" or len(known) == 1:
            return _Layouts(source, usual, like_input=True)
        layout = output_layout(known, source.layout) if self.output_layout == "auto" else self.output_layout
        if layout is None:
            raise SpecError(
                f"{self.path} gives {known} for each image, so its channels may be first or last; "
                "add output_layout=first or output_layout=last"
            )
        return _Layouts(source, layout, layout == usual)

    def _inputs(self, model: OnnxFile) -> list[Input]:
        """Return the inputs that both the model's declaration and the keys allow."""
        declared = list(model.inputs.values())
        shape = declared[0].shape[1:] if len(declared) == 1 and declared[0].type in _TYPES else ()
        takes = f"{self.path} takes {', '.join(one.text for one in declared)}"
        possible = possible_inputs(shape)
        require(bool(possible), f"{takes}; export it for a batch of grey or RGB floats")
        allowed = [
            one
            for one in possible
            if self.channels in (None, one.channels) and self.input_layout in ("auto", one.layout)
        ]
        require(bool(allowed), f"{takes}; leave out channels and input_layout")
        sides = {one: set(filter(None, shape[1:] if one.layout == "first" else shape[:-1])) for one in allowed}
        needed = sides[allowed[0]]
        remedy = f"add size={min(needed)}" if len(needed) == 1 else "export it for square images"
        fitting = [one for one in allowed if sides[one] <= {self.size}]
        require(bool(fitting), f"{takes}, not size={self.size}; {remedy}")
        return fitting

    def _output(self, model: OnnxFile) -> str:
        output = self.output or next(iter(model.outputs), "")
        require(
            output in model.outputs, f"{self.path} has no output '{output}'; choose from {', '.join(model.outputs)}"
        )
        return output

    def _trial_run(self, model: OnnxFile, inputs: list[Input]) -> tuple[Input, list[int]]:
        """Return the one of `inputs` on which the model runs, and the shape of its output."""
        session = model.open("cpu")
        trial = np.zeros((model.batch or 1, self.size, self.size), np.uint8)
        shapes = {}
        errors = []
        for source in inputs:
            try:
                shapes[source] = list(self._forward(model, session, source)(trial).shape[1:])
            except Exception as error:  # ONNX Runtime's errors share no base class
                errors.append(error)
        if not shapes:
            message = f"{self.path} does not run at size={self.size} ({first_line(errors[0])}); give its own size="
            raise errors[0] if isinstance(errors[0], SpecError) else SpecError(message)
        unsettled = []
        if len({source.layout for source in shapes}) > 1:
            unsettled.append("input_layout=first or input_layout=last")
        if len({source.channels for source in shapes}) > 1:
            unsettled.append("channels=1 or channels=3")
        require(not unsettled, f"{self.path} runs on several kinds of input; add {', and '.join(unsettled)}")
        return shapes.popitem()

    def _forward(self, model: OnnxFile, session: Any, source: Input) -> Callable[[Array], Array]:
        """Return a function from a batch of images to the model's output."""
        ((name, declared),) = model.inputs.items()
        output = self._output(model)
        levels = self._levels(source.channels).astype(_TYPES[declared.type])

        def run(images: Array) -> Array:
            batch = np.ascontiguousarray(np.moveaxis(levels[images], -1, 1 if source.layout == "first" else -1))
            values = np.asarray(session.run([output], {name: batch})[0], np.float32)
            if values.ndim < 2 or len(values) != len(images):
                raise SpecError(f"{self.path}: '{output}' is not one row per image; choose another output=")
            return values

        return run

    def _levels(self, channels: int) -> Array:
        """Return the model's `(256, channels)` input for each grey level."""
        constants = np.array(_SCALES[self.scale])
        mean, deviation = constants if channels == 3 else constants.mean(axis=1, keepdims=True)
        return np.asarray((np.arange(256)[:, None] / 255 - mean) / deviation)


_layouts_of = lru_cache(maxsize=64)(UserOnnx._find_layouts)
"""A version is asked for many times, and a trial run can take seconds."""
