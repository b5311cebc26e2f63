"""A trained network's own softmax. Nothing is fitted: its block holds the network's logits."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..folds import Fold
from .base import Classifier, Params, Scored
from .description import Description, Inputs


@dataclass(frozen=True)
class OwnSoftmax(Classifier):
    """It needs no case in `learn`: `fit` takes the network's last layer as it is."""

    def describe(self, params: Params, inputs: Inputs) -> Description:
        return Description("the network's own last layer", {}, None)

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        yield Scored({}, fold.blocks[1][0])
