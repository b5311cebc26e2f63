"""Content keys and versions."""

import hashlib
import json
from pathlib import Path


def bytes_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_key(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """Hash values that JSON can hold."""
    return bytes_key(json.dumps(parts, sort_keys=True).encode())
