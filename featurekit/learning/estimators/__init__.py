"""The estimators by name, each with its small search."""

import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ...support.errors import FeaturekitError, SpecError, unknown
from .base import Estimator, Predictor
from .mlp_encoder import Stacked
from .perceptron import Perceptron
from .sklearn_adapter import SklearnAdapter
from .sklearn_adapter import estimator as estimator_of
from .softmax import NETWORK

__all__ = [
    "ESTIMATORS",
    "NETWORK",
    "Estimator",
    "Predictor",
    "choose",
    "defaults",
    "for_task",
    "is_built_in",
    "named",
    "read_grid",
]

_MODULES = ("svm", "forest", "boosting", "perceptron", "softmax", "ridge")
"""Each lists its `ESTIMATORS`. Name a new one here, and it is in `--grid all`, `fit` and the contract test."""

ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator for module in _MODULES for estimator in import_module(f".{module}", __name__).ESTIMATORS
}


def defaults(task: str) -> list[Estimator]:
    """Return what `--grid all` runs for a task, apart from a trained network's own layer."""
    return for_task([estimator for estimator in ESTIMATORS.values() if task in estimator.tasks], task)


def for_task(estimators: Iterable[Estimator], task: str) -> list[Estimator]:
    """Return each estimator's counterpart for a task.

    A counterpart gives way to an estimator that was chosen under its name.
    """
    pairs = [(estimator.name, estimator.for_task(task)) for estimator in estimators]
    names = {name for name, _ in pairs}
    return [counterpart for name, counterpart in pairs if counterpart.name == name or counterpart.name not in names]


def choose(wanted: Iterable[Any]) -> list[Estimator]:
    """Make estimators from names, `{name: grid}` mappings, scikit-learn estimators or `(estimator, grid)` pairs."""
    chosen: list[Estimator] = []
    for item in wanted:
        if isinstance(item, str | Mapping):
            grids = {item: {}} if isinstance(item, str) else item
            built_in = [_with_grid(name, grid) for name, grid in grids.items()]
            chosen += [estimator for estimator in built_in if estimator not in chosen]
        else:
            chosen.append(item if isinstance(item, Estimator) else _adapted(item))
    names = [estimator.name for estimator in chosen]
    twice = [name for name in names if names.count(name) > 1]
    if twice:
        raise SpecError(f"{twice[0]} is given twice; give it once, with every value in its grid")
    taken = [each.name for each in chosen if isinstance(each, SklearnAdapter) and is_built_in(each.name.lower())]
    if taken:
        raise SpecError(f"{taken[0]} is a built-in classifier's name; give your own classifier another name")
    return chosen


def _adapted(item: Any) -> Estimator:
    return estimator_of(*item) if isinstance(item, tuple) and len(item) == 2 else estimator_of(item)


def is_built_in(name: str) -> bool:
    return set(name.split("+")) <= {*ESTIMATORS, NETWORK.name}


def named(name: str) -> Estimator:
    """Return a built-in estimator with its default grid. In `mlp-deep+rf`, the first is an encoder for the second."""
    known = ESTIMATORS | {NETWORK.name: NETWORK}
    parts = [part.strip().lower() for part in name.split("+")]
    wrong = [part for part in parts if part not in known]
    if wrong:
        raise unknown("classifier", wrong[0], list(known))
    match [known[part] for part in parts]:
        case [only]:
            return only
        case [Perceptron() as encoder, final] if final is not NETWORK:
            return Stacked.of(encoder, final)
    raise SpecError(f"cannot join {name}; write mlp or mlp-deep, then + and a final classifier, as in mlp-deep+rf")


def _with_grid(name: str, grid: Any) -> Estimator:
    """Return a built-in estimator with some of its default grid replaced by the user's checked values."""
    if not isinstance(name, str):
        raise SpecError(f"{name!r} is not the name of a classifier; write a grid for your own as [(estimator, grid)]")
    default = named(name)
    if not isinstance(grid, Mapping):
        raise SpecError(f"{name} needs a table of hyperparameters, such as {dict(default.grid)}")
    changed = {}
    for key, given in grid.items():
        if key not in default.grid:
            raise SpecError(f"{name} has no hyperparameter '{key}'; choose from {', '.join(default.grid) or 'none'}")
        values = list(given) if isinstance(given, list | tuple) else [given]
        kinds = (int,) if key in default.whole else (int, float)
        if not values or not all(type(value) in kinds and 0 < value < math.inf for value in values):
            wanted = "whole numbers" if key in default.whole else "numbers"
            raise SpecError(f"{name}: {key}={given} is not allowed; give positive {wanted}")
        changed[key] = list(dict.fromkeys(values))
    return replace(default, grid={**default.grid, **changed}) if changed else default


def read_grid(path: Path) -> tuple[list[str], list[Estimator]]:
    """Read the `features` list and the `[classifiers.NAME]` tables of a TOML file. Either may be left out."""
    try:
        grid = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FeaturekitError(f"cannot read the grid {path}: {error}; give `all` or a TOML file") from error
    features = grid.pop("features", [])
    classifiers = grid.pop("classifiers", [])
    if grid or not isinstance(features, list) or not all(isinstance(spec, str) for spec in features):
        raise SpecError(f"{path} may hold only a `features` list of specs and `[classifiers.NAME]` tables")
    return features, choose(classifiers if isinstance(classifiers, list) else [classifiers])
