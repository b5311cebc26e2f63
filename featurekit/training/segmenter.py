"""Train pix2pix to turn a radiograph into its mask."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..images.prepare import resize_mask
from ..plugin import Array, Segmenter
from ..support.hashing import bytes_key, digest
from ..support.writing import Writer
from .acquisition_noise import vary
from .clutter import clutter
from .compact import CompactUNet
from .export import to_onnx
from .loop import Learner, Losses, Run, fit, mixed_precision
from .notes import save_onnx
from .pairs import ROLES, TRAIN, VALIDATION, Pair, dice
from .pix2pix import PaperUNet, PatchGan
from .sizes import Size

_L1 = 100
_SHEETS = 1024
_TRUSTING = 0.1
"""Every mask is trusted for this share of a run."""


def make_generator(size: Size) -> nn.Module:
    """A network from a 256×256 image in [-1, 1] to logits. Its first layer shrinks the image."""
    unet = CompactUNet(size.widths) if size.widths else PaperUNet()
    return nn.Sequential(nn.AvgPool2d(Segmenter.size // size.side), unet)


def train_segmenter(pairs: Sequence[Pair], roles: Array, size: Size, run: Run) -> Path:
    """Train, and export the last step's generator with the keys of the images that played each role."""
    Writer("training").check(path := run.folder / "segmenter.onnx")
    task = Pix2Pix(pairs, roles, size, run)
    fit(task, run)
    keys = {name: " ".join(pair.key for pair in compress(pairs, roles == role)) for role, name in enumerate(ROLES)}
    save_onnx(to_onnx(task.generator.network, torch.zeros(1, 1, Segmenter.size, Segmenter.size), "logits"), path, keys)
    return path


def _enlarge(logits: Tensor, side: int) -> Tensor:
    return functional.interpolate(logits.float(), side, mode="bilinear")


def _verdict(logits: Tensor, *, real: bool) -> Tensor:
    """Binary cross-entropy against "real" or "made up"."""
    return functional.softplus(-logits.float() if real else logits.float()).mean()


class Pix2Pix:
    """The networks and all of the data, on the device."""

    replayable = True

    def __init__(self, pairs: Sequence[Pair], roles: Array, size: Size, run: Run) -> None:
        torch.manual_seed(run.seed)
        self.size, self.device = size, run.device
        self.generator = Learner(make_generator(size), run.device, size.rate, size.betas, size.decay)
        self.discriminator = Learner(PatchGan(size.discriminator), run.device, 2e-4, (0.5, 0.999))
        self.learners: Mapping[str, Learner] = {"generator": self.generator, "discriminator": self.discriminator}

        layers = np.array([(pair.image, resize_mask(pair.mask, pair.image.shape) * np.uint8(255)) for pair in pairs])
        self.seen = torch.from_numpy(layers[roles == TRAIN]).to(run.device)
        self.unseen = torch.from_numpy(layers[roles == VALIDATION]).to(run.device)
        self.sheets = torch.from_numpy(clutter(min(_SHEETS, run.steps * size.batch), run.seed)).to(run.device)
        self.sources = [pair.source for pair in compress(pairs, roles == TRAIN)]
        self.odds = torch.ones(len(self.seen), device=run.device)
        self.settings: Mapping[str, object] = {
            "size": size.widths,
            "batch": size.batch,
            "data": digest(bytes_key(layers.tobytes()), roles.tolist()),
            "weights": digest([(source.weight, source.distrust) for source in self.sources]),
        }

    def plan(self, progress: float) -> None:
        """Set each pair's odds of being drawn.

        A network learns the rule before the exceptions, so the masks that it then fits worst are the odd ones.
        """
        doubting = progress >= _TRUSTING and any(source.distrust for source in self.sources)
        fits = self._dice(self.seen) if doubting else np.ones(len(self.seen))
        odds = np.zeros(len(self.seen))
        for source in set(self.sources):
            worst_first = [at for at in np.argsort(fits) if self.sources[at] == source]
            trusted = worst_first[int(doubting * source.distrust * len(worst_first)) :]
            odds[trusted] = source.weight / len(trusted)
        self.odds.copy_(torch.from_numpy(odds))

    def step(self) -> Losses:
        images, masks = self._batch()
        targets = 2 * masks - 1
        with mixed_precision(self.device):
            logits = self.generator.network[1](images)
        logits = _enlarge(logits, self.size.side)
        made = torch.cat((images, logits.tanh()), 1)

        with mixed_precision(self.device):
            both = torch.cat((torch.cat((images, targets), 1), made.detach()))
            real, fake = self.discriminator.network(both).chunk(2)
        judging = (_verdict(real, real=True) + _verdict(fake, real=False)) / 2
        self.discriminator.descend(judging)

        with mixed_precision(self.device):
            fooling = _verdict(self.discriminator.network(made), real=True)
        l1 = functional.l1_loss(made[:, 1:], targets)
        # (tanh(z) + 1) / 2 is sigmoid(2z).
        entropy = functional.binary_cross_entropy_with_logits(2 * logits, masks)
        self.generator.descend(fooling + _L1 * l1 + self.size.cross_entropy * entropy)
        losses = {"discriminator": judging, "adversarial": fooling, "L1": l1, "cross-entropy": entropy}
        return {f"{name} loss": loss.detach() for name, loss in losses.items()}

    def validate(self) -> dict[str, float]:
        return {"validation Dice": float(self._dice(self.unseen).mean())}

    def _dice(self, pairs: Tensor) -> Array:
        scores: list[float] = []
        for layers in torch.split(pairs, self.size.batch):
            found = _enlarge(self.generator.network(layers[:, :1] / 127.5 - 1), Segmenter.size) > 0
            scores += map(dice, found.cpu().numpy(), (layers[:, 1:] > 0).cpu().numpy())
        return np.array(scores)

    def _batch(self) -> tuple[Tensor, Tensor]:
        bounds = self.odds.cumsum(0) / self.odds.sum()
        chosen = torch.searchsorted(bounds[:-1], torch.rand(self.size.batch, device=self.device))
        sheets = self.sheets[torch.randint(len(self.sheets), (self.size.batch,), device=self.device)]
        images, masks = vary(self.seen[chosen] / 255, sheets / 255, self.size.side)
        return 2 * images - 1, masks
