"""Check the headline's interval and its bias on simulated datasets, where the truth is known.

Each dataset has patients with one to three correlated images, uneven classes and three feature sets. The real
splitter, scaling, SVMs and correction run on it. The true score is that of the winner, fitted on the whole
dataset, on 6,000 new images.

python scripts/simulate_headline.py [DATASETS]
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score

from featurekit.evaluation.classifiers import CLASSIFIERS
from featurekit.evaluation.folds import Fold
from featurekit.evaluation.grid import Cell
from featurekit.evaluation.plan import Plan, Scheme, Split
from featurekit.evaluation.ranking import rank
from featurekit.evaluation.splits import deal
from featurekit.parallel import run_tasks

SVMS = [CLASSIFIERS[f"svm-{kernel}"] for kernel in ("linear", "quadratic", "cubic", "rbf", "sigmoid")]
SETS, WIDTH = 3, 20


def draw(random, centres, patients):
    shares = np.arange(2, centres.shape[1] + 2)
    labels = np.repeat(np.arange(len(shares)), patients * shares // shares.sum())
    groups = np.repeat(np.arange(len(labels)), random.integers(1, 4, len(labels)))
    own = random.normal(size=(SETS, len(labels), WIDTH))[:, groups]
    sets = centres[:, labels[groups]] + 0.7 * own + 0.7 * random.normal(size=own.shape)
    return sets.astype(np.float32), labels[groups], groups


def simulate(seed, signal):
    """The headline, the uncorrected best score, the true score and chance."""
    random = np.random.default_rng([seed, signal])
    classes = 2 + seed % 2
    centres = random.normal(size=(SETS, classes, WIDTH)) * random.uniform(0.1, 0.45, (SETS, 1, 1)) * signal
    sets, y, groups = draw(random, centres, random.integers(60, 160))
    parts = deal(y, groups, [0.2] * 5, seed)
    splits = [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(5)]
    cells = []
    for number, values in enumerate(sets):
        folds = [Fold([values[train]], [values[test]], y[train], seed) for train, test in splits]
        for svm in SVMS:
            sweeps = [list(svm.sweep(fold)) for fold in folds]
            scores = np.concatenate([[scored.scores for scored in sweep] for sweep in sweeps], axis=1)
            cells.append(Cell(str(number), svm.name, "", [scored.params for scored in sweeps[0]], scores=scores))
    standings, headline = rank(Plan(Scheme(seed=seed), [], [], {"y": y, "group": groups}, splits), cells)

    winner, number = standings[0], int(standings[0].cell.features)
    chosen = replace(CLASSIFIERS[winner.cell.classifier], grid={key: [value] for key, value in winner.params.items()})
    new_sets, new_y, _ = draw(random, centres, 3000)
    [scored] = chosen.sweep(Fold([sets[number]], [new_sets[number]], y, seed))
    truth = balanced_accuracy_score(new_y, scored.scores.argmax(axis=1))
    best = max(standing.uncorrected for standing in standings)
    return headline.score, headline.low, headline.high, best, truth, 1 / classes


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # such candidates stay in, as they do in a bench
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(f"{count} datasets each, {SETS * sum(len(svm.candidates) for svm in SVMS)} candidates")
    for name, signal in (("with signal", 1), ("pure noise", 0)):
        runs = run_tasks(lambda seed, signal=signal: simulate(seed, signal), range(count), 1)
        score, low, high, best, truth, chance = np.array(list(runs)).T
        target = truth if signal else chance
        print(
            f"{name}: the interval covers the truth in {np.mean((low <= target) & (target <= high)):.1%}; "
            f"headline − truth {np.mean(score - target):+.4f}; uncorrected best − truth {np.mean(best - target):+.4f}",
            flush=True,
        )
