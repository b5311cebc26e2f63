"""Any scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...plugin import Array
from ..pipeline import Rows, TrainingRows
from .base import Estimator, Fitted, Params, Scorer, logits
from .description import WEIGHTED, Description, Inputs

_LONGEST = 10_000
"""Characters of an estimator's settings. scikit-learn cuts the middle out of more than 700."""


@dataclass(frozen=True)
class _FittedModel(Scorer):
    """It has no `kind`, since only a pickle could save it."""

    model: Any
    classes: int

    def __call__(self, rows: Rows) -> Array:
        if hasattr(self.model, "predict_proba"):
            return logits(self.model.predict_proba(rows.standardised))
        if hasattr(self.model, "decision_function"):
            scores: Array = self.model.decision_function(rows.standardised)
            return scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        return logits(np.eye(self.classes)[self.model.predict(rows.standardised)])


@dataclass(frozen=True)
class SklearnAdapter(Estimator):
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

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        for params in self.candidates:
            model, by_rows = self._prepared(params, train.seed)
            model.fit(train.standardised, train.y, **({"sample_weight": train.weights} if by_rows else {}))
            yield Fitted(params, _FittedModel(model, train.classes))
