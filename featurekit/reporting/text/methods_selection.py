"""The methods' sentences on feature selection."""

from collections.abc import Iterator

from ..study import Study
from .wording import listed

_METHODS = {
    "anova": "their ANOVA F statistics",
    "mrmr": "minimum redundancy and maximum relevance (mRMR)",
    "lasso": "the lasso",
}


def selection(study: Study) -> Iterator[str]:
    """Describe how features were selected, if they were."""
    setup = study.result.setup
    if not setup.select:
        return
    yield (
        f"Columns of each feature set were selected by {_METHODS[setup.select]}, after standardisation and before any "
        "other step, from each split's training images alone and without class weights or balancing weights."
    )
    if len(setup.keep) > 1:
        yield (
            f"Keeping {listed(setup.keep)} columns was tried. That number was tuned with the other hyperparameters, "
            "and the correction for selection covers it."
        )
    else:
        yield f"At most {setup.keep[0]} of each set's columns were kept."
