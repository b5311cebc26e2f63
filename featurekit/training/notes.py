"""Save and load an ONNX model, with notes in its metadata."""

from collections.abc import Mapping
from pathlib import Path

import onnx

from ..support.errors import FeaturekitError
from ..support.runtime import first_line
from ..support.writing import Writer


def save_onnx(model: onnx.ModelProto, path: Path, notes: Mapping[str, str]) -> None:
    onnx.helper.set_model_props(model, dict(notes))
    Writer("training").write(path, model.SerializeToString())


def load_onnx(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf", load_external_data=False)
    except Exception as error:  # protobuf's errors share no base class with ONNX's
        raise FeaturekitError(f"{path} does not load ({first_line(error)}); delete it, and train it again") from error
