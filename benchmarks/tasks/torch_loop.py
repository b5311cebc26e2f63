"""The usual PyTorch loop from files to features."""

from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms import Compose, Normalize, Resize, ToTensor

from featurekit.features.registry import extractor_class


class Files(torch.utils.data.Dataset):
    def __init__(self, paths, network):
        self.paths = paths
        self.transform = Compose([Resize((network.size, network.size)), ToTensor(), Normalize(*network.normalisation)])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def architecture(network):
    if network.name == "dinov2":
        from transformers import Dinov2Config, Dinov2Model

        return Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    return timm.create_model(network.weights.repository.removeprefix("timm/"))


class Peer:
    """Batches of 32 with PyTorch's defaults, up to the same layer. Workers decode for a GPU."""

    def __init__(self, name, device, jobs):
        torch.set_num_threads(jobs)
        self.network, self.device, self.workers = extractor_class(name)(), device, jobs if device == "cuda" else 0
        with torch.device("meta"):  # filling it with random numbers first would take seconds
            model = architecture(self.network)
        tensors = load_file(self.network.weights.path())
        if name == "dinov2":
            model = type(model).from_pretrained(None, config=model.config, state_dict=tensors)
        else:
            model.load_state_dict(tensors, assign=True)
        self.model = model.eval().to(device)

    def _rows(self, batch):
        if self.network.name == "dinov2":
            return self.model(batch).pooler_output
        return self.model.forward_features(batch).mean((2, 3))

    def features(self, paths):
        loader = torch.utils.data.DataLoader(Files(paths, self.network), 32, num_workers=self.workers)
        with torch.inference_mode():
            return np.concatenate([self._rows(batch.to(self.device)).cpu().numpy() for batch in loader])


def save_random_weights(network, folder):
    path = Path(folder, network.weights.repository.partition("/")[2] + ".safetensors")
    path.parent.mkdir(exist_ok=True)
    if network.name == "dinov2":
        architecture(network).save_pretrained(folder)  # under the published names
        path.with_name("model.safetensors").replace(path)
    else:
        save_file(architecture(network).state_dict(), path)
