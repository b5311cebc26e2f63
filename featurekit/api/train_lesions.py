"""`fk.train_lesions`: train a lesion detector, and score it on films that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..features.opening import PathLike, as_list
from ..features.spec import parse
from ..images.mask_regions import values_text
from ..support.arguments import checked
from ..support.display import printable, table
from ..support.errors import require
from ..support.runtime import Device, require_device
from ..support.writing import Writer
from ..training.design import require_extra
from ..training.lesions.films import AnnotationSource, read_films
from ..training.lesions.localisation import HeldOutMaps, Localisation

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class TrainedDetector:
    """A detector that `fk.train_lesions` trained, with its scores. Print it for a summary.

    Attributes
    ----------
    path : Path
        The ONNX file.
    sheet : Path
        A contact sheet of held-out images, with the detector's maps and the marked lesions.
    images : int
        The number of images that it learned from.
    without_lesions : int
        How many of them had no lesion.
    localisation : list of named tuples
        For each `kind`, its `images`, the proportion of them with the out-of-fold `peak_in_lesion`, and the same
        proportion for the `best_fixed_point`.
    threshold : float
        The probability above which explanations draw a box.
    """

    path: Path
    sheet: Path
    images: int
    without_lesions: int
    localisation: list[Localisation]
    threshold: float

    @property
    def spec(self) -> str:
        """The detector as an extractor, for `fk.extract` and `fk.bench`."""
        return f"lesions:path={self.path}"

    def to_dict(self) -> dict[str, Any]:
        """Return the spec, the files and the scores, as `train lesions --json` prints them."""
        return {"spec": self.spec, **vars(self), "localisation": [row._asdict() for row in self.localisation]}

    def __repr__(self) -> str:
        header = ["kind", "images", "peak in a lesion", "best fixed point"]
        rows = [[kind, images, f"{peak:.1%}", f"{fixed:.1%}"] for kind, images, peak, fixed in self.localisation]
        lines = [
            f"Trained on {self.images:,} images, of which {self.without_lesions:,} have no lesion. Results on "
            "held-out images:",
            table(header, rows),
            printable(f"{self.sheet} shows the maps of some held-out images, with your marks in green."),
            printable(f"Use the detector with -e {self.spec}"),
        ]
        return "\n".join(lines)


@checked
def train_lesions(
    boxes: PathLike | Sequence[PathLike] = (),
    output: PathLike = "lesions.onnx",
    *,
    masks: PathLike | Sequence[PathLike] = (),
    images: PathLike | Sequence[PathLike] = (),
    kind: str | Sequence[str] = (),
    normal: PathLike | Sequence[PathLike] = (),
    mask_values: Any = None,
    copies: int = 4,
    epochs: int = 6,
    overwrite: bool = False,
    seed: int = 0,
    device: Device = "auto",
    jobs: int | None = None,
    progress: bool = True,
) -> TrainedDetector:
    """Train a detector for `lesions:path=FILE` on boxes or masks. It needs the `train` extra.

    Only the images that the annotations name are used, with those in `normal`. An image that is named without a box,
    or has an empty mask, counts as having no lesion.

    Parameters
    ----------
    boxes : path or list of paths, default=()
        Each is a table, a COCO file, or a Pascal VOC file or a folder of them, with boxes in pixels.
    output : path, default="lesions.onnx"
        The detector's file. The contact sheet is written beside it, as a PNG file of the same name.
    masks : path or list of paths, default=()
        Folders of lesion masks, which are named like their images.
    images : path or list of paths, default=()
        The images' folder: one for all, or one for each of `boxes` and then of `masks`. By default, the folder that
        holds each of those.
    kind : str or list of str, default=()
        A name for the kind of lesion: one for all, or one for each of `boxes` and then of `masks`. By default, the
        names that the boxes have.
    normal : path or list of paths, default=()
        Folders of images that have no lesion.
    mask_values : str or list, optional
        The values of a mask that count as lesion.
    copies : int, default=4
        Also train on this many augmentations of each image.
    epochs : int, default=6
        The number of passes over the images and their augmentations.
    overwrite : bool, default=False
        Also replace files that featurekit did not write.
    seed : int, default=0
        Seed of every random choice.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where networks run.
    jobs : int, default=None
        Cores for reading the images and running the backbone; by default, all.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    TrainedDetector

    Raises
    ------
    SpecError
        If an argument is not allowed.
    FeaturekitError
        If torch is missing, an image cannot be read, a box lies outside its image or is in other units, or fewer than
        ten images have a lesion.

    Examples
    --------
    >>> fk.train_lesions("boxes.csv", "nodules.onnx").spec  # doctest: +SKIP
    'lesions:path=nodules.onnx'
    """
    sources = _sources(_paths(boxes), _paths(masks), _paths(images), as_list(kind), values_text(mask_values))
    require(copies >= 0, f"copies={copies} is not allowed; give 0 or more")
    require(epochs >= 1, f"epochs={epochs} is not allowed; give 1 or more")
    [path] = _paths(output)
    require(path.suffix.lower() == ".onnx", f"{path} would be written as ONNX; give it a name that ends in .onnx")
    sheet = path.with_suffix(".png")
    writers = {path: Writer("model", overwrite=overwrite), sheet: Writer("heat-map", overwrite=overwrite)}
    for file, writer in writers.items():
        writer.check(file)
    require_device(device)
    require_extra()
    backbone = parse("chest")
    films = read_films(sources, _paths(normal), backbone, seed, jobs, progress=progress)

    from ..training.lesions.fitting import DetectorDesign, fit_detector

    fitted = fit_detector(films, backbone, DetectorDesign(copies, epochs, seed, device, jobs, progress))
    maps = HeldOutMaps(films, fitted.held_out, fitted.lungs)
    threshold = maps.threshold()
    writers[path].write(path, fitted.file(films, backbone, threshold))
    writers[sheet].write(sheet, maps.sheet(seed))
    without_lesions = sum(not own for own in films.lesions)
    return TrainedDetector(path, sheet, len(films), without_lesions, maps.localisation(), threshold)


def _paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(path).expanduser() for path in as_list(given)]


def _sources(
    boxes: list[Path], masks: list[Path], images: list[Path], kinds: list[str], mask_values: str
) -> list[AnnotationSource]:
    """Pair each file of boxes and each folder of masks with its images and its kind."""
    paths = [*boxes, *masks]
    require(bool(paths), "there are no annotations to train on; give --boxes FILE or --masks FOLDER")
    folders = _for_each(images, len(paths), "--images") or [path.parent for path in paths]
    names = _for_each(kinds, len(paths), "--kind") or [""] * len(paths)
    values = [None] * len(boxes) + [mask_values] * len(masks)
    return list(map(AnnotationSource, paths, folders, names, values))


def _for_each(values: list[T], count: int, option: str) -> list[T]:
    require(
        len(values) in (0, 1, count),
        f"{option} is given {len(values)} times; give it once, or once for each --boxes and --masks",
    )
    return values * count if len(values) == 1 else values
