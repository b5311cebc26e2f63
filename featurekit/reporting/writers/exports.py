"""Write a report's tables, figures and text as separate files for a paper."""

from collections.abc import Iterable, Iterator, Sequence

from ...support.display import printable
from ..document import Paragraph, ReferenceList
from ..page import Page
from ..tables.formats import shown
from ..text.verdict import chance_sentence
from ..text.wording import metric_title, without_folders
from .word_file import as_word

_TEXT_FILES = {
    "methods.txt": ("methods", "references"),
    "results.txt": ("results",),
    "supplementary-methods.txt": ("full-methods", "references", "more-references"),
}
"""The sections whose prose each file holds."""


def _text_file(paragraphs: Iterable[str], gap: str = "\n") -> bytes:
    return gap.join(f"{printable(text)}\n" for text in paragraphs).encode()


def _prose(page: Page, anchors: Sequence[str]) -> Iterator[str]:
    """Yield the paragraphs and the references of some sections."""
    sections = {section.anchor: section for section in (*page.document.sections, *page.document.supplement)}
    for block in (block for anchor in anchors for block in sections[anchor].blocks):
        if isinstance(block, Paragraph):
            yield f"{block.lead}. {block.text}" if block.lead else block.text
        elif isinstance(block, ReferenceList):
            yield from (f"{number}. {reference}" for number, reference in enumerate(block.references, block.start))


def _verdict(page: Page) -> Iterator[str]:
    """Yield the primary result, the conclusion, and a line for each point of the verdict."""
    study = page.study
    primary = study.primary
    name = without_folders(study.result.winner.name)
    metric = metric_title(study.plan.target)
    yield f"{metric} of {name} {primary.where}: {shown(primary.score)}. {chance_sentence(primary)}."
    yield f"Conclusion: {page.conclusion.statement}"
    for point in page.points:
        yield " ".join(filter(None, [f"{point.severity.capitalize()}:", point.claim, point.detail, point.remedy]))


def _figures(page: Page, formats: Sequence[str]) -> dict[str, bytes]:
    """Return every figure at the width of a journal's column, and a file of their captions.

    Where the report shows all the cohorts in one figure, each cohort's own is exported too.
    """
    study, exhibits = page.study, page.exhibits
    for results in study.in_order:
        for figure in study.presenter.figures.for_each_cohort(study.plan):
            if figure.name in exhibits.charts:
                exhibits.add_cohort_chart(figure, results)
    labels = {figure.name: f"{figure.label}. " for figure in page.document.figures}
    names = dict.fromkeys([*labels, *exhibits.charts])
    files = {"captions.txt": _text_file(f"{name}: {labels.get(name, '')}{exhibits.captions[name]}" for name in names)}
    for name, chart in exhibits.charts.items():
        chart.fit_to_column()
        files |= {f"{name}.{kind}": chart.picture(kind) for kind in formats}
    return files


def exported_files(page: Page, formats: Sequence[str]) -> dict[str, bytes]:
    """Return the contents of every exported file by its name. Call it last, since it resizes the figures."""
    files = {name: _text_file(_prose(page, anchors)) for name, anchors in _TEXT_FILES.items()}
    files["verdict.txt"] = _text_file(_verdict(page), gap="")
    files["references.bib"] = page.bibliography.bibtex().encode()
    files["report.docx"] = as_word(page.document)
    for name, table in page.exhibits.tables.items():
        files[f"{name}.csv"] = table.csv()
        files[f"{name}.md"] = table.markdown().encode()
        files[f"{name}.tex"] = table.latex().encode()
    return files | _figures(page, formats)
