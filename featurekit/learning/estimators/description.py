"""A candidate in the terms of scikit-learn or XGBoost, so that a reader can rebuild it without featurekit.

Our grids hold for rows of total variance 1, which lets one grid serve features of any width. A library's user has
standardised columns, on which the same model has another `gamma` or `C`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from ..pipeline import TrainingRows
from ..tasks import MULTICLASS, MULTILABEL, REGRESSION

_EQUAL_CLASSES = 'compute_sample_weight("balanced", y)'
EACH_FINDING = "for each finding, on the images where it was known"


class InputShape(NamedTuple):
    """What a classifier was fitted on."""

    columns: int
    variance: int
    """The total variance of the standardised columns, after any projection: without one, how many of them vary."""
    seed: int
    task: str = MULTICLASS
    balanced: bool = False
    """Whether the rows had weights that balance a column."""
    linear_variance: int = 0
    """The part of `variance` that belongs to blocks which enter a kernel linearly."""

    @classmethod
    def of(cls, train: TrainingRows) -> Self:
        pipeline = train.pipeline
        linear_variance = pipeline.variance - train.kernel_rows.pipeline.variance
        return cls(
            pipeline.columns, pipeline.variance, train.seed, train.task, train.balance is not None, linear_variance
        )

    @property
    def weighting(self) -> list[str]:
        """The remark on the rows' weights, if they had any."""
        factors = []
        if self.task != REGRESSION:
            factors.append(_EQUAL_CLASSES)
        if self.balanced:
            factors.append("the balancing weights")
        if not factors:
            return []
        remark = f"fitted with sample_weight={' times '.join(factors)}"
        return [f"{remark} {EACH_FINDING}" if self.task == MULTILABEL else remark]

    @property
    def fitting_remarks(self) -> list[str]:
        """The remarks on how an estimator was fitted: the rows' weights and, in a regression, the scaled target."""
        if self.task == REGRESSION:
            return [*self.weighting, "on the standardised target"]
        return self.weighting

    def weighted(self, name: str, settings: Mapping[str, Any], variance: int | None, *remarks: str) -> "Description":
        """Describe a call with `class_weight="balanced"`, or without it if the rows need weights of their own."""
        if self.balanced or self.task == REGRESSION:
            settings = {key: value for key, value in settings.items() if key != "class_weight"}
            return library_call(name, settings, variance, *remarks, *self.fitting_remarks)
        if self.task == MULTILABEL:
            return library_call(name, settings, variance, *remarks, f"fitted {EACH_FINDING}")
        return library_call(name, settings, variance, *remarks)


class Description(NamedTuple):
    """A candidate as a library call, for the leaderboard and the report's methods."""

    text: str
    """Completes "The classifier was ...", with every setting."""
    settings: dict[str, str]
    """The settings in `text`, each as Python source."""
    variance: int | None
    """The total variance of the standardised features on which they hold; `None` for features left as they are."""
    departures: Sequence[str] = ()
    """A sentence for each part that is our own code, on how it differs from the library's."""
    has_linear_term: bool = False
    """If true, `variance` leaves out the blocks that enter linearly, whose scale `text` gives."""

    def __str__(self) -> str:
        inputs = f"standardised features of total variance {self.variance}" if self.variance else "the features"
        return f"On {inputs}: {self.text}"


class Expression(str):
    """A setting that is an expression, and so takes no quotes."""


def library_call(name: str, settings: Mapping[str, Any], variance: int | None, *remarks: str) -> Description:
    """Describe an estimator by the call that makes it, and any remarks on its use.

    >>> library_call("SVC", {"kernel": "rbf", "gamma": 1 / 300}, 300).text
    'SVC(kernel="rbf", gamma=0.00333333)'
    """
    written = {key: _source(value) for key, value in settings.items()}
    return Description(", ".join([f"{name}({assignments(written)})", *remarks]), written, variance)


def assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def in_grid_units(params: Mapping[str, Any]) -> str:
    """Describe a candidate by the values of our grid, for a run or a model that was saved with no description."""
    if "C" in params or "gamma" in params:
        return f"{assignments(params)} in featurekit's grid units"
    return assignments(params)


def _source(value: Any) -> str:
    if type(value) is str:
        return f'"{value}"'
    return f"{value:g}" if isinstance(value, float) else str(value)
