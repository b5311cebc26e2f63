"""Keep built ONNX graphs between runs."""

import hashlib
import os
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from featurekit.plugin import FeaturekitWarning

FOLDER_VARIABLE = "FEATUREKIT_CACHE"


def cached_graph(name: str, recipe: object, build: Callable[[], bytes]) -> Path | bytes:
    """The graph that `build` gives. The `repr` of `recipe` holds all that it depends on."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "featurekit")
    folder = Path(os.environ.get(FOLDER_VARIABLE) or default).expanduser()
    path = folder / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.onnx"
    if os.path.isfile(path):  # noqa: PTH113  (`Path.is_file` raises in a folder that may not be read)
        return path
    model = build()
    try:
        _publish(model, path)
    except OSError as error:
        warnings.warn(
            f"cannot keep {name}'s graph in {folder} ({error.strerror}), so every run builds it; "
            f"set {FOLDER_VARIABLE} to a folder with room",
            FeaturekitWarning,
            stacklevel=2,
        )
    return model


def _publish(data: bytes, path: Path) -> None:
    """Write a file that appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
