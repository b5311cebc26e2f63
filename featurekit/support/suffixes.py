"""What the suffix of a file's name says: which files are images, why others are skipped, and how to name an output."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from .errors import SpecError
from .text import some

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom"),
    *(".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"),
)
_DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seg.nhdr")
"""3D Slicer saves a segmentation as `.seg.nrrd`."""
_SUFFIX = re.compile(r"(\.[a-z]{3,5}(?=\.(gz|bz2|xz|zst)$))?\.(?!\d+$)[a-z\d]{1,8}$")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")
_NO_PICTURES = {
    *(".txt", ".md", ".rst", ".log", ".doc", ".docx", ".rtf", ".html", ".htm", ".xml", ".json", ".jsonl", ".bib"),
    *(".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".db", ".url"),
    *(".py", ".ipynb", ".r", ".m", ".sh", ".bat", ".exe", ".dll", ".fkm", ".onnx", ".pt", ".pth", ".md5", ".sha256"),
}
"""Nobody expects these to be read as images."""

_FORMATS = {
    "CSV": (".csv",),
    "HDF5": (".fkm", ".h5", ".hdf5"),
    "another": (
        *(".onnx", ".pkl", ".pickle", ".joblib", ".skops", ".pt", ".pth", ".safetensors", ".keras", ".pmml"),
        *(".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".jsonl", ".npy", ".npz", ".mat", ".rds"),
        *(".html", ".pdf", ".docx", ".png", ".zip", ".gz"),
    ),
}


def image_suffix(name: str) -> str:
    """Return the suffix of an image's name as it is written, or a blank for any other name.

    >>> image_suffix("a.dcm.PNG"), image_suffix("a.nii.gz"), image_suffix("1.2.840")
    ('.PNG', '.nii.gz', '')
    """
    lower = name.lower()
    if not lower.endswith(IMAGE_SUFFIXES):
        return ""
    last = name.rindex(".")
    return name[name.rindex(".", 0, last) if lower.endswith(_DOUBLE_SUFFIXES) else last :]


def _unread_suffix(path: str) -> str:
    """Return the suffix of a file that was not read as an image, unless the file could hold none."""
    match = _SUFFIX.search(path.lower())
    return match[0] if match and _NO_PICTURES.isdisjoint(Path(path.lower()).suffixes[-2:]) else ""


def why_skipped(path: str) -> str:
    """Return the reason for leaving out a file that is in no image format.

    >>> why_skipped("notes.txt"), why_skipped("a.GIF"), why_skipped("scans.tar.gz")
    ('not an image', 'an unsupported format (.gif)', 'an archive (.tar.gz), which must be unpacked first')
    """
    suffix = _unread_suffix(path)
    if suffix.endswith(_ARCHIVES):
        return f"an archive ({suffix}), which must be unpacked first"
    return f"an unsupported format ({suffix})" if suffix else "not an image"


def skipped_formats(paths: Iterable[str]) -> str:
    """Name the suffixes of the skipped files that could hold images, and the remedy. It is blank if there are none."""
    counts = Counter(filter(None, map(_unread_suffix, paths)))
    if not counts:
        return ""
    remedies = []
    if any(suffix.endswith(_ARCHIVES) for suffix in counts):
        remedies.append("an archive must be unpacked first")
    if not all(suffix.endswith(_ARCHIVES) for suffix in counts):
        remedies.append("convert such images to PNG, TIFF or NRRD")
    listed = some(f"{count} {suffix}" for suffix, count in counts.most_common())
    return f"files were skipped for their format ({listed}): {', and '.join(remedies)}"


def not_a_folder(path: Path) -> str:
    """Return the message for a path that should be a folder of images."""
    if path.name.lower().endswith(_ARCHIVES) and not image_suffix(path.name):
        return f"{path} is an archive, not a folder; unpack it first, and give the folder that holds the images"
    return f"{path} is not a folder; give the folder that holds the images"


def require_suffix_of(file_format: str, path: Path) -> None:
    """Refuse a path whose suffix names a well-known format other than `file_format`, which is CSV or HDF5."""
    suffix = path.suffix.lower()
    own = _FORMATS[file_format]
    if suffix not in own and any(suffix in suffixes for suffixes in _FORMATS.values()):
        raise SpecError(
            f"{path} would be written as {file_format}, not as {suffix}; name it {path.with_suffix(own[0]).name}"
        )
