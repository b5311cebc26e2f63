"""The lesion detector: what it costs beside `chest`, and what it adds."""

from functools import partial

import numpy as np

from featurekit.evaluation.default_model import EXTRACTORS, FEATURES

from ..measuring import alternate, command, task
from ..session import repeated
from ..table import within


def lesions(session):
    def extract(count, *specs):
        options = [*repeated("-e", specs), "--device", "cpu", "--store", session.fresh("scratch-store")]
        return command("extract", session.sample(count), *options)

    extract(6, *EXTRACTORS)  # builds the graph
    count = session.count(400)
    ours, theirs = alternate(partial(extract, count, *EXTRACTORS), partial(extract, count, "chest"), rounds=3)
    yield within(f"`extract FOLDER -e chest -e lesions`, {count} files", ours, "`chest` alone", theirs, 1.15)


def same_disease(session):
    for features in (FEATURES, "chest"):
        facts = task("lesions.scores", data=session.data, store=session.work / "lesions-store", features=features).facts
        for home, away, lines in facts["pairs"]:
            internal, external, sensitivity, specificity = np.mean(lines, axis=0)
            balanced = np.mean(np.array(lines)[:, 2:], axis=1)
            note = (
                f"AUC {internal:.3f} internally and {external:.3f} externally; sensitivity {sensitivity:.3f}, "
                f"specificity {specificity:.3f}, balanced accuracy {balanced.mean():.3f} "
                f"({balanced.min():.3f} to {balanced.max():.3f} over {len(lines)} seeds)"
            )
            yield {"Work": f"`{features}`: `{home}` to `{away}`", "Note": note}
        for name, score in facts["others"].items():
            yield {"Work": f"`{features}`: {name}", "Note": f"{score:.3f}"}
