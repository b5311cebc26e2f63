"""The classifiers by name, each with its small search."""

import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import FeaturekitError, SpecError
from ...registry import unknown
from .base import Classifier, NotApplicableError, Params, Scored
from .foreign import Foreign
from .neural import Perceptron, Softmax
from .own import OwnSoftmax
from .stacked import Stacked
from .svm import Svm
from .trees import Boosting, Forest

__all__ = [
    "CLASSIFIERS",
    "NETWORK",
    "Classifier",
    "NotApplicableError",
    "Params",
    "Scored",
    "choose",
    "named",
    "read_grid",
]

_PENALTIES = [0.1, 1, 10, 100]
_WHOLE = {"trees", "leaf", "rounds", "depth", "epochs", "mlp_epochs"}

CLASSIFIERS: dict[str, Classifier] = {
    classifier.name: classifier
    for classifier in (
        Svm("svm-linear", {"C": _PENALTIES}),
        Svm("svm-quadratic", {"C": _PENALTIES, "gamma": [1]}),
        Svm("svm-cubic", {"C": _PENALTIES, "gamma": [1]}),
        Svm("svm-rbf", {"C": _PENALTIES, "gamma": [1]}),
        Svm("svm-sigmoid", {"C": _PENALTIES, "gamma": [0.25]}),
        Svm("svm-chi2", {"C": _PENALTIES, "gamma": [1]}),
        Forest("rf", {"trees": [50, 100, 200], "leaf": [2]}),
        Boosting("xgboost", {"rounds": [25, 50, 100], "depth": [4], "rate": [0.3]}),
        Perceptron("mlp", {"epochs": [5, 10, 20, 30], "rate": [1e-3], "alpha": [1e-2]}, (256,)),
        Perceptron(
            "mlp-deep",
            {"epochs": [4, 8, 12], "rate": [5e-4], "alpha": [1e-2]},
            (1024, 800, 512, 300, 256, 128),
        ),
        Softmax("softmax", {"C": [1, 10, 100, 1000]}),
    )
}
NETWORK = OwnSoftmax("network", {})


def choose(wanted: Iterable[Any]) -> list[Classifier]:
    """Classifiers from names, `{name: grid}` mappings, scikit-learn estimators or `(estimator, grid)` pairs."""
    chosen: list[Classifier] = []
    for item in wanted:
        if isinstance(item, Classifier):
            chosen.append(item)
        elif isinstance(item, str | Mapping):
            grids = {item: {}} if isinstance(item, str) else item
            chosen += [one for name, grid in grids.items() if (one := _with_grid(name, grid)) not in chosen]
        else:
            estimator, grid = item if isinstance(item, tuple) else (item, {})
            if not hasattr(estimator, "fit") or isinstance(estimator, type):
                raise SpecError(f"{estimator!r} is no classifier; give a name or a scikit-learn estimator object")
            chosen.append(
                Foreign(
                    " ".join(repr(estimator).split()),
                    {key: list(values) for key, values in grid.items()},
                    estimator,
                )
            )
    names = [classifier.name for classifier in chosen]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SpecError(f"{twice[0]} is given twice; give it once, with every value in its grid")
    return chosen


def named(name: str) -> Classifier:
    """A built-in classifier with its default grid. In `mlp-deep+rf`, the first is an encoder for the second."""
    known = CLASSIFIERS | {NETWORK.name: NETWORK}
    parts = [part.strip().lower() for part in name.split("+")]
    if wrong := [part for part in parts if part not in known]:
        raise unknown("classifier", wrong[0], list(known))
    match [known[part] for part in parts]:
        case [only]:
            return only
        case [Perceptron() as encoder, final] if final is not NETWORK:
            return Stacked.of(encoder, final)
    raise SpecError(f"cannot join {name}; write mlp or mlp-deep, then + and a final classifier, as in mlp-deep+rf")


def _with_grid(name: str, grid: Any) -> Classifier:
    default = named(name)
    if not isinstance(grid, Mapping):
        raise SpecError(f"{name} needs a table of hyperparameters, such as {dict(default.grid)}")
    changed = {}
    for key, given in grid.items():
        if key not in default.grid:
            raise SpecError(f"{name} has no hyperparameter '{key}'; choose from {', '.join(default.grid) or 'none'}")
        values = list(given) if isinstance(given, list | tuple) else [given]
        kinds = (int,) if key in _WHOLE else (int, float)
        if not values or not all(type(value) in kinds and 0 < value < math.inf for value in values):
            raise SpecError(f"{name}: {key}={given} is not allowed; give positive {'whole ' * (key in _WHOLE)}numbers")
        changed[key] = list(dict.fromkeys(values))
    return replace(default, grid={**default.grid, **changed}) if changed else default


def read_grid(path: Path) -> tuple[list[str], list[Classifier]]:
    """The `features` list and the `[classifiers.NAME]` tables of a TOML file. Either may be left out."""
    try:
        grid = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FeaturekitError(f"cannot read the grid {path}: {error}; give `all` or a TOML file") from error
    features, classifiers = grid.pop("features", []), grid.pop("classifiers", [])
    if grid or not isinstance(features, list) or not all(isinstance(spec, str) for spec in features):
        raise SpecError(f"{path} may hold only a `features` list of specs and `[classifiers.NAME]` tables")
    return features, choose(classifiers if isinstance(classifiers, list) else [classifiers])
