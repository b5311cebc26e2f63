"""The sentences of the methods paragraph from which a reader can rebuild the winner with scikit-learn and XGBoost."""

from collections.abc import Iterator

from ..evaluation.cells import BenchedSet
from ..evaluation.run import Run
from ..learning.estimators import NETWORK
from ..learning.estimators.description import in_grid_units, library_call
from ..learning.steps import PCA_SETTINGS
from .text import listed, without_folders


def winner_settings(result: Run) -> Iterator[str]:
    winner = result.winner
    description = winner.cell.description(winner.candidate)
    if description is None:
        if winner.params:
            yield f"It had {in_grid_units(winner.params)}; a new bench would give the library's own settings."
        return
    if winner.cell.classifier != NETWORK.name:
        yield from _scaling(winner.cell.sets, description.variance)
    yield f"The classifier was {without_folders(description.text)}."


def _scaling(blocks: list[BenchedSet], variance: int | None) -> Iterator[str]:
    """Holding the variance changes nothing for one set whose columns all vary. Otherwise it is what keeps a `gamma`
    or `C` true for every split."""
    for _, spec, _, _, components in blocks:
        steps = ["went through StandardScaler()", "were set to zero if constant"] if variance or components else []
        if components:
            pca = library_call("PCA", {"n_components": components, **PCA_SETTINGS}, None).text
            steps.append(f"went through {pca} (fewer components if there were no more)")
        if variance:
            steps.append(f"were held at a total variance of {variance / len(blocks):g} by one common factor")
        yield f"The columns of {without_folders(spec)} {listed(steps or ['were not standardised'])}."
    if len(blocks) > 1:
        yield "The sets were joined in that order."


def departures(result: Run) -> list[str]:
    """How our own code differs from the libraries', for every classifier that gave a score."""
    cells = filter(None, [*result.cells, result.control_cell])
    return list(dict.fromkeys(text for cell in cells for each in cell.descriptions for text in each.departures))
