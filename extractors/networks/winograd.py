"""3×3 convolutions with fewer multiplications (Lavin & Gray, CVPR 2016), in plain ONNX operators.

The maps are cut into overlapping 6×6 tiles. In the transformed domain, each of a tile's 36 positions needs
one matrix product over the channels, and the products transform back to 4×4 outputs: 36 products for 144. It
is exact but for rounding.
"""

import numpy as np

from featurekit.plugin import Array

from .graph import Graph

_POINTS = np.array([0, 1, -1, 2, -0.5])
"""Where polynomials are evaluated, besides at infinity."""


def pays(side: int, depth: int, count: int) -> bool:
    """Whether the saving outweighs the transforms and the larger weights."""
    return side >= 7 and min(depth, count) >= 64


def convolve(graph: Graph, maps: str, side: int, kernel: Array, bias: Array) -> str:
    """Convolve `(1, channels, side, side)` maps, with stride 1 and padding 1."""
    count, depth = kernel.shape[:2]
    step = 4 if side >= 12 else 2  # with few tiles, reading the weights takes longer than multiplying
    forward, of_kernel, back = _transforms(step)
    gather, scatter = _tiling(side, step)
    positions = len(forward)
    weights = of_kernel.astype(np.float32) @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)

    pixels = graph.add("Reshape", graph.add("Transpose", maps, perm=[0, 2, 3, 1]), [side * side, depth])
    tiles = graph.add("Gather", graph.add("Pad", pixels, [0, 0, 1, 0]), gather)
    tiles = graph.add("MatMul", forward, graph.add("Reshape", tiles, [positions, -1]))
    tiles = graph.add("Reshape", tiles, [positions, -1, depth])
    # The runtime packs a constant matrix once, but a stack of them in every run.
    products = [
        graph.add("MatMul", graph.add("Gather", tiles, np.array(position)), matrix.reshape(depth, count))
        for position, matrix in enumerate(weights)
    ]
    tiles = graph.add("Reshape", graph.add("Concat", *products, axis=0), [positions, -1])
    pixels = graph.add("Reshape", graph.add("MatMul", back, tiles), [-1, count])
    pixels = graph.add("Add", graph.add("Gather", pixels, scatter[None]), bias)
    return graph.add("Transpose", pixels, perm=[0, 3, 1, 2])


def _transforms(step: int) -> list[Array]:
    """The matrices that transform a flattened tile, a flattened kernel, and their product back."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS[: step + 1], terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = np.linalg.inv(evaluation(step + 2)).T, evaluation(3), evaluation(step).T
    return [np.kron(matrix, matrix) for matrix in along_one_axis]


def _tiling(side: int, step: int) -> tuple[Array, Array]:
    """The pixel at each position of each tile, and where each pixel is among the tiles' outputs.

    Pixels are numbered row by row, and the number after the last stands for padding.
    """
    across = -(-side // step)
    numbers = np.full((across * step + 2,) * 2, side * side)
    numbers[1 : side + 1, 1 : side + 1] = np.arange(side * side).reshape(side, side)
    tiles = np.lib.stride_tricks.sliding_window_view(numbers, (step + 2,) * 2)[::step, ::step]
    outputs = np.arange((step * across) ** 2).reshape(step, step, across, across)
    scatter = outputs.transpose(2, 0, 3, 1).reshape(step * across, -1)[:side, :side]
    return tiles.transpose(2, 3, 0, 1).reshape(-1), scatter
