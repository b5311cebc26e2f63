"""The steps of a pipeline. Each is fitted on training rows alone, and changes one block of features."""

from importlib import import_module

from .base import Step, Transform
from .lasso import Lasso
from .linear_term import LinearTerm
from .pca import PCA
from .selection import Anova, Mrmr, Selector
from .standardize import Standardization, Standardize

__all__ = [
    "PCA",
    "SELECTORS",
    "STEPS",
    "LinearTerm",
    "Selector",
    "Standardization",
    "Standardize",
    "Step",
    "Transform",
    "default_steps",
]

_MODULES = ("standardize", "selection", "lasso", "linear_term", "pca")
"""Name a new module here, and saved runs and model files can use its steps."""

STEPS: list[Step] = [step for module in _MODULES for step in import_module(f".{module}", __name__).STEPS]
"""An example of every step, for the contract test."""

SELECTORS: dict[str, type[Selector]] = {Anova.name: Anova, Mrmr.name: Mrmr, Lasso.name: Lasso}
"""The methods of `--select`."""


def default_steps(
    components: int | None = None, selector: Selector | None = None, summary_columns: int = 0
) -> tuple[Step, ...]:
    """Return a block's steps: standardisation, any selection, a linear term if it has `summary_columns`, and any PCA.

    A selection may drop the summary, so the columns that it keeps count equally.
    """
    steps: list[Step] = [Standardize()]
    if selector:
        steps.append(selector)
    if summary_columns:
        steps.append(LinearTerm(0 if selector else summary_columns))
    if components:
        steps.append(PCA(components))
    return tuple(steps)
