"""The audit's check results as the report states them, with advice that fits this run."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...auditing.check_results import CheckResult
from ...datasets.tables.columns import meaning_of
from ..study import Study
from .verdict_point import VerdictPoint
from .wording import without_folders

_ABOUT_OVERLAP = ("shared-images", "shared-patients", "label-conflicts")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`])")


class Advice(NamedTuple):
    """What to do about a check result, and any command that does it."""

    remedy: str = ""
    command: str = ""


_GIVE_SOURCES = Advice(
    "If the images come from several hospitals or collections, record each image's source.",
    "featurekit add FOLDER --labels TABLE --source-column COLUMN",
)
_IN_WORDS = {
    "own-sources": _GIVE_SOURCES,
    "skipped-columns": _GIVE_SOURCES,
    "split-patients": Advice("Give the other images' patient identifiers.", "featurekit add FOLDER --labels TABLE"),
    "other-pictures": Advice("Check the cohort's folder, and keep only images of the same kind as the training data."),
    "not-checked": Advice("Make the files available again, and repeat the audit.", "featurekit add FOLDER"),
}
"""By the kind of check, what replaces advice that consists only of commands and options."""


def is_baseline(check: CheckResult) -> bool:
    """Return whether a check result holds the score of a shortcut baseline."""
    return check.estimate is not None and check.chance is not None


def _was_excluded(study: Study, check: CheckResult) -> bool:
    """Return whether a check result is about images that this run left out of an external cohort."""
    return check.kind in _ABOUT_OVERLAP and check.subject in study.plan.datasets[1:]


def advice(study: Study, check: CheckResult) -> Advice:
    """Adapt a check result's advice to this run, of which the audit knows nothing.

    The audit words it for the terminal, so its sentences about options are left out.
    """
    if not check.advice:
        return Advice()
    if check.kind == "source":
        return _source_advice(study)
    if check.kind == "column":
        return _column_advice(study, check.subject)
    if _was_excluded(study, check):
        return Advice("This analysis excluded the shared images from the external cohort. Do the same in any other.")
    in_words = " ".join(sentence for sentence in _SENTENCE_END.split(check.advice) if "`" not in sentence)
    return Advice(in_words) if in_words else _IN_WORDS.get(check.kind, Advice("Look at the images concerned."))


def _source_advice(study: Study) -> Advice:
    """Suggest a remedy for a shortcut through the source that this run has not used."""
    checks = study.audit.findings if study.audit else []
    if any(check.kind == "own-sources" and check.severity == "problem" for check in checks):
        return Advice("Add images with and without the disease from the same sources.")
    if not study.plan.scheme.by_source:
        return Advice("Validate on each source in turn, after training on the others.", "featurekit bench --by-source")
    return _column_advice(study, "source")


def _column_advice(study: Study, column: str) -> Advice:
    """Suggest a remedy for a shortcut through a column that this run has not used."""
    name = shlex.quote(column)
    if meaning_of(column) == meaning_of(study.plan.question.balance or ""):
        return Advice(f"Compare the results for each value of “{column}”.", f"featurekit report --by {name}")
    remedy = f"Unless “{column}” is a consequence of the disease, weight the images so that it cannot reveal the label."
    return Advice(remedy, f"featurekit bench --balance {name}")


def as_points(study: Study, checks: Iterable[CheckResult]) -> Iterator[VerdictPoint]:
    """State each check result as a point. Only a problem that still applies is grave enough for the conclusion."""
    for check in checks:
        is_minor = check.severity != "problem" or _was_excluded(study, check)
        text = without_folders(check.text)
        yield VerdictPoint(check.severity, f"{check.title}.", text, *advice(study, check), is_minor, check=check)


def audit_points(study: Study) -> Iterator[VerdictPoint]:
    """Yield the audit's problems and cautions, apart from the shortcut baselines, which are weighed together."""
    checks = study.audit.findings if study.audit else []
    concerns = [check for check in checks if check.severity in ("problem", "caution") and not is_baseline(check)]
    yield from as_points(study, concerns)
