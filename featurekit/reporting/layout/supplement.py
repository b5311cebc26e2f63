"""The supplement of a report. A section that has nothing to say about a study is left out."""

from collections.abc import Container, Iterable, Iterator, Sequence

from ...auditing.check_results import CheckResult
from ...support.display import capitalised
from ..document import CommandHint, Content, Gallery, Heading, Paragraph, PointList, ReferenceList, Section
from ..exhibits import Exhibits
from ..figures.feature_map import MOST_POINTS
from ..tables.by_subgroup import MOST_VALUES, USUAL, known_columns
from ..tables.formats import shown
from ..tables.mistakes import radiograph
from ..text import new_site
from ..text.audit_section import as_points, is_baseline
from ..text.methods import paragraphs
from ..text.references import Bibliography, cite
from ..text.seen_films import seen_films
from ..text.shortcut_baselines import at_another_threshold
from ..text.verdict_point import VerdictPoint
from ..text.wording import listed, metric_title
from .main_text import CHARACTERISTICS, selection_note, weighting_note
from .numbering import Numbering

_MOST_EXAMPLES = 3


class Supplement:
    """Builds the sections of the supplement. `in_main_text` has the names of the exhibits that are placed already."""

    def __init__(self, exhibits: Exhibits, in_main_text: Container[str], bibliography: Bibliography) -> None:
        self._exhibits = exhibits
        self._study = exhibits.study
        self._in_main_text = in_main_text
        self._bibliography = bibliography
        self._numbering = Numbering(exhibits, "S")

    def sections(self, points: Sequence[VerdictPoint]) -> list[Section]:
        """Return the sections that apply to the study, in order."""
        contents = {
            ("checks", "The evidence for the conclusion"): self._checks(points),
            ("data", "Data and exclusions"): self._data(),
            ("performance", "All measures of performance"): self._performance(),
            ("subgroups", "Subgroups"): self._subgroups(),
            ("site", "Recalibration at a new site"): self._new_site(),
            ("audit", "Shortcut baselines and other checks of the data"): self._audit(),
            ("leaderboard", "Candidate models"): self._candidates(),
            ("map", "Map of the features"): self._maps(),
            ("mistakes", self._study.presenter.terms.mistakes_heading): self._mistakes(),
            ("full-methods", "Supplementary methods"): self._methods(),
            ("checklist", "TRIPOD+AI checklist"): self._checklist(),
        }
        first_reference = len(self._bibliography.references)
        sections = [Section(*names, blocks) for names, content in contents.items() if (blocks := list(content))]
        references = ReferenceList(first_reference + 1, self._bibliography.references[first_reference:])
        return [*sections, Section("more-references", "Supplementary references", [references])]

    def _points(self, points: Iterable[VerdictPoint]) -> Iterator[PointList]:
        with_examples = [(point, self._examples(point.check) if point.check else []) for point in points]
        if with_examples:
            yield PointList(with_examples)

    def _examples(self, check: CheckResult) -> list[str]:
        """Name a few of the files that a check result is about, if the report may name files."""
        if not self._exhibits.names or check.severity == "ok":
            return []
        pairs = [f"{pair.first} and {pair.second} of “{pair.dataset}”" for pair in check.pairs[:_MOST_EXAMPLES]]
        return pairs or check.files[:_MOST_EXAMPLES]

    def _checks(self, points: Sequence[VerdictPoint]) -> Iterator[Content]:
        yield Paragraph("The conclusion weighs these points. A problem could overturn the result; a caution limits it.")
        yield from self._points(points)

    def _data(self) -> Iterator[Content]:
        """Give the characteristics that the main text lacks, the exclusions and the doubtful masks."""
        exhibits = self._exhibits
        if "data" not in self._in_main_text:
            yield from self._numbering.table("data", CHARACTERISTICS)
        yield from self._numbering.table("left-out", "Files and images that were excluded or corrected.")
        if exhibits.doubts:
            yield Paragraph(
                f"The lung mask failed its checks for {len(exhibits.doubts):,} of {len(self._study.plan.y):,} images. "
                "They were kept, because they are often those of the sickest patients. Where a mask was unusable, an "
                "estimated region took its place."
            )
            yield from self._numbering.table("masks", "Images whose lung mask failed its checks.")
        yield from map(Paragraph, seen_films(self._study))

    def _performance(self) -> Iterator[Content]:
        """Give every metric in every cohort, the figures that the main text lacks, and any selected features."""
        study = self._study
        notes = " ".join(filter(None, [*study.presenter.sentences.metric_notes(), selection_note(study)]))
        notes += f" {weighting_note(study)}"
        together = study.presenter.tables.side_by_side(study.in_order)
        if together:
            yield from self._numbering.table("metrics", f"All metrics, with 95% CIs. {notes}", together)
        else:
            yield Paragraph(notes.strip())
            for results, names in self._exhibits.metric_tables.items():
                for name in names:
                    yield from self._numbering.table(name, f"Metrics {results.where}, with 95% CIs.")
        yield from self._numbering.figures(
            name for name in self._exhibits.performance_figures if name not in self._in_main_text
        )
        yield from self._numbering.table(
            "selected-features",
            f"Features that were selected in each of the {len(study.plan.splits)} training folds. One that few folds "
            "selected may owe its place to chance, or be interchangeable with a correlated feature.",
        )

    def _subgroups(self) -> Iterator[Content]:
        """Give the results by each column, and say which of the usual columns could not be examined."""
        study = self._study
        notes = " ".join(study.presenter.sentences.subgroup_notes())
        for name, subgroups in study.subgroups.items():
            yield from self._numbering.table(name, f"Performance by {subgroups.column}, with 95% CIs. {notes}")
            if subgroups.values > MOST_VALUES:
                yield Paragraph(f"“{subgroups.column}” has {subgroups.values:,} values, which are too many to list.")
        unknown = [name for name in USUAL if name not in known_columns(study.plan)]
        if unknown and any(name in self._exhibits.tables for name in study.subgroups):
            yield Paragraph(f"Neither the label table nor the files give the {listed(unknown)}.")

    def _new_site(self) -> Iterator[Content]:
        """Show what recalibration would do in each external cohort."""
        study = self._study
        for on, transfer in study.transfers.items():
            results = study.results_on[on]
            if not transfer.refitted:
                continue
            yield Paragraph(new_site.explanation(study, transfer, results))
            yield from self._numbering.table(
                f"new-site{results.suffix}",
                f"Simulated recalibration {results.where}. A row for a number of patients is the mean over random "
                "samples, each scored on the remaining patients, with the range of 90% of the samples. The last row is "
                "scored on the images that it was fitted on. Only the unchanged model gives the external result. An "
                "image without a patient identifier counts as one patient.",
            )

    def _audit(self) -> Iterator[Content]:
        """Give the shortcut baselines' scores, and the check results that the conclusion's evidence lacks."""
        study = self._study
        if not (study.audit or study.result.control):
            return
        caption = (
            "The model beside the shortcut baselines. Each baseline predicts the label in internal validation from one "
            "clue that should say little about disease. If it scores well, the model may be using that clue."
        )
        if at_another_threshold(study):
            caption += f" Only the model has the threshold for {study.plan.target.operating_point}."
        yield from self._numbering.table("scores", caption)
        if study.audit:
            checks = study.audit.findings
            raised = [check for check in checks if is_baseline(check) and check.severity != "ok"]
            passed = [check for check in checks if not is_baseline(check) and check.severity in ("ok", "not checked")]
            yield from self._points(as_points(study, [*raised, *passed]))
        for results in study.cohorts:
            audit = study.cohort_audits.get(results.on)
            if audit:
                yield Heading(results.title)
                yield from self._numbering.table(
                    f"baselines-{results.key}",
                    f"Shortcut baselines {results.where}. Those trained on the training data show whether a shortcut "
                    "carries over. Those trained within the cohort show whether it has shortcuts of its own.",
                )
                others = [check for check in [*audit.findings, *audit.transferred] if not is_baseline(check)]
                yield from self._points(as_points(study, others))

    def _candidates(self) -> Iterator[Content]:
        """Give the leaderboard, if there was more than one entry."""
        result = self._study.result
        if len(result.cells) == 1:
            return
        sentences = [
            f"{metric_title(result.plan.target)} of each entry in internal validation, with its 95% CI, corrected for "
            "the tuning of its hyperparameters."
        ]
        if result.selected_by_default:
            sentences.append("The default model is listed first, because no entry is significantly better.")
        elif len(result.entries) > 1:
            sentences.append("The first entry is also corrected for its selection, so it may look worse than the next.")
        sentences.append("“Tied” means that a paired test finds no difference from the selected model.")
        if "†" in "".join(self._exhibits.tables["leaderboard"].header):
            sentences.append("† Do not select an entry by this column, or that data is no longer an independent test.")
        yield from self._numbering.table("leaderboard", " ".join(sentences))
        yield from self._numbering.figures(["heat-map"])

    def _maps(self) -> Iterator[Content]:
        """Show the feature maps, and how well the features reveal an image's origin."""
        study = self._study
        if "map" in self._exhibits.omissions:
            yield Paragraph(self._exhibits.omissions["map"])
            return
        text = "Each point is an image, placed on the first two principal components of the model's features."
        if len(study.plan.y) > MOST_POINTS:
            text += f" A random sample of {MOST_POINTS:,} images is shown."
        if study.winner_is_trained:
            text += (
                " The network learned from images like these, so their classes lie further apart than new ones would."
            )
        yield Paragraph(text)
        yield from self._numbering.figures(f"map-{column}" for column in ("label", "dataset", "source"))
        yield from self._numbering.table(
            "separation",
            "How well all the features reveal where an image came from. At an AUC of 0.5 they do not, and at 1 they "
            "always do. A different mix of labels also raises it.",
        )

    def _mistakes(self) -> Iterator[Content]:
        """List the worst mistakes, with their radiographs if the report may show any."""
        exhibits = self._exhibits
        if not exhibits.mistakes:
            return
        where = next(iter(self._study.results_on.values())).where
        caption = f"The worst mistakes {where}. Look for wrong labels, unusual views and burnt-in marks."
        if not exhibits.names:
            caption += " A file's name may identify a patient, so each is given by the start of its SHA-256 hash."
        yield from self._numbering.table("mistakes", caption)
        if exhibits.images:
            table = exhibits.tables["mistakes"]
            captions = (
                [f"{capitalised(title)}: {shown(value)}" for title, value in zip(table.header, row, strict=True)]
                for row in table.rows
            )
            pictures = (radiograph(self._study, position) for position in exhibits.mistakes)
            yield Gallery(list(zip(pictures, captions, strict=True)))
        else:
            yield CommandHint("To see the radiographs and their names", "featurekit report --images --names")

    def _methods(self) -> Iterator[Content]:
        origins_tested = "separation" in self._exhibits.tables
        for title, text in paragraphs(self._study, self._exhibits.doubts, origins_tested=origins_tested).items():
            yield Paragraph(self._bibliography.numbered(text), title)
        yield from self._numbering.table("versions", "Software versions.")

    def _checklist(self) -> Iterator[Content]:
        caption = (
            f"The items of TRIPOD+AI {cite('collins2024')}: what this report covers, and what the authors must add."
        )
        yield from self._numbering.table("tripod-ai", self._bibliography.numbered(caption))
