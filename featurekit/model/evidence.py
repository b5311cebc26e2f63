"""One image's evidence for one output of a model, and the best way that the model allows to map it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features.extraction.views import View
from ..learning.pipeline import Rows
from ..support.arrays import Array
from .blocks import ImageBlock
from .heat_maps import PooledFeatures, Window, blank, covered, grad_cam, occlusion, patch_shares
from .inputs import InputImage
from .lesion_maps import LesionMap
from .model_file import ModelRecord
from .table_blocks import all_blocks, image_parts

_STEP = 1e-3
"""The change in a score over which the evidence's slope is measured."""


@dataclass(frozen=True)
class Evidence:
    """One image's evidence for one output. `views` has an entry for each block that has an extractor."""

    model: ModelRecord
    output: int
    source: InputImage
    views: Sequence[View]

    def heat(self, extract: Callable[[Sequence[Sequence[View]]], list[Array]], side: int) -> tuple[str, Array]:
        """Return the name of the best method that suits every block, and its heat map."""
        has_gradient = self.model.predictor.has_gradient
        sets = self._pooled
        if sets:
            if has_gradient:
                return "patch shares", patch_shares(self._gradients, sets, side)
            whole = self._of([each.vector[None] for each in sets])
            return "occlusion", occlusion(lambda some: whole - self._of([each.covered(some) for each in sets]), side)
        blanks = [blank(view, self.model.average) for view in self.views]
        if has_gradient and (maps := self._maps(self.views)):
            centres = [part.scaling.mean for part in self._parts]
            boxes = [view.box for view in self.views]
            return "Grad-CAM", grad_cam(self._of, maps, self._maps(blanks), centres, side, boxes)
        whole = self._of(extract([[view] for view in self.views]))
        pairs = list(zip(self.views, blanks, strict=True))

        def falls(windows: Sequence[Window]) -> Array:
            return np.asarray(whole - self._of(extract([[covered(*pair, one) for one in windows] for pair in pairs])))

        return "occlusion", occlusion(falls, side)

    @property
    def is_pooled(self) -> bool:
        """True if every block is pooled from patches."""
        return bool(self._pooled)

    def lesions(self, pixels: Array) -> LesionMap | None:
        """Return what the model's first detector finds in the image, or `None` if the model has no detector."""
        for part, view in zip(self._parts, self.views, strict=True):
            detection = part.extractor.detection(view.given_to(part.extractor), view.mask)
            if detection:
                return LesionMap.of(detection, view.box, pixels)
        return None

    @property
    def _parts(self) -> list[ImageBlock]:
        return image_parts(self.model.parts)

    def _of(self, blocks: Sequence[Array]) -> Array:
        """Return the evidence for each row of the image blocks, with this image's table values."""
        return self._of_scores(self.model.scores(all_blocks(self.model.parts, blocks, [self.source])))

    def _of_scores(self, scores: Array) -> Array:
        return self.model.target.evidence(scores, self.model.calibration, self.output)

    def _gradients(self, blocks: Sequence[Array]) -> list[Array]:
        """Return the gradient of each row's evidence, for each block that has an extractor."""
        model = self.model
        blocks = all_blocks(model.parts, blocks, [self.source])
        gradients = []
        for at, scores in enumerate(model.scores(blocks)):
            steps = _STEP * np.eye(len(scores))
            direction = (self._of_scores(scores + steps) - self._of_scores(scores - steps)) / (2 * _STEP)
            row = Rows(model.pipeline, [block[at : at + 1] for block in blocks])
            gradient = model.predictor.gradient(row, direction)
            assert gradient is not None
            gradients.append(row.block_gradients(gradient))
        by_part = zip(model.parts, zip(*gradients, strict=True), strict=True)
        return [np.array(each) for part, each in by_part if isinstance(part, ImageBlock)]

    @cached_property
    def _pooled(self) -> list[PooledFeatures]:
        """Each block's features as sums over patches, or nothing unless all blocks are such sums."""
        sets = []
        views = iter(self.views)
        for part, baselines in zip(self.model.parts, self.model.baselines, strict=False):
            if isinstance(part, ImageBlock):
                view = next(views)
                patches = part.extractor.patches(view.given_to(part.extractor), view.mask)
                if patches is None:
                    return []
                sets.append(PooledFeatures(patches, baselines[self.output], view.box))
        return sets

    def _maps(self, views: Sequence[View]) -> list[Array]:
        """Return each block's feature map, or nothing unless all blocks have one."""
        maps = []
        for part, view in zip(self._parts, views, strict=True):
            feature_map = part.extractor.feature_map(view.image, view.mask)
            if feature_map is None:
                return []
            maps.append(feature_map)
        return maps
