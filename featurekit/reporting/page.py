"""Gather a study's tables and figures, and lay them out as one HTML file."""

import base64
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..store import StoreError
from ..support.display import printable
from ..support.errors import FeaturekitError
from . import grid_plots, tables, verdict, winner_plots
from .chart import Chart
from .feature_map import MOST_POINTS, feature_map, project
from .methods import methods
from .mistakes import confident_mistakes, thumbnail
from .study import Study
from .table import Table, interval, shown
from .text import part_slug, part_title, without_folders

_HERE = Path(__file__).parent
_PIXELS_PER_POINT = 1.45


def _address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _embedded(chart: Chart) -> dict[str, object]:
    """An SVG in an `<img>` can neither run a script nor restyle the page."""
    svg = chart.picture("svg")
    width, height = (round(float(side) * _PIXELS_PER_POINT) for side in re.findall(rb'"([\d.]+)pt"', svg)[:2])
    return {"src": _address(svg, "svg+xml"), "width": width, "height": height}


class Page:
    """`tables` and `charts` are keyed by the names of the files that they are exported to."""

    def __init__(self, study: Study, *, names: bool) -> None:
        self.study, self.names = study, names
        self.methods = printable(methods(study))
        self.parts = {part_slug(study.plan, on): on for on in reversed(study.scores)}
        """The kinds of data that the winner was scored on, the headline's first."""
        self.scores = [*reversed(verdict.winner_scores(study).values()), *verdict.controls(study)]
        self.mistakes = confident_mistakes(study, study.result.headline.scored_on, names=names)
        self.subgroups = list(tables.subgroup_columns(study))
        self.tables: dict[str, Table] = {}
        self.charts: dict[str, Chart] = {}
        self.omitted: dict[str, str] = {}
        """Why something is not there."""
        self._add_grid()
        self._add_winner()
        self._add_maps()

    def _add_grid(self) -> None:
        study = self.study
        self.tables |= {
            "scores": Table(["Score", "Of", "Balanced accuracy", "Chance"], [each[:4] for each in self.scores]),
            "data": tables.data(study),
            "leaderboard": tables.leaderboard(study.result),
            "versions": tables.versions(study),
        }
        if (left_out := tables.left_out(study, names=self.names)).rows:
            self.tables["left-out"] = left_out
        if study.audit:
            self.tables["audit"] = tables.findings(study.audit)
        self.charts["heat-map"] = grid_plots.heat_map(study.result)
        if len(study.plan.splits) > 1:
            self.charts["folds"] = grid_plots.folds(study.result)

    def _add_winner(self) -> None:
        result, plan = self.study.result, self.study.plan
        for slug, on in self.parts.items():
            metrics = result.metrics(on)
            self.tables[f"metrics-{slug}"] = tables.metrics(plan.classes, metrics)
            self.charts |= {
                f"confusion-{slug}": winner_plots.confusion(result, on),
                f"error-rates-{slug}": winner_plots.error_rates(metrics, part_title(plan, on)),
                f"roc-{slug}": winner_plots.roc(result, on),
                f"calibration-{slug}": winner_plots.calibration(result, on),
            }
        for name, column, values in self.subgroups:
            if values <= tables.MOST_VALUES:
                self.tables[f"by-{name}"] = tables.scores_by(self.study, name, column)
            else:
                self.omitted[f"by-{name}"] = f"There are {values} values; bench with --by {column} to list them."
        if self.mistakes:
            rows = [mistake[1:] for mistake in self.mistakes]
            self.tables["mistakes"] = Table(["File", "Label", "Predicted", "Probability"], rows)

    def _add_maps(self) -> None:
        study = self.study
        try:
            projection = project(study.archive, study.result, study.jobs)
        except (FeaturekitError, StoreError) as error:
            self.omitted["map"] = f"The features could not be read: {without_folders(str(error))}"
            return
        for column in ("label", "source", "dataset"):
            if len(set(study.plan.column(column))) > 1:
                self.charts[f"map-{column}"] = feature_map(study.plan, projection, column)

    def exports(self, figures: str) -> dict[str, bytes]:
        """Every table and figure, and the methods, by file name."""
        files = {"methods.txt": f"{self.methods}\n".encode()}
        for name, table in self.tables.items():
            files[f"{name}.csv"] = table.csv()
            files[f"{name}.md"] = table.markdown().encode()
            files[f"{name}.tex"] = table.latex().encode()
        return files | {f"{name}.{figures}": chart.picture(figures) for name, chart in self.charts.items()}

    def html(self, *, note: str, images: bool) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: value if isinstance(value, Markup) else printable(value),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"shown": shown, "interval": interval, "plain": without_folders}
        study = self.study
        pictures = [thumbnail(study, mistake.position) if images else None for mistake in self.mistakes]
        return environment.get_template("report.html").render(
            page=self,
            study=study,
            result=study.result,
            note=note,
            points=verdict.points(study),
            titles={slug: part_title(study.plan, on) for slug, on in self.parts.items()},
            charts={name: _embedded(chart) for name, chart in self.charts.items()},
            pictures=[picture and _address(picture, "jpeg") for picture in pictures],
            images=images,
            most_points=MOST_POINTS,
        )
