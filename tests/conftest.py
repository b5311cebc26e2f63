import os
from pathlib import Path

import pytest

import featurekit  # noqa: F401  (turns telemetry off before any test imports ONNX Runtime)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` (real radiographs) and `golden/` (reference vectors)."""
    folder = os.environ.get("FEATUREKIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FEATUREKIT_TEST_DATA is not set")
    return Path(folder).resolve()
