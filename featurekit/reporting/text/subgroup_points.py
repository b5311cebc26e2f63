"""State the differences between subgroups that a test finds significant."""

from collections.abc import Iterable, Iterator

from ...evaluation.subgroup_tests import SubgroupTest
from ..cohort_results import CohortResults
from ..study import Study
from ..tables.by_subgroup import Subgroups
from .verdict_point import VerdictPoint
from .wording import brief, p_text

SIGNIFICANCE = 0.05
_REMEDY = "Report each subgroup's result, and confirm any difference in new data."


def _difference(study: Study, test: SubgroupTest) -> str:
    """Describe the two subgroups that differ most, as a clause."""
    name = study.presenter.tables.overall_name(test.metric)
    lowest, highest = (f"{brief(each.metrics[test.metric])} for “{each.value}”" for each in (test.lowest, test.highest))
    return f"{name} was {lowest} and {highest} ({p_text(test.p)})"


def differences(study: Study, subgroups: Subgroups) -> dict[CohortResults, str]:
    """Return a sentence for each cohort in which one column's subgroups differ, the primary cohort first."""
    sentences = {}
    for results, tests in subgroups.tests.items():
        clauses = [_difference(study, test) for test in tests if test.p < SIGNIFICANCE]
        if clauses:
            sentences[results] = f"Performance differs by {subgroups.column} {results.where}: {'; '.join(clauses)}."
    return sentences


def subgroup_points(study: Study, columns: Iterable[Subgroups]) -> Iterator[VerdictPoint]:
    """Yield a point for each column whose subgroups differ."""
    for subgroups in columns:
        sentences = list(differences(study, subgroups).values())
        if sentences:
            claim, *others = sentences
            caveat = "Several columns were examined, so one of them may differ by chance."
            yield VerdictPoint("caution", claim, " ".join([*others, caveat]), _REMEDY)
