"""Save a network as one ONNX file."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import nn

from ..store import publishing


def export_onnx(network: nn.Module, shape: tuple[int, ...], path: Path, notes: Mapping[str, str]) -> None:
    """Export for inputs of `shape`, with `notes` as the model's metadata."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    network = network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"):  # the exporter warns about torch's own insides
        program = torch.onnx.export(
            network,
            (torch.zeros(shape),),
            input_names=["image"],
            output_names=["logits"],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes a stack trace, with the paths of this computer, on every node.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer):
        part.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    onnx.helper.set_model_props(model, dict(notes))
    with publishing(path) as draft:
        draft.write_bytes(model.SerializeToString())
