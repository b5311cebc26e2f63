"""What the default model scores at another source. These are scores, not times."""

import numpy as np

from featurekit.evaluation import default_model

from ..measuring import task
from ..session import EXTRACTORS
from ..table import alone

_FIGURES = (
    "AUC {:.3f} internally and {:.3f} externally; external balanced accuracy {:.3f}, "
    "and {:.3f} after `calibrate` on 50 images, where the best threshold gives {:.3f}"
)


def _pairs(session, name, extractors, classifiers=()):
    measured = task(
        "transfer.six_pairs",
        data=session.data,
        store=session.work / name,
        extractors=extractors,
        classifiers=classifiers,
    )
    lines = measured.facts["lines"]
    for home, away, winner, *figures in lines:
        yield {"Work": f"`{home}` to `{away}`", "Note": f"{winner}: {_FIGURES.format(*figures)}"}
    means = np.mean([line[3:] for line in lines], axis=0)
    yield alone(f"The six pairs, on {', '.join(extractors)}", measured, _FIGURES.format(*means))


def six_pairs(session):
    yield from _pairs(session, "pairs-store", default_model.EXTRACTORS, default_model.CLASSIFIERS["binary"])


def six_pairs_whole_image(session):
    yield from _pairs(session, "whole-pairs-store", EXTRACTORS)
