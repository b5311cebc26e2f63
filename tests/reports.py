"""Read the parts of a report without writing its files."""

from featurekit.reporting.text.methods import paragraphs
from featurekit.reporting.text.references import Bibliography
from featurekit.reporting.writers.html_page import as_html


def full_methods(study):
    """The supplementary methods as one text."""
    return Bibliography().numbered("\n".join(f"{title}. {text}\n" for title, text in paragraphs(study).items()))


def html_of(page):
    return as_html(page.document)
