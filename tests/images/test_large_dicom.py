"""The fast path for large DICOM files gives, bit for bit, what plain full-size arithmetic gives.

Stored rows were made with that arithmetic, and are served without being computed again.
"""

import io

import cv2
import numpy as np
import pydicom
import pytest
from makers import dicom, lut
from pydicom import uid
from seeds import generator

from featurekit.images import indexed
from featurekit.images.decoding import decode
from featurekit.images.dicom import decoder
from featurekit.images.dicom.grey_levels import choose_voi, modality
from featurekit.images.dicom.hidden_pixels import shutter_brightness, shuttered
from featurekit.images.prepare import prepare, prepare_levels
from featurekit.images.radiograph import described, indexed_of, own_levels, with_limits
from featurekit.support.errors import ImageError

SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]


@pytest.fixture
def _small_is_large(monkeypatch):
    monkeypatch.setattr(indexed, "_LEAST_PIXELS", 0)
    monkeypatch.setattr(decoder, "_LARGE_BYTES", 256)


def random_file(random):
    """A DICOM file whose depth, sign, syntax, grey-level steps, polarity and hidden pixels are all drawn at random."""

    def sometimes(chance=0.3):
        return random.random() < chance

    bits = int(random.choice([8, 10, 12, 14, 16]))
    dtype = np.dtype(f"{'i' if sometimes() else 'u'}{1 if bits == 8 else 2}")
    least = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    low, high = least + random.integers(2**bits // 4), least + 2**bits - random.integers(2**bits // 4)
    stored = random.integers(low, high, random.integers(40, 130, 2)).astype(dtype)
    elements = {}
    slope, intercept = 1, 0
    if sometimes():
        slope, intercept = float(random.choice([1, 0.37, 2.5, -1])), float(random.choice([0, -1024, 7.25]))
        elements |= {"RescaleSlope": slope, "RescaleIntercept": intercept}
    if sometimes(0.6):
        elements["WindowCenter"] = round((low + high) / 2 * slope + intercept, 2)
        elements["WindowWidth"] = round((high - low) * abs(slope) * random.uniform(0.3, 1.5), 2)
        elements["VOILUTFunction"] = str(random.choice(["LINEAR", "LINEAR_EXACT", "SIGMOID"]))
    for sequence in ("ModalityLUTSequence", "VOILUTSequence"):
        if sometimes(0.15):
            entries = random.integers(0, 4096, high - low)
            elements[sequence] = lut(np.sort(entries) if sometimes(0.6) else entries, 12, int(low))
    if sometimes(0.15):
        elements["PresentationLUTShape"] = "INVERSE"
    if sometimes(0.15):
        edges = {
            "LeftVertical": 1 + 4 * sometimes(0.7),
            "RightVertical": 130,
            "UpperHorizontal": 1,
            "LowerHorizontal": 130,
        }
        elements |= {f"Shutter{name}Edge": edge for name, edge in edges.items()}
        elements |= {"ShutterShape": "RECTANGULAR", "ShutterPresentationValue": int(random.choice([0, 20000]))}
    file = pydicom.dcmread(
        io.BytesIO(dicom(stored, bits=bits, photometric=f"MONOCHROME{1 + sometimes(0.5)}", **elements))
    )
    if sometimes(0.2):
        file.add_new("PixelPaddingValue", "SS" if least else "US", int(stored[0, 0]) if sometimes(0.7) else least)
    if bits in (10, 12, 14) and sometimes(0.2):  # an overlay in the highest bit
        file.PixelData = (stored.view("u2") | random.integers(0, 2, stored.shape, "u2") << 15).tobytes()
    syntax = SYNTAXES[random.integers(len(SYNTAXES))]
    if syntax.is_compressed:
        file.compress(syntax, stored)
    file.file_meta.TransferSyntaxUID = syntax
    data = io.BytesIO()
    pydicom.dcmwrite(data, file, enforce_file_format=True)
    return data.getvalue(), stored


def plainly_decoded(data, stored):
    """Run every step on the whole picture. Return the pixels, the file's own levels, and whether paint shows."""
    file = pydicom.dcmread(io.BytesIO(data))
    nothing = np.zeros(stored.shape, bool)
    padded = stored == file.PixelPaddingValue if "PixelPaddingValue" in file else nothing
    covered = nothing if shuttered(file) is None else shuttered(file)
    visible = ~padded & ~covered
    measured = modality(file, stored)
    step = choose_voi(file, measured, stored[visible]).step
    values, low, high = step(measured) if step else measured
    shown = values.astype(np.float32)
    inverse = file.PhotometricInterpretation == "MONOCHROME1" or "PresentationLUTShape" in file
    least, greatest = float(shown[visible].min()), float(shown[visible].max())
    for mask, brightness in ((padded, 0), (covered, shutter_brightness(file))):
        share = 1 - brightness if inverse else brightness
        shown[mask] = least * (1 - share) + greatest * share
    painted = not np.array_equal(shown, values.astype(np.float32))
    if inverse:
        origin = max(float(shown.max()), 2**file.BitsStored - 1)
        own = measured.low + measured.high - measured.values
        return with_limits(origin - shown, origin - high, origin - low), own, painted
    origin = min(float(shown.min()), 0)
    return with_limits(shown - origin, low - origin, high - origin), measured.values, painted


def plainly_prepared(pixels, side, contrast, colour):
    black, white = pixels.limits if contrast == "none" else (float(pixels.min()), float(pixels.max()))
    levels = (np.dstack([pixels] * 3) if colour else np.asarray(pixels)) - black
    levels = cv2.resize(levels / ((white - black) or 1), (side, side), interpolation=cv2.INTER_AREA)
    low, high = (0, 1) if contrast == "none" else (float(levels.min()), float(levels.max()))
    return cv2.convertScaleAbs(levels - low, alpha=255 / (high - low)) if high - low >= 1e-5 else np.zeros_like(levels)


@pytest.mark.usefixtures("_small_is_large")
def test_any_header_gives_the_pixels_and_the_images_of_the_plain_arithmetic():
    random = generator(0)
    fast = 0
    for _ in range(200):
        data, stored = random_file(random)
        decoded = decode(data)
        pixels = decoded.pixels
        expected, levels, painted = plainly_decoded(data, stored)
        assert decoded.rendering.painted == painted  # the image's key depends on it
        assert np.array_equal(pixels, expected)
        assert (pixels.dtype, pixels.limits) == (np.float32, expected.limits)
        assert np.array_equal(own_levels(pixels), levels.astype(np.float32))
        side = int(random.integers(2, 12))
        fast += indexed_of(pixels) is not None
        assert np.array_equal(prepare_levels(pixels, side), prepare_levels(expected, side))
        for contrast, colour in (("minmax", False), ("minmax", True), ("none", False)):
            image = prepare(pixels, side, contrast, colour=colour)
            assert np.array_equal(image, plainly_prepared(expected, side, contrast, colour))
    assert 80 < fast < 200


@pytest.mark.parametrize("shape", [(3000, 3000), (2544, 3056), (2048, 2500), (2048, 2560)])
def test_a_full_size_film_shrinks_as_opencv_shrinks_it(shape):
    stored = generator(1).integers(0, 4096, shape, np.uint16)
    pixels = decode(dicom(stored, photometric="MONOCHROME1", WindowCenter=2000, WindowWidth=3000)).pixels
    assert indexed_of(pixels) is not None
    for side in (64, 224, 256):
        assert np.array_equal(prepare_levels(pixels, side), prepare_levels(np.array(pixels), side))


@pytest.mark.usefixtures("_small_is_large")
def test_pixels_that_were_turned_do_not_use_the_table_of_the_original():
    pixels = decode(dicom(generator(2).integers(0, 4096, (50, 50), np.uint16))).pixels
    for turned in (np.rot90(np.asarray(pixels)), np.rot90(np.asarray(pixels)).copy()):
        assert np.array_equal(prepare(described(turned, **vars(pixels)), 7), prepare(turned.copy(), 7))


@pytest.mark.usefixtures("_small_is_large")
def test_a_large_file_that_is_cut_short_is_refused():
    with pytest.raises(ImageError, match="truncated"):
        decode(dicom(generator(3).integers(0, 4096, (50, 50), np.uint16))[:-10])
