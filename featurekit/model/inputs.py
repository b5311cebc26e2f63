"""What `predict` was given, as a list of images, each with its mask where the model needs one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..datasets.folders import list_folder
from ..datasets.mask_files import list_radiographs, mask_files, match_masks
from ..features.extraction.direct import GivenMask
from ..images.decoding import decode, read_bytes
from ..images.listing import is_path, list_images
from ..images.mask_regions import values_text
from ..images.radiograph import as_pixels
from ..support.arrays import Array
from ..support.errors import ImageError, SpecError


@dataclass(frozen=True)
class InputImage:
    """One image to predict, with its mask and its table values."""

    id: str
    name: str
    """A relative path, which finds its mask and names its heat map."""
    image: Any
    mask: GivenMask | None = None
    vectors: Sequence[Array | ImageError] = ()
    """For each part of the model that takes table columns or imported features, its vector or why it has none."""
    as_is: bool = False
    """The image check is off for it."""

    def pixels(self) -> Array:
        return decode(read_bytes(self.image)).pixels if isinstance(self.image, Path) else as_pixels(self.image)


def gather(images: Any, masks: Any = None, skip: Sequence[Path] = (), mask_values: Any = None) -> list[InputImage]:
    """List the `images`, given as a folder, a file, an array or a list. `masks` is a folder, or has one for each."""
    mask_folder = Path(masks).expanduser() if is_path(masks) and Path(masks).expanduser().is_dir() else None
    skip = [*skip, mask_folder] if mask_folder else skip
    given = list_images(images)
    sources = []
    for number, item in enumerate(given):
        if not is_path(item):
            sources.append(InputImage(str(number), str(number), item))
        elif (path := Path(item).expanduser()).is_dir():
            names = list_radiographs(path, [other for other in skip if other.resolve() != path.resolve()])
            sources += [
                InputImage(name if len(given) == 1 else (path / name).as_posix(), name, path / name) for name in names
            ]
        else:
            sources.append(InputImage(path.as_posix(), path.name, path))
    if not sources:
        raise SpecError("no image was given; give a folder, files or arrays")
    if masks is None:
        return sources
    matched = _in_folder(sources, mask_folder) if mask_folder else list_images(masks)
    if len(matched) != len(sources):
        raise SpecError(
            f"the numbers of images ({len(sources)}) and masks ({len(matched)}) differ; give a folder of masks, or "
            "one mask for each image"
        )
    own = [None if mask is None else GivenMask(mask, values_text(mask_values)) for mask in matched]
    return [replace(source, mask=mask) for source, mask in zip(sources, own, strict=True)]


def _in_folder(sources: Sequence[InputImage], folder: Path) -> list[list[Path] | None]:
    """Return each image's mask files from a folder, or `None` where it has none."""
    images = {source.image.resolve() for source in sources if isinstance(source.image, Path)}
    listing = list_folder(folder)
    listing.warn_of_skipped(folder)
    candidates = [name for name in listing.images if (folder / name).resolve() not in images]
    names = [source.name for source in sources]
    matched = match_masks(names, candidates)
    repeated = {name for name, count in Counter(names).items() if count > 1}  # one mask cannot serve both
    return [mask_files(folder, matched[name]) if name in matched and name not in repeated else None for name in names]
