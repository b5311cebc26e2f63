"""A `.mhd` or `.nhdr` file is only a header, which names the file that holds its pixels.

The two are read as one run of bytes, with a NUL between them, so that both count in the image's key.
"""

import os
import re
from pathlib import Path

from ..support.errors import ImageError
from ..support.linked_files import beside
from .radiograph import VolumeError

HEADER_SUFFIXES = (".mhd", ".nhdr")
_SEPARATOR = b"\0"
_DATA_FIELD = re.compile(rb"^[ \t]*(?:ElementDataFile[ \t]*[=:]|data ?file:)[ \t]*([^\r\n\0]*[^\s\0])", re.I | re.M)
_END_OF_NRRD_HEADER = re.compile(rb"\n\r?\n|\Z")


def _data_name(data: bytes) -> re.Match[bytes] | None:
    """Find the name of the data file in a header. A file that holds its own pixels has none."""
    end = _END_OF_NRRD_HEADER.search(data) if data.startswith(b"NRRD") else None
    field = _DATA_FIELD.search(data, 0, end.start() if end else len(data))
    return field if field and (end or field[1] not in (b"LOCAL", b"Local", b"local")) else None


def data_file(header: Path) -> tuple[str, Path]:
    """Return the name that a header gives its data file, and where that file is."""
    field = _data_name(header.read_bytes())
    if field is None:
        raise ImageError("it names no data file")
    return _located(field, header)


def _located(field: re.Match[bytes], header: Path) -> tuple[str, Path]:
    name = os.fsdecode(field[1]).replace("\\", "/")
    if re.match(r"LIST\b|\S*%\d*d\S* +-?\d", name):
        raise VolumeError("it is a volume that is spread over several files; save one two-dimensional image per file")
    try:
        return name, beside(header, name)
    except ValueError as error:
        raise ImageError(f"{error}; keep the two files together, or save the image as .nrrd or .mha") from None


def joined_with_data(data: bytes, path: str | Path) -> bytes:
    """Return a file's bytes, followed by those of its data file if it is only a header."""
    field = _data_name(data) if os.fspath(path).lower().endswith(HEADER_SUFFIXES) else None
    if field is None:
        return data
    name, location = _located(field, Path(path))
    try:
        return data + _SEPARATOR + location.read_bytes()
    except OSError as error:
        raise ImageError(
            f"its data file {name} cannot be read ({error.strerror}); keep it beside the header"
        ) from error


def separated(data: bytes, data_name: str) -> tuple[bytes, bytes | None]:
    """Undo `joined_with_data`, and make the header name its data file `data_name`."""
    field = _data_name(data)
    if field is None:
        return data, None
    rest, separator, pixels = data[field.end(1) :].partition(_SEPARATOR)
    if not separator:
        raise ImageError("it is a header whose pixels are in another file; give it the suffix .mhd or .nhdr")
    return data[: field.start(1)] + data_name.encode() + rest.rstrip() + b"\n", pixels
