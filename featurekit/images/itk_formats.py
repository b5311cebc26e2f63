"""Decode the formats of ITK and 3D Slicer through SimpleITK: NRRD, NIfTI and MetaImage."""

import gzip
import io
import math
import re
import threading
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import SimpleITK

from ..support.arrays import Array
from ..support.errors import ImageError
from .detached import separated
from .radiograph import MAX_PIXELS, Decoded, Spacing, VolumeError, as_pixels, check_header, described
from .spacing import checked_scale

_READERS = {"NRRD": ("NrrdImageIO", ".nrrd"), "NIfTI": ("NiftiImageIO", ".nii"), "MetaImage": ("MetaImageIO", ".mha")}
_DATA_NAME = "pixels.raw"
_MOST_BYTES = 4 * MAX_PIXELS
_COMPRESSED_HEADER = re.compile(rb"(?:[^\n\0]*\n){0,50}?CompressedData *= *[Tt1].*?ElementDataFile[^\n]*\n", re.S)
_SCREEN_AXES = np.array([[[0, 1, 0], [0, 0, -1]], [[1, 0, 0], [0, 0, -1]], [[1, 0, 0], [0, 1, 0]]])
"""Rightwards and downwards on a viewer's screen, in ITK's LPS space, for a sagittal, a coronal and an axial plane."""
_MOST_LABEL = 7
"""The highest label of a mask whose type does not matter. `mask_regions.thresholded` knows labels by being integers."""
_READING = threading.Lock()
"""ITK's readers for these formats keep global state."""

SimpleITK.ProcessObject.GlobalWarningDisplayOff()  # type: ignore[no-untyped-call]


def decode_itk(data: bytes, kind: str) -> Decoded:
    """Decode a two-dimensional image, or a volume of one slice, and turn it as its axis directions say."""
    image = _read(data, kind)
    first, second = _plane(image.GetSize())
    channels = image.GetNumberOfComponentsPerPixel()
    samples = SimpleITK.GetArrayFromImage(image).reshape(image.GetSize()[second], image.GetSize()[first], channels)
    spacing: Spacing = image.GetSpacing()[second], image.GetSpacing()[first]
    mode = f"{'RGB' if channels >= 3 else 'L'};{samples.dtype}"

    on_screen = _on_screen(np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, [first, second]])
    if abs(on_screen[0, 1] * on_screen[1, 0]) > abs(on_screen[0, 0] * on_screen[1, 1]):
        samples, spacing, on_screen = samples.swapaxes(0, 1), (spacing[1], spacing[0]), on_screen[:, ::-1]
    samples = samples[:: -1 if on_screen[1, 1] < 0 else 1, :: -1 if on_screen[0, 0] < 0 else 1]

    if samples.min() >= 0 and samples.max() <= _MOST_LABEL and not (samples % 1).any():
        samples = samples.astype(np.uint8)
    pixels = as_pixels(samples)
    if spacing != (1, 1):  # ITK writes 1 where it knows no spacing
        pixels = described(pixels, spacing=spacing, scale=checked_scale(pixels.shape, spacing))
    return Decoded(pixels, {"format": kind, "mode": mode})


def _read(data: bytes, kind: str) -> Any:
    """Read an image from a private copy of its bytes, because ITK reads only files."""
    reader_name, suffix = _READERS[kind]
    content, detached = (_unzipped(data), None) if kind == "NIfTI" else separated(data, _DATA_NAME)
    with TemporaryDirectory() as folder:
        path = Path(folder, f"image{suffix}")
        try:
            path.write_bytes(content)
            if detached is not None:
                Path(folder, _DATA_NAME).write_bytes(detached)
        except OSError as error:
            raise ImageError(
                f"it cannot be copied to {Path(folder).parent} ({error.strerror}); free some disk space"
            ) from error
        with _READING:
            reader: Any = SimpleITK.ImageFileReader()  # type: ignore[no-untyped-call]
            reader.SetImageIO(reader_name)
            reader.SetFileName(str(path))
            reader.ReadImageInformation()
            _check(reader)
            if not _is_whole(kind, reader, content, detached):
                raise EOFError  # `decode` words the error for the user
            return reader.Execute()


def _unzipped(data: bytes) -> bytes:
    """Return a `.nii.gz` file's content. That of a large volume is cut off, since its header alone refuses it."""
    return gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MOST_BYTES) if data.startswith(b"\x1f\x8b") else data


def _is_whole(kind: str, header: Any, content: bytes, detached: bytes | None) -> bool:
    """Return False for a truncated NIfTI file or a damaged compressed MetaImage, whose pixels ITK would make up."""
    if kind == "NIfTI":
        pixel_bytes = math.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) // 8
        return bool(float(header.GetMetaData("vox_offset")) + pixel_bytes <= len(content))
    compressed = _COMPRESSED_HEADER.match(content) if kind == "MetaImage" else None
    if compressed:
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # a zlib or a gzip stream
        stream.decompress(detached or content[compressed.end() :], _MOST_BYTES)
        return stream.eof
    return True


def _check(header: Any) -> None:
    """Refuse, before its pixels are read, a file that is not one whole picture."""
    size = header.GetSize()
    first, second = _plane(size)
    check_header(size[first], size[second], 1)
    notes = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys() if key.startswith("Segment")}
    channels = header.GetNumberOfComponents()
    if notes and channels > 1:
        raise VolumeError(f"it has {channels} layers of overlapping segments; export those that count as a label map")
    if channels not in (1, 3, 4):
        raise VolumeError(f"it has {channels} values for each pixel; save one grey or RGB image per file")
    if set(notes.get("Segmentation_ReferenceImageExtentOffset", "").split()) - {"0"}:
        raise VolumeError("it is a segmentation that was cropped to its extent; export it as a label map of the image")


def _plane(size: tuple[int, ...]) -> tuple[int, int]:
    """Return the two axes along which a picture extends."""
    axes = [axis for axis, length in enumerate(size) if length > 1]
    if len(axes) > 2:
        shape = "×".join(map(str, size))
        raise VolumeError(f"it is a volume of {shape} voxels; save one two-dimensional image per file")
    return (axes[0], axes[1]) if len(axes) == 2 else (0, 1)


def _on_screen(directions: Array) -> Array:
    """Project the directions of two axes, which are the columns, onto the screen that faces them best."""
    if len(directions) == 2:
        return directions
    return np.asarray(_SCREEN_AXES[np.abs(np.cross(*directions.T)).argmax()] @ directions)
