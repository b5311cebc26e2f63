"""The result of an audit, and of each of its checks."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, Literal, TypeAlias

from ..evaluation.options import SplitOptions, TargetOptions
from ..learning.metrics.intervals import Estimate
from ..support.display import capitalised, counted, printable, table

Severity: TypeAlias = Literal["problem", "caution", "not checked", "ok"]
NOT_CHECKED: Severity = "not checked"
SEVERITIES: tuple[Severity, ...] = ("problem", "caution", NOT_CHECKED, "ok")
BASELINE_NAMES = {
    "thumbnail": "8×8 thumbnail",
    "border": "Image border",
    "outside-lungs": "Outside the lungs",
    "mask-shape": "Outline of the lungs",
    "source": "Source",
    "file-property": "Image {}",
    "column": "Column “{}”",
}
_EXAMPLES = 3
_WIDTH = 100


@dataclass(frozen=True)
class Pair:
    """Two images that belong together. `first` is in the audited dataset, and `second` is in `dataset`."""

    first: str
    second: str
    dataset: str
    labels: tuple[str, str]
    link: Literal["exact", "near", "patient"]
    likeness: float | None = None
    """How similar two near duplicates are, from 0.8 to 1."""


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one check of an audit.

    The texts contain the user's labels and values unchanged, so escape them before you show them in HTML.

    Attributes
    ----------
    kind : str
        Which check it is, such as `border` or `near-copies`. Programs can rely on it; the manual lists the kinds.
    severity : {"problem", "caution", "not checked", "ok"}
        How serious the result is. A check that could not be made is `not checked`, and never `ok`.
    title, text, advice : str
        The result in one line, the result in full, and what to do about it. They name no image file.
    estimate : Estimate or None
        A baseline's score in the audit's `metric`: `score`, and its 95% interval from `low` to `high`.
    chance : float or None
        The score that is expected by chance. In a regression, it is the score of always predicting the median.
    subject : str
        The column, file property or other dataset that was checked, for a kind of check that is made several times.
    pairs : list of Pair
        The pairs of images that are duplicates, or that belong to one patient.
    files : list of str
        The images concerned, where they do not come in pairs.
    ranking : Estimate or None
        A baseline's AUC or, for a regression, its correlation, unless that is the audit's `metric`.
    """

    kind: str
    severity: Severity
    title: str
    text: str
    advice: str = ""
    estimate: Estimate | None = None
    chance: float | None = None
    subject: str = ""
    pairs: list[Pair] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    ranking: Estimate | None = None


def baseline_name(kind: str, subject: str) -> str:
    """Return the short name of a shortcut baseline, as tables give it."""
    return BASELINE_NAMES[kind].format(subject)


def cause_and_remedy(error: object) -> tuple[str, str]:
    """Split an error into its cause, as a clause, and its remedy, as a sentence. Only advice may name an option.

    >>> cause_and_remedy("there are too few patients; use fewer --folds")
    ('there are too few patients', 'Use fewer --folds.')
    """
    message = " ".join(str(error).split()).rstrip(".")
    cause, remedy, *_ = [*re.split(r"; |\. (?=If )", message, maxsplit=1), ""]
    return cause, remedy and f"{capitalised(remedy)}."


def gravest_first(checks: Iterable[CheckResult]) -> list[CheckResult]:
    """Sort check results by their severity."""
    return sorted(checks, key=lambda check: SEVERITIES.index(check.severity))


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of `fk.audit`. Print it, or show it in a notebook, to read every check result.

    Attributes
    ----------
    dataset : str
        The name of the audited dataset.
    images : int
        How many images it has.
    findings : list of CheckResult
        The check results: first problems, then cautions, then checks that were not made, then checks that passed.
    scheme : SplitOptions or None
        The splits on which the baselines were scored.
    question : TargetOptions or None
        The `target`, `positive`, `metric` and `balance` that were asked for.
    metric : str
        The metric of the shortcut baselines, such as `mean AUC`; blank if none was scored.
    skipped : list of str
        The columns that were skipped on request.
    cohorts : list of Audit
        An audit of each external cohort. Its shortcut baselines were trained and scored within that cohort.
    transferred : list of CheckResult
        In the audit of a cohort, the shortcut baselines that were trained on the training data and scored on it.

    Examples
    --------
    >>> fk.audit(store, folds=2).dataset
    'main'
    """

    dataset: str
    images: int
    findings: list[CheckResult]
    scheme: SplitOptions | None = None
    question: TargetOptions | None = None
    metric: str = ""
    skipped: list[str] = field(default_factory=list)
    cohorts: list["Audit"] = field(default_factory=list)
    transferred: list[CheckResult] = field(default_factory=list)

    @property
    def _results(self) -> list[CheckResult]:
        """The check results, with those of transferred baselines, gravest first."""
        return gravest_first([*self.findings, *self.transferred])

    def summary(self) -> str:
        """Count the check results of each severity, in one sentence."""
        problems, cautions, unchecked, passed = (
            sum(check.severity == level for check in self._results) for level in SEVERITIES
        )
        not_checked = f"{counted(unchecked, 'check')} not made, " if unchecked else ""
        return (
            f"Audit of '{self.dataset}' ({counted(self.images, 'image')}): {counted(problems, 'problem')}, "
            f"{counted(cautions, 'caution')}, {not_checked}{counted(passed, 'check')} passed."
        )

    def titles(self) -> str:
        """List the titles of the check results that need attention, for the dataset and each external cohort."""
        blocks = [self._concerns()]
        for cohort in self.cohorts:
            blocks += [f"{cohort._cohort_heading()}\n{cohort._concerns()}", cohort._baseline_table(self.dataset)]
        return "\n\n".join(filter(None, blocks))

    def baselines(self) -> dict[str, tuple[CheckResult | None, CheckResult | None]]:
        """Pair the two results of each shortcut baseline in the audit of an external cohort.

        Returns
        -------
        dict
            Maps each baseline's name to two results: when it was trained on the training data, and when it was trained
            within the cohort. A result that was not scored is `None`.

        Examples
        --------
        >>> [cohort] = fk.audit(store, external="other", folds=2).cohorts
        >>> "8×8 thumbnail" in cohort.baselines()
        True
        """
        carried, within = (
            {baseline_name(check.kind, check.subject): check for check in checks if check.estimate}
            for checks in (self.transferred, self.findings)
        )
        return {name: (carried.get(name), within.get(name)) for name in carried | within}

    def _concerns(self) -> str:
        """List the headings of the check results that are not OK, and then the summary."""
        lines = [_heading(check) for check in self._results if check.severity != "ok"]
        return "\n".join([*lines, printable(self.summary())])

    def _cohort_heading(self) -> str:
        return printable(f"External cohort '{self.dataset}':")

    def _baseline_table(self, training: str) -> str:
        """Tabulate each baseline's score on this cohort, trained on `training` and trained within the cohort."""
        ranking = "correlation" if self.metric.endswith(("error", "R²")) else "AUC"

        def cell(check: CheckResult | None) -> str:
            if not (check and check.estimate):
                return ""
            extra = f", {ranking} {check.ranking.score:.3f}" if check.ranking else ""
            return f"{check.estimate.score:.3f}{extra}"

        rows = [[name, *map(cell, pair)] for name, pair in self.baselines().items()]
        header = [f"shortcut baseline ({self.metric})", f"trained on '{training}'", f"trained within '{self.dataset}'"]
        return table(header, rows) if rows else ""

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dictionaries and lists, as `featurekit audit --json` prints it."""
        return asdict(self)

    def _details(self, check: CheckResult) -> list[str]:
        """Return the lines under a check result's heading: its text, a few files, and its advice."""
        names = [
            f"{pair.first} and {pair.second}" + (f" of '{pair.dataset}'" if pair.dataset != self.dataset else "")
            for pair in check.pairs
        ] or check.files
        names = names if check.severity != "ok" else []
        lines = [check.text, *names[:_EXAMPLES]]
        if len(names) > _EXAMPLES:
            lines.append(f"and {len(names) - _EXAMPLES} more")
        if check.advice:
            lines.append(f"What to do: {check.advice}")
        return [printable(line) for line in lines]

    def __str__(self) -> str:
        indent = " " * 13
        wrapper = textwrap.TextWrapper(_WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
        blocks = ["\n".join([_heading(check), *map(wrapper.fill, self._details(check))]) for check in self._results]
        cohorts = (f"{cohort._cohort_heading()}\n\n{cohort}" for cohort in self.cohorts)
        return "\n\n".join([*blocks, printable(self.summary()), *cohorts])

    def __repr__(self) -> str:
        return f"<{printable(self.summary())}>"

    def _repr_html_(self) -> str:
        entries = (
            f"<dt><b>{check.severity.capitalize()}: {escape(printable(check.title))}</b></dt>"
            f"<dd>{'<br>'.join(map(escape, self._details(check)))}</dd>"
            for check in self._results
        )
        cohorts = "".join(cohort._repr_html_() for cohort in self.cohorts)
        return f"<p>{escape(printable(self.summary()))}</p><dl>{''.join(entries)}</dl>{cohorts}"


def _heading(check: CheckResult) -> str:
    return f"{check.severity.upper():13}{printable(check.title)}"
