"""Decode DICOM: rescale, window, and invert once. Of the patient, only a pseudonym leaves this module."""

import io
import warnings
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, get_decoder
from pydicom.uid import ImplicitVRLittleEndian

from ..errors import ImageError
from ..plugin import Array
from .dicom_facts import header_facts
from .images import Decoded, as_pixels, check_header


def decode_dicom(data: bytes) -> Decoded:
    warnings.filterwarnings("ignore", module=r"pydicom\.")  # they quote header values, such as a name
    file = pydicom.dcmread(io.BytesIO(data), force=True)
    if "PixelData" not in file:
        raise ImageError("it is a DICOM file with no image, or is truncated; replace or remove it")
    check_header(file.Columns, file.Rows, int(file.get("NumberOfFrames") or 1))
    _require_decoder(file)
    return Decoded(as_pixels(_pixels(file)), header_facts(file))


def _require_decoder(file: Any) -> None:
    syntax = file.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
    decoder = get_decoder(syntax)
    if syntax == pydicom.uid.JPEGExtended12Bit and file.BitsStored > 8:
        missing = "pylibjpeg" not in decoder.available_plugins
        packages = "pylibjpeg pylibjpeg-libjpeg"
    else:
        missing = not decoder.is_available
        packages = "pylibjpeg pylibjpeg-openjpeg" if "High-Throughput" in syntax.name else "python-gdcm"
    if missing:
        raise ImageError(f"no decoder for {syntax.name} is installed; run `pip install {packages}`")


def _pixels(file: Any) -> Array:
    stored: Array = file.pixel_array
    if file.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, file)
    if stored.ndim == 3:
        return stored
    if "WindowWidth" in file and not np.min(file.WindowWidth or 0) >= 1:  # blank, or anonymised to zero
        del file.WindowWidth
    shown = np.asarray(apply_voi_lut(apply_modality_lut(stored, file), file), np.float32)
    # A MONOCHROME1 file may also say INVERSE; both describe the same single inversion.
    if file.PhotometricInterpretation == "MONOCHROME1" or file.get("PresentationLUTShape") == "INVERSE":
        return np.asarray(max(shown.max(), 2**file.BitsStored - 1) - shown, np.float32)
    return np.asarray(shown - min(shown.min(), 0), np.float32)
