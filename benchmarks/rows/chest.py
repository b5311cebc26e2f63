"""The recommended features: their speed, `precision=int8`, and their heat maps."""

from dataclasses import replace
from functools import partial

import numpy as np

from featurekit.evaluation.default_model import CLASSIFIERS, FEATURES

from ..measuring import alternate, command, task
from ..session import EXTRACTORS, repeated
from ..table import faster, within

EXTRACTOR = "chest"
_INT8 = "chest:precision=int8+lesions:precision=int8"


def chest(session):
    def extract(count, *specs):
        options = [*repeated("-e", specs), "--device", "cpu", "--store", session.fresh("scratch-store")]
        return command("extract", session.sample(count), *options)

    extract(6, EXTRACTOR, *EXTRACTORS)  # builds the graphs
    count = session.count(400)
    ours, theirs = alternate(partial(extract, count, EXTRACTOR), partial(extract, count, *EXTRACTORS), rounds=2)
    yield faster(f"`extract FOLDER -e {EXTRACTOR}`, {count} files", ours, ", ".join(EXTRACTORS), theirs, 1)


def int8(session):
    for name in (EXTRACTOR, "dinov2", "dinov2-base"):
        ours = task("networks.int8", name=name, folder=session.sample(session.count(48)))
        theirs, cosine = replace(ours, seconds=ours.facts["float32"]), ours.facts["cosine"]
        note = f"one thread, processor time; mean cosine {cosine:.4f}"
        yield faster(f"`{name}:precision=int8` on one image", ours, "float32", theirs, 1.7, note, cosine >= 0.99)


def int8_scores(session):
    for spec in (FEATURES, _INT8):
        how = {"data": session.data, "store": session.work / "int8-store"}
        pairs = task("transfer.six_pairs", extractors=spec.split("+"), classifiers=CLASSIFIERS["binary"], **how)
        auc, balanced = np.mean([line[4:6] for line in pairs.facts["lines"]], axis=0)
        findings = task("networks.nih14", spec=spec, classifier=CLASSIFIERS["multilabel"], **how).facts["score"]
        note = f"six pairs: AUC {auc:.3f}, balanced accuracy {balanced:.3f}; `nih14`: mean AUC {findings:.3f}"
        yield {"Work": f"`{spec}`", "Note": note}


def heat_maps(session):
    how = {"data": session.data, "store": session.work / "heat-store"}
    ours = task("heat.in_boxes", features=FEATURES, classifiers=CLASSIFIERS["binary"], **how)
    theirs = replace(ours, seconds=ours.facts["predicting"])
    yield within("`explain` on `rsna`'s opacities, out of fold", ours, "`predict`", theirs, 3, ours.facts["note"])
