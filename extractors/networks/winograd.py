"""3×3 convolutions with a quarter of the multiplications (Lavin & Gray, CVPR 2016), in plain ONNX operators.

The maps are cut into overlapping 6×6 tiles. In the transformed domain, each of a tile's 36 positions needs
one matrix product over the channels, and the products transform back to 4×4 outputs. It is exact but for
rounding.
"""

import numpy as np

from featurekit.plugin import Array

from .graph import Graph

_POINTS = np.array([0, 1, -1, 2, -0.5])
"""Where polynomials are evaluated, besides at infinity. These round less than 0, ±1, ±2."""
_TILE, _STEP = 6, 4


def pays(side: int, depth: int, count: int) -> bool:
    """Whether the saving outweighs the transforms, and weights that are four times as large."""
    return side >= 12 and depth >= 64


def convolve(graph: Graph, maps: str, side: int, kernel: Array, bias: Array) -> str:
    """Convolve `(1, channels, side, side)` maps, with stride 1 and padding 1."""
    count, depth = kernel.shape[:2]
    forward, of_kernel, back = _transforms()
    gather, scatter = _tiling(side)
    transformed = of_kernel.astype(np.float32) @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)

    pixels = graph.add("Reshape", graph.add("Transpose", maps, perm=[0, 2, 3, 1]), [side * side, depth])
    tiles = graph.add("Gather", graph.add("Pad", pixels, [0, 0, 1, 0]), gather)
    tiles = graph.add("MatMul", forward, graph.add("Reshape", tiles, [_TILE**2, -1]))
    tiles = graph.add("Reshape", tiles, [_TILE**2, -1, depth])
    tiles = graph.add("MatMul", tiles, transformed.reshape(-1, depth, count))
    tiles = graph.add("MatMul", back, graph.add("Reshape", tiles, [_TILE**2, -1]))
    pixels = graph.add("Gather", graph.add("Reshape", tiles, [-1, count]), scatter[None])
    return graph.add("Transpose", graph.add("Add", pixels, bias), perm=[0, 3, 1, 2])


def _transforms() -> list[Array]:
    """The matrices that transform a flattened tile, a flattened kernel, and their product back."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = np.linalg.inv(evaluation(_TILE)).T, evaluation(3), evaluation(_STEP).T
    return [np.kron(matrix, matrix) for matrix in along_one_axis]


def _tiling(side: int) -> tuple[Array, Array]:
    """The pixel at each position of each tile, and where each pixel is among the tiles' outputs.

    Pixels are numbered row by row, and the number after the last stands for padding.
    """
    across = -(-side // _STEP)
    numbers = np.full((across * _STEP + 2,) * 2, side * side)
    numbers[1 : side + 1, 1 : side + 1] = np.arange(side * side).reshape(side, side)
    tiles = np.lib.stride_tricks.sliding_window_view(numbers, (_TILE, _TILE))[::_STEP, ::_STEP]
    outputs = np.arange((_STEP * across) ** 2).reshape(_STEP, _STEP, across, across)
    scatter = outputs.transpose(2, 0, 3, 1).reshape(_STEP * across, -1)[:side, :side]
    return tiles.transpose(2, 3, 0, 1).reshape(-1), scatter
