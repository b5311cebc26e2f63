"""A feature store and classical-ML bench for chest X-rays. It is a research tool, not a medical device."""

import os
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

__path__ = pkgutil.extend_path(__path__, __name__)

# ONNX Runtime reads this as it is imported; its Python switch comes too late for the first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from .api import bench, encoder, extract, extractor, open, segment
    from .auditing import audit
    from .features.loading import Features
    from .images.phantoms import write_phantoms
    from .model import load_model
    from .recipes.running import recipe
    from .reporting import report
    from .reporting.result import BenchResult
    from .running import fit, run
    from .store import StoreError
    from .support.errors import FeaturekitError, FeaturekitWarning
    from .training.api import train_cnn
    from .workspace import Store

# Each name is imported when it is first used, so that `featurekit --help` stays instant.
_HOMES = {
    "api": ("bench", "encoder", "extract", "extractor", "open", "segment"),
    "auditing": ("audit",),
    "support.errors": ("FeaturekitError", "FeaturekitWarning"),
    "reporting.result": ("BenchResult",),
    "features.loading": ("Features",),
    "model": ("load_model",),
    "images.phantoms": ("write_phantoms",),
    "recipes.running": ("recipe",),
    "reporting": ("report",),
    "running": ("fit", "run"),
    "store": ("StoreError",),
    "training.api": ("train_cnn",),
    "workspace": ("Store",),
}
__all__ = [
    "BenchResult",
    "FeaturekitError",
    "FeaturekitWarning",
    "Features",
    "Store",
    "StoreError",
    "audit",
    "bench",
    "encoder",
    "extract",
    "extractor",
    "fit",
    "load_model",
    "open",
    "recipe",
    "report",
    "run",
    "segment",
    "train_cnn",
    "write_phantoms",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
