"""How many flipped labels `review` and cleanlab put among the most suspect tenth of the images."""

from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featurekit as fk
from featurekit.evaluation.default_model import EXTRACTORS, FEATURES

from . import timed

_FLIPPED, _SUSPECT = 0.05, 0.1
_PENALTIES = {"default": 1, "tuned": 0.001}
"""cleanlab's usual classifier is scikit-learn's default. The smaller C suits this many columns better."""


def _cleanlab(features, penalty):
    y = np.unique(features.y, return_inverse=True)[1]
    model = make_pipeline(StandardScaler(), LogisticRegression(C=penalty, max_iter=1000))
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(model, features.X, y, groups=features.groups, cv=folds, method="predict_proba")
    return pd.Series(-get_label_quality_scores(y, probabilities), features.ids)


def found(folder, store, column, rows, draws):
    """Return the proportion of the flips that each method finds, in each draw, and our time for one review."""
    store = fk.open(store)
    table = pd.read_csv(Path(folder, "manifest.csv")).query(rows)
    classes, y = np.unique(table[column].astype(str), return_inverse=True)
    labels = store.path.with_suffix(".csv")
    lines = []
    for draw in range(draws):
        is_flipped = np.random.default_rng([27, draw]).permutation(len(y)) < round(_FLIPPED * len(y))
        table[["file", "patient_id"]].assign(label=classes[y ^ is_flipped]).to_csv(labels, index=False)
        store.add(folder, labels=labels, replace=True, progress=False)
        fk.extract(None, EXTRACTORS, store=store, progress=False)
        seconds, review = timed(lambda: fk.review(store, progress=False))
        scores = {"ours": review.set_index("id")["label_score"]}
        scores |= {name: _cleanlab(store.load(FEATURES), penalty) for name, penalty in _PENALTIES.items()}
        suspects = {name: own.nlargest(round(_SUSPECT * len(y))).index for name, own in scores.items()}
        lines.append({name: table["file"][is_flipped].isin(ids).mean() for name, ids in suspects.items()})
    shares = pd.DataFrame(lines)
    return {"seconds": seconds, "images": len(y), "means": shares.mean().to_dict(), "error": shares["ours"].sem()}
