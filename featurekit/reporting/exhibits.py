"""Every table and figure of a study, by the name of its exported file."""

from ..support.errors import FeaturekitError
from .cohort_results import CohortResults
from .doubtful_masks import doubtful_masks
from .figures import result_plots
from .figures.chart import Chart
from .figures.explanation_panel import explanation_panel
from .figures.feature_map import feature_map, project, separation
from .figures.flow_diagram import flow_diagram
from .figures.forest_plot import forest_plot
from .flow import image_flows
from .presenters.base import ReportFigure
from .study import Study
from .tables import contents
from .tables.by_cohort import cohort_table
from .tables.characteristics import characteristics
from .tables.checklist import checklist
from .tables.formats import Table
from .tables.inspection import selection_table
from .tables.mistakes import mistakes
from .text import new_site
from .text.external_audit import baseline_table
from .text.shortcut_baselines import baseline_scores
from .text.wording import without_folders

_FEWEST_FOR_SCORE_MATRIX = 9


class Exhibits:
    """The tables and figures of one study. An empty table is left out, and no figure has a title.

    With `names`, they may name the user's files. With `images`, they may show radiographs.
    """

    def __init__(self, study: Study, *, names: bool = False, images: bool = False) -> None:
        self.study = study
        self.names = names
        self.images = images
        self.tables: dict[str, Table] = {}
        self.charts: dict[str, Chart] = {}
        self.captions: dict[str, str] = {}
        """The caption of each figure."""
        self.omissions: dict[str, str] = {}
        """Why the `map` or the `explanations` could not be drawn."""
        self.metric_tables: dict[CohortResults, list[str]] = {}
        """The names of each cohort's tables of metrics."""
        self.performance_figures: list[str] = []
        """The names of the task's own figures."""
        self.flows = image_flows(study)
        self.doubts = doubtful_masks(study)
        self.mistakes, self.tables["mistakes"] = mistakes(next(iter(study.results_on.values())), names=names)
        self._add_data()
        self._add_performance()
        self._add_external_validation()
        self._add_candidates()
        self._add_maps()
        if images:
            self._add_explanations()
        self.tables = {name: table for name, table in self.tables.items() if table.rows}

    def _add_chart(self, name: str, chart: Chart, caption: str) -> None:
        self.charts[name] = chart.without_title()
        self.captions[name] = caption.strip()

    def _add_data(self) -> None:
        """Add the exhibits about the images: their flow, characteristics, exclusions, masks and audit."""
        study = self.study
        self._add_chart("flow", flow_diagram(self.flows), "Flow of images through the study.")
        self.tables |= {"data": characteristics(study), "left-out": contents.left_out(study, names=self.names)}
        if self.doubts:
            self.tables["masks"] = contents.masks(study, self.doubts, names=self.names)
        if study.audit:
            self.tables["audit"] = contents.check_results(study, study.audit.findings)
        self.tables |= {"versions": contents.versions(study), "tripod-ai": checklist(study)}

    def _add_performance(self) -> None:
        """Add the selected model's tables and figures, in every cohort and in every subgroup."""
        study = self.study
        presenter = study.presenter
        self.tables["performance"] = presenter.tables.performance(study.in_order)
        if study.prevalence:
            self.tables["predictive-values"] = presenter.tables.predictive_values(study.in_order, study.prevalence)
        self.tables["scores"] = contents.scores(study, baseline_scores(study))
        self.tables["selected-features"] = selection_table(study.result)
        self.tables |= {name: subgroups.table() for name, subgroups in study.subgroups.items()}
        other_figures = len(self.charts)
        for figure, chart in presenter.figures.across_cohorts(study.in_order).items():
            self._add_chart(figure.name, chart, f"{figure.title}. {figure.caption}")
        for results in study.in_order:
            tables = {f"{name}-{results.key}": table for name, table in presenter.tables.metric_tables(results).items()}
            self.metric_tables[results] = list(tables)
            self.tables |= tables
            for figure in presenter.figures.for_each_cohort(study.plan):
                if figure.name not in self.charts:
                    self.add_cohort_chart(figure, results)
        self.performance_figures = list(self.charts)[other_figures:]
        self._add_forest_plot()

    def add_cohort_chart(self, figure: ReportFigure, results: CohortResults) -> None:
        """Draw one figure of one cohort, unless its labels cannot define it."""
        presenter = self.study.presenter
        if presenter.verdict.labels_vary(results) or not figure.needs_varied_labels:
            caption = f"{figure.title} {results.where}. {figure.caption}"
            self._add_chart(f"{figure.name}-{results.key}", presenter.figures.draw(figure.name, results), caption)

    def _add_forest_plot(self) -> None:
        chart = forest_plot(self.study)
        if chart is None:
            return
        caption = "Performance in each cohort. Lines are 95% CIs."
        if any(subgroups.by_cohort for subgroups in self.study.subgroups.values()):
            caption = (
                "Performance in each cohort (diamonds) and its subgroups (squares). Lines are 95% CIs, and n is the "
                "number of images. P values test for any difference between a variable's subgroups, where these are "
                "large enough."
            )
        self._add_chart("forest", chart, caption)

    def _add_external_validation(self) -> None:
        """Add each external cohort's recalibration, shortcut baselines and audit."""
        study = self.study
        if len(study.cohorts) > 1:
            self.tables["cohorts"] = cohort_table(study.result)
        for results in study.cohorts:
            transfer = study.transfers.get(results.on)
            if transfer:
                self.tables[f"new-site{results.suffix}"] = new_site.new_site(study, transfer)
            audit = study.cohort_audits.get(results.on)
            if audit:
                self.tables[f"baselines-{results.key}"] = baseline_table(results, audit)
                checks = [*audit.findings, *audit.transferred]
                self.tables[f"audit-{results.key}"] = contents.check_results(study, checks)

    def _add_candidates(self) -> None:
        """Add the leaderboard and, for a large grid, the score matrix."""
        cells = self.study.result.cells
        self.tables["leaderboard"] = contents.leaderboard(self.study)
        sides = len({cell.features for cell in cells}), len({cell.classifier for cell in cells})
        if min(sides) > 1 and len(cells) >= _FEWEST_FOR_SCORE_MATRIX:
            metric = self.study.plan.target.name_of(self.study.plan.target.metric)
            caption = (
                f"Score matrix of the {metric} in internal validation. Darker is better; the selected model is bold."
            )
            self._add_chart("heat-map", result_plots.heat_map(self.study.result), caption)

    def _add_maps(self) -> None:
        """Add the feature maps, and how well the features reveal where an image came from."""
        study = self.study
        plan = study.plan
        try:
            projection = project(study.archive, study.result, study.jobs)
        except FeaturekitError as error:
            self.omissions["map"] = f"The features could not be read: {_cause(error)}."
            return
        origins = {"dataset": "The cohorts"} if plan.cohorts else {}
        # Where each cohort is one source, the sources would only give the cohorts other colours.
        if study.has_mixed_sources:
            origins["source"] = "The sources"
        areas = {title: separation(plan, projection, column) for column, title in origins.items()}
        self.tables["separation"] = Table(
            ["Told apart", "AUC"], [[title, area] for title, area in areas.items() if area]
        )
        for column in ("label", *origins):
            self._add_chart(f"map-{column}", feature_map(plan, projection, column), f"Map of the features by {column}.")

    def _add_explanations(self) -> None:
        """Add the panel of heat maps, if the selected model can make them."""
        study = self.study
        if study.feature_scope(study.result.winner) == "table":
            return
        try:
            panel = explanation_panel(study)
        except FeaturekitError:  # its message may name a file
            self.omissions["explanations"] = (
                "Heat maps could not be made, because the model cannot be applied to the image files alone, or these "
                "have changed."
            )
            return
        if panel:
            rule = study.presenter.figures.illustration_rule
            caption = f"Images {study.primary.where} (above), and the model's evidence (below). {rule} {panel.caption}"
            if study.primary.slug == "validation":
                caption += " These maps come from the final model, which was trained on these images too."
            self._add_chart("explanations", panel.chart, caption)


def _cause(error: FeaturekitError) -> str:
    """Return an error's message without its folders, and without the fix that follows its semicolon."""
    return without_folders(str(error)).partition("; ")[0]
