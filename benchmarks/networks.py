"""Each network from files to store, beside the usual PyTorch loop on the same cores.

    python benchmarks/networks.py FOLDER [--images N] [--device cuda] [--random-weights] [NAME ...]

featurekit's time holds everything: finding and hashing the files, loading its cached graph, and writing a new
store. The peer's holds loading its model and the loop. Neither holds imports, downloads or a first build.
"""

import argparse
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from timing import compare
from torchvision import transforms

import featurekit as fk
from featurekit.extractors.networks.backbone import Backbone
from featurekit.registry import extractor_class, extractor_names

NAMES = [name for name in extractor_names() if issubclass(extractor_class(name), Backbone)]


class Files(torch.utils.data.Dataset):
    def __init__(self, paths, network):
        self.paths = paths
        self.transform = transforms.Compose(
            [
                transforms.Resize((network.size, network.size)),
                transforms.ToTensor(),
                transforms.Normalize(*network.normalisation),
            ]
        )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def architecture(network):
    if network.name == "dinov2":
        from transformers import Dinov2Config, Dinov2Model

        return Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    return timm.create_model(network.weights.repository.removeprefix("timm/"))


def pretrained(network):
    """Load the model without first filling it with random numbers, which would take the peer seconds."""
    with torch.device("meta"):
        model = architecture(network)
    tensors = load_file(network.weights.path())
    if network.name == "dinov2":
        return type(model).from_pretrained(None, config=model.config, state_dict=tensors)
    model.load_state_dict(tensors, assign=True)
    return model


def peer(network, paths, device, jobs):
    """Batches of 32 with PyTorch's defaults, up to the same layer. Workers decode for a GPU."""
    model = pretrained(network).eval().to(device)
    loader = torch.utils.data.DataLoader(Files(paths, network), 32, num_workers=jobs if device == "cuda" else 0)
    rows = []
    with torch.inference_mode():
        for batch in loader:
            batch = batch.to(device)
            row = model(batch).pooler_output if network.name == "dinov2" else model.forward_features(batch).mean((2, 3))
            rows.append(row.cpu().numpy())
    return np.concatenate(rows)


def use_random_weights(network, folder):
    """Time does not depend on the weights' values."""
    folder.mkdir(exist_ok=True)
    os.environ["FEATUREKIT_WEIGHTS"], os.environ["FEATUREKIT_CACHE"] = str(folder), str(folder)
    type(network).weights = replace(network.weights, sha256=None)
    name = network.weights.repository.partition("/")[2]
    model = architecture(network)
    if network.name == "dinov2":
        model.save_pretrained(folder)  # under the published names
        (folder / "model.safetensors").rename(folder / f"{name}.safetensors")
    else:
        save_file(model.state_dict(), folder / f"{name}.safetensors")


def measure(name, paths, scratch, options):
    network = extractor_class(name)()
    label = name
    try:
        if not options.random_weights:
            network.weights.path()
    except fk.FeaturekitError:
        label += ", random weights"
    if options.random_weights or label != name:
        use_random_weights(network, scratch / "weights")
    network.start(options.device)

    extracting = []

    def ours():
        store = Path(tempfile.mkdtemp(dir=scratch), "store")
        how = {"jobs": options.jobs, "device": options.device, "progress": False}
        extracting.append(fk.extract(paths[0].parent, [name], store=store, **how).seconds)

    compare(label, ours, lambda: peer(network, paths, options.device, options.jobs), rounds=options.rounds)
    print(f"{'  without adding the folder':<36} {min(extracting) * 1e3:12.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="a folder with PNG or JPEG files at any depth")
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--images", type=int, default=128)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--random-weights", action="store_true", help="download nothing")
    options = parser.parse_intermixed_args()
    torch.set_num_threads(options.jobs)
    found = sorted(path for path in options.folder.rglob("*") if path.suffix in (".png", ".jpg", ".jpeg"))
    chosen = found[:: max(1, len(found) // options.images)][: options.images]
    print(f"{len(chosen)} images, {options.jobs} jobs, {options.device}")
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch, "images")
        images.mkdir()
        paths = [Path(shutil.copy(path, images / f"{index}{path.suffix}")) for index, path in enumerate(chosen)]
        for name in options.names:
            measure(name, paths, Path(scratch), options)


if __name__ == "__main__":
    main()
