"""Many findings in each image."""

import shutil

from ..measuring import command, task
from ..session import LARGE
from ..table import alone, faster, within

_FEATURES, _ONE = "chest", "Effusion"
_PEERS = {"softmax": "LogisticRegression", "ridge": "RidgeClassifier", "svm-rbf": "SVC"}
_LARGE = ("ridge", "ridge-rbf", "softmax", "svm-linear", "svm-rbf", "mlp", "rf", "xgboost")
_SLOW = ("mlp", "rf", "xgboost")
"""They get one split, to keep the row short."""


def _unbenched(session, store):
    return shutil.copytree(store, session.fresh("scratch-store"), ignore=shutil.ignore_patterns("cells", "runs"))


def findings(session):
    folder, store = session.data / "nih14", session.work / "nih14-store"
    command("add", folder, "--labels", folder / "manifest.csv", "--store", store)
    command("extract", "-e", _FEATURES, "--store", store)
    task("findings.compile_kernels")
    bench = ("bench", "-f", _FEATURES, "--store")
    one = command(*bench, _unbenched(session, store), "--target", _ONE)
    every = command(*bench, benched := _unbenched(session, store))
    yield within(f"`bench -f {_FEATURES}` on all findings of `nih14`", every, f"`--target {_ONE}`", one, 4)
    for name, peer in _PEERS.items():
        how = {"store": benched, "spec": _FEATURES, "name": name}
        ours, theirs = (task(f"findings.{side}", **how) for side in ("ours", "peer"))
        note = "the search alone, by processor time on one fold; on the peer's findings, AUC {:.3f} and theirs {:.3f}"
        note = note.format(ours.facts["best"], theirs.facts["best"])
        yield faster(
            f"`{name}` over those findings", ours, f"`OneVsRestClassifier({peer})` in `GridSearchCV`", theirs, 10, note
        )


def large_findings(session):
    store = session.fresh("large-findings-store")
    task("findings.generate", folder=session.synthetic(LARGE), store=store)
    task("findings.compile_kernels")
    for name in _LARGE:
        splits = ("--holdout", 0.2) if name in _SLOW else ("--folds", 5)
        ours = command("bench", "-f", "imported:wide", "-c", name, *splits, "--no-control", "--store", store)
        work = "`bench -c {} {} {}`, {:,} images × 2,048 columns, 14 findings".format(
            name, *splits, session.count(LARGE)
        )
        yield alone(work, ours, task("grid.summary", store=store).facts["note"])
