"""Feature selection, importance and learning curves on `radiography3`, through the command line and Python."""

import os
import shutil
from dataclasses import replace
from functools import partial

from ..measuring import command, task
from ..session import repeated
from ..table import faster

_SPECS = ("radiomics:mask=lungs", "chest")
_KEEPS = (5, 10, 20, 50)


def _benched(session, spec):
    """A store in which an RBF SVM has been benched on `spec`, and a file of the same data and folds."""
    store = session.work / f"inspection-{session.real.name}"
    arrays = session.work / "inspection.npz"
    command("extract", session.real, "-e", spec, "--store", store)
    for kind in ("cells", "runs"):
        shutil.rmtree(store / kind, ignore_errors=True)
    command("bench", "-f", spec, "-c", "svm-rbf", "--no-control", "--store", store)
    task("inspection.save", store=store, spec=spec, arrays=arrays)
    return store, arrays


def _both_ways(session, store, spec, words, call, script, peer):
    """A command beside a whole script, and then the Python call beside the script's own. Nothing is cached."""

    def copy():
        return shutil.copytree(store, session.fresh("scratch-store"), copy_function=os.link)

    theirs = script(folds=1 if session.brief else None)
    ours = command(*words, "--jobs", session.jobs, "--store", copy())
    yield faster(f"`{' '.join(map(str, words[:3]))}` on `{spec}`", ours, f"a script with {peer}", theirs, 3)
    ours, theirs = call(store=copy()), replace(theirs, seconds=theirs.facts["call"])
    note = f"the call alone; ours gives {ours.facts['note']}, and theirs {theirs.facts['note']}"
    yield faster("the same in Python", ours, peer, theirs, 3, note)


def selection(session):
    for spec in _SPECS:
        store, arrays = _benched(session, spec)
        for method in ("anova", "mrmr", "lasso"):
            how = {"method": method, "jobs": session.jobs}
            words = [
                "bench",
                "--select",
                method,
                *repeated("--keep", _KEEPS),
                "-f",
                spec,
                "-c",
                "svm-rbf",
                "--no-control",
            ]
            call = partial(task, "inspection.our_selection", spec=spec, **how)
            script = partial(task, "inspection.selection", arrays=arrays, **how)
            yield from _both_ways(session, store, spec, words, call, script, "`GridSearchCV`")


def importance(session):
    for spec in _SPECS:
        store, arrays = _benched(session, spec)
        is_network = spec == "chest"
        call = partial(task, "inspection.our_importance", jobs=session.jobs)
        script = partial(task, "inspection.importance", arrays=arrays, is_network=is_network, jobs=session.jobs)
        peer = "`SVC` on permuted rows" if is_network else "`permutation_importance`"
        yield from _both_ways(session, store, spec, ["importance"], call, script, peer)


def learning_curve(session):
    for spec in _SPECS:
        store, arrays = _benched(session, spec)
        call = partial(task, "inspection.our_curve", jobs=session.jobs)
        script = partial(task, "inspection.curve", arrays=arrays, jobs=session.jobs)
        yield from _both_ways(session, store, spec, ["learning-curve"], call, script, "`learning_curve`")
