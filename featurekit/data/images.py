"""Decode an image file, told by its content, at full depth and the right way up."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile

from ..errors import ImageError
from ..plugin import Array

DECODER_VERSION = 1
"""Part of every feature version. Raise it when this module, `dicom` or `prepare` changes any pixel."""
MAX_PIXELS = 100_000_000
SIGNATURE_BYTES = 132

_HEADERS: dict[type[ImageFile], tuple[bytes, ...]] = {
    PngImagePlugin.PngImageFile: (b"\x89PNG",),
    JpegImagePlugin.JpegImageFile: (b"\xff\xd8\xff",),
    TiffImagePlugin.TiffImageFile: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
}


@dataclass(frozen=True)
class Decoded:
    pixels: Array
    """`(height, width)` grey or `(height, width, 3)` RGB; 8-bit, 16-bit or float32. Bone is bright."""
    facts: dict[str, str]
    """What the header says: `format`, `mode` and, for DICOM, `patient`, `view` and `institution`."""


def _header_class(start: bytes) -> type[ImageFile] | None:
    if start[:4] == b"RIFF" and start[8:12] == b"WEBP":
        return WebPImagePlugin.WebPImageFile
    if start[:2] == b"BM" and start[15:18] == b"\0\0\0":
        return BmpImagePlugin.BmpImageFile
    return next((cls for cls, signatures in _HEADERS.items() if start.startswith(signatures)), None)


def _is_dicom(start: bytes) -> bool:
    """Old files have no preamble, and begin with an element of group 2 or 8."""
    return start[128:132] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")


def looks_like_image(start: bytes) -> bool:
    """Judge a file by its first `SIGNATURE_BYTES`."""
    return _is_dicom(start) or _header_class(start) is not None


def check_header(width: int, height: int, frames: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"it is {width}×{height}, past the limit of {MAX_PIXELS:,} pixels; shrink it")
    if frames > 1:
        raise ImageError(f"it is a multi-frame file ({frames} frames); save one radiograph per file")


def decode(data: bytes) -> Decoded:
    header_class = _header_class(data)
    if data[128:132] == b"DICM" or (header_class is None and _is_dicom(data)):
        from .dicom import decode_dicom

        return decode_dicom(data)
    if header_class is None:
        problem = "not a PNG, JPEG, TIFF, BMP, WebP or DICOM image" if data else "empty"
        raise ImageError(f"it is {problem}; replace or remove it")
    corrupt = ImageError("it is truncated or corrupt; replace or remove it")
    try:
        header: Any = header_class(io.BytesIO(data))
        frames = getattr(header, "n_frames", 1)
    except Exception as error:
        raise corrupt from error
    check_header(header.width, header.height, frames)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error as error:
        raise corrupt from error
    if pixels is None:
        raise corrupt
    pixels = as_pixels(pixels)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return Decoded(pixels, {"format": header.format, "mode": header.mode})


def as_pixels(array: Any) -> Array:
    """Bring any image array to one of the forms of `Decoded.pixels`. An alpha channel is dropped."""
    if getattr(array, "mode", None) in ("P", "PA", "CMYK"):  # a Pillow image whose numbers are not levels
        array = array.convert("RGB")
    pixels = np.asarray(array)
    if pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    elif pixels.ndim != 2:
        raise ImageError(f"an array of shape {pixels.shape} is no image; give (height, width) or RGB")
    if not pixels.size or pixels.dtype.kind not in "buif":
        raise ImageError(f"an array of {pixels.size} {pixels.dtype} values is no image; give numbers")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise ImageError("it holds NaN or infinite pixels; replace them")
    return np.ascontiguousarray(pixels)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"it cannot be read ({error.strerror})") from error


def read_image(path: str | Path) -> Array:
    """The pixels of a file. An error names the file."""
    try:
        return decode(read_bytes(Path(path))).pixels
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
