"""Turn any network into an ONNX model with torch's exporter, which takes seconds."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn


def to_onnx(
    network: nn.Module, example: Tensor | dict[str, Tensor], output: str, *, any_batch: bool = False
) -> onnx.ModelProto:
    """Export a network to ONNX, for inputs of the shape of `example`, which is an image or several named tensors."""
    inputs = example if isinstance(example, dict) else {"image": example}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    network = network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"):  # the exporter warns about torch's own insides
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},) * len(inputs) if any_batch else None,
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes a stack trace, with the paths of this computer, on every node.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer):
        part.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    return model
