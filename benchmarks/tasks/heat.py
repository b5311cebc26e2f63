"""Whether heat maps point at the opacities that radiologists boxed, out of fold."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import featurekit as fk

from . import processor_time

_SIDE = 100


def _boxed(boxes, shape):
    """True at each of `_SIDE` × `_SIDE` points of an image that lies in a box."""
    down, across = ((np.arange(_SIDE) + 0.5) / _SIDE * length for length in shape[:2])
    inside = [np.outer(abs(down - y - h / 2) <= h / 2, abs(across - x - w / 2) <= w / 2) for x, y, w, h in boxes]
    return np.any(inside, axis=0)


def in_boxes(data, store, features, classifiers=(), seed=0):
    """Each opacity is explained by a model that was benched and fitted on the other four fifths of `rsna`."""
    folder, store = Path(data, "rsna"), fk.open(store)
    table = pd.read_csv(folder / "manifest.csv").query("label in ['opacity', 'normal']")
    boxes = pd.read_csv(folder / "boxes.csv", index_col="file")
    hits, regions, times = [], [], []
    for train, test in StratifiedKFold(shuffle=True, random_state=seed).split(table, table["label"]):
        table.iloc[train].to_csv(labels := Path(store.path).with_suffix(".csv"), index=False)
        store.add(folder, labels=labels, replace=True, progress=False)
        fk.extract(None, features.split("+"), store=store, progress=False)
        fk.bench(store, features=features, classifiers=classifiers, control=False, progress=False)
        model = fk.fit(store, audit=False, progress=False)
        for file in table.iloc[test].query("label == 'opacity'")["file"]:
            seconds, found = processor_time(model.explain, folder / file, label="opacity")
            regions.append(_boxed(boxes.loc[[file]].to_numpy(), found.pixels.shape))
            peak = np.array(np.unravel_index(found.heat.argmax(), found.heat.shape))
            hits.append(found.heat.any() and regions[-1][tuple(((peak + 0.5) / len(found.heat) * _SIDE).astype(int))])
            if len(hits) % 8 == 0:
                times.append((seconds, processor_time(model.predict, folder / file, progress=False)[0]))
    seconds, predicting = np.median(times, axis=0)
    note = (
        f"{found.method}: the peak is in a box in {sum(hits)} of {len(hits)} ({np.mean(hits):.0%}), "
        f"and the best fixed point in {np.mean(regions, axis=0).max():.0%}"
    )
    return {"seconds": seconds, "predicting": predicting, "note": note}
