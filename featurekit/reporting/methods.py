"""A methods paragraph that says what this run did, and nothing that it did not."""

from collections import Counter
from collections.abc import Iterator

from ..evaluation.cells import BenchedSet
from ..evaluation.plan import TEST_SPLIT, VALIDATION
from ..evaluation.ranking import DRAWS, Standing
from ..features.catalogue import FeatureSet
from ..features.spec import PROVIDED
from ..learning.estimators import NETWORK, is_built_in
from ..learning.estimators.description import in_grid_units, library_call
from ..learning.intervals import VALIDATION_INFLATION
from ..learning.pipeline import PCA_SETTINGS
from ..support.display import counted
from ..support.text import some
from .study import Study
from .text import listed, without_folders

_MOST_NAMED = 12
_CONTRASTS = {
    "none": "scaled to 8 bits",
    "minmax": "stretched from minimum to maximum over 8 bits",
    "equalize": "histogram-equalised in 8 bits",
    "clahe": "equalised by CLAHE in 8 bits",
}
_NATIVE_CONTRASTS = _CONTRASTS | {
    "none": "left at their files' own grey levels",
    "minmax": "stretched from minimum to maximum over 0 to 255 without rounding",
}
_CALIBRATION = (
    "The predicted class was the one with the largest score. Probabilities were calibrated apart from that, to "
    "the classes' prevalence, by a temperature and an offset for each class (for two classes, Platt scaling), "
    "fitted on held-out predictions of other groups."
)


def _named(names: list[str]) -> str:
    plain = [without_folders(name) for name in names]
    return "; ".join(plain) if len(plain) <= _MOST_NAMED else some(plain, _MOST_NAMED)


def _class_counts(study: Study, on: str) -> str:
    y = study.plan.y[study.part(on)]
    counts = [f"{count} {name}" for name, count in study.plan.target.counts(y).items() if count]
    return f"{counted(len(y), 'image')} ({', '.join(counts)})"


def _data(study: Study) -> Iterator[str]:
    plan, train = study.plan, study.part(VALIDATION)
    yield f"The training data was {_class_counts(study, VALIDATION)} in {len(set(plan.groups[train]))} groups."
    unknown = int((plan.table["patient"][train] == "").sum())
    if unknown == len(train):
        yield "Exact and near copies formed a group; patient identifiers were not available."
    else:
        gap = f"; the patient was unknown for {counted(unknown, 'image')}" if unknown else ""
        yield f"Images of one patient, and exact and near copies, formed a group{gap}."
    if plan.left_out:
        reasons = (f"{counted(len(ids), 'image')} with {without_folders(why)}" for why, ids in plan.left_out.items())
        yield f"We left out {listed(reasons)}."


def _preparation(stored: FeatureSet | None) -> Iterator[str]:
    if stored and (extractor := stored.extractor):
        steps = [] if extractor.colour else ["converted to grey"]
        steps += [f"resized to {extractor.size}×{extractor.size} pixels"] if extractor.size else []
        steps += [(_NATIVE_CONTRASTS if extractor.native else _CONTRASTS)[extractor.contrast]]
        if name := extractor.mask_name():
            mask = "the dataset's own masks" if name == PROVIDED else f"masks from {name}"
            steps += [f"measured {extractor.region} {without_folders(mask)}"]
        yield f"For {without_folders(stored.spec)}, images were {listed(steps)}."


def _search(study: Study) -> Iterator[str]:
    result = study.result
    features = list(dict.fromkeys(cell.features for cell in result.cells))
    classifiers = list(dict.fromkeys(cell.classifier for cell in result.cells))
    yield (
        f"We ran {counted(len(classifiers), 'classifier')} ({_named(classifiers)}) on "
        f"{counted(len(features), 'feature set')} ({_named(features)})."
    )
    if unscored := len(result.cells) - len(result.standings):
        yield f"Of the {len(result.cells)} combinations, {unscored} did not apply or failed."
    for spec, stored in study.sets.items():
        if stored.extractor and (description := stored.extractor.description()):
            yield f"The features of {without_folders(spec)} were {description}."
    if study.trained:
        yield (
            f"A network that had been trained on labelled images ({_named(study.trained)}) was scored only on images "
            "that it had not seen, nor their copies or known patients."
        )
    if fitted := [name for name in classifiers if name != NETWORK.name]:
        yield from _learning(study, fitted)
    if NETWORK.name in classifiers:
        exception = ", so none of these steps applied to it" * bool(fitted)
        yield f"The classifier '{NETWORK.name}' was a trained network's own softmax{exception}."
    descriptions = (each for cell in [*result.cells, result.control_cell] if cell for each in cell.descriptions)
    yield from dict.fromkeys(text for each in descriptions for text in each.departures)
    notes = Counter(standing.cell.note for standing in result.standings if standing.cell.note)
    for note, count in notes.items():
        yield f"The leaderboard notes of {counted(count, 'combination')}: {without_folders(note)}."


def _learning(study: Study, classifiers: list[str]) -> Iterator[str]:
    setup, fusions = study.result.setup, [cell.sets for cell in study.result.cells]
    built_in = list(filter(is_built_in, classifiers))
    cells = (cell for cell in study.result.cells if cell.classifier in classifiers)
    unscaled = dict.fromkeys(cell.classifier for cell in cells for each in cell.descriptions if not each.variance)
    steps = ["standardised" + (f" (except for {listed(unscaled)})" if unscaled else "")]
    if own := any(benched.name != benched.spec for sets in fusions for benched in sets):
        steps.append("reduced to at most N principal components where a set is marked pca=N")
    if setup.pca:
        steps.append(f"{'otherwise ' * own}reduced to at most {setup.pca} principal components")
    if any(len(sets) > 1 for sets in fusions):
        steps.append("given equal weight where sets were joined")
    learned = any(stored.encoder and stored.encoder.learns for stored in study.sets.values())
    yield (
        f"Features were {listed(steps)}, with all "
        f"parameters{', and visual-word codebooks,' * learned} learned from each split's training images alone."
    )
    if setup.augment:
        augmentations = counted(setup.augment, "augmentation")
        yield f"Each training image was joined by {augmentations} (random rotation and shear), used only for training."
    if stacked := [name for name in built_in if "+" in name]:
        yield (
            f"In {listed(stacked)}, the perceptron was trained on each split's training images, and its last hidden "
            "layer was the input of the classifier after the plus."
        )
    proviso = "" if built_in == classifiers else ", where the classifier took weights and set none itself"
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


def _correction(study: Study) -> Iterator[str]:
    yield (
        "The optimism of choosing among them was removed by bootstrap bias-corrected cross-validation (Tsamardinos, "
        f"Greasidou & Borboudakis, Machine Learning 107, 2018): on each of {DRAWS} resamples of the groups, drawn "
        "by class, the best candidate was chosen and then scored on the groups left out, and outcomes were averaged "
        "for each image and then for each class."
    )
    yield (
        "The 95% intervals are adjusted Wald intervals, with 1.92 imagined hits and as many misses spread over the "
        "classes; the variance was taken between groups, averaged over the chosen candidates, and in validation "
        f"multiplied by {VALIDATION_INFLATION}. A corrected score's upper limit also allows for the gain from training "
        "on all the data, by a saturating learning curve. Intervals of the AUC use DeLong's variance on the logit "
        "scale, and those of the MCC the delta method."
    )
    yield (f"The corrected balanced accuracy was {study.scores[VALIDATION]}; chance is {study.plan.chance():.3f}.")
    if control := study.result.control:
        yield f"As a control, svm-rbf on 8×8 thumbnails scored {control} on the same splits."


def _winner(study: Study) -> Iterator[str]:
    winner = study.result.winner
    name = without_folders(winner.cell.classifier)
    yield f"The best combination was {name} on {without_folders(winner.cell.features)}."
    for benched in winner.cell.sets:
        yield from _preparation(study.sets.get(benched.spec))
    yield from _settings(winner)


def _settings(winner: Standing) -> Iterator[str]:
    """The sentences from which a reader can rebuild the winner with scikit-learn and XGBoost."""
    description = winner.cell.description(winner.candidate)
    if description is None:
        if winner.params:
            yield f"It had {in_grid_units(winner.params)}; a new bench would give the library's own settings."
        return
    if winner.cell.classifier != NETWORK.name:
        yield from _scaling(winner.cell.sets, description.variance)
    yield f"The classifier was {without_folders(description.text)}."


def _scaling(blocks: list[BenchedSet], variance: int | None) -> Iterator[str]:
    """Holding the variance changes nothing for one set whose columns all vary. Otherwise it is what keeps a `gamma`
    or `C` true for every split."""
    for _, spec, _, _, components in blocks:
        steps = ["went through StandardScaler()", "were set to zero if constant"] if variance or components else []
        if components:
            pca = library_call("PCA", {"n_components": components, **PCA_SETTINGS}, None).text
            steps.append(f"went through {pca} (fewer components if there were no more)")
        if variance:
            steps.append(f"were held at a total variance of {variance / len(blocks):g} by one common factor")
        yield f"The columns of {without_folders(spec)} {listed(steps or ['were not standardised'])}."
    if len(blocks) > 1:
        yield "The sets were joined in that order."


def _tests(study: Study) -> Iterator[str]:
    if study.plan.tests:
        scores = (
            f"{study.scores[on]} on {'the test split' if on == TEST_SPLIT else 'an external cohort'} of "
            f"{_class_counts(study, on)}"
            for on in study.plan.tests
        )
        how = (
            "As it was" if study.result.winner.cell.classifier == NETWORK.name else "Refitted on all the training data"
        )
        yield f"{how}, it scored {listed(scores)}."
        yield "Test data had no part in the choice and shared no known patient or copy with the training data."


def methods(study: Study) -> str:
    """The whole paragraph."""
    software = listed(f"{name} {version}" for name, version in study.result.setup.libraries.items())
    sentences = [
        *_data(study),
        *_search(study),
        *_validation(study),
        *_correction(study),
        *_winner(study),
        *_tests(study),
        _CALIBRATION,
    ]
    return " ".join([*sentences, f"The software was {software}."])
