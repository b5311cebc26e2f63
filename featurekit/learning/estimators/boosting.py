"""XGBoost's own classifier, on every column. Only its trees are kept, as plain arrays."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...plugin import Array
from ..pipeline import TrainingRows
from .base import Estimator, Fitted, Params, Size
from .description import WEIGHTED, Description, Inputs, library_call
from .trees import Tree, Trees

_BINS = 32


@dataclass(frozen=True)
class Boosting(Estimator):
    """It takes unscaled features: rounding in a scale can merge two close values, which moves its bins."""

    whole = ("rounds", "depth")
    cost = 6

    def describe(self, params: Params, inputs: Inputs) -> Description:
        return library_call("XGBClassifier", _settings(params, inputs.seed), None, WEIGHTED)

    def memory(self, size: Size) -> int:
        depth = max(self.grid["depth"])
        nodes = max(self.grid["rounds"]) * size.classes * min(2 ** (depth + 1), size.train)
        histograms = 16 * _BINS * (min(2**depth, size.train) + 32)  # and the sketch
        return int(size.nbytes + size.columns * (3 * size.train + histograms) + nodes * (200 + 128 * size.classes))

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """Fewer rounds are the first trees of the most."""
        from xgboost import XGBClassifier

        outputs = np.eye(train.classes)[1:] if train.classes == 2 else np.eye(train.classes)  # two have one margin
        for params in self.combinations("rounds"):
            model = XGBClassifier(**_settings(params | {"rounds": max(self.grid["rounds"])}, train.seed), n_jobs=1)
            booster = model.fit(train.unscaled, train.y, sample_weight=train.weights).get_booster()
            saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
            trees = [_plain(tree, outputs[number % len(outputs)]) for number, tree in enumerate(saved)]
            for rounds in self.grid["rounds"]:
                scorer = Trees.of(trees[: rounds * len(outputs)], offsets=np.zeros(train.classes), scaled=False)
                yield Fitted(params | {"rounds": rounds}, scorer)


def _settings(params: Params, seed: int) -> Params:
    return {
        "n_estimators": params["rounds"],
        "max_depth": params["depth"],
        "learning_rate": params["rate"],
        "max_bin": _BINS,
        "colsample_bylevel": 0.3,
        "base_score": 0.5,  # what it would estimate for equal classes, and it adds nothing to the trees' sum
        "random_state": seed,
    }


def _plain(tree: dict[str, Any], output: Array) -> Tree:
    left, right, columns = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
    numbers = np.array(tree["split_conditions"], np.float32)  # the least value that goes right, or a leaf's value
    return Tree(left, right, columns, np.nextafter(numbers, np.float32(-np.inf)), np.outer(numbers, output))


ESTIMATORS = [Boosting("xgboost", {"rounds": [25, 50, 100], "depth": [4], "rate": [0.3]})]
