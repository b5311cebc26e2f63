"""A backbone of two layers, for tests that are not about an architecture."""

from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save_file

from featurekit.extractors.networks.backbone import Backbone
from featurekit.extractors.networks.weights import Weights


@dataclass(frozen=True)
class Tiny(Backbone):
    name = "tiny"
    version = 1
    width = 64
    weights = Weights("nobody/tiny", "MIT")
    size: int = 32

    def features(self, net):
        return net.average(net.relu(net.conv(net.relu(net.stem(net.filters("a"))), net.filters("b"))))


def save_tiny(folder, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {"a.weight": (64, 3, 3, 3), "b.weight": (64, 64, 3, 3)}
    tensors = {key: rng.standard_normal(shape, np.float32) for key, shape in shapes.items()}
    save_file(tensors, folder / "draft")
    (folder / "draft").replace(folder / "tiny.safetensors")
