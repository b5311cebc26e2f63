"""Run a model on images: a row of results for each, and perhaps a heat map."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..features import registry
from ..features.extraction.direct import DirectExtractor
from ..features.extraction.views import View, Views, segment, segmenters_of
from ..features.spec import PROVIDED
from ..images.image_check import KINDS
from ..plugin import Segmenter
from ..support.arrays import Array
from ..support.errors import ImageError
from ..support.parallel import batched, progress_bar, run_tasks
from ..support.runtime import Device, require_device
from ..support.writing import Writer
from .admission import admit
from .evidence import Evidence
from .explaining import Explanation
from .inputs import InputImage
from .lesion_maps import LesionBox
from .membership import TRAINED_ON
from .model_file import ModelRecord
from .table_blocks import all_blocks, image_parts

_CHUNK = 16
_CHUNKS = 64
"""Many images go several to a task, since handing out a task costs as much as a small image does."""
Row: TypeAlias = dict[str, Any]
_Task: TypeAlias = tuple[InputImage, Path | None]
"""An image, and where its heat map goes."""


class ImagePrediction(NamedTuple):
    """One image's line of results and, unless it failed, its features: one row for each part of the model."""

    row: Row
    blocks: Sequence[Array] = ()
    boxes: Sequence[LesionBox] = ()
    """The lesions that its explanation shows."""


class _Image(NamedTuple):
    """One image. `blocks` has an entry for each part of the model, and `views` for each that has an extractor."""

    source: InputImage
    pixels: Array
    thumbnail: Array
    note: str
    views: Sequence[View]
    blocks: Sequence[Array]


class ImagePredictor:
    """A model whose extractors are started on one device."""

    def __init__(self, model: ModelRecord, device: Device) -> None:
        require_device(device)
        self._model = model
        self._kinds = model.about["pictures"]
        self._has_lungs = model.is_for_chests or len(self._kinds) == len(KINDS)
        self._parts = image_parts(model.parts)
        self._extractors = [DirectExtractor(part.extractor, device) for part in self._parts]
        self._segmenters = segmenters_of(*(part.extractor for part in self._parts))

    def outcomes(
        self, sources: Sequence[InputImage], folder: Path | None, jobs: int | None, *, overwrite: bool, progress: bool
    ) -> Iterator[ImagePrediction]:
        """Yield a prediction for each image, in order. Heat maps go to `folder`, if there is one."""
        counts = Counter(source.name.casefold() for source in sources)
        names = [
            source.name if counts[source.name.casefold()] == 1 else f"{source.name}.{number}"
            for number, source in enumerate(sources, 1)
        ]
        tasks = [(source, folder and folder / f"{name}.heat.png") for source, name in zip(sources, names, strict=True)]
        writer = Writer("heat-map", overwrite=overwrite)
        for target in filter(None, (target for _, target in tasks)):
            writer.check(target)
        least = max(1, min(_CHUNK, len(tasks) // _CHUNKS))
        chunks = batched(tasks, max([least, *(direct.runner.batch for direct in self._extractors)]))
        results = run_tasks(partial(self._chunk, writer), chunks, 1 if len(tasks) == 1 else jobs)
        with closing(results), progress_bar("predicting", len(tasks), "image", show=progress) as bar:
            for done in results:
                yield from done
                bar.update(len(done))

    def explain(self, source: InputImage, label: int | None) -> Explanation:
        try:
            return self._explanation(self._prepared([source])[0], label)
        except ImageError as error:
            raise ImageError(f"{source.id}: {error}") from error

    def _chunk(self, writer: Writer, tasks: Sequence[_Task]) -> list[ImagePrediction]:
        """Predict a few images together. If one fails, each is tried alone, so that only it gets a note."""
        try:
            images = zip(tasks, self._prepared([source for source, _ in tasks]), strict=True)
            return [self._prediction(writer, task, image) for task, image in images]
        except ImageError as error:
            if len(tasks) > 1:
                return [row for task in tasks for row in self._chunk(writer, [task])]
            return [ImagePrediction(self._empty(*tasks[0]) | {"note": str(error)})]

    def _prepared(self, sources: Sequence[InputImage]) -> list[_Image]:
        """Decode and check some images, and extract their features."""
        admitted = [admit(source.pixels(), KINDS if source.as_is else self._kinds) for source in sources]
        views = [self._views(image.pixels, source) for image, source in zip(admitted, sources, strict=True)]
        blocks = all_blocks(self._model.parts, self._blocks(list(zip(*views, strict=True))), sources)
        return [
            _Image(sources[at], *image, views[at], [block[at : at + 1] for block in blocks])
            for at, image in enumerate(admitted)
        ]

    def _views(self, pixels: Array, source: InputImage) -> list[View]:
        """Prepare an image for each extractor. They share its masks, and any network that they have in common."""
        extractors = [part.extractor for part in self._parts]
        if source.mask is None and any(extractor.mask_name() == PROVIDED for extractor in extractors):
            raise ImageError("it has no mask of its own; name the mask of x.png either x.png or x_mask.png")
        views = Views(pixels, self._segmenters, source.mask.read if source.mask else None)
        return list(map(views.view, extractors))

    def _blocks(self, views: Sequence[Sequence[View]]) -> list[Array]:
        steps = zip(self._parts, self._extractors, views, strict=True)
        return [part.vectors(direct.rows(each)) for part, direct, each in steps]

    def _empty(self, source: InputImage, target: Path | None) -> Row:
        """Return an image's row of results with every value missing."""
        names = ["predicted", *(f"p_{name}" for name in self._model.target.classes), "novelty", "unusual"]
        if target:
            names += ["lung_share", "lung_area", "heat_map"] if self._has_lungs else ["heat_map"]
        return {"id": source.id} | dict.fromkeys(names)

    def _prediction(self, writer: Writer, task: _Task, image: _Image) -> ImagePrediction:
        """Return one image's results. It is scored alone, since a matrix product's last digits depend on the batch."""
        model = self._model
        source, target = task
        answers = model.target.columns(model.scores(image.blocks), model.rule)
        novelty = self._novelty(image)
        row = self._empty(source, target) | {
            **{name: value for name, [value] in answers.items()},
            "novelty": novelty,
            "unusual": novelty > 1,
            "note": "; ".join(self._notes(image)) or None,
        }
        if not target:
            return ImagePrediction(row, image.blocks)
        explanation = self._explanation(image, None)
        writer.write(target, explanation.png())
        row["heat_map"] = str(target)
        if self._has_lungs:
            row |= {"lung_share": explanation.lung_share, "lung_area": explanation.lung_area}
        return ImagePrediction(row, image.blocks, explanation.boxes)

    def _notes(self, image: _Image) -> Iterator[str]:
        """Yield what the image check did, any doubt about the mask, and whether it is a training image."""
        if image.note:
            yield image.note
        if doubt := next((view.doubt for view in image.views if view.doubt), None):
            yield f"doubtful mask: {doubt}"
        if self._model.membership.has_image(image.source.image, image.thumbnail):
            yield TRAINED_ON

    def _novelty(self, image: _Image) -> float:
        model = self._model
        scalings = model.pipeline.in_kernel([part.scaling for part in model.parts])
        return model.novelty(image.thumbnail, scalings, model.pipeline.in_kernel(image.blocks))

    @cached_property
    def _lungs(self) -> Segmenter:
        return registry.segmenter("lungs")

    def _explanation(self, image: _Image, label: int | None) -> Explanation:
        """Compute one image's heat map for an output; by default, for the one that the target chooses."""
        model = self._model
        scores = self._model.scores(image.blocks)
        label = model.target.explained(scores[0], model.rule) if label is None else label
        evidence = Evidence(model, label, image.source, image.views)
        method, heat = evidence.heat(self._blocks, self._lungs.size)
        lungs = segment(self._lungs, image.pixels) if self._has_lungs else np.zeros(heat.shape, bool)
        classes = model.target.classes
        name = (classes or model.target.scored_names)[label]
        decided = model.target.decide(scores, model.rule)
        absent = model.target.lacking(decided)[0, label] if classes else scores <= model.scores(model.baselines)
        return Explanation(
            label=name,
            probability=float(model.target.probabilities(scores, model.calibration)[0, label]) if classes else None,
            unusual=self._novelty(image) > 1,
            method=method,
            heat=heat,
            lungs=lungs,
            pixels=image.pixels,
            value=None if classes else float(decided[0]),
            absent=bool(absent),
            threshold=model.target.cutoffs(model.rule).get(name),
            pooled=evidence.is_pooled,
            lesions=evidence.lesions(image.pixels),
        )
