"""Decode DICOM to the picture that a viewer shows: rescaled, windowed, inverted once, and with its shutters applied."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut

from ...support.arrays import Array, Mask
from ...support.errors import ImageError
from ..indexed import Indexed
from ..radiograph import NOT_AN_IMAGE, Decoded, as_pixels, bit_limits, check_header, described, limits_of, with_limits
from .codecs import decoder_for
from .grey_levels import VoiChoice, choose_voi, modality
from .header import header_facts, number, spacing
from .hidden_pixels import padding, paint_over, shutter_brightness, shuttered, visible_index
from .scale import read_scale

_SAMPLE_SIDE = 128
_LARGE_BYTES = 1 << 20
"""A longer element is read only when it is used."""


class Rendering(NamedTuple):
    """How stored values were turned into the picture."""

    painted: bool
    """Whether painting over the padding and the shutters changed any pixel."""
    stored_levels: Array | None = None
    """The sorted levels that the grey-level steps were run on, or `None` for a colour picture."""
    voi: VoiChoice = VoiChoice(None, 0)


@dataclass(frozen=True)
class DecodedDicom(Decoded):
    """The pixels and facts of a DICOM file, with the steps that gave them."""

    file: Any = field(repr=False)
    """The pydicom dataset. It names the patient, so it is never shown or stored."""
    shift: int
    """How far the stored bits lay above bit 0 of each word."""
    rendering: Rendering


def decode_dicom(data: bytes) -> DecodedDicom:
    """Decode the bytes of a single-frame DICOM file."""
    file = _read(io.BytesIO(data), defer_size=_LARGE_BYTES)
    if "PixelData" not in file:
        if _is_document(file):
            raise ImageError(NOT_AN_IMAGE)
        raise ImageError("it is a DICOM image with no pixels, or is truncated; replace or remove it")
    check_header(file.Columns, file.Rows, int(file.get("NumberOfFrames") or 1))
    syntax = file.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    words = _words(file, data, syntax)
    shift = _shift(file, words)
    stored = _stored(file, words, shift, syntax)
    is_colour = stored.ndim == 3 or file.PhotometricInterpretation == "PALETTE COLOR"
    pixels, rendering = _colour(file, stored) if is_colour else _grey(file, stored, padding(file, words, stored))
    facts = header_facts(file)
    pixels = described(pixels, spacing=spacing(file), scale=read_scale(file, facts["age"]))
    return DecodedDicom(pixels, facts, file, shift, rendering)


def is_document(path: Path) -> bool:
    """Return True for a valid DICOM file of a kind that holds no picture, such as a structured report or a DICOMDIR."""
    with suppress(Exception):  # `decode` reports a damaged file
        return _is_document(_read(path, stop_before_pixels=True))
    return False


def _read(source: Any, **options: Any) -> Any:
    warnings.filterwarnings("ignore", module=r"pydicom\.")  # they quote header values, such as a name
    return pydicom.dcmread(source, force=True, **options)


def _is_document(file: Any) -> bool:
    """Return whether a whole DICOM file is of a class that has no image."""
    kind = uid.UID(file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID") or "")
    whole = "SOPInstanceUID" in file or "DirectoryRecordSequence" in file  # else the class itself may be cut short
    return bool(kind) and whole and "Image Storage" not in kind.name and "Rows" not in file


def _words(file: Any, data: bytes, syntax: uid.UID) -> Array:
    """Return the pixels as they are stored. Those of an uncompressed grey image are a read-only view of `data`."""
    is_grey = file.get("SamplesPerPixel") == 1 and str(file.get("PhotometricInterpretation")).startswith("MONOCHROME")
    in_place = is_grey and syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
    element = file.get_item("PixelData", keep_deferred=True)
    if in_place and element.value is None and element.value_tell + element.length <= len(data):
        file["PixelData"] = element._replace(value=memoryview(data)[element.value_tell :][: element.length])
    words: Array = decoder_for(syntax).as_array(file, index=0, correct_unused_bits=False, view_only=in_place)[0]
    return words.astype(words.dtype.newbyteorder("="), copy=False)


def _shift(file: Any, words: Array) -> int:
    """Return how far the stored bits lie above bit 0 of each word."""
    bits = file.BitsStored
    shift = int(number(file, "HighBit", 0)) + 1 - bits
    if not 0 < shift <= 8 * words.itemsize - bits:
        return 0
    # A codec may hold the stored bits alone, and some writers state HighBit 15 whatever they wrote.
    low, high = bit_limits(bits, signed=words.dtype.kind == "i")
    in_low_bits = low <= words.min() and words.max() <= high and (words & ((1 << shift) - 1)).any()
    return 0 if in_low_bits else shift


def _stored(file: Any, words: Array, shift: int, syntax: uid.UID) -> Array:
    """Drop the unused bits, where old files keep overlays. JPEG-LS and JPEG 2000 state their own precision."""
    unused = 8 * words.itemsize - int(file.BitsStored)
    if unused <= 0 or (not shift and syntax in (*uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)):
        return words
    low, high = bit_limits(int(file.BitsStored), signed=words.dtype.kind == "i")
    if not shift and low <= words.min() and words.max() <= high:  # as is usual, they hold nothing
        return words
    return np.asarray((words << (unused - shift)) >> unused)


def _colour(file: Any, stored: Array) -> tuple[Array, Rendering]:
    """Return the RGB pixels of a colour or palette image, with its shutters painted."""
    pixels = as_pixels(stored if stored.ndim == 3 else apply_color_lut(stored, file))
    limits = bit_limits(file.BitsStored) if stored.ndim == 3 else limits_of(pixels)
    painted = paint_over(pixels, [(shuttered(file), shutter_brightness(file))])
    return with_limits(pixels, *limits), Rendering(painted)


def _grey(file: Any, stored: Array, padded: Mask | None) -> tuple[Array, Rendering]:
    """Return the grey levels that a viewer shows, and how they were made."""
    covers = [(padded, 0.0), (shuttered(file), shutter_brightness(file))]
    grid = tuple(slice(None, None, max(1, side // _SAMPLE_SIDE)) for side in stored.shape)
    sample = stored[grid][visible_index(stored[grid], [mask[grid] for mask, _ in covers if mask is not None])]
    # There are fewer levels than pixels, so the steps run on a table of the levels.
    narrow = stored.itemsize <= 2
    values = np.arange(int(stored.min()), int(stored.max()) + 1) if narrow else np.unique(stored)
    measured = modality(file, values)
    voi = choose_voi(file, measured, sample)
    levels = voi.step(measured) if voi.step else measured
    # A MONOCHROME1 file may also say INVERSE; both describe the same single inversion.
    inverse = file.PhotometricInterpretation == "MONOCHROME1" or file.get("PresentationLUTShape") == "INVERSE"
    paints = [(mask, 1 - share if inverse else share) for mask, share in covers if mask is not None and mask.any()]
    # The remaining steps run on the table too, if the ends of the table are the extremes and any paint is one.
    on_table = narrow and _is_monotonic(levels.values) and {share for _, share in paints} in (set(), {0}, {1})
    if on_table:
        words, used, painted = _painted_words(stored, values, levels.values, paints)
        shown = levels.values[used].astype(np.float32)
    else:
        shown = _mapped(stored, values, levels.values)
        painted = paint_over(shown, paints)
    # The limits move with the origin, so any origin gives the same picture. Stored rows have this one's rounding.
    if inverse:
        origin = max(float(shown.max()), 2**file.BitsStored - 1)
        np.subtract(origin, shown, out=shown)
        limits = origin - levels.high, origin - levels.low
    else:
        origin = min(float(shown.min()), 0) if levels.values.min() < 0 else 0
        if origin:
            shown -= origin
        limits = levels.low - origin, levels.high - origin
    if on_table:
        indexed = Indexed.of(words, values[used], shown)
        shown = described(indexed.pixels, indexed=indexed)
    pixels = with_limits(shown, *limits)
    table = measured.low + measured.high - measured.values if inverse else measured.values
    return described(pixels, own_levels=partial(_mapped, stored, values, table)), Rendering(painted, values, voi)


def _painted_words(
    stored: Array, values: Array, levels: Array, paints: list[tuple[Mask, float]]
) -> tuple[Array, slice, bool]:
    """Paint over stored values, whose `levels` are monotonic, as `paint_over` would paint over the picture.

    Return the painted values, the part of `values` that they span, and whether any pixel of the picture changes.
    """
    if not paints:
        return stored, slice(None), False
    is_falling = levels[0] > levels[-1]
    words = stored.copy()
    paint_over(words, [(mask, 1 - share if is_falling else share) for mask, share in paints])
    first = int(values[0])
    table = levels.astype(np.float32)
    # Many values may have one level, as they do beyond the ends of a window.
    hidden = (np.array([part.min(), part.max()], int) for mask, _ in paints for part in (stored[mask], words[mask]))
    painted = np.ptp(table[np.concatenate(list(hidden)) - first]) > 0
    return words, slice(int(words.min()) - first, int(words.max()) - first + 1), bool(painted)


def _is_monotonic(levels: Array) -> bool:
    steps = np.diff(levels)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _mapped(stored: Array, old: Array, new: Array) -> Array:
    """Return the pixels in float32, with each of the sorted `old` levels replaced by its `new` one."""
    if np.array_equal(old, new):
        return stored.astype(np.float32)
    if stored.itemsize > 2:
        return np.asarray(new[np.searchsorted(old, stored)], np.float32)
    return Indexed.of(stored, old, new).pixels
