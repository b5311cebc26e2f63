"""Gather a study's tables and figures, and lay them out as one HTML file."""

import base64
import re
from pathlib import Path

import cv2
import jinja2
from markupsafe import Markup

from ..features.extraction.worker import read_unchanged
from ..images.prepare import prepare
from ..learning.targets import Classes
from ..store import StoreError
from ..support.display import printable
from ..support.errors import FeaturekitError, ImageError
from . import plots, tables, verdict
from .chart import Chart
from .feature_map import MOST_POINTS, feature_map, project
from .methods import methods
from .study import Study
from .table import Table, interval, shown
from .text import part_slug, part_title, without_folders

_HERE = Path(__file__).parent
_PIXELS_PER_POINT = 1.45
_RADIOGRAPH_SIDE = 256


def _data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _embedded(svg: bytes) -> dict[str, object]:
    """An SVG in an `<img>` can neither run a script nor restyle the page."""
    width, height = (round(float(side) * _PIXELS_PER_POINT) for side in re.findall(rb'"([\d.]+)pt"', svg)[:2])
    return {"src": _data_url(svg, "svg+xml"), "width": width, "height": height}


def _radiograph(study: Study, position: int) -> str | None:
    """The URL of a small JPEG with none of the file's metadata, unless the file has gone or changed."""
    table = study.plan.table
    dataset, key = study.datasets[table["dataset"][position]], table["key"][position]
    if key not in dataset.keys:
        return None
    try:
        image = prepare(read_unchanged(dataset.path(dataset.keys.index(key)), key), 0)
    except ImageError:
        return None
    size = [max(1, round(side * _RADIOGRAPH_SIDE / max(image.shape))) for side in reversed(image.shape)]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return _data_url(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), "jpeg")


class Page:
    """`tables` and `charts` are keyed by the names of the files that they are exported to."""

    def __init__(self, study: Study, *, names: bool) -> None:
        self.study, self.names = study, names
        self.methods = printable(methods(study))
        self.parts = {part_slug(study.plan, on): on for on in reversed(study.scores)}
        """The kinds of data that the winner was scored on, the headline's first."""
        self.scores = [*reversed(verdict.winner_scores(study).values()), *verdict.controls(study)]
        self.of_classes = isinstance(study.plan.target, Classes)
        self.mistakes = tables.mistakes(study.result, names=names) if self.of_classes else {}
        self.subgroups = list(tables.subgroup_columns(study))
        self.tables: dict[str, Table] = {}
        self.charts: dict[str, Chart] = {}
        self.omitted: dict[str, str] = {}
        """Why a table or a figure is left out, by its name."""
        self._add_grid()
        self._add_winner()
        self._add_maps()
        self.svgs = {name: chart.picture("svg") for name, chart in self.charts.items()}

    def _add_grid(self) -> None:
        study = self.study
        self.tables |= {
            "scores": Table(
                ["Score", "Of", study.plan.target.metric.title, "Chance"], [each[:4] for each in self.scores]
            ),
            "data": tables.data(study),
            "leaderboard": tables.leaderboard(study.result),
            "versions": tables.versions(study),
        }
        if (left_out := tables.left_out(study, names=self.names)).rows:
            self.tables["left-out"] = left_out
        if study.audit:
            self.tables["audit"] = tables.findings(study.audit)
        self.charts["heat-map"] = plots.heat_map(study.result)
        if len(study.plan.splits) > 1:
            self.charts["folds"] = plots.folds(study.result)

    def _add_winner(self) -> None:
        result, plan = self.study.result, self.study.plan
        for slug, on in self.parts.items():
            metrics = result.metrics(on)
            self.tables[f"metrics-{slug}"] = tables.metrics(plan.classes, metrics)
            if not self.of_classes:
                continue
            self.charts |= {
                f"confusion-{slug}": plots.confusion(result, on),
                f"error-rates-{slug}": plots.error_rates(metrics, part_title(plan, on)),
                f"roc-{slug}": plots.roc(result, on),
                f"calibration-{slug}": plots.calibration(result, on),
            }
        for name, column, values in self.subgroups:
            if values <= tables.MOST_VALUES:
                self.tables[f"by-{name}"] = tables.scores_by(self.study, name, column)
            else:
                self.omitted[f"by-{name}"] = f"There are {values} values; bench with --by {column} to list them."
        if self.mistakes:
            self.tables["mistakes"] = Table(["File", "Label", "Predicted", "Probability"], list(self.mistakes.values()))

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
        for name, chart in self.charts.items():
            files[f"{name}.{figures}"] = self.svgs[name] if figures == "svg" else chart.picture(figures)
        return files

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
        return environment.get_template("report.html").render(
            page=self,
            study=study,
            result=study.result,
            note=note,
            points=verdict.points(study),
            titles={slug: part_title(study.plan, on) for slug, on in self.parts.items()},
            charts={name: _embedded(svg) for name, svg in self.svgs.items()},
            pictures=[_radiograph(study, position) for position in self.mistakes if images],
            images=images,
            most_points=MOST_POINTS,
        )
