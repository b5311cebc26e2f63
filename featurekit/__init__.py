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
    from .api import bench as bench
    from .api import extract as extract
    from .api import open as open
    from .auditing import audit as audit
    from .features.loading import Features as Features
    from .features.segmenting import segment as segment
    from .features.transformers import encoder as encoder
    from .features.transformers import extractor as extractor
    from .images.phantoms import write_phantoms as write_phantoms
    from .model import load_model as load_model
    from .recipes.running import recipe as recipe
    from .reporting import report as report
    from .reporting.result import BenchResult as BenchResult
    from .running import fit as fit
    from .running import run as run
    from .store import StoreError as StoreError
    from .support.errors import FeaturekitError as FeaturekitError
    from .support.errors import FeaturekitWarning as FeaturekitWarning
    from .training.api import train_cnn as train_cnn
    from .workspace import Store as Store

# Each name is imported when it is first used, so that `featurekit --help` stays instant.
_HOMES = {
    "api": ("bench", "extract", "open"),
    "auditing": ("audit",),
    "features.loading": ("Features",),
    "features.segmenting": ("segment",),
    "features.transformers": ("encoder", "extractor"),
    "images.phantoms": ("write_phantoms",),
    "model": ("load_model",),
    "recipes.running": ("recipe",),
    "reporting": ("report",),
    "reporting.result": ("BenchResult",),
    "running": ("fit", "run"),
    "store": ("StoreError",),
    "support.errors": ("FeaturekitError", "FeaturekitWarning"),
    "training.api": ("train_cnn",),
    "workspace": ("Store",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "__all__":  # type checkers would take a computed one to export nothing
        return __dir__()
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)
