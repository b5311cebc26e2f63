"""The results in words: a summary in counts for any reader, and a paragraph for a paper."""

from collections.abc import Iterator, Mapping, Sequence

from ...support.display import agreeing, capitalised
from ..cohort_results import CohortResults
from ..flow import ImageFlow
from ..study import Study
from .generalisation import external_validations
from .new_site import simulated_recalibration
from .shortcut_baselines import baseline_scores
from .subgroup_points import differences
from .wording import count_of, listed, with_interval


def prevalence_source(study: Study) -> CohortResults:
    """Return the first cohort, in order of priority, that has both a sensitivity and a specificity."""
    return next(filter(study.presenter.verdict.labels_vary, study.results_on.values()))


def summary(study: Study) -> Iterator[str]:
    """Yield a paragraph in counts for each cohort, the primary one first, and one for any stated prevalence."""
    for results in sorted(study.results_on.values(), key=lambda results: results is not study.primary):
        yield f"{_setting(results)}, {study.presenter.sentences.in_counts(results)}."
    if study.prevalence:
        yield study.presenter.sentences.in_population(prevalence_source(study), study.prevalence)


def _setting(results: CohortResults) -> str:
    """Say what kind of test some results come from, as the opening of a sentence."""
    scheme = results.run.plan.scheme
    if results.slug == "external":
        name = "" if results.on == "external" else f" on “{results.on}”"
        return f"In external validation{name}, with images from another site"
    if results.slug == "test":
        return "In the test split, which was set aside from the training data"
    counting = f", with counts summed over {scheme.repeats} repeats" if scheme.repeats > 1 else ""
    return f"In internal validation, with new images from the training source{counting}"


def _flow(flows: Sequence[ImageFlow]) -> str:
    assessed, excluded = (
        sum(counts) for counts in zip(*((flow.assessed, flow.excluded) for flow in flows), strict=True)
    )
    if not excluded:
        return f"All {count_of(assessed, 'image')} were analysed (Figure 1)."
    verb = agreeing(excluded, "was", "were")
    return f"Of {count_of(assessed, 'image')}, {excluded:,} {verb} excluded (Figure 1)."


def _figures_of_performance(labels: Mapping[str, str]) -> str:
    """Refer to every figure after the flow diagram, as in `Figures 2–4`."""
    last = sum(label.startswith("Figure") for label in labels.values())
    return f"Figures 2–{last}" if last > 2 else "Figure 2"


def _differences_between_cohorts(study: Study) -> Iterator[str]:
    """Compare each external cohort with internal validation, by the leading metric and by the ranking metric."""
    target = study.plan.target
    for each in external_validations(study):
        metrics = dict.fromkeys([target.metric, target.ranking_metric])
        changes = (f"{with_interval(each.difference(metric))} in {target.name_of(metric)}" for metric in metrics)
        yield f"The change from internal validation to the result {each.results.where} was {listed(changes)}."


def results_paragraph(study: Study, flows: Sequence[ImageFlow], labels: Mapping[str, str]) -> str:
    """Write the results as a paper would. `labels` has those of the main text's exhibits, by their names."""
    presenter = study.presenter
    sentences = [_flow(flows)]
    sentences += [
        f"{labels[name]} describes the included images." for name in ("data", "data-totals") if name in labels
    ]
    for number, results in enumerate(study.in_order):
        metrics = presenter.tables.key_results(results)
        scores = listed(f"the {name} was {with_interval(value)}" for name, value in metrics.items()) if metrics else ""
        reference = "" if number else f" ({labels['performance']}, {_figures_of_performance(labels)})"
        if scores:
            sentences.append(f"{capitalised(results.where)}, {scores}{reference}.")
    sentences += _differences_between_cohorts(study)
    sentences += presenter.sentences.further_results(study.primary)
    sentences += simulated_recalibration(study)
    if study.prevalence:
        prevalence = f"{100 * study.prevalence:g}%"
        sentences.append(f"{labels['predictive-values']} gives predictive values for a prevalence of {prevalence}.")
    sentences += _subgroups(study)
    for baseline in baseline_scores(study)[:1]:
        name = study.plan.target.name_of(study.plan.target.metric)
        sentences.append(
            f"In internal validation, the {name} of the strongest shortcut baseline ({baseline.phrase}) was "
            f"{with_interval(baseline.estimate)}."
        )
    return " ".join(sentences)


def _subgroups(study: Study) -> list[str]:
    """State the differences between subgroups, or that the tests found none."""
    tested = [subgroups for subgroups in study.subgroups.values() if any(subgroups.tests.values())]
    found = {subgroups.column: list(differences(study, subgroups).values()) for subgroups in tested}
    sentences = [own[0].replace("Performance differs", "Performance differed", 1) for own in found.values() if own]
    alike = [column for column, own in found.items() if not own]
    if alike:
        sentences.append(f"No significant difference was found by {listed(alike, 'or')}.")
    return sentences
