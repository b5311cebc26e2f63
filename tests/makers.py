"""Small images and DICOM files for tests."""

import io
import zlib
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom.encaps import encapsulate
from pydicom.uid import BasicTextSRStorage, ComputedRadiographyImageStorage, ExplicitVRLittleEndian, generate_uid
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


def dicom(pixels, *, bits=12, photometric="MONOCHROME2", compress=None, stream=None, more=(), **elements):
    """The bytes of a DICOM file. `stream` is a transfer syntax with its compressed pixels; `more` holds elements."""
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = ComputedRadiographyImageStorage, generate_uid(entropy_srcs=["test"])
    file.set_pixel_data(pixels, photometric, bits, generate_instance_uid=False)
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    for keyword, value in elements.items():
        setattr(file, keyword, value)
    for element in more:
        file.add(element)
    if compress:
        file.compress(compress)
    if stream:
        file.file_meta.TransferSyntaxUID, file.PixelData = stream[0], encapsulate([bytes(stream[1])], 2)
        file["PixelData"].VR = "OB"
    return _saved(file)


def report():
    """The bytes of a DICOM structured report."""
    file = item(SOPClassUID=BasicTextSRStorage, SOPInstanceUID="1.2.3", Modality="SR", ValueType="CONTAINER")
    file.file_meta = pydicom.FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    return _saved(file)


def item(**elements):
    """An item of a DICOM sequence."""
    made = pydicom.Dataset()
    made.update(elements)
    return made


def lut(entries, bits, first=0, *, form="words"):
    """A LUT sequence, whose data are `words`, `bytes` or `numbers`."""
    made = pydicom.Dataset()
    made.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 65536, first, bits])
    if form == "numbers":
        made.add_new("LUTData", "US", [int(entry) for entry in entries])
    else:
        made.add_new("LUTData", "OW", np.asarray(entries, "<u2" if form == "words" else "u1").tobytes())
    return [made]


def _saved(file):
    data = io.BytesIO()
    file.save_as(data, enforce_file_format=True)
    return data.getvalue()
