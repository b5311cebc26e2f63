"""Save a run's losses and validation scores as a table and a picture."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from ..support.writing import Writer

CURVE_FILES = ("history.csv", "curves.png")

History = list[dict[str, float]]
"""One row for each checkpoint, starting with its `step`."""


def save_curves(history: History, folder: Path) -> None:
    """Replace the run's earlier curves. `loop.fit` has checked that no other file has their names."""
    output, (table, picture) = Writer("training", overwrite=True), (folder / name for name in CURVE_FILES)
    with output.replacing(table) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)
    unit = "epoch" if "epoch" in history[0] else "step"
    panels: dict[str, list[str]] = {}
    for name in history[0]:
        if name not in ("step", "epoch"):
            panels.setdefault(name.removeprefix("training ").removeprefix("validation "), []).append(name)
    figure = Figure(figsize=(3.6 * len(panels), 3))
    figure.subplots_adjust(left=0.18 / len(panels), right=0.98, bottom=0.17, top=0.88, wspace=0.3)
    for axes, (title, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            axes.plot([row[unit] for row in history], [row[name] for row in history], marker=".", label=name.split()[0])
        axes.set(title=title if names[1:] else names[0], xlabel=unit)
        if names[1:]:
            axes.legend()
        axes.locator_params("x", nbins=4, integer=True)
        axes.grid(alpha=0.3)
    with output.replacing(picture) as draft:
        figure.savefig(draft, format="png", dpi=100)
