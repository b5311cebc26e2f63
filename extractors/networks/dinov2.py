"""DINOv2 (Oquab et al., TMLR 2024), a vision transformer trained without labels."""

from dataclasses import dataclass
from math import isqrt

import cv2
import numpy as np

from featurekit.plugin import Array

from .backbone import Backbone
from .graph import Layers
from .weights import Weights

_PATCH, _WIDTH, _HEADS, _DEPTH = 14, 384, 6, 12


@dataclass(frozen=True)
class DinoV2(Backbone):
    """DINOv2-small: its class token, after the last normalisation."""

    name = "dinov2"
    title = "DINOv2 ViT-S/14"
    layer = "the class token after the last layer normalisation"
    pretraining = "LVD-142M without labels"
    timm = "vit_small_patch14_dinov2"
    width = _WIDTH
    version = 1
    weights = Weights(
        "facebook/dinov2-small",
        "Apache-2.0",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    )
    epsilon = 1e-6

    def features(self, net: Layers) -> str:
        tokens = _embed(net)
        for index in range(_DEPTH):
            tokens = _layer(net, tokens, f"encoder.layer.{index}", last=index == _DEPTH - 1)
        return net.graph.add("Flatten", _normalise(net, tokens, "layernorm"))


def _embed(net: Layers) -> str:
    """`(batch, 1 + patches, width)` tokens; the class token comes first."""
    add = net.graph.add
    patches = net.stem(net.filters("embeddings.patch_embeddings.projection"), _PATCH, pad=0)
    learned = net.tensors["embeddings.position_embeddings"][0]
    first = learned[:1] + net.tensors["embeddings.cls_token"][0]
    tokens = add("Transpose", add("Reshape", patches, [0, _WIDTH, -1]), perm=[0, 2, 1])
    positions = np.vstack([first, _resample(learned[1:], net.graph.size // _PATCH)])
    return add("Add", add("Pad", tokens, [0, 1, 0, 0, 0, 0]), positions)


def _resample(positions: Array, side: int) -> Array:
    """Bicubic position embeddings for another grid of patches."""
    grids = positions.T.reshape(_WIDTH, isqrt(len(positions)), -1)
    resized = [cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC) for grid in grids]
    return np.reshape(resized, (_WIDTH, -1)).T


def _layer(net: Layers, tokens: str, name: str, *, last: bool) -> str:
    add = net.graph.add
    context = queries = _normalise(net, tokens, f"{name}.norm1")
    if last:  # only the class token of the last layer is used
        tokens, queries = (add("Slice", value, [0], [1], [1]) for value in (tokens, context))
    attended = _attend(net, queries, context, f"{name}.attention.attention")
    scale = net.tensors[f"{name}.layer_scale1.lambda1"]
    tokens = add("Add", tokens, _linear(net, attended, f"{name}.attention.output.dense", scale))
    hidden = add("Gelu", _linear(net, _normalise(net, tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
    scale = net.tensors[f"{name}.layer_scale2.lambda1"]
    return add("Add", tokens, _linear(net, hidden, f"{name}.mlp.fc2", scale))


def _attend(net: Layers, queries: str, context: str, name: str) -> str:
    add = net.graph.add

    def heads(tokens: str, order: list[int]) -> str:
        return add("Transpose", add("Reshape", tokens, [0, 0, _HEADS, -1]), perm=order)

    query = heads(_linear(net, queries, f"{name}.query", (_WIDTH / _HEADS) ** -0.5), [0, 2, 1, 3])
    key = heads(_linear(net, context, f"{name}.key"), [0, 2, 3, 1])
    value = heads(_linear(net, context, f"{name}.value"), [0, 2, 1, 3])
    mixed = add("MatMul", add("Softmax", add("MatMul", query, key)), value)
    return add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, _WIDTH])


def _linear(net: Layers, tokens: str, name: str, scale: Array | float = 1.0) -> str:
    product = net.graph.add("MatMul", tokens, net.tensors[f"{name}.weight"].T * scale)
    return net.graph.add("Add", product, net.tensors[f"{name}.bias"] * scale)


def _normalise(net: Layers, tokens: str, name: str) -> str:
    weight, bias = net.tensors[f"{name}.weight"], net.tensors[f"{name}.bias"]
    return net.graph.add("LayerNormalization", tokens, weight, bias, epsilon=net.epsilon)
