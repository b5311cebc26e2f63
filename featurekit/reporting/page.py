"""Gather a study's tables and figures, and lay them out as one HTML file."""

import base64
import math
import re
from functools import partial
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..auditing.check_results import baseline_name
from ..learning.metrics.intervals import Estimate
from ..support.display import printable
from ..support.errors import FeaturekitError
from .cohort_results import CohortResults
from .doubtful_masks import doubtful_masks
from .figures import result_plots
from .figures.chart import Chart, cohort_colour
from .figures.feature_map import MOST_POINTS, feature_map, project, separation
from .presenters.base import ReportFigure
from .study import Study
from .tables import contents
from .tables.by_cohort import cohort_table
from .tables.by_subgroup import MOST_VALUES, USUAL, known_columns
from .tables.characteristics import characteristics
from .tables.formats import Table, interval, shown
from .tables.inspection import selection_table
from .tables.mistakes import mistakes, radiograph
from .text import new_site, verdict
from .text.audit_section import advice, check_groups, cohort_check_groups
from .text.external_audit import baseline_table
from .text.methods import as_text, paragraphs
from .text.seen_films import seen_films
from .text.shortcut_baselines import at_another_threshold, baseline_scores
from .text.wording import listed, metric_title, without_folders

_TEMPLATES = Path(__file__).with_name("templates")
_PIXELS_PER_POINT = 1.4
_FEWEST_FOR_HEAT_MAP = 9


def _embedded(svg: bytes) -> dict[str, object]:
    """Return the attributes of an `<img>` for an SVG. There, it can neither run a script nor restyle the page."""
    width, height = (round(float(side) * _PIXELS_PER_POINT) for side in re.findall(rb'"([\d.]+)pt"', svg)[:2])
    return {"src": f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", "width": width, "height": height}


class Page:
    """The contents of one report, which can be rendered as HTML or exported as files.

    `tables` and `charts` are keyed by the names of the files that they are exported to. With `names`, the report
    may show the names of the user's files.
    """

    def __init__(self, study: Study, *, names: bool) -> None:
        self.study = study
        self.names = names
        self.all_results = list(study.results_on.values())
        self.baselines = baseline_scores(study)
        self.verdict_points = verdict.points(study)
        self.cohort_figures = study.presenter.figures.for_each_cohort(study.plan)
        self.overview_figures: list[ReportFigure] = []
        self.metric_tables: dict[str, list[Table]] = {}
        """Each cohort's tables of metrics, by its key."""
        self.tables: dict[str, Table] = {}
        self.charts: dict[str, Chart] = {}
        self.no_map = ""
        """Why the features could not be mapped."""
        self.doubts = doubtful_masks(study)
        self.seen_films = list(seen_films(study))
        self.mistakes, mistakes_table = mistakes(self.all_results[0], names=names)
        self._add_data()
        self._add_winner()
        self._add_grid()
        self._add_maps()
        self.tables["mistakes"] = mistakes_table
        self.tables = {name: table for name, table in self.tables.items() if table.rows}
        self.methods = paragraphs(study, self.doubts, origins_tested="separation" in self.tables)
        self.svgs = {name: chart.picture("svg") for name, chart in self.charts.items()}

    def _add_data(self) -> None:
        """Add the tables about the images: their characteristics, exclusions, masks and audit."""
        study = self.study
        self.tables |= {"data": characteristics(study), "left-out": contents.left_out(study, names=self.names)}
        if self.doubts:
            self.tables["masks"] = contents.masks(study, self.doubts, names=self.names)
        if study.audit:
            self.tables["audit"] = contents.check_results(study, study.audit, partial(advice, study))

    def _add_winner(self) -> None:
        """Add the selected model's tables and figures, on every cohort and in every subgroup."""
        study = self.study
        self.tables["scores"] = contents.scores(study, self.baselines)
        self.tables["selected-features"] = selection_table(study.result)
        for results in self.all_results:
            self._add_cohort(results)
        for figure, chart in study.presenter.figures.across_cohorts(self.all_results).items():
            self.overview_figures.append(figure)
            self.charts[figure.name] = chart
        self.tables |= {name: subgroups.table() for name, subgroups in study.subgroups.items()}
        if len(study.cohorts) > 1:
            self.tables["cohorts"] = cohort_table(study.result)
        for results in study.cohorts:
            transfer = study.transfers.get(results.on)
            if transfer:
                self.tables[f"new-site{results.suffix}"] = new_site.new_site(study, transfer)
            audit = study.cohort_audits.get(results.on)
            if audit:
                self.tables[f"baselines-{results.key}"] = baseline_table(results, audit)
                self.tables[f"audit-{results.key}"] = contents.check_results(study, audit, lambda check: check.advice)

    def _add_cohort(self, results: CohortResults) -> None:
        """Add the selected model's metrics and figures on one cohort."""
        presenter = self.study.presenter
        tables = presenter.tables.metric_tables(results)
        self.metric_tables[results.key] = list(tables.values())
        self.tables |= {f"{name}-{results.key}": table for name, table in tables.items()}
        for figure in self.cohort_figures:
            if presenter.verdict.labels_vary(results) or not figure.needs_varied_labels:
                self.charts[f"{figure.name}-{results.key}"] = presenter.figures.draw(figure.name, results)

    def _add_grid(self) -> None:
        """Add the leaderboard, the versions and, for a large grid, the score matrix."""
        cells = self.study.result.cells
        self.tables |= {"leaderboard": contents.leaderboard(self.study), "versions": contents.versions(self.study)}
        sides = len({cell.features for cell in cells}), len({cell.classifier for cell in cells})
        if min(sides) > 1 and len(cells) >= _FEWEST_FOR_HEAT_MAP:
            self.charts["heat-map"] = result_plots.heat_map(self.study.result)

    def _add_maps(self) -> None:
        """Add the feature maps, and how well the features reveal where an image came from."""
        study = self.study
        plan = self.study.plan
        try:
            projection = project(study.archive, study.result, study.jobs)
        except FeaturekitError as error:
            self.no_map = f"The features could not be read: {without_folders(str(error))}"
            return
        sources = set(zip(plan.table["dataset"], plan.column("source"), strict=True))
        origins = {"dataset": "The cohorts" if len(plan.cohorts) > 1 else "The two cohorts"} if plan.cohorts else {}
        # Where each cohort is one source, the sources would only give the cohorts other colours.
        if len(sources) > len(plan.datasets):
            origins["source"] = "The sources"
        areas = {title: separation(plan, projection, column) for column, title in origins.items()}
        self.tables["separation"] = Table(
            ["Told apart", "AUC"], [[title, area] for title, area in areas.items() if area]
        )
        self.charts |= {f"map-{column}": feature_map(plan, projection, column) for column in ("label", *origins)}

    def exports(self, figures: str) -> dict[str, bytes]:
        """Return the contents of every exported file by its name. `figures` is `svg` or `png`."""
        said = [f"{each.severity.capitalize()}: {each.claim} {each.detail}".strip() for each in self.verdict_points]
        files = {
            "methods.txt": as_text(self.methods).encode(),
            "verdict.txt": "".join(f"{printable(line)}\n" for line in [self._headline(), *said]).encode(),
        }
        for name, table in self.tables.items():
            files[f"{name}.csv"] = table.csv()
            files[f"{name}.md"] = table.markdown().encode()
            files[f"{name}.tex"] = table.latex().encode()
        for name, chart in self.charts.items():
            files[f"{name}.{figures}"] = self.svgs[name] if figures == "svg" else chart.picture(figures)
        return files

    def _headline(self) -> str:
        """State the primary result in one line."""
        results = self.study.primary
        name = without_folders(self.study.result.winner.name)
        metric = metric_title(self.study.plan.target)
        return f"{metric} of {name} {results.where}: {shown(results.score)}. {verdict.chance_sentence(results)}."

    def _scale(self) -> tuple[float, float]:
        """Return the lower and upper end of the axis that the verdict's bars share."""
        bars: list[tuple[Estimate, float]] = [(results.score, results.chance) for results in self.all_results]
        bars += [(baseline.estimate, baseline.chance) for baseline in self.baselines]
        for audit in self.study.cohort_audits.values():
            bars += [(check.estimate, check.chance or 0) for check in audit.transferred if check.estimate]
        values = [value for score, chance in bars for value in (score.low, score.high, chance) if math.isfinite(value)]
        if self.study.plan.target.metric.sign < 0:
            return 0, float(f"{1.1 * max(values):.2g}") or 1
        return max(-1, math.floor(10 * min(0, *values)) / 10), 1

    def html(self, *, note: str, images: bool) -> str:
        """Render the page, with a note at the top and, if `images` is set, the radiographs of the mistakes."""
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: value if isinstance(value, Markup) else printable(value),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        study = self.study
        low, high = self._scale()
        environment.filters |= {"shown": shown, "interval": interval, "plain": without_folders, "listed": listed}
        environment.filters["placed"] = lambda value: round(100 * min(max((value - low) / (high - low), 0), 1), 1)
        return environment.get_template("report.html").render(
            page=self,
            study=study,
            note=note,
            metric=metric_title(study.plan.target),
            chance_sentence=verdict.chance_sentence(study.primary),
            scale=f"{low:g} to {high:g}",
            colours={results.on: cohort_colour(results.slug, results.number) for results in self.all_results},
            thresholds_differ=at_another_threshold(study),
            presenter=study.presenter,
            side_by_side=study.presenter.tables.side_by_side(self.all_results),
            new_site={
                on: new_site.explanation(study, transfer, study.results_on[on])
                for on, transfer in study.transfers.items()
            },
            unknown_columns=[name for name in USUAL if name not in known_columns(study.plan)],
            most_values=MOST_VALUES,
            most_points=MOST_POINTS,
            check_groups=check_groups(study),
            cohort_check_groups={name: cohort_check_groups(audit) for name, audit in study.cohort_audits.items()},
            baseline_name=baseline_name,
            charts={name: _embedded(svg) for name, svg in self.svgs.items()},
            pictures=[radiograph(study, position) for position in self.mistakes] if images else None,
        )
