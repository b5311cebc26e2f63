"""What `run`, `fit` and `predict` score with no options, within and between hospitals."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import featurekit as fk
from featurekit.api.results import run_of
from featurekit.evaluation.default_model import EXTRACTORS, default_estimator
from featurekit.learning.pipeline import Rows, TrainingRows
from featurekit.learning.steps import default_steps

_FEW, _DRAWS = 30, 20
_OPACITIES = {"label_column": "opacity", "map": ["1=opacity", "0=normal"]}
_READINGS = {
    "masks_shenzhen": {},
    "india": {},
    "nih14": {},
    "openi": {},
    "openi-opacities": _OPACITIES,
    "rsna": {"where": "label=normal,opacity"},
    "severity": {"label_column": "brixia"},
}


def _added(data, store):
    """Add every cohort. In `openi-opacities`, opacities are set against true normals."""
    store = fk.open(store)
    for name, reading in _READINGS.items():
        folder = Path(data, name.partition("-")[0])
        labels = folder / "manifest.csv"
        if reading is _OPACITIES:
            table = pd.read_csv(labels).query("opacity == 1 or status == 'normal'")
            table.drop(columns=["label", "status"]).to_csv(labels := Path(store.path).with_suffix(".csv"), index=False)
        store.add(folder, name=name, labels=labels, **reading, progress=False)
    fk.extract(None, EXTRACTORS, store=store, progress=False)
    return store


def _bench(store, features, dataset, task="binary", **options):
    estimator = default_estimator(task, features)
    result = fk.bench(
        store, dataset=dataset, features=features, classifiers=[estimator], control=False, progress=False, **options
    )
    return run_of(result)


def _auc(run, on):
    return run.predicted(on).score(run.plan.target.metric_named("auc")).score


def _pair(store, features, home, away, seeds):
    """Return the means over some seeds of the folds: internal AUC, and external AUC, sensitivity and specificity."""
    lines = []
    for seed in range(seeds):
        run = _bench(store, features, home, external=away, seed=seed)
        there = run.predicted(away)
        positive, right = there.cases.truth[:, 0] == 1, there.predicted == there.cases.y
        lines.append([_auc(run, "validation"), _auc(run, away), right[positive].mean(), right[~positive].mean()])
    return np.array(lines).tolist()


def _few_films(data, store, features):
    """Return the mean AUC on the other Shenzhen films, of models that are benched and fitted on 15 of each class."""
    folder = Path(data, "masks_shenzhen")
    table, labels = pd.read_csv(folder / "manifest.csv"), Path(store.path).with_suffix(".few.csv")
    sets = [store.load(spec, dataset="masks_shenzhen") for spec in features.split("+")]
    y = (np.array(sets[0].y) == "tuberculosis").astype(int)
    steps = [default_steps(), default_steps(summary_columns=2)][: len(sets)]
    scores = []
    for draw in range(_DRAWS):
        chosen = table.groupby("label").sample(_FEW // 2, random_state=draw)
        chosen.to_csv(labels, index=False)
        store.add(folder, name="few", labels=labels, replace=True, progress=False)
        run = _bench(store, features, "few")
        few = np.isin(sets[0].ids, chosen["file"])
        train = TrainingRows([each.X[few] for each in sets], y[few], run.plan.target, 0, steps)
        predictor = default_estimator("binary", features).fit(train, run.winner.params).predictor
        scores.append(roc_auc_score(y[~few], predictor(Rows(train.pipeline, [each.X[~few] for each in sets]))[:, 1]))
    return float(np.mean(scores))


def scores(data, store, features, seeds=5):
    """Return every score of `docs/results.md` that compares `chest` with `chest+lesions`."""
    warnings.simplefilter("ignore", fk.FeaturekitWarning)
    store = _added(data, store)
    pairs = [
        ("masks_shenzhen", "india"),
        ("india", "masks_shenzhen"),
        ("openi-opacities", "rsna"),
        ("rsna", "openi-opacities"),
    ]
    findings = _bench(store, features, "nih14", "multilabel", external="openi")
    heart = _bench(store, features, "nih14", external="openi", target="Cardiomegaly")
    return {
        "pairs": [[home, away, _pair(store, features, home, away, seeds)] for home, away in pairs],
        "others": {
            f"{_FEW} Shenzhen films, AUC on the others": _few_films(data, store, features),
            "`nih14`, internal mean AUC": findings.scores["validation"].score,
            "`nih14` to `openi`, mean AUC": findings.scores["openi"].score,
            "cardiomegaly in `nih14`, internal AUC": _auc(heart, "validation"),
            "cardiomegaly, `nih14` to `openi`, AUC": _auc(heart, "openi"),
            "sex in `nih14`, internal AUC": _auc(_bench(store, features, "nih14", target="sex"), "validation"),
            "`severity`, mean absolute error": _bench(store, features, "severity", "regression").headline.score,
        },
    }
