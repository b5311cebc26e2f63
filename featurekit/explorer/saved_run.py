"""The predictions of a saved bench, for the viewer and the threshold slider."""

from typing import Any, NamedTuple

import numpy as np

from ..evaluation.plan import VALIDATION
from ..evaluation.run import Predictions, Run
from ..reviewing.suspicion import label_text
from ..support.arrays import Array
from .collection import ImageCollection


class _Scored(NamedTuple):
    """The predictions on one cohort, for the images that the collection has."""

    positions: Array
    predictions: Predictions


class RunPredictions:
    """The selected model's predictions, lined up with a collection's images by their contents."""

    def __init__(self, run: Run, collection: ImageCollection) -> None:
        self._run = run
        self._collection = collection
        position_of = {
            (dataset.name, key): start + row
            for start, dataset in zip(collection.starts, collection.datasets, strict=True)
            for row, key in enumerate(dataset.keys)
        }
        table = run.plan.table
        planned = np.array([position_of.get(image, -1) for image in zip(table["dataset"], table["key"], strict=True)])
        self._cohorts: dict[str, _Scored] = {}
        for on in (VALIDATION, *run.plan.tests):
            predictions = run.predicted(on)
            positions, first = np.unique(planned[predictions.rows], return_index=True)  # repeats score an image again
            if (positions >= 0).any():
                self._cohorts[on] = _Scored(positions[positions >= 0], predictions.take(first[positions >= 0]))

    def summary(self, *, reveal: bool) -> dict[str, Any]:
        """Return the predicted labels, and each cohort's probabilities and truth for every class or finding."""
        target = self._run.plan.target
        rule = self._run.winner.rule
        names = [name for name in target.scored_names if name in target.classes]
        columns = [target.classes.index(name) for name in names]
        thresholds = target.probabilities(rule.thresholds[None], rule.calibration)[0, columns]
        predicted = np.full(len(self._collection), None, object)
        cohorts = []
        for on, (positions, predictions) in self._cohorts.items():
            predicted[positions] = list(map(label_text, target.decode(predictions.predicted)))
            cohort: dict[str, Any] = {"name": on}
            if reveal or not self._collection.is_held_out[positions].any():
                cohort["positions"] = positions.tolist()
                cohort["probabilities"] = predictions.probabilities[:, columns].T.round(6).tolist()
                cohort["truth"] = predictions.cases.truth.T.tolist()
            cohorts.append(cohort)
        return {
            "model": self._run.winner.name,
            "outputs": names,
            "thresholds": thresholds.tolist(),
            "predicted": self._collection.shown(predicted, reveal=reveal),
            "cohorts": cohorts,
        }

    def probabilities(self, position: int) -> dict[str, float]:
        """Return one image's probabilities, or nothing if the bench did not score it."""
        for positions, predictions in self._cohorts.values():
            own = np.flatnonzero(positions == position)
            if len(own):
                return dict(
                    zip(predictions.target.classes, predictions.take(own).probabilities[0].tolist(), strict=True)
                )
        return {}
