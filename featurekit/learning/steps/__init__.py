"""The steps of a pipeline. Each is fitted on training rows alone, and changes one block of features."""

from importlib import import_module

from .base import Step, Transform
from .linear_term import LinearTerm
from .pca import PCA
from .standardize import Standardization, Standardize

__all__ = ["PCA", "STEPS", "LinearTerm", "Standardization", "Standardize", "Step", "Transform", "default_steps"]

_MODULES = ("standardize", "pca", "linear_term")
"""Name a new module here, and saved runs and model files can use its steps."""

STEPS: list[Step] = [step for module in _MODULES for step in import_module(f".{module}", __name__).STEPS]
"""An example of every step, for the contract test."""


def default_steps(components: int | None = None, summary_columns: int = 0) -> tuple[Step, ...]:
    """Return a block's steps: standardisation, a linear term if it has `summary_columns`, and PCA to `components`."""
    steps: list[Step] = [Standardize()]
    if summary_columns:
        steps.append(LinearTerm(summary_columns))
    if components:
        steps.append(PCA(components))
    return tuple(steps)
