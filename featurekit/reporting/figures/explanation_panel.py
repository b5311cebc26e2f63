"""A few images beside the heat maps that show where the selected model found its evidence."""

from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ...features.spec import PROVIDED
from ...images.prepare import prepare
from ...model.explaining import Explanation
from ...model.fitting import fit_row
from ...model.model import record_of
from ...model.overlays import LUNGS, overlaid
from ...model.table_blocks import image_parts
from ...support.arrays import Image
from ..study import Study
from ..text.wording import short
from .chart import Chart, drawing

_SIDE = 1.62
"""The side of one picture, in inches."""
_METHODS = {"patch shares": "each patch's contribution to the model's score"}
_GAP = 0.03
_PIXELS = 400
"""The longer side of a picture. The text that a film has burnt in may still be legible."""


class ExplanationPanel(NamedTuple):
    """The figure, and the sentences of its caption that depend on the model."""

    chart: Chart
    caption: str


def _explanations(study: Study) -> list[tuple[str, Explanation]]:
    """Fit the selected model, and explain the images that the task's presenter chooses."""
    results = study.primary
    table = study.plan.table
    model = fit_row(study.result, study.result.winner, study.jobs)
    needs_masks = any(part.extractor.mask_name() == PROVIDED for part in image_parts(record_of(model).parts))
    explanations = []
    for illustration in study.presenter.figures.illustrations(results):
        position = results.predictions.rows[illustration.row]
        dataset = study.datasets[table["dataset"][position]]
        row = dataset.keys.index(table["key"][position])
        mask = next(iter(dataset.mask_files(row)), None) if needs_masks else None
        explanation = model.explain(dataset.path(row), mask=mask, label=illustration.label, as_is=dataset.options.as_is)
        explanations.append((illustration.title, explanation))
    return explanations


def _grey(explanation: Explanation) -> Image:
    image = prepare(explanation.pixels, 0)
    size = [max(1, round(side * _PIXELS / max(image.shape))) for side in reversed(image.shape)]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def _draw_pair(axes: Axes, explanation: Explanation, left: float) -> None:
    """Draw an image above its heat map, each fitted into a unit square, with any detected lesions on the heat map."""
    grey = _grey(explanation)
    height, width = np.array(grey.shape) / max(grey.shape) * (1 - _GAP)
    left += (1 - width) / 2
    for top, picture in ((0, np.dstack([grey] * 3)), (1, overlaid(grey, explanation.shown_heat))):
        axes.imshow(picture, extent=(left, left + width, top + height, top), interpolation="none")
    for box, _ in explanation.lesions.regions if explanation.lesions else ():
        rows, columns = box.slices(grey.shape)
        scale = width / grey.shape[1]
        corner = (left + columns.start * scale, 1 + rows.start * scale)
        sides = ((columns.stop - columns.start) * scale, (rows.stop - rows.start) * scale)
        axes.add_patch(Rectangle(corner, *sides, fill=False, edgecolor=np.array(LUNGS) / 255, linewidth=0.8))


def explanation_panel(study: Study) -> ExplanationPanel | None:
    """Draw the panel, or return `None` if no image has a typical outcome. Raise if the model cannot explain."""
    explanations = _explanations(study)
    if not explanations:
        return None
    with drawing(_SIDE * len(explanations), _SIDE * 2, "") as (chart, axes):
        for number, (title, explanation) in enumerate(explanations):
            _draw_pair(axes, explanation, number)
            axes.text(number + 0.5, -0.04, short(title, 28), ha="center", size=8, weight="bold")
        axes.set(xlim=(0, len(explanations)), ylim=(2, 0))
        axes.set_axis_off()
    first = explanations[0][1]
    sentences = [
        f"Brighter colours mark stronger evidence, as measured by {_METHODS.get(first.method, first.method)}.",
        "A map is faint where the model's prediction is negative or low.",
    ]
    if first.lesions:
        sentences.append("Boxes are the lesion detector's.")
    if first.pooled:
        sentences.append("The features emphasise the lungs, so heat there does not show that disease was found.")
    return ExplanationPanel(chart, " ".join(sentences))
