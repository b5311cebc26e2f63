"""Features from any timm model, exported to ONNX once by a process of its own."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from featurekit.plugin import Device, FeaturekitError, MissingWeightsError, Pretrained, require

from .network import BuiltNetwork, contents
from .weights import file_sha256, local_weights

_EXPORT = (sys.executable, "-P", "-m", "featurekit.training.timm_export")


@dataclass(frozen=True)
class TimmModel(BuiltNetwork):
    """The pooled features of a pretrained timm model, given as model=NAME. Needs the train extra."""

    name = "timm"
    version = 1
    model: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.model), "timm needs a model; write timm:model=NAME, such as resnet34.a1_in1k")

    def fingerprint(self) -> str:
        """The tag after the dot names the weights. Without one, each release of timm chooses its own."""
        local = local_weights(self.model)
        releases = [] if "." in self.model else [found.version for found in distributions(name="timm")]
        return ",".join([self.model, *releases[:1], *([file_sha256(local)] if local else [])])

    def pretrained(self) -> Pretrained:
        built = self._graph("cpu")
        return Pretrained(self.model, local_weights(self.model), lambda: contents(built))

    def build(self, device: Device) -> bytes:
        if not all(find_spec(package) for package in ("torch", "timm", "onnxscript")):
            raise FeaturekitError('timm needs the train extra; run pip install ".[train]" in the checkout')
        local = local_weights(self.model)
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "model.onnx")
            command = [*_EXPORT, self.model, str(self.size), str(target), *([str(local)] if local else [])]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                reason = done.stderr.strip().rpartition("\n")[2] or f"the export ended with {done.returncode}"
                kind = MissingWeightsError if reason.startswith("its weights") else FeaturekitError
                raise kind(f"timm:model={self.model}: {reason}")
            return target.read_bytes()
