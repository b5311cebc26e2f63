"""`featurekit predict` on one image, from start to exit, beside a PyTorch script with the same ResNet-50.

    python benchmarks/predict.py FOLDER [--rounds N]

FOLDER has a folder for each class. The peer has only a linear head, so it does not import scikit-learn.
Neither time holds a download or the first build of the graph.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import compare

import featurekit as fk
from featurekit.registry import extractor_class

PER_CLASS = 12
PEER = """
import sys, timm, torch
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

model = timm.create_model("resnet50", num_classes=0).eval()
model.load_state_dict(load_file(sys.argv[1]), strict=False)
steps = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(0.45, 0.225)])
with torch.inference_mode():
    print(torch.nn.Linear(2048, 3)(model(steps(Image.open(sys.argv[2]).convert("RGB"))[None])).softmax(1))
"""


def process(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in filter(Path.is_dir, options.folder.iterdir()):
            (scratch / "images" / folder.name).mkdir(parents=True)
            for path in sorted(folder.iterdir())[:PER_CLASS]:
                image = shutil.copy(path, scratch / "images" / folder.name)
        store = fk.open(scratch / "store")
        fk.extract(scratch / "images", "resnet50", store=store, device="cpu")
        fk.bench(store, classifiers="svm-rbf", folds=2)
        model = fk.fit(store).save(scratch / "model.fkm")
        ours = process("-m", "featurekit", "predict", model, image, "--device", "cpu")
        peer = process("-c", PEER, extractor_class("resnet50").weights.path(), image)
        compare("predict one image, whole process", ours, peer, rounds=options.rounds)


if __name__ == "__main__":
    main()
