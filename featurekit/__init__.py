"""A feature store and classical-ML bench for chest X-rays."""

import os
import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)

# ONNX Runtime reads this as it is imported; its Python switch comes too late for the first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
