"""Save a run's losses and validation scores as a table and a picture."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

History = list[dict[str, float]]
"""One row for each checkpoint, starting with its `step`."""


def save_curves(history: History, folder: Path) -> None:
    with (folder / "history.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)
    steps, names = [row["step"] for row in history], list(history[0])[1:]
    figure = Figure(figsize=(3.2 * len(names), 3))
    figure.subplots_adjust(left=0.05, right=0.98, bottom=0.17, top=0.88, wspace=0.3)
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        axes.plot(steps, [row[name] for row in history], marker=".")
        axes.set(title=name, xlabel="step")
        axes.locator_params("x", nbins=4, integer=True)
        axes.grid(alpha=0.3)
    figure.savefig(folder / "curves.png", dpi=100)
