"""Tree ensembles. A smaller one is the first trees of the largest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...plugin import Array
from ..folds import Fold
from .base import Params, Staged


@dataclass(frozen=True)
class Forest(Staged):
    stage = "trees"
    cost = 4

    def fit(self, fold: Fold, params: Params) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            params["trees"],
            min_samples_leaf=params["leaf"],
            class_weight="balanced",
            random_state=fold.seed,
            n_jobs=1,
        )
        return forest.fit(np.asfortranarray(fold.train), fold.y)  # a split reads one column at a time

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        trees = self.fit(fold, params | {"trees": stops[-1]}).estimators_
        votes = np.cumsum([tree.predict_proba(fold.test, check_input=False) for tree in trees], axis=0)
        return (votes[stop - 1] / stop for stop in stops)


@dataclass(frozen=True)
class Boosting(Staged):
    """XGBoost with 32 bins and a fifth of the columns per tree: as accurate here as its defaults, and far quicker."""

    stage = "rounds"
    cost = 3

    def fit(self, fold: Fold, params: Params) -> Any:
        import xgboost

        classes = int(fold.y.max()) + 1
        settings = {
            **(
                {"objective": "multi:softprob", "num_class": classes}
                if classes > 2
                else {"objective": "binary:logistic"}
            ),
            "max_depth": params["depth"],
            "eta": params["rate"],
            "max_bin": 32,
            "colsample_bytree": min(1, max(0.2, 32 / fold.train.shape[1])),
            "seed": fold.seed,
            "nthread": 1,
        }
        data = xgboost.QuantileDMatrix(fold.train, fold.y, weight=fold.weights, max_bin=32, nthread=1)
        return xgboost.train(settings, data, params["rounds"], verbose_eval=False)

    def stages(self, fold: Fold, params: Params, stops: list[int]) -> Iterator[Array]:
        booster = self.fit(fold, params | {"rounds": stops[-1]})
        for stop in stops:
            probabilities = booster.inplace_predict(fold.test, iteration_range=(0, stop))
            yield (probabilities if probabilities.ndim == 2 else np.column_stack([1 - probabilities, probabilities]))
