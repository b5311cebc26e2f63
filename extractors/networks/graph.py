"""Write an ONNX graph, one operator at a time."""

from typing import Any

import numpy as np

from featurekit.plugin import Array

INPUT = "image"


class Graph:
    """Takes `(batch, size, size)` 8-bit grey levels, named `INPUT`, and gives `(batch, width)` features."""

    def __init__(self, size: int) -> None:
        import onnx

        self.size = size
        # Old versions, which every supported runtime loads.
        self._model = onnx.ModelProto(ir_version=9, opset_import=[onnx.helper.make_opsetid("", 20)])
        self._model.graph.name = "features"
        self._model.graph.input.append(
            onnx.helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, ["batch", size, size])
        )

    def add(self, operator: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        """Apply an operator to named values and to constants, and give the name of its result."""
        import onnx

        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        result = f"{operator}{len(self._model.graph.node)}"
        self._model.graph.node.append(onnx.helper.make_node(operator, names, [result], result, **attributes))
        return result

    def grey_levels(self) -> str:
        """The input as `(batch, 1, size, size)` floats from 0 to 255."""
        import onnx

        return self.add("Unsqueeze", self.add("Cast", INPUT, to=onnx.TensorProto.FLOAT), [1])

    def finish(self, features: str) -> bytes:
        import onnx

        self._model.graph.output.append(
            onnx.helper.make_tensor_value_info(features, onnx.TensorProto.FLOAT, [None, None])
        )
        return bytes(self._model.SerializeToString())

    def _constant(self, values: Array) -> str:
        import onnx

        name = f"constant{len(self._model.graph.initializer)}"
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64, copy=False)
        self._model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        return name
