"""Score a detector on the films that it did not see, and draw some of them."""

import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...images.cropping import WHOLE
from ...model.lesion_maps import smooth_map
from ...model.overlays import DRAWN, draw_outline, overlaid
from ...support.arrays import Array
from ...support.lesion_note import ANY, LEAST_LUNG
from .films import TrainingFilms

_THRESHOLDS = np.arange(1, 20) / 20
_SHEET = 4, 6
"""The rows and columns of the contact sheet."""


class Localisation(NamedTuple):
    """How often the detector's peak lies in a lesion, on the films that have one kind of lesion."""

    kind: str
    images: int
    peak_in_lesion: float
    best_fixed_point: float
    """The same for the one point, relative to the box around the lungs, that lies in the most of these lesions."""


@dataclass(frozen=True)
class HeldOutMaps:
    """Each film's probabilities of a lesion of any kind, from the network that did not see it."""

    films: TrainingFilms
    probabilities: Array
    lungs: Array

    def localisation(self) -> list[Localisation]:
        """Return a row for each kind and, if there are several, one for them all."""
        films = self.films
        members = {kind: [at for at, own in enumerate(films.lesions) if kind in own] for kind in films.kinds}
        if len(members) > 1:
            members[ANY] = self._with_lesions
        hits = {at: films.targets(at)[0].flat[self._map(at).argmax()] for at in self._with_lesions}
        rows = []
        for kind, own in members.items():
            covering = sum(films.targets(at)[0].astype(int) for at in own)
            found = float(np.mean([hits[at] for at in own]))
            rows.append(Localisation(kind, len(own), found, float(np.max(covering)) / len(own)))
        return rows

    def threshold(self) -> float:
        """Return the probability at which the detected regions have the highest Dice coefficient with the marked."""
        overlaps, areas = np.zeros((2, len(_THRESHOLDS)))
        for at in range(len(self.films)):
            marked = self.films.targets(at)[0, ::4, ::4]
            detected = self._map(at)[::4, ::4] > _THRESHOLDS[:, None, None]
            overlaps += (detected & marked).sum(axis=(1, 2))
            areas += detected.sum(axis=(1, 2)) + marked.sum()
        return float(_THRESHOLDS[(overlaps / np.maximum(areas, 1)).argmax()])

    def sheet(self, seed: int) -> bytes:
        """Draw randomly chosen films with their maps and their marked lesions, as a PNG file."""
        rows, columns = _SHEET
        side = self.films.images.shape[-1]
        chosen = np.random.default_rng(seed).permutation(self._with_lesions)[: rows * columns]
        sheet = Image.new("RGB", (columns * side, -(-len(chosen) // columns) * side))
        for number, at in enumerate(chosen):
            tile = overlaid(self.films.images[at], self._map(at))
            draw_outline(tile, self.films.targets(at)[0], DRAWN)
            sheet.paste(Image.fromarray(tile), (number % columns * side, number // columns * side))
        data = io.BytesIO()
        sheet.save(data, "PNG")
        return data.getvalue()

    @property
    def _with_lesions(self) -> list[int]:
        return [at for at, own in enumerate(self.films.lesions) if own]

    def _map(self, film: int) -> Array:
        in_lungs = self.probabilities[film] * (self.lungs[film] >= LEAST_LUNG)
        return smooth_map(in_lungs, WHOLE, self.films.images.shape[-1])
