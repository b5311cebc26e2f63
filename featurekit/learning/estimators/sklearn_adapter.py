"""Any scikit-learn classifier or regressor."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...support.arrays import Array
from ...support.errors import SpecError
from ..pipeline import Rows, TrainingRows
from ..tasks import BINARY, MULTICLASS, MULTILABEL, REGRESSION, TASKS
from .base import Estimator, Fitted, NotApplicableError, Params, Predictor, logits
from .description import EACH_FINDING, Description, InputShape
from .identity import fingerprint

_LONGEST = 10_000
"""Characters of an estimator's settings. scikit-learn cuts the middle out of more than 700."""


def estimator(
    model: Any, grid: Mapping[str, Iterable[Any]] | None = None, *, standardise: bool = True, name: str | None = None
) -> Estimator:
    """Wrap a scikit-learn classifier or regressor for `bench`, to give it a grid, a name or unscaled features.

    Parameters
    ----------
    model : scikit-learn estimator
        A classifier for classes or findings, or a regressor for numbers. It is cloned, and never changed.
    grid : dict of str to list, default=None
        The values to try for each of its parameters.
    standardise : bool, default=True
        If False, it sees the features as they are stored, or their principal components if those are asked for.
    name : str, default=None
        Its name on the leaderboard; by default, its `repr`.

    Returns
    -------
    Estimator
        An item for the `classifiers` of `bench`.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> fk.estimator(MultinomialNB(), {"alpha": [0.1, 1]}, standardise=False).name
    'MultinomialNB() unscaled'
    """
    if not hasattr(model, "fit") or isinstance(model, type):
        raise SpecError(f"{model!r} is not a classifier; give a name or a scikit-learn estimator object")
    grid = {} if grid is None else grid
    lists = grid.values() if isinstance(grid, Mapping) else [None]
    if not all(isinstance(values, Iterable) and not isinstance(values, str) for values in lists):
        raise SpecError(f"{grid!r} is not a grid; give a list of values for each parameter, as in {{'C': [1, 10]}}")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise SpecError(f"name={name!r} is not allowed; give some text")
    if name is None:
        name = repr(model) if standardise else f"{model!r} unscaled"
    name = " ".join(name.split())
    return SklearnAdapter(name, {key: list(values) for key, values in grid.items()}, model, standardise)


@dataclass(frozen=True)
class _FittedModels(Predictor):
    """Fitted scikit-learn estimators. They have no `kind`, since only a pickle could save them."""

    models: list[Any]
    """One, or one for each finding: `None` where there was nothing to learn."""
    task: str
    classes: int
    standardise: bool

    def __call__(self, rows: Rows) -> Array:
        inputs = rows.standardised if self.standardise else rows.unscaled
        if self.task == REGRESSION:
            return np.reshape(self.models[0].predict(inputs), (-1, 1))
        if self.task != MULTILABEL:
            return _class_scores(self.models[0], inputs, self.classes)
        pairs = [np.zeros((len(rows), 2)) if each is None else _class_scores(each, inputs, 2) for each in self.models]
        return np.column_stack([pair[:, 1] - pair[:, 0] for pair in pairs])


def _class_scores(model: Any, inputs: Array, classes: int) -> Array:
    """Return `(rows, classes)` scores from a classifier's probabilities, decision function or predictions."""
    if hasattr(model, "predict_proba"):
        return logits(model.predict_proba(inputs))
    if hasattr(model, "decision_function"):
        scores: Array = model.decision_function(inputs)
        return scores if scores.ndim == 2 else np.column_stack([-scores, scores])
    return logits(np.eye(classes)[model.predict(inputs)])


@dataclass(frozen=True)
class SklearnAdapter(Estimator):
    """A user's estimator, cloned for each finding. It gets class weights if it takes weights and sets none itself."""

    estimator: Any
    standardise: bool = True
    task: str = MULTICLASS

    @property
    def identity(self) -> object:
        """`None` unless all its code is a library's, since any other can change unseen."""
        return fingerprint([self.estimator, dict(self.grid), self.standardise])

    @property
    def note(self) -> str:
        """A remark for the leaderboard, if the estimator can take neither class weights nor row weights."""
        from .weighting import has_class_weights

        prepared = (self._prepared(params, 0) for params in self.candidates)
        weighted = self.task == REGRESSION or all(by_rows or has_class_weights(model) for model, by_rows in prepared)
        return "" if weighted else "takes no class weights"

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        """The tasks that scikit-learn's tags allow; all of them if the estimator has no tags."""
        from sklearn.base import is_classifier, is_regressor

        if hasattr(self.estimator, "__sklearn_tags__"):
            if is_regressor(self.estimator):
                return (REGRESSION,)
            if is_classifier(self.estimator):
                return BINARY, MULTICLASS, MULTILABEL
        return TASKS

    def for_task(self, task: str) -> Estimator:
        """Return the adapter set to this task, or refuse a task that the estimator cannot learn."""
        if task not in self.tasks:
            needed = "regressor" if task == REGRESSION else "classifier"
            raise SpecError(f"{self.name} cannot learn a {task} task; give a {needed}")
        return replace(self, task=task)

    def describe(self, params: Params, inputs: InputShape) -> Description:
        from sklearn.base import BaseEstimator

        model, by_rows = self._prepared(params, inputs.seed)
        written = model.__repr__(N_CHAR_MAX=_LONGEST) if isinstance(model, BaseEstimator) else repr(model)
        remarks = [f"fitted {EACH_FINDING}"] if inputs.task == MULTILABEL else []
        if by_rows:
            steps = ", with the weights for the last step of each pipeline" if "Pipeline(" in written else ""
            remarks = [remark + steps for remark in inputs.weighting]
        text = ", ".join([" ".join(written.split()), *remarks])
        settings = {key: str(value) for key, value in params.items()}
        return Description(text, settings, inputs.columns if self.standardise else None)

    def _prepared(self, params: Params, seed: int) -> tuple[Any, bool]:
        """Return a clone with these settings, and whether its `fit` can be given the rows' weights."""
        from sklearn.base import clone

        from .weighting import prepare

        model = clone(clone(self.estimator).set_params(**params))  # a value of the grid may be an estimator too
        unset = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        return prepare(model.set_params(**dict.fromkeys(unset, seed)))

    def path(self, train: TrainingRows) -> Iterator[Fitted]:
        """Fit a copy of the estimator for each candidate."""
        inputs = train.standardised if self.standardise else train.unscaled
        for params in self.candidates:
            if train.task == MULTILABEL:
                models: list[Any] = [None] * train.outputs
                for at in np.flatnonzero(train.weights.any(axis=0)):
                    known = train.weights[:, at] > 0
                    y = train.y[known, at].astype(int)
                    weights = train.weights[known, at]
                    models[at] = self._fitted(params, train, inputs[known], y, weights)
            else:
                models = [self._fitted(params, train, inputs.copy(), train.y, train.weights)]
            yield Fitted(params, _FittedModels(models, train.task, train.outputs, self.standardise))

    def _fitted(self, params: Params, train: TrainingRows, inputs: Array, y: Array, weights: Array) -> Any:
        """Fit a clone with one candidate's settings, and with the rows' weights if it takes them."""
        model, by_rows = self._prepared(params, train.seed)
        if train.balance is not None and not by_rows:
            raise NotApplicableError("--balance needs an estimator that takes sample_weight and sets no class weights")
        by_rows &= train.task != REGRESSION or train.balance is not None
        model.fit(inputs, y, **({"sample_weight": weights} if by_rows else {}))
        return model
