"""Any scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..folds import Fold
from .base import Classifier, Params, Scored, logits
from .neural import Perceptron


@dataclass(frozen=True)
class Foreign(Classifier):
    """It sees standardised columns, and class weights if it takes weights and sets none of its own."""

    estimator: Any

    @property
    def identity(self) -> None:
        """Its code can change unseen, so its cells are never served from the cache."""

    def fit(self, fold: Fold, params: Params) -> Any:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        model = clone(self.estimator).set_params(**params)
        settings = model.get_params()
        model.set_params(
            **{key: fold.seed for key, value in settings.items() if key.endswith("random_state") and value is None}
        )
        weighted = has_fit_parameter(model, "sample_weight") and settings.get("class_weight") is None
        return model.fit(Perceptron.inputs(fold.train), fold.y, **({"sample_weight": fold.weights} if weighted else {}))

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
