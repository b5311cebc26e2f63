"""Check the 95% intervals, the headline's bias and the paired test, on simulated datasets whose truth is known.

Patients have one to three correlated images, and there are three feature sets. The real splitter, scaling, estimators
and correction run on each dataset. The truth is the score of the winner, fitted on the whole dataset, on 3,000 new
patients. A test set with as many patients as the dataset checks the intervals on test data.

The first two feature sets are equally good, so `compare` should find no difference between them in validation. Two
fitted models are never exactly equal, so on test data the winner is compared with itself on the other set.

python scripts/simulate_intervals.py [DATASETS] [WORD IN THE SCENARIOS' NAMES]
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from tabulate import tabulate

from featurekit.evaluation.cells import Cell
from featurekit.evaluation.fold_jobs import score_path
from featurekit.evaluation.options import SplitOptions
from featurekit.evaluation.plan import VALIDATION, Plan, Split
from featurekit.evaluation.ranking import rank
from featurekit.evaluation.run import Predictions
from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.targets import BinaryTarget, MulticlassTarget, MultilabelTarget, RegressionTarget
from featurekit.support.parallel import single_threaded

CLASSIFIERS = ("ridge", "ridge-rbf")
SETS, WIDTH = 3, 20
FIRST_SEED = 100_000  # the constants of the intervals were chosen on lower seeds


def classes(census, **options):
    """Each kind of task gives a target, and a function that draws patients' labels: as in the dataset, or many."""

    def task(random, seed):
        sizes = np.array(census(random, 2 if options else 2 + seed % 2))
        names = list(map(str, range(len(sizes))))
        target = BinaryTarget(names, positive="0", **options) if options else MulticlassTarget(names)
        return target, lambda many: np.repeat(np.arange(len(sizes)), sizes * (3000 // sizes.sum() if many else 1))

    return task


def uneven(random, classes):
    shares = np.arange(2, classes + 2)
    return random.integers(60, 160) * shares // shares.sum()


def findings(random, seed):
    count, shares = random.integers(100, 200), np.array([0.4, 0.25, 0.15, 0.1])

    def labels(many):
        ranks = random.permuted(np.tile(np.linspace(0, 1, 3000 if many else count), (4, 1)), axis=1).T
        return np.where(random.random(ranks.shape) < [0, 0.1, 0, 0], np.nan, ranks < shares).astype(np.float32)

    return MultilabelTarget(list("abcd")), labels


def numbers(random, seed):
    count = random.integers(60, 160)
    return RegressionTarget([], median=2.67), lambda many: random.gamma(3, 1, 3000 if many else count)


class Scenario(NamedTuple):
    task: Callable
    signal: float
    holdout: float | None = None
    search: bool = True


SCENARIOS = {
    "classes, 60 to 160 patients": Scenario(classes(uneven), 1),
    "classes, strong signal": Scenario(classes(uneven), 2),
    "classes, pure noise": Scenario(classes(uneven), 0),
    "classes, 30% holdout": Scenario(classes(uneven), 1, 0.3),
    "classes of 5 to 10": Scenario(classes(lambda random, count: random.integers(5, 11, count)), 1.5),
    "classes of 5 to 12 and 120": Scenario(classes(lambda random, _: [random.integers(5, 13), 120]), 1),
    "20 and 200": Scenario(classes(lambda *_: [20, 200]), 1),
    "20 and 200, pure noise": Scenario(classes(lambda *_: [20, 200]), 0),
    "20 and 200, pure noise, one candidate": Scenario(classes(lambda *_: [20, 200]), 0, search=False),
    "15, 60 and 120, pure noise": Scenario(classes(lambda *_: [15, 60, 120]), 0),
    "20 and 200, by AUC": Scenario(classes(lambda *_: [20, 200], ranked_by="auc"), 1),
    "12 classes of 5": Scenario(classes(lambda *_: [5] * 12), 2),
    "binary, by AUC": Scenario(classes(uneven, ranked_by="auc"), 1),
    "binary, by AUC, pure noise": Scenario(classes(uneven, ranked_by="auc"), 0),
    "binary, by average precision": Scenario(classes(uneven, ranked_by="ap"), 1),
    "binary, at 90% sensitivity": Scenario(classes(uneven, sensitivity=0.9), 1),
    "findings, by mean AUC": Scenario(findings, 1.4),
    "findings, pure noise": Scenario(findings, 0),
    "numbers, by mean absolute error": Scenario(numbers, 0.6),
    "numbers, pure noise": Scenario(numbers, 0),
}


def draw(random, centres, target, labels):
    groups = np.repeat(np.arange(len(labels)), random.integers(1, 4, len(labels)))
    y = labels[groups]
    causes = target.strata(y) if isinstance(target, MulticlassTarget) else np.nan_to_num(target.truth(y))
    own = random.normal(size=(SETS, len(labels), WIDTH))[:, groups]
    sets = causes @ centres + 0.7 * own + 0.7 * random.normal(size=own.shape)
    return sets.astype(np.float32), y, groups


def sides(train, y, test, target, seed):
    training = TrainingRows([train], y, target, seed)
    return training, Rows(training.pipeline, [test])


def simulate(seed, name):
    """One dataset's part of each column of the table."""
    scenario, random = SCENARIOS[name], np.random.default_rng([seed, *name.encode()])
    target, labels = scenario.task(random, seed)
    centres = random.normal(size=(2, target.outputs, WIDTH)) * random.uniform(0.1, 0.45, (2, 1, 1)) * scenario.signal
    centres = centres[[0, 0, 1]]
    sets, y, groups = draw(random, centres, target, labels(False))
    shares = [scenario.holdout, 1 - scenario.holdout] if scenario.holdout else [0.2] * 5
    parts, scored_parts = target.assign_folds(y, groups, shares, seed), range(1 if scenario.holdout else 5)
    splits = [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in scored_parts]
    estimators = {name: ESTIMATORS[name].for_task(target.task) for name in CLASSIFIERS}
    cells = []
    for number, values in enumerate(sets):
        folds = [sides(values[train], y[train], values[test], target, seed) for train, test in splits]
        for key, estimator in estimators.items():
            scores = np.concatenate([score_path(estimator, *fold)[0] for fold in folds], axis=1)
            cells.append(Cell(str(number), key, "", estimator.candidates, scores=scores))
    plan = Plan(SplitOptions(seed=seed), target, [], {"y": y, "group": groups, "part": np.full(len(y), "")}, splits)
    entries, headline, _ = rank(plan, cells)
    rows = {(each.cell.features, each.cell.classifier): each for each in entries}
    if not scenario.search:
        only = replace(cells[0], candidates=cells[0].candidates[:1], scores=cells[0].scores[:1])
        entries, headline, _ = rank(plan, [only])
    winner, number = entries[0], int(entries[0].cell.features)
    training = TrainingRows([sets[number]], y, target, seed)
    predictor = estimators[winner.cell.classifier].fit(training, winner.params).predictor

    def test(many):
        """The winner's predictions for new patients, on each of two sets that are drawn as its own was."""
        new_sets, new_y, new_groups = draw(random, centres[[number] * SETS], target, labels(many))
        cases = target.cases(new_y, new_groups)
        for values in new_sets[:2]:
            yield Predictions(target, new_y, cases, predictor(Rows(training.pipeline, [values])), winner.rule)

    truth, (tested, twin) = next(test(True)).score().score, test(False)
    pair = [rows[features, CLASSIFIERS[seed % len(CLASSIFIERS)]] for features in "01"]
    cases = plan.cases(VALIDATION)
    first, second = (Predictions(target, plan.scored, cases, each.scores, each.validation_rule) for each in pair)
    best = target.metric.sign * max(target.metric.sign * entry.uncorrected for entry in entries)
    unit = plan.chance() if isinstance(target, RegressionTarget) else 1
    return (
        headline.low <= truth <= headline.high,
        tested.score().low <= truth <= tested.score().high,
        (headline.score - truth) / unit,
        (best - truth) / unit,
        (headline.score - plan.chance()) / unit if not scenario.signal else np.nan,
        first.against(second, target.metric).p < 0.05,
        tested.against(twin, target.metric).p < 0.05,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # such candidates stay in, as they do in a bench
    count, word = int(sys.argv[1]) if sys.argv[1:] else 400, "".join(sys.argv[2:])
    with single_threaded(), config_context(assume_finite=True, skip_parameter_validation=True):
        seeds, names = range(FIRST_SEED, FIRST_SEED + count), [name for name in SCENARIOS if word in name]
        rows = [[name, *np.mean([simulate(seed, name) for seed in seeds], axis=0)] for name in names]
    print(f"{count} datasets each, {SETS * sum(len(ESTIMATORS[name].candidates) for name in CLASSIFIERS)} candidates")
    header = ["Data", "Headline covers", "Test score covers", "Headline − truth", "Uncorrected best − truth"]
    header += ["Headline − chance", "False differences in validation", "On test data"]
    print(tabulate(rows, header, "github", floatfmt=("", ".1%", ".1%", "+.3f", "+.3f", "+.3f", ".1%", ".1%")))
