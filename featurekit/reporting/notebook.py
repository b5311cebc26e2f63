"""The report's figures as methods of a bench's result. matplotlib is imported when one is called."""

from typing import TYPE_CHECKING, cast

from ..workspace import PathLike, Store, as_store
from .text import part_title

if TYPE_CHECKING:
    from ..evaluation.result import BenchResult
    from .chart import Chart


class Plots:
    """Each method gives a matplotlib figure, which a notebook displays and `savefig` writes."""

    @property
    def _result(self) -> "BenchResult":
        return cast("BenchResult", self)

    def _on(self, on: str | None) -> str:
        return on or self._result.headline.scored_on

    def plot_heat_map(self) -> "Chart":
        """The corrected score of every classifier on every feature set."""
        from .grid_plots import heat_map

        return heat_map(self._result)

    def plot_folds(self) -> "Chart":
        """Box plots of the leading rows' scores over the splits."""
        from .grid_plots import folds

        return folds(self._result)

    def plot_confusion(self, on: str | None = None) -> "Chart":
        """The winner's confusion matrix."""
        from .winner_plots import confusion

        return confusion(self._result, self._on(on))

    def plot_roc(self, on: str | None = None) -> "Chart":
        """The winner's ROC curves, each class against the rest."""
        from .winner_plots import roc

        return roc(self._result, self._on(on))

    def plot_calibration(self, on: str | None = None) -> "Chart":
        """Each class's calibration curve, with its slope and intercept."""
        from .winner_plots import calibration

        return calibration(self._result, self._on(on))

    def plot_error_rates(self, on: str | None = None) -> "Chart":
        """The winner's false positive and false negative rates."""
        from .winner_plots import error_rates

        return error_rates(self._result.metrics(on), part_title(self._result.plan, self._on(on)))

    def plot_map(self, store: Store | PathLike | None = None, by: str = "label") -> "Chart":
        """The winner's features, read from `store`, in two dimensions and coloured by any column."""
        from .feature_map import feature_map
        from .projection import project

        return feature_map(self._result.plan, project(as_store(store).archive, self._result), by)
