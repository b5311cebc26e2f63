"""A feature store and classical-ML bench for chest X-rays. It is a research tool, not a medical device."""

import os
import pkgutil
from importlib import import_module
from typing import Any

import lazy_loader

__path__ = pkgutil.extend_path(__path__, __name__)

# ONNX Runtime reads this as it is imported; its Python switch comes too late for the first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# Each name in __init__.pyi is imported when it is first used, so that `featurekit --help` stays instant.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return import_module("importlib.metadata").version(__name__) if name == "__version__" else _load(name)
