"""Time the SVM sweep (five kernels, four C) beside `GridSearchCV`, with the same folds and jobs.

python benchmarks/svm_sweep.py STORE [SPEC] [FOLDS]

featurekit is timed through `fk.bench` on a copy of the store with no cached cells, so its time includes loading,
scaling and the bootstrap. The peer gets its features from memory.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import featurekit as fk

KERNELS = {
    "svm-linear": {"kernel": "linear"},
    "svm-quadratic": {"kernel": "poly", "degree": 2, "coef0": 1},
    "svm-cubic": {"kernel": "poly", "degree": 3, "coef0": 1},
    "svm-rbf": {"kernel": "rbf"},
    "svm-sigmoid": {"kernel": "sigmoid"},
}


def main(path: str, spec: str = "resnet50", folds: str = "5") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store = fk.open(shutil.copytree(path, Path(scratch, "store"), ignore=shutil.ignore_patterns("cells", "runs")))
        began = time.perf_counter()
        result = fk.bench(
            store, features=spec, classifiers=list(KERNELS), folds=int(folds), control=False, progress=False
        )
        ours = time.perf_counter() - began
        features = store.load(spec)
    plan = result.plan
    X = features.X[plan.table["row"]]
    width = np.count_nonzero(X.std(axis=0))

    # featurekit divides standardised rows by the root of their width; that is a change of gamma, or of a linear C.
    grid, predictions = [], []
    for cell in result.cells:
        for params, scores in zip(cell.candidates, cell.scores, strict=True):
            scaled = params | {"gamma": params["gamma"] / width} if "gamma" in params else {"C": params["C"] / width}
            grid.append({f"svc__{key}": [value] for key, value in (KERNELS[cell.classifier] | scaled).items()})
            predictions.append(scores.argmax(axis=1))

    def each_prediction(model, rows, _):
        """GridSearchCV keeps only scores, so every prediction is handed to it as one."""
        padded = np.resize(model.predict(rows), max(len(split.test) for split in plan.splits))
        return {str(row): int(label) for row, label in enumerate(padded)}

    model = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    search = GridSearchCV(model, grid, cv=plan.splits, scoring=each_prediction, refit=False, n_jobs=-1)
    began = time.perf_counter()
    found = search.fit(X, plan.y).cv_results_
    peer = time.perf_counter() - began
    theirs = [
        found[f"split{fold}_test_{row}"] for fold, split in enumerate(plan.splits) for row in range(len(split.test))
    ]
    same = np.transpose(theirs) == predictions
    print(f"{X.shape[0]} × {X.shape[1]}, {len(grid)} candidates, {folds} folds")
    print(f"featurekit {ours:.1f} s, GridSearchCV {peer:.1f} s: {peer / ours:.1f}×")
    print(f"{same.sum()} of {same.size} predictions are the same")


if __name__ == "__main__":
    main(*sys.argv[1:])
