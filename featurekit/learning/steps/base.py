"""The contract of a pipeline step, and of the transform that fitting it gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from ...support.arrays import Array
from ..targets import Target


@dataclass(frozen=True, eq=False)
class Transform(ABC):
    """A fitted step. Its fields are numbers and arrays, which a model file holds.

    On the training rows, its output has a mean of 0 and a total variance of 1. The estimators' grids rely on that.
    """

    kind: ClassVar[str]
    """Its name in a model file."""
    is_linear_term: ClassVar[bool] = False
    """If true, a kernel method adds its block as a linear kernel, beside the nonlinear kernel of the other blocks."""
    _kinds: ClassVar[dict[str, type["Transform"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            Transform._kinds[cls.kind] = cls

    @abstractmethod
    def __call__(self, values: Array) -> Array:
        """Transform a `(rows, columns)` float32 matrix into a new one."""

    @abstractmethod
    def gradient(self, row: Array, direction: Array) -> Array:
        """Return the gradient of `output @ direction` with respect to one input row. Heat maps need it."""

    @property
    @abstractmethod
    def variance(self) -> float:
        """The total variance that the output had before it was scaled to 1."""

    @property
    def kept_columns(self) -> Array | slice | None:
        """The input columns that the output consists of, apart from a shift and a scale; `None` if it mixes them.

        Estimators that take unscaled features get the kept columns as they were stored.
        """
        return None

    def to_record(self) -> dict[str, Any]:
        """Return what a model file holds of it."""
        return {"kind": self.kind} | asdict(self)

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> "Transform":
        """Rebuild a transform from its `to_record`."""
        fields = dict(record)
        return Transform._kinds[fields.pop("kind")](**fields)


@dataclass(frozen=True)
class Step(ABC):
    """An unfitted step. Its fields are its settings, which must be numbers or text."""

    name: ClassVar[str]
    """Its name in a saved run."""
    _names: ClassVar[dict[str, type["Step"]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Step._names[cls.name] = cls

    @abstractmethod
    def fit(self, values: Array, y: Array, target: Target) -> Transform | None:
        """Learn from the training rows and their labels, or return `None` to leave the block unchanged.

        `values` is the output of the earlier steps. It must not be changed.
        """

    def description(self) -> str:
        """Say what it did, for the report's methods. The phrase completes "The columns ..."."""
        settings = "".join(f", with {key}={value}" for key, value in asdict(self).items())
        return f"went through the step '{self.name}'{settings}"

    def memory(self, rows: int, columns: int) -> int:
        """Return an upper estimate of the bytes that fitting takes, apart from its input."""
        return 0

    def to_record(self) -> dict[str, Any]:
        """Return its name and settings, for a saved run and for the key of a cached cell."""
        return {"name": self.name} | asdict(self)

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> "Step":
        """Rebuild a step from its `to_record`."""
        settings = dict(record)
        return Step._names[settings.pop("name")](**settings)
