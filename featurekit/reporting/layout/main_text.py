"""The main text of a report: the summary with its conclusion, the results, the methods and the references."""

from collections.abc import Iterator

from ..document import Content, KeyResults, Paragraph, ReferenceList, Section
from ..exhibits import Exhibits
from ..study import Study
from ..tables.formats import Table
from ..tables.leaderboard import candidate_count
from ..text.conclusion import Conclusion
from ..text.methods_brief import brief_methods
from ..text.references import Bibliography
from ..text.results_text import results_paragraph, summary
from .numbering import Numbering

CHARACTERISTICS = (
    "Characteristics of the images. Percentages are of the images in each row, and IQR is the interquartile range."
)
_COUNT_COLUMNS = 4
"""The table of characteristics has this many columns before the first that describes the patients."""
_MOST_ROWS = 10
"""If the table of characteristics has more rows, the main text has only each cohort's total."""


def weighting_note(study: Study) -> str:
    """Say how the results were weighted, if they were."""
    column = study.plan.question.balance
    return f"Results are weighted so that “{column}” says nothing about the label; counts are not." if column else ""


def selection_note(study: Study) -> str:
    """Say which internal result is corrected for the selection of the model, if there was a selection."""
    if candidate_count(study.result) == 1:
        return ""
    target = study.plan.target
    return (
        f"In internal validation, only the {target.name_of(target.metric)} is corrected for the selection of the "
        "model, so the other results there are slightly optimistic."
    )


def _summary(study: Study, conclusion: Conclusion) -> Iterator[Content]:
    primary = study.primary
    yield from map(Paragraph, summary(study))
    target = study.plan.target
    sentences = [
        f"Results {primary.where}, with 95% confidence intervals (CIs).",
        f"The primary result is the {target.name_of(target.metric)}, for which "
        f"{target.metric.chance_clause(primary.chance)}.",
        *study.presenter.sentences.key_notes(),
        weighting_note(study),
    ]
    yield KeyResults(study.presenter.tables.key_results(primary), " ".join(sentences).strip())
    yield conclusion


def _characteristics(exhibits: Exhibits, numbering: Numbering) -> Iterator[Content]:
    """Place the table of characteristics, unless it adds nothing to the flow diagram."""
    table = exhibits.tables["data"]
    described = set(table.header[_COUNT_COLUMNS:])
    if not exhibits.study.has_mixed_sources:
        described.discard("Source")
    if not described:
        return
    if len(table.rows) <= _MOST_ROWS:
        yield from numbering.table("data", CHARACTERISTICS)
        return
    totals = [[cohort, *rows[0][1:]] for cohort, rows in table.groups()]
    yield from numbering.table("data-totals", CHARACTERISTICS, Table([table.header[0], *table.header[2:]], totals))


def _exhibits(exhibits: Exhibits, numbering: Numbering) -> Iterator[Content]:
    """Place the main text's tables and figures."""
    study = exhibits.study
    yield from numbering.figures(["flow"])
    yield from _characteristics(exhibits, numbering)
    notes = [*study.presenter.sentences.performance_notes(), selection_note(study), weighting_note(study)]
    caption = "Performance of the model, with 95% CIs and the counts behind each proportion."
    yield from numbering.table("performance", " ".join(filter(None, [caption, *notes])))
    if study.prevalence:
        yield from numbering.table(
            "predictive-values",
            f"Expected results at a prevalence of {100 * study.prevalence:g}%, with 95% CIs. They assume that each "
            "cohort's sensitivity and specificity hold in that population, where cases may be milder.",
        )
    names = study.presenter.figures.in_main_text
    yield from numbering.figures(name if name in exhibits.charts else f"{name}-{study.primary.key}" for name in names)
    yield from numbering.figures(["forest"])
    yield from numbering.figures(["explanations"])
    if "explanations" in exhibits.omissions:
        yield Paragraph(exhibits.omissions["explanations"])


def main_text(
    exhibits: Exhibits, numbering: Numbering, conclusion: Conclusion, bibliography: Bibliography
) -> list[Section]:
    """Return the sections of the main text, and add the works that they cite to the bibliography."""
    study = exhibits.study
    placed = list(_exhibits(exhibits, numbering))
    results = Paragraph(f"{results_paragraph(study, exhibits.flows, numbering.labels)} {weighting_note(study)}".strip())
    methods = [Paragraph(bibliography.numbered(text), title) for title, text in brief_methods(study).items()]
    return [
        Section("summary", "Summary", list(_summary(study, conclusion))),
        Section("results", "Results", [results, *placed]),
        Section("methods", "Methods", methods),
        Section("references", "References", [ReferenceList(1, list(bibliography.references))]),
    ]
