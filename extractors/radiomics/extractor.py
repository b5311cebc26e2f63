"""The `radiomics` extractor: its keys, and which features it takes of which images and regions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Literal

import numpy as np

from featurekit.migrations import radiomics_revision1
from featurekit.plugin import Array, Extractor, ImageError, Levels, Mask, Resizing, Vector, added_key, require

from ..texture.cooccurrence import DIRECTIONS
from . import intensity, textures
from .filters import BANDS, laplacian_of_gaussian, wavelet_bands
from .region import MAX_BINS, Binning, Region, Sample
from .shape import SHAPE, shape
from .sides import SIDES, split_lungs

TAGS = {
    "shape": SHAPE,
    "stat": intensity.STATISTICS,
    "ih": intensity.HISTOGRAM,
    "cm": textures.COOCCURRENCE,
    "rlm": textures.RUN_LENGTH,
    "szm": textures.SIZE_ZONE,
    "dzm": textures.DISTANCE_ZONE,
    "ngt": textures.TONE_DIFFERENCE,
    "ngl": textures.DEPENDENCE,
}
"""Each family, and its features."""
_RESAMPLING_NOTE = (
    "they were measured on isotropic pixels, and any resampling used area averaging to reduce the image and linear "
    "interpolation to enlarge it"
)
_SHAPE_NOTE = "shape, which IBSI defines only in three dimensions, was that of the region's outline and axes"
_UNIT_NOTES = {
    "auto": "in millimetres if the files gave a usable pixel spacing, and otherwise in pixels",
    "mm": "in millimetres",
    "pixels": "in pixels",
}
_LEAST_SIGMA, _MOST_SIGMA = 0.5, 32
_RESIZING_ERROR, _STRETCHING_ERROR, _FILTERING_ERROR = 4e-6, 2.5e-7, 1e-12
"""As shares of the greatest level. One step of 16 bits is above them all."""


def _items(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _is_sigma(text: str) -> bool:
    try:
        return _LEAST_SIGMA <= float(text) <= _MOST_SIGMA
    except ValueError:
        return False


@dataclass(frozen=True)
class Radiomics(Extractor):
    """IBSI's intensity and texture features in two dimensions, and the region's shape.

    Zwanenburg et al., Radiology 295, 2020.
    """

    name = "radiomics"
    version = 1
    native = True
    libraries = ("numba", "pywavelets", "scikit-image", "scipy")

    size: int = 512
    """The pixels along the longer side."""
    bins: int = 32
    bin_width: float | None = None
    """In grey levels. It takes the place of `bins`."""
    families: str = "all"
    """Some of `TAGS`, with commas between."""
    directions: Literal["merged", "averaged"] = "merged"
    wavelet: str | None = None
    log: str | None = None
    """The sigma of each Laplacian of Gaussian, in pixels, with commas between."""
    per_lung: bool = False
    units: Literal["auto", "mm", "pixels"] = added_key("auto")
    """The unit of `shape`. `auto` takes millimetres if the file gives a plausible spacing, and otherwise pixels."""
    revision: int = added_key(2, before=1)
    """1 gives the features that earlier models need. See `migrations.radiomics_revision1`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.revision in (1, 2), f"revision={self.revision} is not allowed; use 1 or 2")
        require(2 <= self.bins <= MAX_BINS, f"bins={self.bins} is not allowed; use 2 to {MAX_BINS}")
        if self.bin_width is not None:
            require(self.bin_width > 0, f"bin_width={self.bin_width:g} is not allowed; use a number above 0")
            require(
                self.contrast == "none" or self.bin_width > 255 / MAX_BINS,
                f"bin_width={self.bin_width:g} cuts the stretched levels, 0 to 255, into over {MAX_BINS} bins; "
                f"use a bin_width above {255 / MAX_BINS:.3g}",
            )
            require(self.bins == Radiomics.bins, "bins and bin_width both set the bins; leave one out")
        require(
            not self.per_lung or self.region == "inside",
            "per_lung=true measures the inside of each lung; leave region out",
        )
        # One spelling for each choice, so that it has one version.
        for key, value in (("families", self._families()), ("wavelet", self._wavelet()), ("log", self._log())):
            object.__setattr__(self, key, value)

    def _families(self) -> str:
        chosen = set(_items(self.families))
        require(
            bool(chosen) and chosen <= {"all", *TAGS},
            f"families={self.families} is not allowed; choose from {', '.join(TAGS)}, as in families=stat,cm",
        )
        return "all" if "all" in chosen or chosen == set(TAGS) else ",".join(name for name in TAGS if name in chosen)

    def _wavelet(self) -> str | None:
        if self.wavelet is None:
            return None
        import pywt

        require(
            self.wavelet.lower() in pywt.wavelist(kind="discrete"),
            f"wavelet={self.wavelet} is not allowed; name a discrete wavelet of PyWavelets, such as coif1 or haar",
        )
        return self.wavelet.lower()

    def _log(self) -> str | None:
        if self.log is None:
            return None
        sigmas = _items(self.log)
        require(
            bool(sigmas) and all(map(_is_sigma, sigmas)),
            f"log={self.log} is not allowed; give each sigma in pixels, from {_LEAST_SIGMA} to {_MOST_SIGMA}, "
            "as in log=1,3",
        )
        return ",".join(sorted({f"{float(sigma):g}" for sigma in sigmas}, key=float))

    def mask_name(self) -> str | None:
        return self.mask or ("lungs" if self.per_lung else None)

    def resizing(self) -> Resizing:
        return radiomics_revision1.RESIZING if self.revision == 1 else "isotropic"

    def units_of(self, image: Levels) -> Literal["mm", "pixels"] | None:
        if self.units != "auto" or "shape" not in self._chosen:
            return None
        return "mm" if image.spacing else "pixels"

    def _spacing(self, image: Levels) -> tuple[float, float]:
        """Return the height and width of a pixel, in the unit of `shape`."""
        if self.units == "mm" and image.spacing is None:
            raise ImageError(
                "its file gives no plausible pixel spacing, which units=mm needs; "
                "use the original DICOM file, or features with units=pixels"
            )
        return (1, 1) if self.units == "pixels" or image.spacing is None else image.spacing

    @property
    def _chosen(self) -> list[str]:
        return list(TAGS) if self.families == "all" else _items(self.families)

    def _images(self, pixels: Array) -> Iterator[Array]:
        """Yield the image, and then each filtered one. They are made in turn, so that few are in memory at once."""
        yield pixels
        if self.wavelet:
            yield from wavelet_bands(pixels.astype(np.float64), self.wavelet)
        laplacian = radiomics_revision1.laplacian_of_gaussian if self.revision == 1 else laplacian_of_gaussian
        for sigma in _items(self.log or ""):
            yield laplacian(pixels.astype(np.float64), float(sigma))

    def _measures(self) -> list[Callable[[Sample], Sequence[float] | Array]]:
        """Return the function of each chosen family, other than shape."""
        offsets = list(DIRECTIONS.values())
        directions = [offsets] if self.directions == "merged" else [[offset] for offset in offsets]
        measures: dict[str, Callable[[Sample], Sequence[float] | Array]] = {
            "stat": intensity.statistics,
            "ih": intensity.histogram,
            "cm": partial(textures.pairs, directions=directions),
            "rlm": partial(textures.runs, directions=directions),
            "szm": textures.size_zones,
            "dzm": textures.distance_zones,
            "ngt": textures.tone_differences,
            "ngl": textures.dependence,
        }
        return [measures[name] for name in self._chosen if name != "shape"]

    def __call__(self, image: Levels, mask: Mask | None) -> Vector:
        pixels = image.pixels
        if mask is None:
            mask = np.ones(pixels.shape, bool)
        if pixels.ndim != 2 or mask.dtype != np.bool_ or mask.shape != pixels.shape:
            raise ImageError(f"it is {pixels.shape} and its mask {mask.dtype} {mask.shape}; give 2-D pixels and bools")
        masks = split_lungs(mask) if self.per_lung else (mask,)
        return np.concatenate([self._block(image, part) for part in masks])

    def _block(self, image: Levels, mask: Mask) -> Vector:
        if not mask.any():
            return np.zeros(len(self._block_columns()))
        region = Region(mask)
        measures = self._measures()
        rows: list[Sequence[float] | Array] = []
        if "shape" in self._chosen:
            rows.append(shape(region.framed, self._spacing(image)))
        magnitude = float(np.abs(image.pixels[mask]).max())
        ripple = magnitude * (_RESIZING_ERROR if self.size else _FILTERING_ERROR)
        slack = magnitude * _STRETCHING_ERROR if self.contrast == "minmax" else 0
        binning = Binning(self.bins, self.bin_width, ripple, slack)
        for filtered in self._images(image.pixels) if measures else ():
            sample = Sample(filtered, region, binning)
            rows += [measure(sample) for measure in measures]
        return np.concatenate(rows, dtype=float)

    def _block_columns(self) -> list[str]:
        bands = [f"wavelet_{band}_" for band in BANDS if self.wavelet]
        filters = ["", *bands, *(f"log{sigma}_" for sigma in _items(self.log or ""))]
        pairs = [(prefix, name) for prefix, name in product(filters, self._chosen) if not prefix or name != "shape"]
        return [f"{prefix}{name}_{tag}" for prefix, name in pairs for tag in TAGS[name]]

    def columns(self) -> list[str]:
        block = self._block_columns()
        return [f"{side}_{column}" for side, column in product(SIDES, block)] if self.per_lung else block

    def description(self) -> str:
        chosen = set(self._chosen)
        clauses = [
            f"{len(self.columns())} two-dimensional radiomic features after IBSI (Zwanenburg et al., 2020)",
            f"of the families {', '.join(self._chosen)}",
        ]
        if chosen - {"shape", "stat"}:
            bins = f"{self.bins} bins" if self.bin_width is None else f"bins {self.bin_width:g} grey levels wide"
            clauses.append(f"with {bins} from the region's least value")
        if chosen & {"cm", "rlm"}:
            clauses.append(f"with the four directions {self.directions}")
        if self.wavelet and chosen != {"shape"}:
            clauses.append(f"also of the four undecimated {self.wavelet} wavelet bands")
        if self.log and chosen != {"shape"}:
            clauses.append(f"also after Laplacians of Gaussians (sigma {', '.join(_items(self.log))} px)")
        if self.per_lung:
            clauses.append("for each lung")
        statements = [", ".join(clauses), radiomics_revision1.NOTE if self.revision == 1 else _RESAMPLING_NOTE]
        if "shape" in chosen:
            statements.append(f"{_SHAPE_NOTE}, {_UNIT_NOTES[self.units]}")
        return "; ".join(statements)
