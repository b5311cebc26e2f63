"""The supplementary methods, which say in full what this run did, and nothing that it did not. They hold no score."""

from collections import Counter
from collections.abc import Iterator

from ...auditing.baseline_scoring import MAX_IMAGES
from ...evaluation.cells import BenchedSet
from ...evaluation.plan import BALANCE_AMOUNTS
from ...evaluation.ranking import LeaderboardEntry
from ...features.catalogue import IMPORTED, TABLE, FeatureSet
from ...features.spec import PROVIDED
from ...learning.estimators import NETWORK, is_built_in
from ...learning.estimators.description import Description, in_grid_units
from ...plugin import Extractor
from ...support.display import counted, printable
from ...support.text import some
from ..study import Study
from . import methods_data, methods_external, methods_selection, methods_statistics
from .corrections import correction_methods
from .references import cite
from .seen_films import seen_films
from .shortcut_baselines import at_another_threshold
from .wording import listed, without_folders

_MOST_NAMED = 24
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
_BASELINE_INPUTS = {
    "border": "the outer sixteenth of a 64×64 thumbnail with its corners (RBF SVM or a small tree)",
    "outside-lungs": "that thumbnail with the hull of the lungs and the centre hidden (RBF SVM or a small tree)",
    "mask-shape": "the lung mask alone at 16×16 (RBF SVM)",
    "thumbnail": "an 8×8 thumbnail (RBF SVM)",
    "file-property": "the files' size, colour mode and format, where they varied (a small tree)",
    "source": "the source (a small tree)",
    "column": "each other column that was no identifier and did not restate the label (a small tree)",
}


def _named(names: list[str]) -> str:
    """List specs or classifiers without their folders, and only the first of very many."""
    plain = [without_folders(name) for name in names]
    return "; ".join(plain) if len(plain) <= _MOST_NAMED else some(plain, _MOST_NAMED)


def _data(study: Study) -> Iterator[str]:
    yield from methods_data.data(study)
    yield from correction_methods(study)
    if study.result.setup.snapshot:
        yield f"The data were those of the snapshot '{study.result.setup.snapshot}'."
    yield from methods_external.separation_of_test_data(study)
    yield from methods_external.development_data(study)


def _resizing(extractor: Extractor) -> list[str]:
    """Return the steps that brought each image to the extractor's size."""
    size = extractor.size
    if extractor.resizing() == "isotropic":
        longer_side = f" with {size} along the longer side" if size else " if their pixels were not square"
        return [f"resampled to isotropic pixels{longer_side}"]
    if extractor.resizing() == "centre":
        square = "framed in a square around that box" if extractor.crop == "lungs" else "cropped to the central square"
        return [square, f"resized bicubically to {size}×{size} pixels"]
    return [f"resized to {size}×{size} pixels"] if size else []


def _preparation(stored: FeatureSet) -> Iterator[str]:
    """Describe where one feature set came from, and how its images were prepared."""
    spec = without_folders(stored.spec)
    if stored.name == TABLE:
        yield f"The set {spec} was those columns of the table."
        yield (
            "Within each split, a table's missing number became the training median, and each training category had "
            "an indicator, as did a missing value."
        )
    elif stored.name == IMPORTED:
        filled = " Within each split, a missing value became the training median." if stored.encoder else ""
        yield (
            f"The set {spec} was computed outside featurekit (version {stored.version}), which cannot tell whether "
            f"whatever made it had seen these images or their labels.{filled}"
        )
    elif extractor := stored.extractor:
        steps = [] if extractor.colour else ["converted to grey"]
        if extractor.crop == "lungs":
            steps.append("cropped to the box around the segmented lungs with a margin of 6%")
        steps += _resizing(extractor)
        steps += [(_NATIVE_CONTRASTS if extractor.native else _CONTRASTS)[extractor.contrast]]
        name = extractor.mask_name()
        if name:
            mask = "the dataset's own masks" if name == PROVIDED else f"masks from the segmenter '{name}'"
            guides = not extractor.mask and (extractor.crop == "lungs" or extractor.family == "network")
            use = "paired with" if guides and extractor.region == "inside" else f"measured {extractor.region}"
            steps += [f"{use} {without_folders(mask)}"]
        yield f"For {spec}, images were {listed(steps)}."
        description = extractor.description()
        if description:
            yield f"The features of {spec} were {description}."


def _features(study: Study, doubts: dict[int, str] | None) -> Iterator[str]:
    """Describe the feature sets, their masks and any trained network."""
    features = list(dict.fromkeys(cell.features for cell in study.result.cells))
    yield f"We used {counted(len(features), 'feature set')} ({_named(features)})."
    yield from dict.fromkeys(text for stored in study.sets.values() for text in _preparation(stored))
    if doubts:
        yield (
            f"The lung mask failed checks of its size and shape for {counted(len(doubts), 'image')}. Those images were "
            "kept, with an estimated region where the mask was of no use."
        )
    yield from seen_films(study)
    if study.trained:
        yield (
            f"A network that had been trained on labelled images ({_named(study.trained)}) was scored only on images "
            "that it had not seen, nor on their duplicates or known patients."
        )


def _grids(study: Study) -> Iterator[str]:
    """Describe each classifier's hyperparameter values, over all the feature sets."""
    grids: dict[str, dict[str, dict[str, None]]] = {}
    for entry in study.result.entries:
        for key, value in (item for params in entry.cell.candidates for item in params.items()):
            text = f"{value:g}" if isinstance(value, float) else str(value)
            grids.setdefault(entry.cell.classifier, {}).setdefault(key, {})[text] = None
    for name in sorted(grids):
        values = "; ".join(f"{key} {', '.join(texts)}" for key, texts in grids[name].items())
        yield f"The grid of {without_folders(name)} was {without_folders(values)}."
    keys = {key for name, grid in grids.items() if is_built_in(name) for key in grid}
    if scaled := [key for key in ("C", "gamma", "alpha") if key in keys]:
        yield (
            f"These values of {listed(scaled)} are for features scaled to a total variance of 1, so that one grid "
            "serves any number of columns; the final model's are given in its library's own units."
        )


def _search(study: Study) -> Iterator[str]:
    """Describe the classifiers that were tried, and how they were trained."""
    result = study.result
    classifiers = list(dict.fromkeys(cell.classifier for cell in result.cells))
    yield f"We tried {counted(len(classifiers), study.presenter.terms.estimator)} ({_named(classifiers)})."
    unscored = len(result.cells) - len(result.entries)
    if unscored:
        yield f"Of the {len(result.cells)} combinations with a feature set, {unscored} did not apply or failed."
    yield from _grids(study)
    fitted = [name for name in classifiers if name != NETWORK.name]
    if fitted:
        yield from _learning(study, fitted)
    if NETWORK.name in classifiers:
        exception = ", so none of these steps applied to it" if fitted else ""
        yield f"The classifier '{NETWORK.name}' was a trained network's own softmax{exception}."
    cells = filter(None, [*result.cells, result.control_cell])
    yield from dict.fromkeys(
        text for cell in cells for description in cell.descriptions for text in description.departures
    )
    notes = Counter(entry.cell.note for entry in result.entries if entry.cell.note)
    for note, count in notes.items():
        yield f"This applies to {counted(count, 'combination')}: {without_folders(note)}."


def _learning(study: Study, classifiers: list[str]) -> Iterator[str]:
    """Describe the scaling, augmentation and weighting with which some classifiers were trained."""
    setup = study.result.setup
    fusions = [cell.sets for cell in study.result.cells]
    built_in = list(filter(is_built_in, classifiers))
    cells = (cell for cell in study.result.cells if cell.classifier in classifiers)
    unscaled = dict.fromkeys(
        cell.classifier for cell in cells for description in cell.descriptions if not description.variance
    )
    steps = ["standardised" + (f" (except for {listed(unscaled)})" if unscaled else "")]
    has_pca_per_set = any(benched.name != benched.spec for sets in fusions for benched in sets)
    if has_pca_per_set:
        steps.append("reduced to at most N principal components where a set is marked pca=N")
    if setup.pca:
        reduced = f"reduced to at most {setup.pca} principal components"
        steps.append(f"otherwise {reduced}" if has_pca_per_set else reduced)
    if any(len(sets) > 1 for sets in fusions):
        has_term = any(description.has_linear_term for cell in study.result.cells for description in cell.descriptions)
        exception = " (but a kernel method added the lesion columns to its kernel as a linear term)" if has_term else ""
        steps.append(f"given equal weight where sets were joined{exception}")
    learned = any(stored.extractor and stored.encoder and stored.encoder.learns for stored in study.sets.values())
    parameters = "parameters, and visual-word codebooks," if learned else "parameters"
    yield f"Features were {listed(steps)}, with all {parameters} learned from each split's training images alone."
    yield from methods_selection.selection(study)
    if setup.augment:
        augmentations = counted(setup.augment, "augmentation")
        yield f"Each training image was joined by {augmentations} (random rotation and shear), used only for training."
    stacked = [name for name in built_in if "+" in name]
    if stacked:
        yield (
            f"In {listed(stacked)}, the perceptron was trained on each split's training images, and its last hidden "
            "layer was the input of the classifier after the plus."
        )
    proviso = "" if built_in == classifiers else ", where the classifier took weights and set none itself"
    yield from study.presenter.methods.class_weights(proviso)


def _balance(study: Study) -> Iterator[str]:
    """Describe the balancing weights, if the study has any."""
    column = study.plan.question.balance
    if column:
        same = study.presenter.terms.balanced_strata
        if BALANCE_AMOUNTS in study.plan.table:
            yield (
                f"To balance “{column}”, images were weighted by entropy balancing {cite('hainmueller2012')}, with the "
                f"common means left free, so that {same} had the same means of a linear spline of its ranks."
            )
        else:
            yield (
                f"To balance “{column}”, images were reweighed {cite('kamiran2012')} so that {same} had the same "
                "mix of its values or bands."
            )
        yield (
            "Weights were computed separately for each split's training images and for each set of scored images. "
            "They apply "
            "to every score and curve, but not to the fit of the calibration, and the intervals take them as given."
        )


def _validation(study: Study) -> Iterator[str]:
    """Describe the splits, and the correction for selection."""
    result = study.result
    plan = study.plan
    scheme = study.plan.scheme
    candidates = sum(len(entry.cell.candidates) for entry in result.entries)
    strata = study.presenter.terms.fold_stratum
    stratified_by = (
        "the dataset's own labels, where it had them" if plan.question.target or plan.question.positive else strata
    )
    manner = (
        "never training on a group that had an image in the source left out"
        if scheme.by_source
        else f"stratified by {stratified_by}, with no group on both sides of a split"
    )
    scored = f"{candidates} candidates (features, classifier and hyperparameters)" if candidates > 1 else "the model"
    yield (
        f"We scored {scored} by "
        f"{plan.target.name_of(plan.target.metric)}, pooled over the out-of-fold predictions of {scheme}, {manner} "
        f"(seed {scheme.seed})."
    )
    yield from methods_statistics.correction(study)
    yield from _balance(study)


def _shortcut_baselines(study: Study) -> Iterator[str]:
    """Describe the shortcut baselines, and how they were judged."""
    target = study.plan.target
    checks = study.audit.findings if study.audit else []
    kinds = {check.kind for check in checks if check.estimate or check.severity == "ok"}
    kinds |= {"thumbnail"} if study.result.control else set()
    inputs = [text for kind, text in _BASELINE_INPUTS.items() if kind in kinds]
    if inputs:
        yield (
            f"To look for shortcuts {cite('geirhos2020')}, baseline models predicted the label on the same splits from "
            f"{'; from '.join(inputs)}."
        )
        yield "Each baseline's score was corrected for its own selection of classifier and settings."
    if inputs and study.audit:
        if len(study.plan.final.train) > MAX_IMAGES:
            yield f"They were scored on a sample of about {MAX_IMAGES} images."
        if at_another_threshold(study):
            yield "They kept their usual threshold."
        yield (
            f"A baseline raised a concern if its {target.name_of(target.metric)} went more than a tenth of the way "
            "from chance to a perfect score, and beat chance at the one-sided 0.5% level after Bonferroni correction "
            "within its kind."
        )
        if study.audit.skipped:
            yield f"We chose not to score {listed(study.audit.skipped)}."
    yield from methods_external.cohort_audits(study)


def _final_model(study: Study) -> Iterator[str]:
    """Describe the selected model, and how it was applied to the test data."""
    winner = study.result.winner
    yield f"The final model was {without_folders(winner.cell.classifier)} on {without_folders(winner.cell.features)}."
    yield from _settings(winner)
    yield from study.presenter.methods.decision_rule()
    if study.plan.tests:
        how = "unchanged" if winner.cell.classifier == NETWORK.name else "after a refit on all the training data"
        yield f"It was applied to the test data {how}{study.presenter.terms.kept_from_validation}."
        if len(study.result.tested) > 1:
            yield "Other combinations were scored there too, after the selection."


def _settings(winner: LeaderboardEntry) -> Iterator[str]:
    """Yield the sentences from which a reader can rebuild the selected model with scikit-learn and XGBoost."""
    description = winner.cell.description(winner.candidate)
    if description is None:
        if winner.params:
            yield (
                f"It had {in_grid_units(winner.params)}; repeating the analysis would give the library's own settings."
            )
        return
    if winner.cell.classifier != NETWORK.name:
        yield from _scaling(winner.cell.sets_of(winner.candidate), description)
    yield f"The classifier was {without_folders(description.text)}."


def _scaling(blocks: list[BenchedSet], description: Description) -> Iterator[str]:
    """Describe the scaling of each block of features in scikit-learn's terms.

    Fixing the total variance changes nothing for one set whose columns all vary. In other cases it keeps a `gamma` or
    `C` valid for every split.
    """
    variance = description.variance
    in_kernel = [block for block in blocks if not (description.has_linear_term and block.is_linear_term)]
    for block in blocks:
        # An estimator with no `variance` takes the stored columns, unless a later step needs them standardised.
        steps = [step.description() for step in block.steps] if variance or block.steps[1:] else []
        if variance and block in in_kernel:
            steps.append(f"were held at a total variance of {variance / len(in_kernel):g} by one common factor")
        yield f"The columns of {without_folders(block.spec)} {listed(steps or ['were not standardised'])}."
    if len(in_kernel) > 1:
        yield "The sets were joined in that order."


def paragraphs(study: Study, doubts: dict[int, str] | None = None, *, origins_tested: bool = False) -> dict[str, str]:
    """Return each paragraph of the methods by its title.

    `doubts` comes from `doubtful_masks`. `origins_tested` says that the report tests whether features reveal an image's
    origin.
    """
    software = listed(f"{name} {version}" for name, version in study.result.setup.libraries.items())
    sentences = {
        "Data": _data(study),
        "Features": _features(study, doubts),
        "Search": _search(study),
        "Validation": _validation(study),
        "Final model": _final_model(study),
        "Shortcut baselines": _shortcut_baselines(study),
        "Statistics": methods_statistics.statistics(study, origins_tested=origins_tested),
        "Software": iter(
            [f"We used {software}. Classifiers are specified in the terms of scikit-learn {cite('pedregosa2011')}."]
        ),
    }
    return {title: text for title, paragraph in sentences.items() if (text := printable(" ".join(paragraph)))}
