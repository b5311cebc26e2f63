"""Write a mask file for each image of a folder, and a contact sheet to check them by eye."""

import io
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from ..datasets.folders import split_suffix
from ..datasets.mask_files import list_radiographs
from ..images.decoding import decode, read_bytes
from ..images.prepare import prepare, resize_mask
from ..plugin import Segmenter
from ..support.arguments import checked
from ..support.arrays import Array, Image, Mask
from ..support.display import printable
from ..support.errors import FeaturekitError, ImageError
from ..support.parallel import progress_bar, run_tasks
from ..support.writing import ForeignFileError, Writer
from . import registry
from .opening import PathLike

SHEET = "contact-sheet.jpg"
_SAME_STEM = "another image has the same name apart from its extension; rename one of them"
_TILES = 60
_ACROSS, _TILE = 10, 192
_GREEN, _RED = (40, 230, 120), (255, 70, 60)


@dataclass
class Segmentation:
    """What `segment` wrote, and which images should be checked."""

    written: int = 0
    doubtful: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    sheet: str | None = None


class _Outcome(NamedTuple):
    tile: Array | None
    remark: str | None
    """A doubt about the mask or, where there is no tile, the reason for the failure."""


@checked
def segment(
    folder: PathLike,
    output: PathLike,
    *,
    model: PathLike = "lungs",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> Segmentation:
    """Write a lung mask for each image of a folder, and a contact sheet with the doubtful masks first.

    Parameters
    ----------
    folder : str or path
        The images.
    output : str or path
        Folder for the masks. Each is a PNG with the size and the name of its image.
    model : str or path, default="lungs"
        `lungs`, `lung-fields` or the path of a trained segmenter.
    overwrite : bool, default=False
        Also replace files that featurekit did not write.
    jobs : int, default=None
        Cores to use; by default, all.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    Segmentation
        `written` counts the masks, `doubtful` and `failed` give a reason for each such image, and `sheet` is the
        path of the contact sheet.

    Raises
    ------
    FeaturekitError
        If `model` is unknown, `folder` has no images, or `output` is `folder` itself.

    Examples
    --------
    >>> fk.segment("new", "new-masks").written
    1
    """
    folder, output = Path(folder), Path(output)
    segmenter = registry.segmenter(str(model))
    writer = Writer("mask", overwrite=overwrite)
    if output.resolve() == folder.resolve():
        raise FeaturekitError(f"masks in {output} would replace the images; choose another output folder")
    writer.check(output / SHEET)
    ids = list_radiographs(folder, skip=[output])
    stems = Counter(split_suffix(image)[0] for image in ids)
    result = Segmentation(failed={image: _SAME_STEM for image in ids if stems[split_suffix(image)[0]] > 1})
    ids = [image for image in ids if image not in result.failed]

    sampled = {ids[row] for row in np.linspace(0, len(ids) - 1, min(_TILES, len(ids))).astype(int)}
    doubted: list[tuple[str, Array]] = []
    plain = []
    outcomes = run_tasks(partial(_segment_file, segmenter, folder, output, writer), ids, jobs)
    with progress_bar("segmenting", len(ids), "image", show=progress, over=outcomes) as bar:
        for image, (tile, remark) in zip(ids, bar, strict=True):
            if tile is None:
                result.failed[image] = str(remark)
                continue
            result.written += 1
            if remark:
                result.doubtful[image] = remark
                if len(doubted) < _TILES:
                    doubted.append((image, tile))
            elif image in sampled:
                plain.append((image, tile))
    if result.written:
        writer.write(output / SHEET, contact_sheet((doubted + plain)[:_TILES]))
        result.sheet = str(output / SHEET)
    return result


def _segment_file(segmenter: Segmenter, folder: Path, output: Path, writer: Writer, image: str) -> _Outcome:
    try:
        pixels = decode(read_bytes(folder / image)).pixels
        prepared = prepare(pixels, segmenter.size)
        mask = segmenter(prepared)
        data = cv2.imencode(".png", resize_mask(mask, pixels.shape).view(np.uint8) * np.uint8(255))[1].tobytes()
        writer.write(output / f"{split_suffix(image)[0]}.png", data)
    except (ImageError, ForeignFileError) as error:
        return _Outcome(None, str(error))
    doubt = segmenter.doubt(mask)
    return _Outcome(outlined(prepared, mask, doubtful=bool(doubt)), doubt)


def outlined(image: Image, mask: Mask, *, doubtful: bool) -> Array:
    """Return a small image with its mask's outline, in red if the mask is doubtful."""
    tile = prepare(image, _TILE, colour=True)
    outlines = cv2.findContours(resize_mask(mask, tile.shape).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(tile, outlines, -1, _RED if doubtful else _GREEN, 1, cv2.LINE_AA)


def contact_sheet(tiles: list[tuple[str, Array]]) -> bytes:
    """Return a JPEG of named tiles from `outlined`."""
    across = min(_ACROSS, len(tiles))
    height = _TILE + 14
    sheet = Pillow.new("RGB", (across * _TILE, -(-len(tiles) // across) * height))
    for number, (name, tile) in enumerate(tiles):
        left, top = number % across * _TILE, number // across * height
        sheet.paste(Pillow.fromarray(tile), (left, top))
        ImageDraw.Draw(sheet).text((left + 2, top + _TILE), printable(name)[-32:], "white")
    picture = io.BytesIO()
    sheet.save(picture, "JPEG", quality=90, subsampling=0)
    return picture.getvalue()
