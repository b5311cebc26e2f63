"""Write a report as one HTML file, which holds its own figures and runs no script."""

import base64
import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from ...evaluation.proportions import Proportion
from ...learning.metrics.intervals import Estimate
from ...support.display import capitalised, printable
from ..document import Document
from ..figures.chart import Chart
from ..tables.formats import fraction, interval, shown
from ..text.wording import percent

_TEMPLATES = Path(__file__).parents[1] / "templates"
_PIXELS_PER_POINT = 1.6
_QUOTED = re.compile("“([^“”]*)”")


def _embedded(chart: Chart) -> dict[str, object]:
    """Return the attributes of an `<img>` for a figure. There, it can neither run a script nor restyle the page."""
    svg = chart.picture("svg")
    width, height = (round(float(side) * _PIXELS_PER_POINT) for side in re.findall(rb'"([\d.]+)pt"', svg)[:2])
    return {"src": f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", "width": width, "height": height}


def _prose(text: str) -> Markup:
    """Escape a sentence, and isolate each quoted name from the direction of the text around it."""
    return Markup(_QUOTED.sub(r"“<bdi>\1</bdi>”", str(escape(printable(text)))))


def _key_result(estimate: Estimate) -> tuple[str, str]:
    """Return a key result's large figure, and the line under it."""
    if isinstance(estimate, Proportion):
        return percent(estimate.score), f"{percent(estimate.low)} to {percent(estimate.high)}; {fraction(estimate)}"
    return shown(estimate.score), interval(estimate)


def as_html(document: Document) -> str:
    """Render a report."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "capitalised": capitalised,
        "embedded": _embedded,
        "fraction": fraction,
        "interval": interval,
        "key_result": _key_result,
        "kind": lambda block: type(block).__name__,
        "prose": _prose,
        "shown": shown,
    }
    return environment.get_template("report.html").render(document=document)
