"""The methods of the main text, which fit in a paper. The supplement's methods repeat all of this in full."""

from collections.abc import Iterator

from ...evaluation.plan import TEST_SPLIT, VALIDATION, Plan
from ...learning.estimators import NETWORK
from ...learning.metrics.intervals import VALIDATION_INFLATION
from ...support.display import printable
from ..study import Study
from ..tables.leaderboard import candidate_count
from .methods_data import IMAGE_CHECK_DATA
from .methods_external import DEVELOPMENT_DATA, development_data
from .model_names import SELECTION_METHODS, estimator_name, features_name, segmentation
from .new_site import simulated_recalibration
from .references import cite
from .wording import count_of, listed

MOST_WORDS = 350
_MOST_SETS = 3


class _Dispensable(str):
    """A sentence that is left to the supplement if the methods would otherwise be too long."""


def _data(study: Study) -> Iterator[str]:
    """Describe the images and the task."""
    plan = study.plan
    dataset = study.datasets[plan.datasets[0]]
    uses = [f"{len(plan.part(VALIDATION)):,} {study.pictures} for model development"]
    if TEST_SPLIT in plan.tests:
        uses.append(f"{len(plan.part(TEST_SPLIT)):,} as a held-out test split")
    if plan.cohorts:
        cohorts = f" in {len(plan.cohorts)} cohorts" if len(plan.cohorts) > 1 else ""
        uses.append(f"{sum(len(plan.part(name)) for name in plan.cohorts):,} for external validation{cohorts}")
    yield f"We used {listed(uses)} (Figure 1)."
    yield next(iter(study.presenter.methods.task()))
    if dataset.picture_log and not dataset.is_general:
        yield f"A network pretrained on chest and other radiographs {IMAGE_CHECK_DATA} checked view and orientation."
    if plan.tests:
        yield from _overlap(plan)
    if study.result.setup.corrected:
        yield f"Reviewers, who could see predictions, relabelled or excluded {study.result.setup.corrected:,} images."


def _overlap(plan: Plan) -> Iterator[str]:
    """Say how the test data was checked for images and patients of the training data."""
    if any(plan.table["patient"][plan.final.train]) and plan.knows_test_patients:
        yield _Dispensable("Test images were screened for duplicates and known patients of the training data.")
    else:
        yield "Test images were screened for duplicates of training images; patients could not be matched."


def _model(study: Study) -> Iterator[str]:
    """Describe the selected model."""
    winner = study.result.winner
    sets = {benched.spec: study.sets.get(benched.spec) for benched in winner.cell.sets}
    extractors = [stored.extractor for stored in sets.values() if stored and stored.extractor]
    yield from dict.fromkeys(sentence for extractor in extractors for sentence in segmentation(extractor))
    names = list(dict.fromkeys(features_name(spec, stored) for spec, stored in sets.items()))
    if len(names) > _MOST_SETS:
        names[_MOST_SETS - 1 :] = [f"{len(names) - _MOST_SETS + 1} other sets"]
    yield f"The features were {listed(names)}."
    select = study.result.setup.select
    if select:
        yield f"Within each training fold, features were selected by {SELECTION_METHODS[select]}."
    description = winner.cell.description(winner.candidate)
    term = ", and a linear term for the lesion outputs" if description and description.has_linear_term else ""
    yield f"The {study.presenter.terms.estimator} was {estimator_name(winner.cell.classifier)}{term}."
    yield from study.presenter.methods.decision_rule_in_brief()


def _validation(study: Study) -> Iterator[str]:
    """Describe internal validation, the selection of the model, its tests and the shortcut baselines."""
    plan = study.plan
    target = plan.target
    patients = plan.table["patient"][plan.final.train]
    grouping = "grouped by patient" if any(patients) else "with duplicates grouped, since patients were unknown"
    yield f"Internal validation used {plan.scheme}, {grouping}; preprocessing was fitted within training folds."
    candidates = candidate_count(study.result)
    if candidates > 1:
        is_one_model = len(study.result.entries) == 1 or study.result.selected_by_default
        choices = count_of(candidates, "hyperparameter setting" if is_one_model else "candidate model")
        yield (
            f"We chose among {choices} by {target.name_of(target.metric)}, and corrected that estimate for selection "
            f"by a modified bootstrap {cite('tsamardinos2018')}."
        )
    if study.result.selected_by_default:
        yield _Dispensable("Other models were tried, but none was significantly better than this default.")
    if plan.question.balance:
        yield f"Images were weighted to remove the association between “{plan.question.balance}” and the label."
    if plan.tests and study.result.winner.cell.classifier != NETWORK.name:
        yield "The model was refitted on all training data, and then applied unchanged."
    if study.audit and any(check.estimate for check in study.audit.findings):
        yield _Dispensable(
            f"To detect shortcut learning {cite('geirhos2020')}, baselines predicted the label from clues such as "
            "image borders."
        )


def _statistics(study: Study) -> Iterator[str]:
    """Name each statistical method of the main text, and the software."""
    methods = study.presenter.methods
    target = study.plan.target
    yield f"The primary measure was the {target.name_of(target.metric)} {study.primary.where}."
    intervals, *others = methods.intervals_in_brief()
    yield intervals
    if len(set(study.plan.groups)) < len(study.plan.groups):
        yield f"They allow for clustering of related images {cite(*methods.clustering_papers)}."
    else:
        yield "Images were treated as independent."
    yield (
        f"Because folds are correlated {cite('bates2024')}, internal variances were multiplied by "
        f"{VALIDATION_INFLATION}, a factor from the software's simulations."
    )
    yield from map(_Dispensable, others)
    if study.plan.tests:
        yield _Dispensable(f"Differences between cohorts have variance-recovery intervals {cite('zou2008')}.")
    if any(simulated_recalibration(study)):
        rule = study.presenter.terms.decision_rule
        yield _Dispensable(f"We simulated recalibration, with a new {rule}, on random external samples.")
    if any(any(subgroups.tests.values()) for subgroups in study.subgroups.values()):
        holm = f" with Holm's correction {cite('holm1979')}" if study.presenter.verdict.tested_metrics()[1:] else ""
        yield f"Exploratory subgroup comparisons used {methods.subgroup_test()}{holm}."
    if study.prevalence:
        yield f"Predictive values at a stated prevalence have logit intervals {cite('mercaldo2007')}."
    yield f"We used featurekit {study.result.setup.libraries['featurekit']} (see the supplement)."
    if any(development_data(study)):
        yield f"Its defaults were developed on public datasets {DEVELOPMENT_DATA}, where results may be optimistic."


def brief_methods(study: Study) -> dict[str, str]:
    """Return each paragraph by its title, in at most `MOST_WORDS` words with the titles and the citations."""
    paragraphs = {
        "Data": list(_data(study)),
        "Model": list(_model(study)),
        "Validation": list(_validation(study)),
        "Statistics": list(_statistics(study)),
    }
    words = sum(len(text.split()) for title, sentences in paragraphs.items() for text in (title, *sentences))
    for sentences in paragraphs.values():
        for sentence in list(sentences):
            if words > MOST_WORDS and isinstance(sentence, _Dispensable):
                sentences.remove(sentence)
                words -= len(sentence.split())
    return {title: printable(" ".join(sentences)) for title, sentences in paragraphs.items()}
