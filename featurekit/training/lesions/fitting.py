"""Fit the detector's networks on the backbone's tokens of the films, and of altered copies of them."""

import base64
import json
import math
import tempfile
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...plugin import Extractor, Runner
from ...support.arrays import Array
from ...support.fingerprints import fingerprints
from ...support.lesion_note import FORMAT, INPUTS, NOTE
from ...support.parallel import batched, progress_bar, run_tasks
from ...support.runtime import Device
from ..acquisition_noise import clutter, vary_crop
from ..export import to_onnx
from ..loop import mixed_precision, torch_device
from .films import FOLDS, TrainingFilms
from .network import FoldNetworks, detection_loss

_BATCH = 16
_CHUNK = 64
_OVERLAYS = 64
_RATE, _DECAY = 2e-3, 0.05
_FEWEST_STEPS = 150


class DetectorDesign(NamedTuple):
    """The settings of one training."""

    copies: int
    epochs: int
    seed: int
    device: Device
    jobs: int | None
    progress: bool


class _Examples(NamedTuple):
    """The films and then each round of their altered copies, as grids of patches."""

    tokens: Array
    """`(examples, rows, columns, width)` in float16, mapped from a temporary file."""
    lungs: Tensor
    lesions: Tensor

    def inputs(self, chosen: Array, device: torch.device) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.tokens[chosen]).to(device).float(), self.lungs[chosen].to(device)


class FittedDetector(NamedTuple):
    """The trained networks, and what each makes of the films that it did not see."""

    networks: FoldNetworks
    held_out: Array
    """The `(films, rows, columns)` probability of a lesion of any kind."""
    lungs: Array
    """The proportion of each of those patches that is lung."""

    def file(self, films: TrainingFilms, backbone: Extractor, threshold: float) -> bytes:
        """Return the ONNX file, whose notes hold the fingerprint and the fold of each training film."""
        grid = self.lungs.shape[1:]
        example = torch.zeros(1, *grid, len(self.networks.mean)), torch.zeros(1, *grid)
        model = to_onnx(self.networks, dict(zip(INPUTS, example, strict=True)), "logits")
        note = {
            "format": FORMAT,
            "kinds": films.kinds,
            "threshold": threshold,
            "backbone": backbone.version,
            "folds": films.folds.tolist(),
            "fingerprints": base64.b64encode(fingerprints(films.thumbnails).tobytes()).decode(),
        }
        model.metadata_props.add(key=NOTE, value=json.dumps(note))
        return bytes(model.SerializeToString())


def fit_detector(films: TrainingFilms, backbone: Extractor, design: DetectorDesign) -> FittedDetector:
    """Train a network for each fold. The backbone stays as it is, and runs once on each example."""
    device = torch_device(design.device)
    with torch.random.fork_rng(), tempfile.TemporaryFile(prefix="featurekit-") as scratch:
        torch.manual_seed(design.seed)
        examples = _examples(films, backbone.start(design.device), design, scratch)
        networks = _trained(films, examples, design, device)
        held_out = []
        with torch.no_grad():
            for chosen in np.array_split(np.arange(len(films)), math.ceil(len(films) / _BATCH)):
                logits = networks(*examples.inputs(chosen, device))
                held_out.append(logits[np.arange(len(chosen)), films.folds[chosen], 0].sigmoid().cpu().numpy())
    return FittedDetector(networks, np.concatenate(held_out), examples.lungs[: len(films)].numpy())


def _layers(films: TrainingFilms, design: DetectorDesign) -> Iterator[Tensor]:
    """Yield batches of the films and then of their copies, with the image, lungs and lesions as channels."""
    side = films.images.shape[-1]
    overlays = torch.from_numpy(clutter(_OVERLAYS, design.seed)[:, :1, :side, :side]) / 255
    for copy in range(design.copies + 1):
        for chosen in batched(range(len(films)), _CHUNK):
            planes = [[films.images[at] / 255, films.lungs[at], *films.targets(at)] for at in chosen]
            layers = torch.from_numpy(np.array(planes, np.float32))
            yield vary_crop(layers, overlays[torch.randint(_OVERLAYS, (len(layers),))]) if copy else layers


def _examples(films: TrainingFilms, runner: Runner, design: DetectorDesign, scratch: IO[bytes]) -> _Examples:
    """Run the backbone on every example. The tokens go to a file, since they take 0.6 MB for each."""
    assert runner.stages
    count = len(films) * (design.copies + 1)
    proportions = []
    with progress_bar("extracting", count, "image", show=design.progress) as bar:
        for layers in _layers(films, design):
            images = list((layers[:, 0] * 255).round().byte().numpy())
            results = run_tasks(runner.stages.first, batched(images, runner.batch), design.jobs)
            tokens = np.array([np.concatenate(maps, axis=-1) for some in results for maps in some], np.float16)
            scratch.write(tokens.tobytes())
            proportions.append(functional.adaptive_avg_pool2d(layers[:, 1:], tokens.shape[1:3]))
            bar.update(len(images))
    scratch.flush()
    grids = torch.cat(proportions)
    return _Examples(np.memmap(scratch, np.float16, "r", shape=(count, *tokens.shape[1:])), grids[:, 0], grids[:, 1:])


def _trained(films: TrainingFilms, examples: _Examples, design: DetectorDesign, device: torch.device) -> FoldNetworks:
    """Train all the folds' networks on the same batches. Each learns nothing from the films of its own fold."""
    random = np.random.default_rng(design.seed)
    count = len(examples.tokens)
    sample = examples.inputs(random.choice(count, _CHUNK), device)[0].flatten(0, 2)
    networks = FoldNetworks(FOLDS, 1 + len(films.kinds), sample.mean(0), sample.std(0)).to(device)
    sought = torch.from_numpy(np.pad(films.sought, ((0, 0), (1, 0)), constant_values=True)).to(device)
    trains = torch.from_numpy(films.folds[:, None] != np.arange(FOLDS)).to(device)

    steps = max(_FEWEST_STEPS, design.epochs * count // _BATCH)
    optimiser = torch.optim.AdamW(networks.parameters(), _RATE, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps, pct_start=0.1)
    order = np.concatenate([random.permutation(count) for _ in range(math.ceil(steps * _BATCH / count))])
    batches = order[: steps * _BATCH].reshape(steps, _BATCH)
    for chosen in progress_bar("training", steps, "step", show=design.progress, over=batches):
        tokens, lungs = examples.inputs(chosen, device)
        with mixed_precision(device, on_cpu=True):
            logits = networks(tokens, lungs)
        own = chosen % len(films)
        loss = detection_loss(logits, lungs, examples.lesions[chosen].to(device), sought[own], trains[own])
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return networks.eval()
