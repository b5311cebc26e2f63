"""A perceptron as an encoder: it is trained on the fold, and its last hidden layer feeds a final classifier."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from ..folds import Fold
from .base import Classifier, Params, Scored, combinations
from .description import Description, Inputs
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

    @staticmethod
    def _encoder_params(params: Params) -> Params:
        return {key.removeprefix(_PREFIX): value for key, value in params.items() if key.startswith(_PREFIX)}

    @property
    def final_with_grid(self) -> Classifier:
        return replace(self.final, grid=self.final_params(dict(self.grid)))

    @property
    def note(self) -> str:
        return self.final_with_grid.note

    def describe(self, params: Params, inputs: Inputs) -> Description:
        units = self.encoder.layers[-1]
        first = self.encoder.describe(self._encoder_params(params), inputs)
        final = self.final.describe(self.final_params(params), Inputs(units, units, inputs.seed))
        scaled = f", standardised to a total variance of {final.variance}," if final.variance else ""
        return Description(
            f"{first.text}, whose last hidden layer{scaled} was the input of {final.text}",
            {_PREFIX + key: value for key, value in first.settings.items()} | final.settings,
            first.variance,
            [*first.departures, *final.departures],
        )

    def encode(self, fold: Fold, params: Params) -> tuple[Network, Fold]:
        """The trained encoder, and the fold as the final classifier sees it. A team shares them."""
        own = self._encoder_params(params)

        def make() -> tuple[Network, Fold]:
            *_, network = self.encoder.epochs(fold, own)
            train, test = (network.activations(self.encoder.inputs(rows))[-2] for rows in (fold.train, fold.test))
            return network, Fold([train], [test], fold.y, fold.seed)

        return fold.once(f"{self.encoder.name} {own}", make)

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        final = self.final_with_grid
        for own in combinations({key: values for key, values in self.grid.items() if key not in final.grid}):
            for scored in final.sweep(self.encode(fold, own)[1]):
                yield scored._replace(params=own | scored.params)
