"""One prediction with PyTorch. The head is only linear, so the script does not import scikit-learn."""

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.transforms import Compose, Normalize, Resize, ToTensor


def script(weights, image):
    model = timm.create_model("resnet50", num_classes=0).eval()
    model.load_state_dict(load_file(weights), strict=False)
    steps = Compose([Resize((224, 224)), ToTensor(), Normalize(0.45, 0.225)])
    with torch.inference_mode():
        print(torch.nn.Linear(2048, 3)(model(steps(Image.open(image).convert("RGB"))[None])).softmax(1))
