"""Content keys and versions."""

import hashlib
import json
from pathlib import Path


def bytes_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_key(path: Path) -> str:
    """Give the SHA-256 of a file's contents, in hexadecimal.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    str

    Examples
    --------
    >>> len(file_key(Path("table.csv")))
    64
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """Hash values that JSON can hold."""
    return bytes_key(json.dumps(parts, sort_keys=True).encode())
