"""Keep built ONNX graphs between runs."""

import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

from featurekit.plugin import FeaturekitWarning, StoreError, publishing

FOLDER_VARIABLE = "FEATUREKIT_CACHE"


def cache_path(name: str, key: object, suffix: str = ".onnx") -> Path:
    """The path of a cached file. The `repr` of `key` must hold everything that the file depends on."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "featurekit")
    folder = Path(os.environ.get(FOLDER_VARIABLE) or default).expanduser()
    return folder / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}{suffix}"


def cached_graph(name: str, key: object, build: Callable[[], bytes]) -> Path | bytes:
    """The path of the cached graph, or the graph itself if it had to be built."""
    path = cache_path(name, key)
    if os.path.isfile(path):  # noqa: PTH113  (`Path.is_file` raises in a folder that may not be read)
        return path
    model = build()
    try:
        with publishing(path) as draft:
            draft.write_bytes(model)
    except StoreError as error:
        warnings.warn(
            f"cannot keep {name}'s graph in {path.parent} ({error.__cause__}), so every run builds it; "
            f"set {FOLDER_VARIABLE} to a folder with room",
            FeaturekitWarning,
            stacklevel=2,
        )
    return model
