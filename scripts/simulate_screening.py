"""Check the thresholds on real radiographs, when one class is rare.

Each draw takes a training set with the given prevalence, and runs the real folds, search and thresholds on it. All the
other images are new to the model. The shortfall is the balanced accuracy on them at their own best thresholds, less
that at the model's thresholds.

python scripts/simulate_screening.py DATA STORE
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from sklearn.metrics import roc_curve

import featurekit as fk
from featurekit.evaluation.cells import Cell
from featurekit.evaluation.default_model import EXTRACTORS, default_estimator
from featurekit.evaluation.fold_jobs import score_path
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.plan import VALIDATION, Plan, Split
from featurekit.evaluation.ranking import rank
from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.steps import default_steps
from featurekit.learning.targets import BinaryTarget, MulticlassTarget
from featurekit.support.parallel import run_tasks

PREVALENCES = (0.05, 0.1, 0.25)
DEFAULT_DRAWS, OTHER_DRAWS = 40, 4
STEPS = [default_steps(), default_steps(summary_columns=2)]
SETS = {
    "masks_shenzhen": ("tuberculosis", 200),
    "india": ("tuberculosis", 70),
    "openi": ("1", 200),
    "rsna": ("opacity", 120),
}
"""Each set's rare class, and the number of training images of each other class."""


def load(data, store, name):
    """Return the features, labels and groups. In `openi`, opacities are set against true normals."""
    options = {"label_column": "opacity"} if name == "openi" else {}
    dataset = store.add(data / name, labels=data / name / "manifest.csv", name=name, **options)
    fk.extract(None, EXTRACTORS, store=store)
    features, lesions = (store.load(spec, dataset=name) for spec in EXTRACTORS)
    labels, keep = np.array(features.y, str), np.ones(len(features.y), bool)
    if name == "openi":
        status = dict(zip(dataset.ids, dataset.columns["status"], strict=True))
        keep = (labels == "1") | np.array([status[image] == "normal" for image in features.ids])
    return [features.X[keep], lesions.X[keep]], labels[keep], np.array(features.groups)[keep]


def best_balanced_accuracy(margins, y):
    if margins.shape[1] == 2:
        false, true, _ = roc_curve(y, margins[:, 1] - margins[:, 0])
        return (true + 1 - false).max() / 2
    weights = 1 / np.bincount(y)[y] / margins.shape[1]

    def loss(shifts):
        return -weights @ ((margins - [0, *shifts]).argmax(axis=1) == y)

    return -differential_evolution(loss, [(-3, 3)] * (margins.shape[1] - 1), x0=[0, 0], polish=False, rng=0).fun


def simulate(task):
    """Return a line of results for each estimator, on one draw."""
    name, (blocks, labels, groups), prevalence, draw = task
    rare, common = SETS[name]
    classes, y = np.unique(labels, return_inverse=True)
    rare_size = max(5, round(common * (len(classes) - 1) * prevalence / (1 - prevalence)))
    random = np.random.default_rng([2027, draw])
    chosen = [random.permutation(np.flatnonzero(labels == each)) for each in classes]
    train = np.concatenate([rows[: rare_size if labels[rows[0]] == rare else common] for rows in chosen])
    new = np.flatnonzero(~np.isin(groups, groups[train]))
    target = BinaryTarget(classes.tolist(), positive=rare) if len(classes) == 2 else MulticlassTarget(classes.tolist())
    parts = target.assign_folds(y[train], groups[train], [0.2] * 5, draw)
    splits = [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(5)]
    plan = Plan(
        SplitOptions(), target, [], {"y": y[train], "group": groups[train], "part": np.full(len(train), "")}, splits
    )

    def sides(fitted, scored):
        training = TrainingRows([X[fitted] for X in blocks], y[fitted], target, 0, STEPS)
        return training, Rows(training.pipeline, [X[scored] for X in blocks])

    folds, final = [sides(train[split.train], train[split.test]) for split in splits], sides(train, new)
    estimators = {"default": default_estimator(target.task)}
    if draw < OTHER_DRAWS:
        estimators |= {key: each for key, each in ESTIMATORS.items() if key != "svm-chi2"}  # chest is signed
    lines = []
    for key, estimator in estimators.items():
        held_out = np.concatenate([score_path(estimator, *fold)[0] for fold in folds], axis=1)
        [entry], reported, _ = rank(plan, [Cell("chest", key, "", estimator.candidates, scores=held_out)])
        scores = estimator.fit(final[0], entry.params).predictor(final[1])
        reached = target.score(target.cases(y[new], groups[new]), scores, entry.rule).score
        shortfall = best_balanced_accuracy(entry.rule.margins(scores), y[new]) - reached
        line = {"set": name, "prevalence": prevalence, "classifier": key, "reported": reported.score, "new": reached}
        if isinstance(target, BinaryTarget):
            fixed = BinaryTarget(target.classes, sensitivity=0.9, positive=rare)
            predicted = fixed.decide(scores, fixed.rule(plan.cases(VALIDATION), entry.scores))
            line["sensitivity for 0.9"] = np.mean(predicted[y[new] == fixed.index] == fixed.index)
        lines.append(line | {"shortfall": shortfall})
    return lines


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data, store = Path(sys.argv[1]), fk.open(sys.argv[2])
    loaded = {name: load(data, store, name) for name in SETS}
    tasks = [(name, loaded[name], *rest) for name, *rest in product(SETS, PREVALENCES, range(DEFAULT_DRAWS))]
    table = pd.DataFrame([line for lines in run_tasks(simulate, tasks, None) for line in lines])
    is_default = table["classifier"] == "default"
    print(table[is_default].groupby(["set", "prevalence"]).mean(numeric_only=True).round(3).to_markdown())
    others = table[~is_default].pivot_table("shortfall", "classifier", ["set", "prevalence"])
    print(others.round(3).to_string())
