"""Any scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..folds import Fold
from .base import Classifier, Params, Scored, logits
from .description import WEIGHTED, Description, Inputs
from .neural import Perceptron

_LONGEST = 10_000
"""Characters of an estimator's settings. scikit-learn cuts the middle out of more than 700."""


@dataclass(frozen=True)
class Foreign(Classifier):
    """It sees standardised columns, and class weights if it takes weights and sets none of its own."""

    estimator: Any

    @property
    def identity(self) -> None:
        """Its code can change unseen, so its cells are never served from the cache."""

    @property
    def note(self) -> str:
        from .weighting import has_class_weights

        prepared = (self._prepared(params, 0) for params in self.candidates)
        weighted = all(by_rows or has_class_weights(model) for model, by_rows in prepared)
        return "" if weighted else "takes no class weights"

    def describe(self, params: Params, inputs: Inputs) -> Description:
        from sklearn.base import BaseEstimator

        model, by_rows = self._prepared(params, inputs.seed)
        written = model.__repr__(N_CHAR_MAX=_LONGEST) if isinstance(model, BaseEstimator) else repr(model)
        weights = f", {WEIGHTED}" + " for the last step of each pipeline" * ("Pipeline(" in written)
        text = " ".join(written.split()) + weights * by_rows
        return Description(text, {key: str(value) for key, value in params.items()}, inputs.columns)

    def _prepared(self, params: Params, seed: int) -> tuple[Any, bool]:
        """A new estimator, and whether its `fit` must be given the rows' weights."""
        from sklearn.base import clone

        from .weighting import prepare

        model = clone(clone(self.estimator).set_params(**params))  # a value of the grid may be an estimator too
        unset = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        return model, prepare(model.set_params(**dict.fromkeys(unset, seed)))

    def fit(self, fold: Fold, params: Params) -> Any:
        model, by_rows = self._prepared(params, fold.seed)
        return model.fit(Perceptron.inputs(fold.train), fold.y, **({"sample_weight": fold.weights} if by_rows else {}))

    def sweep(self, fold: Fold) -> Iterator[Scored]:
        rows = Perceptron.inputs(fold.test)
        for params in self.candidates:
            model = self.fit(fold, params)
            if hasattr(model, "predict_proba"):
                scores = logits(model.predict_proba(rows))
            elif hasattr(model, "decision_function"):
                scores = model.decision_function(rows)
                scores = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
            else:
                scores = logits(np.eye(fold.y.max() + 1)[model.predict(rows)])
            yield Scored(params, scores)
