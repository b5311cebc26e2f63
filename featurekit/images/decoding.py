"""Decode an image file, whose format is known from its content, at full depth and the right way up."""

import io
import re
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile

from ..support.arrays import Array
from ..support.errors import ImageError
from ..support.hashing import bytes_key
from .detached import joined_with_data
from .radiograph import Decoded, as_pixels, bit_limits, check_header, described, read_frame, with_limits
from .transparency import has_alpha, upright_alpha_channel

DECODER_VERSION = 1
"""Part of every feature version and model file. Raise it only when the pixels of every image change."""
SIGNATURE_BYTES = 1024
"""Enough for the header of a NIfTI file, even a compressed one."""
FORMATS = "PNG, JPEG, TIFF, BMP, WebP, DICOM, NRRD, NIfTI or MetaImage"

_SIGNATURES = {
    "DICOM": rb".{128}DICM|[\x02\x08]\0.\0",  # old files begin with an element of group 2 or 8
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{13}\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "NRRD": rb"NRRD000\d",
    "MetaImage": rb"(?:\w+ *=[^\n]*\n)*?NDims *= *\d",
    "NIfTI": rb".{344}n\+1\0|.{4}n\+2\0",
}
_ITK_FORMATS = ("NRRD", "MetaImage", "NIfTI")
_GZIP = b"\x1f\x8b"
_ANY_SIGNATURE = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), sign) for name, sign in _SIGNATURES.items()), re.S
)
_HEADERS: dict[str, type[ImageFile]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}
_PNG_SIGNATURE_BYTES, _CHUNK_FRAMING_BYTES = 8, 12
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_EXIF_AS_TEXT = (b"Raw profile type exif", b"Raw profile type APP1")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_FATAL)  # a bad file is reported by name instead


def image_format(start: bytes) -> str | None:
    """Tell a file's format from its first `SIGNATURE_BYTES`."""
    if start.startswith(_GZIP):  # only NIfTI files are compressed as a whole
        with suppress(zlib.error):
            if re.match(_SIGNATURES["NIfTI"], zlib.decompressobj(31).decompress(start, SIGNATURE_BYTES), re.S):
                return "NIfTI"
    match = _ANY_SIGNATURE.match(start)
    return match.lastgroup if match else None


def has_no_picture(path: Path) -> bool:
    """Return True for a file that `decode` would refuse as `NOT_AN_IMAGE`. Only its header is read."""
    if image_format(read_start(path)) != "DICOM":
        return False
    from .dicom.decoder import is_document

    return is_document(path)


def decode(data: bytes) -> Decoded:
    """Decode a file's bytes to its pixels and header. An error does not name the file."""
    kind = image_format(data[:SIGNATURE_BYTES])
    if kind is None:
        if data.startswith(b"PK\x03\x04"):
            raise ImageError("it is a zip archive; unpack it, and give the files that it holds")
        problem = f"not a {FORMATS} image" if data else "empty"
        raise ImageError(f"it is {problem}; replace or remove it")
    try:
        if kind == "DICOM":
            from .dicom.decoder import decode_dicom

            return decode_dicom(data)
        if kind == "TIFF":
            from .tiff import decode_tiff

            return decode_tiff(data)
        if kind in _ITK_FORMATS:
            from .itk_formats import decode_itk

            return decode_itk(data, kind)
        if kind == "JPEG":
            return _decode_jpeg(data)
        return _decode_plain(_without_text(data) if kind == "PNG" else data, kind)
    except (ImageError, ImportError, MemoryError):
        raise
    except Exception:  # a decoder's own message may quote the header, and so the patient's name
        raise ImageError(f"it is a truncated, corrupt or unsupported {kind} file; replace or remove it") from None


def _decode_jpeg(data: bytes) -> Decoded:
    """Decode a JPEG file. One of more than 8 bits needs imagecodecs."""
    frame = read_frame(data)
    if frame.bits == 8:
        return _decode_plain(data, "JPEG")
    from imagecodecs import jpeg8_decode

    check_header(frame.width, frame.height, 1)
    pixels = with_limits(as_pixels(jpeg8_decode(data)), *bit_limits(frame.bits))
    return Decoded(pixels, {"format": "JPEG", "mode": f"{'L' if pixels.ndim == 2 else 'RGB'};{frame.bits}"})


def _decode_plain(data: bytes, kind: str) -> Decoded:
    """Decode a PNG, an 8-bit JPEG, a BMP or a WebP file.

    Pillow reads the header. OpenCV reads the pixels, since it keeps 16-bit colour and applies EXIF rotation.
    """
    header = _HEADERS[kind](io.BytesIO(data))
    check_header(header.width, header.height, getattr(header, "n_frames", 1))
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if decoded is None:
        raise EOFError  # OpenCV gives no reason; `decode` words the error for the user
    pixels = decoded if decoded.ndim == 2 else cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB, dst=decoded)
    if has_alpha(header):
        pixels = described(pixels, alpha=partial(_decode_alpha, data, kind))
    return Decoded(pixels, {"format": kind, "mode": header.mode})


def _decode_alpha(data: bytes, kind: str) -> Array:
    """Decode the alpha channel. This is a step of its own, because only masks need it."""
    try:
        return upright_alpha_channel(_HEADERS[kind](io.BytesIO(data)))
    except (OSError, SyntaxError, ValueError):
        raise ImageError(f"the alpha channel of this {kind} file is damaged; save the file again") from None


def _without_text(data: bytes) -> bytes:
    """Drop the chunks of a PNG that hold no part of the picture, since decoders refuse large or damaged ones."""
    view = memoryview(data)
    kept = []
    start = 0
    at = _PNG_SIGNATURE_BYTES
    while at + _CHUNK_FRAMING_BYTES <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND" and kind.isalpha():
        end = at + _CHUNK_FRAMING_BYTES + int.from_bytes(view[at : at + 4])
        if kind[:1].islower():  # an ancillary chunk
            is_text = kind in _TEXT_CHUNKS and not data.startswith(_EXIF_AS_TEXT, at + 8)
            if is_text or zlib.crc32(view[at + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
                kept.append(view[start:at])
                start = end
        at = end
    return b"".join([*kept, view[start:]]) if kept else data


def read_bytes(path: str | Path) -> bytes:
    """Return all the bytes of an image, which `decode` takes and its key is made from.

    For a `.mhd` or `.nhdr` header, they include those of its data file.
    """
    try:
        with io.FileIO(path) as file:  # a buffer would cost three more calls to the system
            return joined_with_data(file.readall(), path)
    except OSError as error:
        raise ImageError(f"it cannot be read ({error.strerror})") from error


def image_hash(path: Path) -> str:
    """Return the SHA-256 of an image's bytes. An error names the file."""
    try:
        return bytes_key(read_bytes(path))
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error


def read_start(path: Path) -> bytes:
    """Return the first `SIGNATURE_BYTES`, or nothing from a file that cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)
    return b""


def read_image(path: str | Path) -> Array:
    """Return the pixels of a file. An error names the file."""
    try:
        return decode(read_bytes(Path(path))).pixels
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
