"""The detector's network, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...support.lesion_note import LEAST_LUNG, PEAK_PATCHES

_HIDDEN, _CONTEXT = 96, 64
_TOKEN_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.3
_SURROUNDINGS = 0.75
"""The part of the mean token outside the lungs that is subtracted, since it shows what the scanner did to the film."""
_INSIDE, _TOUCHED = 0.7, 0.3
"""Proportions of a patch in a lesion: from the first it is a positive, and from the second it may hold the peak."""
_PEAK_WEIGHT = 0.1
_NEVER = -30.0
"""A logit that is never among the highest."""


class _Dense(nn.Module):
    """A dense layer for each fold, on `(batch, folds, rows, columns, width)` values."""

    def __init__(self, folds: int, inputs: int, outputs: int) -> None:
        super().__init__()
        limit = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(folds, inputs, outputs).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(folds, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        outputs: Tensor = torch.unflatten(values.flatten(2, 3) @ self.weight + self.bias, 2, values.shape[2:4])
        return outputs


class FoldNetworks(nn.Module):
    """An independent network for each fold, side by side, so that one matrix product serves them all.

    Each reads a patch's token, and then its eight neighbours and its mirror image in the other lung.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, folds: int, outputs: int, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.folds = folds
        self.register_buffer("mean", mean)
        self.register_buffer("scale", 1 / deviation.clamp_min(1e-6))
        self.tokens = nn.Linear(len(mean), folds * _HIDDEN, bias=False)
        self.bias = nn.Parameter(torch.zeros(folds * _HIDDEN))
        self.direct = _Dense(folds, _HIDDEN, outputs)
        self.own = _Dense(folds, _HIDDEN, _CONTEXT)
        self.opposite = _Dense(folds, _HIDDEN, _CONTEXT)
        self.neighbours = nn.Conv2d(folds * _CONTEXT, folds * _CONTEXT, 3, padding=1, groups=folds * _CONTEXT)
        self.with_context = _Dense(folds, _CONTEXT, outputs)

    def forward(self, tokens: Tensor, lungs: Tensor) -> Tensor:
        """Return `(batch, folds, outputs, rows, columns)` logits."""
        hidden = self.tokens((tokens - self.mean) * self._dropped(self.scale, len(tokens), _TOKEN_DROPOUT)).float()
        outside = (1 - lungs)[..., None]
        surroundings = (hidden * outside).sum((1, 2), keepdim=True) / (outside.sum((1, 2), keepdim=True) + 1e-3)
        hidden = functional.relu(hidden + (self.bias - _SURROUNDINGS * surroundings))
        if self.training:
            hidden = hidden * self._dropped(torch.ones_like(self.bias), len(tokens), _HIDDEN_DROPOUT)
        hidden = torch.unflatten(hidden, 3, (self.folds, _HIDDEN)).permute(0, 3, 1, 2, 4)

        context = self.own(hidden) + self.opposite(hidden).flip(3)
        around = self.neighbours(context.permute(0, 1, 4, 2, 3).flatten(1, 2))
        context = functional.relu(context + torch.unflatten(around, 1, (self.folds, _CONTEXT)).permute(0, 1, 3, 4, 2))
        logits: Tensor = self.direct(hidden) + self.with_context(context)
        return logits.float().permute(0, 1, 4, 2, 3)

    def _dropped(self, factors: Tensor, films: int, rate: float) -> Tensor:
        """Return a factor for each channel. In training, some channels are dropped from the whole of a film."""
        return functional.dropout(factors.expand(films, 1, 1, -1), rate) if self.training else factors


def detection_loss(logits: Tensor, lungs: Tensor, lesions: Tensor, sought: Tensor, trains: Tensor) -> Tensor:
    """Return the sum of the folds' losses: cross-entropy of the patches, and of each film's peaks.

    Parameters
    ----------
    logits : (batch, folds, outputs, rows, columns)
    lungs : (batch, rows, columns)
        The proportion of each patch that is lung.
    lesions : (batch, outputs, rows, columns)
        The proportion of each patch that lies in a lesion of any kind, and in one of each kind.
    sought : (batch, outputs)
        Whether the film's annotators were marking that kind. If not, none of its lesions is a negative of that kind.
    trains : (batch, folds)
        Whether that fold's network may learn from the film.
    """
    counted = ((lungs >= LEAST_LUNG)[:, None, None] & trains[..., None, None, None]).expand_as(logits)
    doubtful = torch.where(sought[..., None, None], lesions, lesions[:, :1])
    positive = counted & (lesions >= _INSIDE)[:, None]
    negative = counted & (doubtful == 0)[:, None]
    by_patch = functional.softplus(-logits) * positive + functional.softplus(logits) * negative
    patch_loss = by_patch.sum((0, 2, 3, 4)) / counted.sum((0, 2, 3, 4)).clamp_min(1)

    # The columns read a film's highest logits, so those are trained too: high in its lesions, and low well outside.
    in_lesion = counted & (lesions >= _TOUCHED)[:, None]
    far = counted & (functional.max_pool2d(doubtful, 3, 1, 1) == 0)[:, None]
    by_film = _peak_loss(logits, in_lesion, sign=-1) + _peak_loss(logits, far, sign=1)
    peak_loss = by_film.mean(2).sum(0) / trains.sum(0).clamp_min(1)
    return (patch_loss + _PEAK_WEIGHT * peak_loss).sum()


def _peak_loss(logits: Tensor, region: Tensor, sign: int) -> Tensor:
    """Return the cross-entropy of the mean of a region's highest logits, or 0 where the region is empty."""
    highest, places = logits.masked_fill(~region, _NEVER).flatten(3).topk(PEAK_PATCHES)
    used = region.flatten(3).gather(3, places)
    peak = (highest * used).sum(3) / used.sum(3).clamp_min(1)
    return functional.softplus(sign * peak) * used.any(3)
