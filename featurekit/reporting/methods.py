"""A methods paragraph that says what this run did, and nothing that it did not."""

from collections.abc import Iterator
from contextlib import suppress

from ..auditing.findings import counted
from ..catalogue import FeatureSet
from ..data.text import some
from ..errors import FeaturekitError
from ..evaluation.bootstrap import DRAWS
from ..evaluation.classifiers import CLASSIFIERS
from ..evaluation.plan import TEST_SPLIT, VALIDATION
from ..spec import PROVIDED
from .feature_map import benched_set
from .study import Study
from .text import listed, without_folders

_MOST_NAMED = 12
_CONTRASTS = {
    "none": "scaled to 8 bits",
    "minmax": "stretched from minimum to maximum over 8 bits",
    "equalize": "histogram-equalised in 8 bits",
    "clahe": "equalised by CLAHE in 8 bits",
}


def _named(names: list[str]) -> str:
    plain = [without_folders(name) for name in names]
    return "; ".join(plain) if len(plain) <= _MOST_NAMED else some(plain, _MOST_NAMED)


def _census(study: Study, on: str) -> str:
    y = study.plan.y[study.part(on)]
    counts = [f"{count} {name}" for number, name in enumerate(study.plan.classes) if (count := (y == number).sum())]
    return f"{counted(len(y), 'image')} ({', '.join(counts)})"


def _data(study: Study) -> Iterator[str]:
    plan, train = study.plan, study.part(VALIDATION)
    yield f"The training data was {_census(study, VALIDATION)} in {len(set(plan.groups[train]))} groups."
    unknown = int((plan.table["patient"][train] == "").sum())
    if unknown == len(train):
        yield "Exact and near copies formed a group; patient identifiers were not available."
    else:
        gap = f"; the patient was unknown for {counted(unknown, 'image')}" if unknown else ""
        yield f"Images of one patient, and exact and near copies, formed a group{gap}."
    if plan.left_out:
        reasons = (f"{counted(len(ids), 'image')} with {without_folders(why)}" for why, ids in plan.left_out.items())
        yield f"We left out {listed(reasons)}."


def _preparation(found: FeatureSet) -> Iterator[str]:
    if extractor := found.extractor:
        steps = [] if extractor.colour else ["converted to grey"]
        steps += [f"resized to {extractor.size}×{extractor.size} pixels"] if extractor.size else []
        steps += [_CONTRASTS[extractor.contrast]]
        if extractor.mask:
            mask = "the dataset's own masks" if extractor.mask == PROVIDED else f"masks from {extractor.mask}"
            steps += [f"measured {extractor.region} {without_folders(mask)}"]
        yield f"For {without_folders(found.spec)}, images were {listed(steps)}."


def _search(study: Study, sets: dict[str, FeatureSet]) -> Iterator[str]:
    result = study.result
    features = list(result.about["fusions"])
    classifiers = list(dict.fromkeys(cell.classifier for cell in result.cells))
    yield (
        f"We ran {counted(len(classifiers), 'classifier')} ({_named(classifiers)}) on "
        f"{counted(len(features), 'feature set')} ({_named(features)})."
    )
    if unscored := len(result.cells) - len(result.standings):
        yield f"Of the {len(result.cells)} combinations, {unscored} did not apply or failed."
    steps = ["standardised" + (" (for svm-chi2, only rescaled)" if "svm-chi2" in classifiers else "")]
    steps += [f"reduced to at most {result.about['pca']} principal components"] if result.about["pca"] else []
    if any(len(specs) > 1 for specs in result.about["fusions"].values()):
        steps.append("given equal weight where sets were joined")
    learned = any(found.encoder and found.encoder.learns for found in sets.values())
    yield (
        f"Features were {listed(steps)}, with all parameters{', and visual-word codebooks,' * learned} "
        "learned from each split's training images alone."
    )
    proviso = "" if set(classifiers) <= set(CLASSIFIERS) else ", where the classifier took weights and set none itself"
    yield f"Classes were weighted inversely to their size{proviso}."


def _validation(study: Study) -> Iterator[str]:
    result, scheme = study.result, study.plan.scheme
    candidates = sum(len(standing.cell.candidates) for standing in result.standings)
    manner = (
        "never training on a group that had an image in the source left out"
        if scheme.by_source
        else "stratified by class, with no group on both sides of a split"
    )
    yield (
        f"We scored {counted(candidates, 'candidate')} (features, classifier and hyperparameters) by balanced "
        f"accuracy, pooled over the held-out predictions of {scheme}, {manner} (seed {scheme.seed})."
    )
    yield (
        "The optimism of choosing among them was removed by bootstrap bias-corrected cross-validation (Tsamardinos, "
        f"Greasidou & Borboudakis, Machine Learning 107, 2018): on each of {DRAWS} resamples of the groups, drawn "
        "by class, the best candidate was chosen and then scored on the groups left out; we give the mean and the "
        "2.5 and 97.5 percentiles."
    )
    yield (
        f"The corrected balanced accuracy was {study.scores[VALIDATION]}; chance is {1 / len(study.plan.classes):.3f}."
    )
    if result.control:
        yield f"As a control, svm-rbf on 8×8 thumbnails scored {result.control} on the same splits."


def _winner(study: Study, sets: dict[str, FeatureSet]) -> Iterator[str]:
    result, winner = study.result, study.result.winner
    settings = ", ".join(f"{key}={value}" for key, value in winner.params.items())
    name = without_folders(winner.cell.classifier) + (f" ({without_folders(settings)})" if settings else "")
    yield f"The best combination was {name} on {without_folders(winner.cell.features)}."
    for spec in result.about["fusions"][winner.cell.features]:
        yield from _preparation(sets[spec]) if spec in sets else ()
    if study.plan.tests:
        scores = (
            f"{study.scores[on]} on {'the test split' if on == TEST_SPLIT else 'an external cohort'} of "
            f"{_census(study, on)}"
            for on in study.plan.tests
        )
        yield f"Refitted on all the training data, it scored {listed(scores)}."
        yield (
            "Test data had no part in the choice and shared no known patient or copy with the training data; "
            f"its intervals are percentiles of {DRAWS} resamples of its groups."
        )
    yield "Probabilities were calibrated by temperature scaling, fitted on held-out predictions of other groups."


def methods(study: Study) -> str:
    sets = {}
    for spec in study.result.about["sets"]:
        with suppress(FeaturekitError):  # its plugin or its file has gone, so it cannot be described
            sets[spec] = benched_set(study.archive, study.result, spec)
    software = listed(f"{name} {version}" for name, version in study.result.about["libraries"].items())
    sentences = [*_data(study), *_search(study, sets), *_validation(study), *_winner(study, sets)]
    return " ".join([*sentences, f"The software was {software}."])
