"""Write a file for the user, whole or not at all."""

from pathlib import Path


def write_file(path: Path, data: bytes) -> None:
    from .store import publishing

    with publishing(path) as draft:
        draft.write_bytes(data)
