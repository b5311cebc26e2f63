"""Export a pretrained timm model to ONNX, or describe it as JSON.

The `timm` extractor runs this, and shows its last line on failure.

python -m featurekit.training.timm_export export TARGET NAME SIZE [WEIGHTS]
python -m featurekit.training.timm_export describe TARGET NAME
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch

from ..support.errors import FeaturekitError
from ..support.runtime import download_failure, first_line
from .export import to_onnx


class OnGreyLevels(torch.nn.Module):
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
def _step(what: str, remedy: str, reason: Callable[[Exception], str] = first_line) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise FeaturekitError(f"{what} ({reason(error)}); {remedy}") from error


def _config(name: str) -> Any:
    with _step("timm has no such pretrained model", "see timm.list_pretrained()"):
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
        if config is None or not config.has_weights:
            raise LookupError("it has no weights")
    return config


def load(name: str, size: int, weights: str | Path | None) -> OnGreyLevels:
    config = _config(name)
    options: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
    if weights:  # a custom loader reads the authors' original file, not timm's
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    source, suffix = config.url, ".pth"
    if config.hf_hub_id:
        source, suffix = f"https://huggingface.co/{config.hf_hub_id}/resolve/main/model.safetensors", ".safetensors"
    fetch = f"fetch {source}, save it as FOLDER/{name}{suffix}, and set FEATUREKIT_WEIGHTS=FOLDER"
    with _step(f"its weights{f' in {weights}' if weights else ''} do not load", fetch, download_failure):
        return OnGreyLevels(timm.create_model(name, pretrained=True, num_classes=0, **options))


def graph(network: OnGreyLevels, size: int) -> bytes:
    own = network.model.pretrained_cfg["input_size"][-1]
    with _step(f"it does not export at size={size}", f"its own is size={own}"):
        model = to_onnx(network, torch.zeros(2, size, size, dtype=torch.uint8), "vector", any_batch=True)
    return bytes(model.SerializeToString())


def export(name: str, size: str, weights: str | None = None) -> bytes:
    return graph(load(name, int(size), weights), int(size))


def describe(name: str) -> bytes:
    """What timm knows of a model without its weights."""
    config = _config(name)
    with torch.device("meta"):
        model = timm.create_model(name, num_classes=0)
    pool = getattr(model, "global_pool", None) or getattr(getattr(model, "head", None), "global_pool", None)
    pooling = pool if isinstance(pool, str) else getattr(pool, "pool_type", "")
    facts = {key: getattr(config, key) for key in ("architecture", "tag", "mean", "std")}
    return json.dumps(facts | {"source": config.hf_hub_id or config.url, "pooling": pooling}).encode()


def main(task: str, target: str, *arguments: str) -> None:
    try:
        Path(target).write_bytes(describe(*arguments) if task == "describe" else export(*arguments))
    except FeaturekitError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
