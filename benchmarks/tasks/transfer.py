"""Train on one source, and test on another with the training threshold."""

from itertools import permutations
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.learning.recalibration import figures, shortage

SOURCES = {"masks_shenzhen": "tuberculosis", "rsna": "opacity", "radiography3": "covid"}
"""Each set, and its class that is set against `normal`."""
_LOCAL_IMAGES, _DRAWS = 50, 200


def _after_calibrating(predictions):
    """Balanced accuracy on the rest after `calibrate`'s refit on some images, and at the rest's own best threshold."""
    target, _, cases, scores, rule = predictions
    random, pairs = np.random.default_rng(0), []
    for _ in range(_DRAWS):
        local = random.permutation(len(cases)) < _LOCAL_IMAGES
        if not shortage(target, cases.take(local)):
            refitted, rest = target.refit(cases.take(local), scores[local], rule), predictions.take(~local)
            false, true, _ = roc_curve(rest.cases.truth[:, 0], rest.ranks[:, 0])
            reached = figures(target, rest.cases, rest.scores, refitted)["balanced accuracy"]
            pairs.append((reached, (true + 1 - false).max() / 2))
    return np.mean(pairs, axis=0).tolist()


def six_pairs(data, store, extractors, classifiers):
    """The bench of `run`, whose winner `fit` would save. Each line is a pair; the figures are the winner's."""
    store, lines = fk.open(store), []
    for name, disease in SOURCES.items():
        folder, reading = Path(data, name), {"where": f"label=normal,{disease}", "map": f"{disease}=abnormal"}
        store.add(folder, name=name, labels=folder / "manifest.csv", **reading, progress=False)
    fk.extract(None, extractors, store=store, progress=False)
    for home, away in permutations(SOURCES, 2):
        result = fk.bench(
            store,
            dataset=home,
            external=away,
            features="+".join(extractors) if classifiers else (),
            classifiers=classifiers,
            control=False,
            progress=False,
        )
        auc, there = run_of(result).plan.target.metric_named("auc"), run_of(result).predicted(away)
        scores = [run_of(result).predicted("validation").score(auc).score, there.score(auc).score, there.score().score]
        lines.append([home, away, run_of(result).winner.name, *scores, *_after_calibrating(there)])
    return {"lines": lines}
