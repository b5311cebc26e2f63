"""timm's and transformers' own versions of the built-in networks."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file
from seeds import generator

from featurekit.features.registry import extractor_class

PINNED = ["resnet18", "resnet50", "vgg16", "densenet201", "dinov2"]
BACKBONES = [*PINNED, "resnet101", "vgg19", "densenet169", "xception"]
ATTENTION = {
    "q_proj": "attention.query",
    "k_proj": "attention.key",
    "v_proj": "attention.value",
    "o_proj": "output.dense",
}


def pictures(count, size):
    """Blobs and grain that differ in scale and brightness from one picture to the next."""
    rng = generator(0)
    blobs = [cv2.resize(rng.random((2 + 3 * index,) * 2), (size, size)) for index in range(count)]
    levels = np.array(blobs) * rng.uniform(100, 235, (count, 1, 1)) + rng.uniform(0, 20, (count, size, size))
    return levels.astype(np.uint8)


def skeleton(name):
    """The reference architecture, without weights."""
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    if name == "dinov2":
        transformers = pytest.importorskip("transformers")
        config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
        with torch.device("meta"):
            return transformers.Dinov2Model(config).eval()
    timm = pytest.importorskip("timm")
    with torch.device("meta"):
        model = timm.create_model(extractor_class(name).weights.repository.removeprefix("timm/"), num_classes=0)
    model.pre_logits = None  # VGG's dense layers
    return model.eval()


def reference_features(name, tensors, images):
    model = skeleton(name)
    import torch

    state = {key: torch.from_numpy(value) for key, value in tensors.items()}
    if name == "dinov2":
        model = type(model).from_pretrained(None, config=model.config, state_dict=state)
    else:
        model.load_state_dict({key: state[key] for key in model.state_dict()}, assign=True)
    config = getattr(model, "pretrained_cfg", {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)})
    mean, deviation = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
    batch = (torch.from_numpy(images)[:, None] / 255 - mean) / deviation
    with torch.inference_mode():
        rows = model(batch).pooler_output if name == "dinov2" else model.forward_features(batch).mean((2, 3))
    return rows.numpy()


def published_name(key):
    """transformers renames DINOv2's attention weights as it loads them."""
    for loaded, published in ATTENTION.items():
        key = key.replace(loaded, published)
    return key


@cache
def empty_tensors(name):
    return skeleton(name).state_dict()


def random_tensors(name):
    """Weights with no zeros or ones to hide a mistake, scaled so that the input still shows in the output."""
    rng = generator(0)
    tensors = {}
    for key, like in empty_tensors(name).items():
        values = rng.random(like.shape or (1,), np.float32)
        values -= 0.5
        if key.endswith("weight") and like.ndim > 1:
            values *= np.float32(np.sqrt(18 / values[0].size))
        elif key.endswith(("weight", "running_var", "lambda1")):
            values = 1 + values / 2
        else:
            values /= 8
        tensors[published_name(key)] = values
    return tensors


def install(name, tensors, folder, monkeypatch):
    """The network's class, reading these tensors from the local folder."""
    network = extractor_class(name)
    monkeypatch.setattr(network, "weights", replace(network.weights, sha256=None))
    save_file(tensors, folder / f"{network.weights.repository.partition('/')[2]}.safetensors")
    return network


def assert_same_features(rows, expected):
    rows, expected = np.asarray(rows, float), np.asarray(expected, float)
    cosines = (rows * expected).sum(1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(expected, axis=1)
    assert cosines.min() >= 0.9999
    # Any two images may have a high cosine, so the error must also be small beside what tells them apart.
    assert np.linalg.norm(rows - expected) < 1e-3 * np.linalg.norm(expected - expected.mean(0))
