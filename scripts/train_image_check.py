"""Train the network of the image check. featurekit/images/MODEL_CARD.md gives the command that made the shipped one."""

import argparse
import string
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from skimage import data
from torch import nn

from featurekit.datasets.duplicates.search import SIDE
from featurekit.images.correction import CORRECTIONS
from featurekit.images.decoding import read_image
from featurekit.images.phantoms import CLASSES, draw_phantom
from featurekit.images.prepare import prepare
from featurekit.support.arrays import Array
from featurekit.training.export import to_onnx

LATERAL, OTHER = len(CORRECTIONS), len(CORRECTIONS) + 1
"""The classes that follow a frontal chest's eight, which are named by the correction that it needs."""
HELD_OUT = 0.15
"""The proportion of each folder of laterals or other radiographs, last by name, that is kept for testing."""
PHOTOGRAPHS = (
    "astronaut",
    "brick",
    "camera",
    "cell",
    "clock",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "retina",
    "rocket",
)
"""Those of scikit-image that are free of copyright restrictions. Its cat is kept for testing."""
SOURCE, WORK = 128, 96
"""The sides at which pictures are kept, and altered."""
BATCH = 128
PHANTOMS = 300
DOWN, ACROSS = np.mgrid[-1 : 1 : WORK * 1j, -1 : 1 : WORK * 1j].astype(np.float32)

random = np.random.default_rng(0)
cv2.setNumThreads(1)


def chance(probability: float) -> bool:
    return random.random() < probability


def pick(items):
    return items[random.integers(len(items))]


def read_folder(folder: Path, held_out: float = 0) -> list[Array]:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".png", ".jpg"))
    return [prepare(read_image(path), SOURCE) for path in files[: round(len(files) * (1 - held_out))]]


def smooth_noise(cells: int) -> Array:
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (WORK, WORK), interpolation=cv2.INTER_CUBIC)


def framed(image: Array, field: float, shift: float, tilt: float, centre: tuple[float, float] = (0, 0)) -> Array:
    """Take a view of a picture, with levels from 0 to 1. The view spans the proportion `field` of it."""
    side = len(image)
    angle = np.radians(tilt)
    stretch = np.exp(random.normal(0, 0.09))
    scales = field * side / WORK * np.array([stretch * pick((-1, 1)), 1 / stretch])
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scales
    middle = side * (0.5 + np.array(centre) + random.normal(0, shift, 2))
    matrix = np.column_stack([linear, middle - linear.sum(axis=1) * WORK / 2])
    border = pick((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(image, matrix, (WORK, WORK), flags=flags, borderMode=border, borderValue=pick((0, 0, 0, 230)))
    return view.astype(np.float32) / 255


def positioned(film: Array) -> Array:
    """Position a chest as a radiographer might, and sometimes as badly as on a portable film."""
    if chance(0.3):
        return framed(film, random.uniform(0.7, 1.5), 0.08, np.clip(random.normal(0, 13), -30, 30))
    return framed(film, random.uniform(0.8, 1.15), 0.035, random.normal(0, 4))


def diseased(film: Array) -> Array:
    """Whiten a part of a lung, a whole lung or both."""
    across, down = pick((-0.4, 0.4, 0.0)) + random.normal(0, 0.1), random.uniform(-0.3, 0.4)
    width = random.uniform(0.25, 0.5) if abs(across) > 0.2 else random.uniform(0.6, 1)
    radius = ((ACROSS - across) / width) ** 2 + ((DOWN - down) / random.uniform(0.3, 1)) ** 2
    opacity = np.clip(1.6 - radius + 0.2 * smooth_noise(6), 0, 1) * random.uniform(0.4, 0.92)
    white = np.quantile(film[::6, ::6], random.uniform(0.6, 0.9))
    return film + opacity * np.maximum(white - film, 0)


def write_text(image: Array, at: tuple[int, int], length: int, scale: float, level: int) -> None:
    text = "".join(random.choice(list(string.ascii_letters + string.digits + " " * 10), length))
    cv2.putText(image, text, at, cv2.FONT_HERSHEY_SIMPLEX, scale, level, 1, cv2.LINE_AA)


def processed(view: Array) -> Array:
    """Alter contrast, sharpness and noise, as another device would, and add tubes and markers."""
    if chance(0.4):
        view = view + random.uniform(0, 0.1) * smooth_noise(3)
    if chance(0.3):  # edge enhancement and compression of the dynamic range
        coarse = cv2.blur(view, (int(random.integers(3, 40)),) * 2)
        view = view - random.uniform(0.2, 0.8) * (coarse - 0.5)
    if chance(0.3):
        view = (view - random.uniform(0, 0.3)) * random.uniform(1, 1.7)
    image = cv2.convertScaleAbs(view.clip(0, 1) ** np.float32(np.exp(random.normal(0, 0.4))), alpha=255)
    if chance(0.12):
        image = cv2.equalizeHist(image)
    elif chance(0.12):
        image = cv2.createCLAHE(random.uniform(1, 5), (int(random.integers(2, 9)),) * 2).apply(image)
    if chance(0.15):
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.5, 2))
    if chance(0.15):
        noise = random.standard_normal(image.shape, np.float32) * random.uniform(2, 14)
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    if chance(0.15):
        image = cv2.convertScaleAbs(image, alpha=random.uniform(0.25, 0.7), beta=random.uniform(0, 75))
    if chance(0.2):
        points = random.integers(WORK, size=2) + np.cumsum(random.integers(-20, 21, (6, 2)), axis=0)
        cv2.polylines(image, [points.astype(np.int32)], False, int(random.integers(150, 256)), 1, cv2.LINE_AA)
    if chance(0.3):
        left, top = random.integers(WORK, size=2).tolist()
        width, height = random.integers(2, 20, 2).tolist()
        image[top : top + height, left : left + width] = pick((0, 255, 255))
    return image


def bordered(image: Array) -> Array:
    """Sometimes pad a picture, as a viewer's export or a scanner does."""
    if not chance(0.2):
        return image
    widths = random.integers(0, pick((6, 16, 36)), 4) * np.repeat(pick(((1, 0), (0, 1), (1, 1))), 2)
    return cv2.copyMakeBorder(image, *widths.tolist(), cv2.BORDER_CONSTANT, value=pick((0, 0, 255, 128)))


def form() -> Array:
    """Draw a scanned form."""
    page = np.full((4 * SOURCE, 4 * SOURCE), random.integers(200, 256), np.uint8)
    scale = random.uniform(0.3, 1)
    for top in range(30, len(page), round(40 * scale)):
        if chance(0.7):
            write_text(page, (int(random.integers(10, 80)), top), int(random.integers(5, 70)), scale, 0)
        elif chance(0.4):
            cv2.rectangle(page, (20, top), random.integers(len(page), size=2).tolist(), 0, 2)
    return prepare(page, SOURCE)


def shapes() -> Array:
    """Draw overlapping ellipses and bars, which may be flat as in a mask, or shaded as bones and organs are."""
    image = np.zeros((SOURCE, SOURCE), np.float32)
    translucent = chance(0.6)
    for _ in range(pick((2, 4, 10, 30))):
        layer = np.zeros_like(image) if translucent else image
        centre, axes = random.integers(SOURCE, size=2).tolist(), random.integers(2, (70, pick((10, 50)))).tolist()
        cv2.ellipse(layer, centre, axes, random.uniform(0, 180), 0, 360, random.random(), pick((-1, -1, -1, 3)))
        if translucent:
            image += pick((1, 1, -0.5)) * cv2.GaussianBlur(layer, (0, 0), random.uniform(0.5, 4))
    return prepare(image, SOURCE)


def bones() -> Array:
    """Draw chains of bones, each with a bright cortex, within soft tissue."""
    bone = np.zeros((SOURCE, SOURCE), np.float32)
    flesh = np.zeros_like(bone)
    start, heading, width = random.uniform(20, SOURCE - 20, 2), random.uniform(0, 7), int(pick((3, 4, 6, 10, 18)))
    for _ in range(pick((1, 2, 3, 5, 8))):
        joint, angle = start + random.normal(0, 10, 2), heading + random.normal(0, pick((0.2, 0.5, 2)))
        for _ in range(4):
            angle += random.normal(0, 0.25)
            step = random.uniform(2, 6) * width * np.array([np.cos(angle), np.sin(angle)])
            ends = (joint + 0.12 * step).astype(int).tolist(), (joint + step).astype(int).tolist()
            cv2.line(flesh, *ends, 1, int(width * random.uniform(2, 5)))
            layer = cv2.line(np.zeros_like(bone), *ends, 1, width)
            cv2.circle(layer, ends[1], int(0.8 * width), 0.8, -1)
            bone += cv2.line(layer, *ends, random.uniform(0.5, 0.9), width // 2)
            joint = joint + step
    tissue = random.uniform(0.4, 2) * cv2.GaussianBlur(flesh, (0, 0), random.uniform(1, 7))
    return prepare(np.sqrt(cv2.GaussianBlur(bone, (0, 0), 0.8)) + tissue, SOURCE)


def clouds() -> Array:
    """Draw noise with a random spectrum."""
    slope = random.uniform(-0.5, 1.5)
    return prepare(sum(smooth_noise(cells) / cells**slope for cells in (3, 6, 12, 24, 48, 96)), SOURCE)


class Examples:
    """Draws altered pictures at random, with their classes."""

    def __init__(self, frontal: list[Path], lateral: list[Path], other: list[Path]) -> None:
        self.frontal = [film for folder in frontal for film in read_folder(folder)]
        self.lateral = [film for folder in lateral for film in read_folder(folder, HELD_OUT)]
        self.limbs = [read_folder(folder, HELD_OUT) for folder in other]
        signs = (*CLASSES, "|".join(CLASSES))
        phantoms = [
            draw_phantom(pick(signs), (999, at), size=pick((32, 64, 128)), severity=2) for at in range(PHANTOMS)
        ]
        self.phantoms = [prepare(phantom.image, SOURCE) for phantom in phantoms]
        self.photographs = [prepare(getattr(data, name)(), 2 * SOURCE) for name in PHOTOGRAPHS]
        makers: dict[Callable[[], Array], int] = {form: 200, shapes: 1500, bones: 2000, clouds: 400}
        self.drawings = [make() for make, count in makers.items() for _ in range(count)]
        self.drawings += [phantom.lungs.astype(np.uint8) * 255 for phantom in phantoms]

    def _piece(self) -> Array:
        """Return a view of something that is not a whole chest."""
        tilt = random.uniform(0, 360) if chance(0.5) else random.normal(0, 5)
        draw = random.random()
        if draw < 0.33:
            return framed(pick(pick(self.limbs)), random.uniform(0.5, 1.4), 0.06, tilt)
        if draw < 0.51:
            return framed(pick(self.photographs), random.uniform(0.25, 1), 0.12, tilt)
        if draw < 0.76:
            return framed(pick(self.drawings), random.uniform(0.7, 1.2), 0.04, tilt)
        if draw < 0.88:
            return self._collage()
        neck, abdomen, shoulder = (0, -0.4), (0, 0.36), (0.34, -0.32)
        return framed(pick(self.frontal), random.uniform(0.2, 0.36), 0.02, tilt, pick((neck, abdomen, shoulder)))

    def _collage(self) -> Array:
        """Blend parts of several chests, so that ribs and soft tissue alone do not make a chest."""
        films = pick((self.frontal, self.frontal, self.lateral))
        parts = [framed(pick(films), random.uniform(0.4, 0.9), 0.2, random.uniform(0, 360)) for _ in range(4)]
        weights = [np.exp(3 * smooth_noise(4)) for _ in parts]
        return sum(part * weight for part, weight in zip(parts, weights, strict=True)) / sum(weights)

    def _other(self) -> Array:
        """Return another picture. Some are symmetric or have air around them, as a pelvis and a skull do."""
        view = self._piece()
        if chance(0.2):
            view = cv2.addWeighted(view, 0.55, self._piece(), 0.45, 0)
        if chance(0.3):
            view = cv2.resize(np.hstack([view, view[:, ::-1]]), (WORK, WORK), interpolation=cv2.INTER_AREA)
        if chance(0.3):
            radius = (ACROSS / random.uniform(0.5, 1.1)) ** 2 + (DOWN / random.uniform(0.6, 2)) ** 2
            inside = np.clip((1 - radius + pick((0, 0.3)) * smooth_noise(4)) * random.uniform(1, 12), 0, 1)
            view = (0.25 + 0.75 * view) * inside
        return view

    def draw(self) -> tuple[Array, int]:
        """Return a thumbnail and its class."""
        pose = 0 if chance(0.25) else int(random.integers(len(CORRECTIONS)))
        draw = random.random()
        if draw < 0.46:
            view = positioned(pick(self.phantoms if chance(0.04) else self.frontal))
            view, label = diseased(view) if chance(0.25) else view, pose
        elif draw < 0.58:
            view = positioned(pick(self.lateral))
            view, label = diseased(view) if chance(0.1) else view, LATERAL
        else:
            view, label = self._other(), OTHER
        turns, invert = CORRECTIONS[pose]
        image = processed(view)
        image = bordered(np.rot90(255 - image if invert else image, -turns).copy())
        return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA), label


class Standardize(nn.Module):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        centred = images - images.mean((2, 3), keepdim=True)
        return centred / (centred.square().mean((2, 3), keepdim=True) + 1).sqrt()


def network() -> nn.Sequential:
    """Seven convolutions, which take a thumbnail with levels from 0 to 255."""
    layers: list[nn.Module] = [Standardize()]
    inputs = 1
    for outputs, kernel, stride in ((16, 5, 2), (32, 3, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (96, 3, 2), (96, 3, 1)):
        layers += [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]
        layers.append(nn.ReLU(inplace=True))
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, OTHER + 1))


def train(examples: Examples, steps: int) -> nn.Module:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.15)
    losses = []
    for step in range(1, steps + 1):
        thumbnails, labels = zip(*(examples.draw() for _ in range(BATCH)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            logits = model(torch.from_numpy(np.array(thumbnails, np.float32)[:, None]))
        loss = nn.functional.cross_entropy(logits.float(), torch.tensor(labels), label_smoothing=0.01)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 250 == 0:
            print(f"step {step}: loss {np.mean(losses[-250:]):.3f}, {time.process_time():.0f} CPU seconds", flush=True)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--frontal", type=Path, nargs="+", required=True, help="folders of upright frontal chests")
    parser.add_argument("--lateral", type=Path, nargs="+", required=True, help="folders of lateral chests")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="folders of other radiographs")
    parser.add_argument("--steps", type=int, default=9500)
    arguments = parser.parse_args()
    trained = train(Examples(arguments.frontal, arguments.lateral, arguments.other), arguments.steps)
    exported = to_onnx(trained, torch.zeros(2, 1, SIDE, SIDE), "logits", any_batch=True)
    onnx.save(exported, arguments.output)
