"""A matplotlib figure in which users' text stays text, whatever its script. It never touches pyplot."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from ...support.errors import FeaturekitWarning
from ..text.wording import short

BLUE = "#0072b2"
GREY = "#8a939e"
LINE = "#cfd4da"
INK = "#1c2530"
COHORT_COLOURS = {"validation": BLUE, "test": "#3fa9dd", "external": "#d55e00"}
"""The colour of each `CohortResults.slug`, in every figure. No class or source has these."""
_LATER_COHORTS = ("#8c2d04", "#f59b57", "#c1121f", "#5c1a00")
_COLOURS = (
    "#009e73",
    "#5e3c99",
    "#d9a400",
    "#cc79a7",
    "#7f5f3f",
    "#b9a3e3",
    "#9bb52b",
    "#333333",
    "#5cc6b4",
    "#a3286a",
)
SIDE = 2.3
"""The side of a square plot, in inches. Three fit across the page."""
COLUMN_WIDTHS = (85 / 25.4, 130 / 25.4, 175 / 25.4)
"""The widths of one column, one and a half, and two columns of a journal, in inches."""
JOURNAL_DPI = 600
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {},
    "tiff": {"pil_kwargs": {"compression": "tiff_lzw"}},
}
"""The options of each format. Dates are left out, so that a figure has the same bytes every time."""
_PADDING = 0.05
_BUNDLED_FONT = "DejaVu Sans"
_FALLBACK_FONTS = (
    "STIXGeneral",
    # Linux
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback", "FreeSerif"),
    *("Noto Sans Arabic", "Noto Sans Bengali", "Noto Sans Devanagari", "Noto Sans Tamil", "Noto Sans Thai"),
    # macOS
    "Arial Unicode MS",
    # Windows
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
"""Fonts that matplotlib tries in turn for a character that the main font lacks."""
_INSTALLED_FONTS = frozenset(font_manager.get_font_names())
_MISSING_GLYPH = re.compile(r"Glyph (\d+) .* missing")
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.hashsalt": "featurekit",
    # Only installed families are named, so that matplotlib does not search for the others for every text.
    "font.family": ["sans-serif", _BUNDLED_FONT, *(name for name in _FALLBACK_FONTS if name in _INSTALLED_FONTS)],
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", _BUNDLED_FONT],
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "savefig.bbox": "tight",
    "savefig.pad_inches": _PADDING,
    "savefig.dpi": 200,
}


def cohort_colour(slug: str, number: int = 0) -> str:
    """Return the colour of a kind of data. Each external cohort after the first has another warm shade."""
    return _LATER_COHORTS[(number - 1) % len(_LATER_COHORTS)] if number else COHORT_COLOURS[slug]


def colour(number: int) -> str:
    """Return the colour of a class or of another category, by its number."""
    return _COLOURS[number % len(_COLOURS)]


@contextmanager
def _without_font_log() -> Iterator[None]:
    """Silence matplotlib's font log, which would name every fallback font that has no bold face."""
    logger = logging.getLogger(font_manager.__name__)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _styled() -> Iterator[None]:
    """Apply featurekit's style for a while, and silence warnings about fonts while text is measured."""
    with matplotlib.style.context(["default", _STYLE]), _without_font_log(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Chart(Figure):
    """A figure whose axes have a fixed size. The saved picture grows to hold their labels."""

    undrawable = ""
    """The characters that no font had when the figure was last drawn."""
    _frame: Bbox | None = None
    """What is saved, in inches, once the figure has been fitted to a column."""

    def draw(self, renderer: Any) -> None:
        """Draw the figure, and collect matplotlib's warnings about missing characters in `undrawable`."""
        with _without_font_log(), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", _MISSING_GLYPH.pattern)
            super().draw(renderer)
        missing = set()
        for warning in caught:
            glyph = _MISSING_GLYPH.match(str(warning.message))
            if glyph:
                missing.add(chr(int(glyph[1])))
            else:
                warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
        self.undrawable = "".join(sorted(missing))

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled():
            super().savefig(*args, **kwargs)

    def without_title(self) -> Self:
        """Remove the title, for a figure that has a caption instead."""
        self.axes[0].set_title("", loc="left")
        return self

    def fit_to_column(self) -> None:
        """Pad the saved picture to the narrowest of `COLUMN_WIDTHS` that holds it, or else shrink it to the widest."""
        with _styled():
            box = self.get_tightbbox().padded(_PADDING)
            if box.width > COLUMN_WIDTHS[-1]:
                self._shrink((COLUMN_WIDTHS[-1] - 4 * _PADDING) / box.width)
                box = self.get_tightbbox().padded(_PADDING)
        width = next((width for width in COLUMN_WIDTHS if width >= box.width), box.width)
        self._frame = box.padded((width - box.width) / 2, 0)

    def _shrink(self, factor: float) -> None:
        self.set_size_inches(*self.get_size_inches() * factor)
        for text in self.findobj(Text):
            text.set_fontsize(float(text.get_fontsize()) * factor)

    def picture(self, kind: str) -> bytes:
        """Return the figure as an `svg`, `pdf`, `png` or `tiff` file. Only an SVG needs no installed fonts."""
        buffer = io.BytesIO()
        framing = {"bbox_inches": self._frame, "dpi": JOURNAL_DPI} if self._frame else {}
        self.savefig(buffer, format=kind, **_SAVING[kind], **framing)
        if kind != "svg" and self.undrawable:
            warnings.warn(
                f"no font was found for '{short(self.undrawable)}'; install a Noto font, or export figures as SVG",
                FeaturekitWarning,
                stacklevel=2,
            )
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        return self.picture("svg").decode()


@contextmanager
def drawing(width: float, height: float, title: str) -> Iterator[tuple[Chart, Axes]]:
    """Yield a new figure and its axes, which have this size in inches."""
    chart = Chart((width, height), facecolor="white")
    with _styled():
        axes = chart.add_axes((0, 0, 1, 1))
        axes.set_title(short(title, 48), y=1.01)
        yield chart, axes


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], below: float = 0.52, **options: Any) -> None:
    """Add a legend some inches below the axes.

    Its texts are set afterwards, as matplotlib may drop one that begins with `_`.
    """
    width, height = (side / axes.figure.dpi for side in (axes.figure.bbox.width, axes.figure.bbox.height))
    box = axes.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(-0.3 / width, -below / height),
        borderaxespad=0,
        borderpad=0,
        **{"handlelength": 1.2, "handletextpad": 0.5} | options,
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def shaded_grid(axes: Axes, values: Any, columns: Sequence[str], rows: Sequence[str], fill: str) -> None:
    """Draw a matrix of cells that darken from 0 to 1, with the first row on top. NaN is grey."""
    colours = LinearSegmentedColormap.from_list("", ["#f7f9fb", fill]).with_extremes(bad="#e3e5e8")
    axes.pcolormesh(values, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.invert_yaxis()
    room = axes.figure.bbox.width / axes.figure.dpi / len(columns)
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    fits = max(map(len, columns)) * 0.06 < room and "".join(columns).isascii()
    axes.set_xticks([number + 0.5 for number in range(len(columns))], columns, **({} if fits else slanted))
    axes.set_yticks([number + 0.5 for number in range(len(rows))], rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def cell_text(axes: Axes, row: int, column: int, text: str, shade: float, **options: Any) -> None:
    """Write in a cell of `shaded_grid` whose `shade` runs from 0 to 1."""
    ink = "white" if shade > 0.72 else INK
    axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, in_layout=False, **options)
