"""A trained network's own softmax. Nothing is fitted: in the bench, its block holds the network's logits."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...plugin import Array
from ..pipeline import Rows, TrainingRows
from .base import Estimator, Fitted, Params, Scorer
from .description import Description, Inputs


class _Logits(Scorer):
    def __call__(self, rows: Rows) -> Array:
        return rows.blocks[0]


@dataclass(frozen=True)
class NetworkHead(Estimator):
    def describe(self, params: Params, inputs: Inputs) -> Description:
        return Description("the network's own last layer", {}, None)

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        yield Fitted({}, _Logits())


NETWORK = NetworkHead("network", {})
