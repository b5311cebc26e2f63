"""Export a pretrained timm model to ONNX. The `timm` extractor runs this, and shows its last line on failure.

python -m featurekit.training.timm_export NAME SIZE TARGET [WEIGHTS]
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import timm
import torch

from ..runtime import first_line


class _OnGreyLevels(torch.nn.Module):
    """Takes `(batch, size, size)` bytes, and normalises them as the model's training did."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.mean, self.deviation = (
            torch.nn.Buffer(torch.tensor(model.pretrained_cfg[key])[:, None, None]) for key in ("mean", "std")
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.model((image[:, None].float() / 255 - self.mean) / self.deviation)
        return features.flatten(1)


@contextmanager
def _step(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.exit(f"{what} ({first_line(error)}); {remedy}")


def export(name: str, size: str, target: str, weights: str | None = None) -> None:
    with _step("timm has no such pretrained model", "see timm.list_pretrained()"):
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
        if config is None or not config.has_weights:
            raise LookupError("it has no weights")
    options: dict[str, Any] = {"img_size": int(size)} if config.fixed_input_size else {}
    if weights:
        options["pretrained_cfg_overlay"] = {"file": weights}
    source = f"https://huggingface.co/{config.hf_hub_id}" if config.hf_hub_id else config.url
    fetch = f"fetch {source}, save it as FOLDER/{name}.safetensors, and set FEATUREKIT_WEIGHTS=FOLDER"
    with _step("its weights do not load", fetch):
        model = _OnGreyLevels(timm.create_model(name, pretrained=True, num_classes=0, **options)).eval()
    with _step(f"it does not export at size={size}", f"its own is size={config.input_size[-1]}"):
        torch.onnx.export(
            model,
            (torch.zeros(2, int(size), int(size), dtype=torch.uint8),),
            target,
            input_names=["image"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            external_data=False,
        )


if __name__ == "__main__":
    export(*sys.argv[1:])
