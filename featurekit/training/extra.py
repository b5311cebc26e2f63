"""Say what to install, ahead of an import that would fail."""

from importlib.util import find_spec

from ..support.errors import FeaturekitError


def require_extra() -> None:
    if missing := [name for name in ("torch", "timm", "onnxscript") if find_spec(name) is None]:
        raise FeaturekitError(f'training needs {", ".join(missing)}; run pip install ".[train]" in the checkout')
