"""A perceptron as an encoder: it is trained on the fold, and its last hidden layer feeds a final classifier."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from ..folds import Fold
from .base import Classifier, Params, Scored, combinations
from .neural import Perceptron
from .perceptron import Network

_PREFIX = "mlp_"


@dataclass(frozen=True)
class Stacked(Classifier):
    """Its grid is the final classifier's, and the encoder's with `mlp_` before each name."""

    encoder: Perceptron
    final: Classifier

    cost = 5

    @classmethod
    def of(cls, encoder: Perceptron, final: Classifier) -> Self:
        own = {_PREFIX + key: [values[-1]] for key, values in encoder.grid.items()}
        return cls(f"{encoder.name}+{final.name}", {**own, **final.grid}, encoder, final)

    @property
    def team(self) -> str:
        return f"{self.encoder.name}+"

    @property
    def identity(self) -> object:
        return [super().identity, self.encoder.identity, self.final.identity]

    @staticmethod
    def final_params(params: Params) -> Params:
        return {key: value for key, value in params.items() if not key.startswith(_PREFIX)}

    def encode(self, fold: Fold, params: Params) -> tuple[Network, Fold]:
        """The trained encoder, and the fold as the final classifier sees it. A team shares them."""
        own = {key.removeprefix(_PREFIX): value for key, value in params.items() if key.startswith(_PREFIX)}

        def make() -> tuple[Network, Fold]:
            *_, network = self.encoder.epochs(fold, own)
            train, test = (network.activations(self.encoder.inputs(rows))[-2] for rows in (fold.train, fold.test))
            return network, Fold([train], [test], fold.y, fold.seed)

        return fold.once(f"{self.encoder.name} {own}", make)

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        final = replace(self.final, grid=self.final_params(dict(self.grid)))
        for own in combinations({key: values for key, values in self.grid.items() if key not in final.grid}):
            for scored in final.sweep(self.encode(fold, own)[1]):
                yield scored._replace(params=own | scored.params)
