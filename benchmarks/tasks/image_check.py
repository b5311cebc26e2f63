"""What the image check makes of real collections."""

from pathlib import Path

from featurekit.datasets.duplicates.search import SIDE
from featurekit.images.correction import CORRECTIONS
from featurekit.images.decoding import read_image
from featurekit.images.image_check import name_picture
from featurekit.images.prepare import prepare

from . import processor_time

_HELD_OUT = 0.15
"""As in scripts/train_image_check.py."""


def _named(paths):
    thumbnails = [prepare(read_image(path), SIDE) for path in paths]
    name_picture(thumbnails[0])  # loads the network
    seconds, pictures = processor_time(list, map(name_picture, thumbnails))
    return thumbnails, pictures, seconds / len(paths)


def _files(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.suffix in (".png", ".jpg", ".jpeg"))


def frontal(folder):
    """Each film is taken as it is, and in the seven other poses. A pose counts if its correction undoes it."""
    paths = _files(folder)
    thumbnails, pictures, seconds = _named(paths)
    restored = 0
    for thumbnail, picture in zip(thumbnails, pictures, strict=True):
        upright = picture.correction.apply(thumbnail)
        for posed in (pose.apply(upright) for pose in CORRECTIONS[1:]):
            restored += (name_picture(posed).correction.apply(posed) == upright).all()
    pairs = list(zip(paths, pictures, strict=True))
    refused = [path.name for path, picture in pairs if picture.excluded]
    altered = [path.name for path, picture in pairs if picture.correction]
    note = (
        f"{len(paths):,} films: {len(refused)} refused {refused}, {len(altered)} altered {altered}, "
        f"{sum(bool(picture.doubt) for picture in pictures)} kept with a doubt; "
        f"{restored:,} of {7 * len(paths):,} rotated or inverted copies corrected"
    )
    return {"seconds": seconds, "note": note}


def not_frontal(folder):
    paths = _files(folder)
    _, pictures, seconds = _named(paths[round(len(paths) * (1 - _HELD_OUT)) :])
    refused = sum(picture.excluded for picture in pictures)
    return {"seconds": seconds, "note": f"{refused} of {len(pictures)} held-out pictures refused"}
