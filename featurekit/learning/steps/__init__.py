"""The steps of a pipeline. Each is fitted on training rows alone, and changes one block of features."""

from importlib import import_module

from .base import Step, Transform
from .lasso import Lasso
from .pca import PCA
from .selection import Anova, Mrmr, Selector
from .standardize import Standardization, Standardize

__all__ = [
    "PCA",
    "SELECTORS",
    "STEPS",
    "Selector",
    "Standardization",
    "Standardize",
    "Step",
    "Transform",
    "default_steps",
]

_MODULES = ("standardize", "selection", "lasso", "pca")
"""Name a new module here, and saved runs and model files can use its steps."""

STEPS: list[Step] = [step for module in _MODULES for step in import_module(f".{module}", __name__).STEPS]
"""An example of every step, for the contract test."""

SELECTORS: dict[str, type[Selector]] = {Anova.name: Anova, Mrmr.name: Mrmr, Lasso.name: Lasso}
"""The methods of `--select`."""


def default_steps(components: int | None = None, selector: Selector | None = None) -> tuple[Step, ...]:
    """Return a block's steps for the bench's options: standardisation, then any selection, then any PCA."""
    steps: list[Step] = [Standardize()]
    if selector:
        steps.append(selector)
    if components:
        steps.append(PCA(components))
    return tuple(steps)
