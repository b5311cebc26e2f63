"""The methods' sentences on feature selection."""

from collections.abc import Iterator

from ..study import Study
from .model_names import SELECTION_METHODS
from .wording import listed


def selection(study: Study) -> Iterator[str]:
    """Describe how features were selected, if they were."""
    setup = study.result.setup
    if not setup.select:
        return
    yield (
        f"Features of each set were selected by {SELECTION_METHODS[setup.select]}, after standardisation and before "
        "any other step, from each split's training images alone and without class weights or balancing weights."
    )
    if len(setup.keep) > 1:
        yield (
            f"We tried keeping {listed(setup.keep)} features. That number was tuned with the other hyperparameters, "
            "and the correction for selection covers it."
        )
    else:
        yield f"At most {setup.keep[0]} of each set's features were kept."
