"""Decode an image file, told by its content, at full depth and the right way up."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile

from ..errors import ImageError
from ..plugin import Array
from .depth import bit_limits, stated_limits, with_limits
from .jpeg import whole_frame
from .png import without_notes

DECODER_VERSION = 1
"""Part of every feature version and model file. Raise it only when every image's pixels change; else see `keys`."""
NOT_AN_IMAGE = "not an image"
"""The reason for a sound file that holds no picture. It is left out, and is no failure."""
MAX_PIXELS = 100_000_000
SIGNATURE_BYTES = 132

_SIGNATURES = {
    "DICOM": rb"(?s).{128}DICM|[\x02\x08]\0.\0",  # old files begin with an element of group 2 or 8
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"(?s)BM.{13}\0\0\0",
    "WEBP": rb"(?s)RIFF....WEBP",
}
_HEADERS: dict[str, type[ImageFile]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_FATAL)  # a bad file is reported by name instead


@dataclass(frozen=True)
class Decoded:
    pixels: Array
    """`(height, width)` grey or `(height, width, 3)` RGB; 8-bit, 16-bit or float32. Bone is bright."""
    facts: dict[str, str]
    """What the header says: `format`, `mode` and, for DICOM, all of `dicom_facts.header_facts`."""
    revised: bool = False
    """featurekit 0.2.0 read other pixels from this file, so what it stored for the file's hash is stale."""


def image_format(start: bytes) -> str | None:
    """Tell a file's format from its first `SIGNATURE_BYTES`."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def has_no_picture(path: Path) -> bool:
    """True for a file that `decode` would refuse as `NOT_AN_IMAGE`. Only its header is read."""
    if image_format(read_start(path)) != "DICOM":
        return False
    from .dicom import is_document

    return is_document(path)


def check_header(width: int, height: int, frames: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"it is {width}×{height}, past the limit of {MAX_PIXELS:,} pixels; shrink it")
    if frames > 1:
        raise ImageError(f"it is a multi-frame file ({frames} frames); save one radiograph per file")


def decode(data: bytes) -> Decoded:
    kind = image_format(data[:SIGNATURE_BYTES])
    if kind is None:
        problem = "not a PNG, JPEG, TIFF, BMP, WebP or DICOM image" if data else "empty"
        raise ImageError(f"it is {problem}; replace or remove it")
    try:
        if kind == "DICOM":
            from .dicom import decode_dicom

            return decode_dicom(data)
        if kind == "TIFF":
            from .tiff import decode_tiff

            return decode_tiff(data)
        if kind == "JPEG":
            return _decode_jpeg(data)
        return _decode_plain(without_notes(data) if kind == "PNG" else data, kind)
    except (ImageError, ImportError, MemoryError):
        raise
    except Exception:  # a decoder's own message may quote the header, and so the patient's name
        raise ImageError(f"it is a truncated, corrupt or unsupported {kind} file; replace or remove it") from None


def _decode_jpeg(data: bytes) -> Decoded:
    frame = whole_frame(data)
    if frame.bits == 8:
        return _decode_plain(data, "JPEG")
    from imagecodecs import jpeg8_decode

    check_header(frame.width, frame.height, 1)
    pixels = with_limits(as_pixels(jpeg8_decode(data)), *bit_limits(frame.bits))
    return Decoded(pixels, {"format": "JPEG", "mode": f"{'L' if pixels.ndim == 2 else 'RGB'};{frame.bits}"})


def _decode_plain(data: bytes, kind: str) -> Decoded:
    """Pillow reads the header. OpenCV reads the pixels, since it keeps 16-bit colour and applies EXIF rotation."""
    header = _HEADERS[kind](io.BytesIO(data))
    check_header(header.width, header.height, getattr(header, "n_frames", 1))
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if decoded is None:
        raise EOFError
    pixels = decoded if decoded.ndim == 2 else cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB, dst=decoded)
    return Decoded(pixels, {"format": kind, "mode": header.mode})


def as_pixels(array: Any) -> Array:
    """Bring any image array to one of the forms of `Decoded.pixels`. An alpha channel is dropped."""
    if getattr(array, "mode", None) in ("P", "PA", "CMYK"):  # a Pillow image whose numbers are not levels
        array = array.convert("RGB")
    pixels = np.asanyarray(array)
    limits, pixels = stated_limits(pixels), np.asarray(pixels)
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
    pixels = np.ascontiguousarray(pixels)
    return with_limits(pixels, *limits) if limits and limits != stated_limits(pixels) else pixels


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"it cannot be read ({error.strerror})") from error


def read_start(path: Path) -> bytes:
    """The first `SIGNATURE_BYTES`, or nothing from a file that cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)
    return b""


def read_image(path: str | Path) -> Array:
    """The pixels of a file. An error names the file."""
    try:
        return decode(read_bytes(Path(path))).pixels
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
