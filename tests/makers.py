"""Small images and DICOM files for tests."""

import io
import zlib
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import ComputedRadiographyImageStorage, ExplicitVRLittleEndian, generate_uid
from seeds import generator


def noise(seed, shape=(24, 24)):
    return generator(seed).integers(0, 256, shape, dtype=np.uint8)


def write(path, pixels=None, **options):
    """Save an image; by default noise that depends on the last three parts of its path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = noise(zlib.crc32("/".join(path.parts[-3:]).encode())) if pixels is None else pixels
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def tree(root, *names):
    for name in names:
        write(root / name, format="PNG")
    return root


def dicom(pixels, *, bits=12, photometric="MONOCHROME2", compress=None, **elements):
    """The bytes of a DICOM file."""
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = ComputedRadiographyImageStorage, generate_uid(entropy_srcs=["test"])
    file.set_pixel_data(pixels, photometric, bits, generate_instance_uid=False)
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    for keyword, value in elements.items():
        setattr(file, keyword, value)
    if compress:
        file.compress(compress)
    data = io.BytesIO()
    file.save_as(data, enforce_file_format=True)
    return data.getvalue()
