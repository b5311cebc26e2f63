"""Check the 95% intervals, and the headline's bias, on simulated datasets whose truth is known.

Patients have one to three correlated images, and there are three feature sets. The real splitter, scaling, SVMs and
correction run on each dataset. The truth is the score of the winner, fitted on the whole dataset, on 3,000 new
patients. A test set with as many patients as the dataset checks the intervals on test data.

python scripts/simulate_intervals.py [DATASETS]
"""

import sys
import warnings

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from tabulate import tabulate

from featurekit.evaluation.cells import Cell
from featurekit.evaluation.plan import Plan, Scheme, Split
from featurekit.evaluation.ranking import rank
from featurekit.evaluation.tasks import score_path
from featurekit.learning.estimators import ESTIMATORS
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.targets import Target
from featurekit.support.parallel import single_threaded

SVMS = [ESTIMATORS[f"svm-{kernel}"] for kernel in ("linear", "cubic", "rbf")]
SETS, WIDTH = 3, 20
FIRST_SEED = 100_000  # the constants of the intervals were chosen on lower seeds


def uneven(random, classes):
    shares = np.arange(2, classes + 2)
    return random.integers(60, 160) * shares // shares.sum()


# Each class's number of patients, the strength of the signal, and the shares of the parts of which the first is scored.
FOLDS, HOLDOUT = [0.2] * 5, [0.3, 0.7]
SCENARIOS = {
    "60 to 160 patients": (uneven, 1, FOLDS),
    "the same, strong signal": (uneven, 2, FOLDS),
    "the same, pure noise": (uneven, 0, FOLDS),
    "the same, 30% holdout": (uneven, 1, HOLDOUT),
    "5 to 10 in each class": (lambda random, classes: random.integers(5, 11, classes), 1.5, FOLDS),
    "5 to 12 against 120": (
        lambda random, classes: [random.integers(5, 13), *[120 // (classes - 1)] * (classes - 1)],
        1,
        FOLDS,
    ),
    "12 classes of 5": (lambda random, classes: [5] * 12, 2, FOLDS),
}


def draw(random, centres, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.repeat(np.arange(len(labels)), random.integers(1, 4, len(labels)))
    own = random.normal(size=(SETS, len(labels), WIDTH))[:, groups]
    sets = centres[:, labels[groups]] + 0.7 * own + 0.7 * random.normal(size=own.shape)
    return sets.astype(np.float32), labels[groups], groups


def sides(train, y, test, seed):
    training = TrainingRows([train], y, seed)
    return training, Rows(training.pipeline, [test])


def simulate(seed, scenario):
    """Whether the headline and the test score cover the truth, and the errors with and without the correction."""
    census, signal, shares = SCENARIOS[scenario]
    random = np.random.default_rng([seed, *scenario.encode()])
    sizes = census(random, 2 + seed % 2)
    centres = random.normal(size=(SETS, len(sizes), WIDTH)) * random.uniform(0.1, 0.45, (SETS, 1, 1)) * signal
    sets, y, groups = draw(random, centres, sizes)
    parts, scored_parts = Target.assign_folds(y, groups, shares, seed), range(1 if shares is HOLDOUT else len(shares))
    splits = [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in scored_parts]
    cells = []
    for number, values in enumerate(sets):
        folds = [sides(values[train], y[train], values[test], seed) for train, test in splits]
        for svm in SVMS:
            scores = np.concatenate([score_path(svm, *fold)[0] for fold in folds], axis=1)
            cells.append(Cell(str(number), svm.name, "", svm.candidates, scores=scores))
    target = Target(list(map(str, range(len(sizes)))))
    standings, headline = rank(
        Plan(Scheme(seed=seed), target, [], {"y": y, "group": groups, "part": np.full(len(y), "")}, splits), cells
    )

    winner, number = standings[0], int(standings[0].cell.features)
    chosen = ESTIMATORS[winner.cell.classifier].only(winner.params)

    def test(sizes):
        new_sets, new_y, new_groups = draw(random, centres, sizes)
        [scores], _ = score_path(chosen, *sides(sets[number], y, new_sets[number], seed))
        return target.score(new_y, scores, new_groups)

    truth, tested = test([3000 // len(sizes)] * len(sizes)).score, test(sizes)
    best = max(standing.uncorrected for standing in standings)
    return (
        headline.low <= truth <= headline.high,
        tested.low <= truth <= tested.high,
        headline.score - truth,
        best - truth,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # such candidates stay in, as they do in a bench
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    with single_threaded(), config_context(assume_finite=True, skip_parameter_validation=True):
        seeds = range(FIRST_SEED, FIRST_SEED + count)
        rows = [[name, *np.mean([simulate(seed, name) for seed in seeds], axis=0)] for name in SCENARIOS]
    print(f"{count} datasets each, {SETS * sum(len(svm.candidates) for svm in SVMS)} candidates")
    header = ["Data", "Headline covers", "Test score covers", "Headline − truth", "Uncorrected best − truth"]
    print(tabulate(rows, header, "github", floatfmt=("", ".1%", ".1%", "+.3f", "+.3f")))
