"""One tree of a random forest (Breiman, 2001), grown on binned columns by Gini impurity."""

import numpy as np

from ...plugin import Array
from ...support.kernels import kernel
from .bins import Bins
from .trees import Tree

_ROW = 1 << 32
"""A tally holds a number of rows above this bit and their draws below it, so that one addition counts both."""


def grow(bins: Bins, y: Array, draws: Array, tries: int, leaf: int, random: np.random.Generator) -> Tree:
    """Each split is the best on `tries` random columns that vary there, and leaves `leaf` rows or more on each side.

    `draws` says how often each row was drawn.
    """
    rows, classes = np.flatnonzero(draws), y.max() + 1
    members = np.column_stack([rows, y[rows], draws[rows] + _ROW]).astype(np.uint64)
    nodes, sums = np.zeros((2 * len(rows), 5), np.intp), np.zeros((2 * len(rows), classes), np.float32)
    tally, work = np.zeros((classes, bins.edges.shape[1]), np.uint64), np.zeros((5, bins.edges.shape[1]), np.float32)
    count = _grow(bins.codes, members, np.arange(len(bins.codes)), tries, leaf, random, nodes, sums, tally, work)
    _, _, left, columns, cuts = nodes[:count].T.copy()
    shares = sums[:count] / sums[:count].sum(axis=1, keepdims=True)
    return Tree(left, left + 1, columns, bins.edges[columns, cuts], shares)


@kernel
def _grow(
    codes: Array,
    members: Array,
    order: Array,
    tries: int,
    leaf: int,
    random: np.random.Generator,
    nodes: Array,
    sums: Array,
    tally: Array,
    work: Array,
) -> int:
    """Fill `nodes` with each one's span of `members`, left child, column and cut, and give their number."""
    nodes[0, 1], node, count = len(members), 0, 1
    while node < count:
        start, stop = nodes[node, 0], nodes[node, 1]
        here, whole, mixed = members[start:stop], sums[node], False
        for at in range(len(here)):
            whole[here[at, 1]] += np.uint32(here[at, 2])
            mixed |= here[at, 1] != here[0, 1]
        best, tried, nodes[node, 2] = 0.0, 0, -1
        for turn in range(len(order) if mixed and len(here) >= 2 * leaf else 0):
            pick = turn + int(random.random() * (len(order) - turn))
            order[turn], order[pick] = order[pick], order[turn]
            column, varies = np.uint64(order[turn]), False
            first = codes[column, here[0, 0]]
            for at in range(len(here)):
                code = codes[column, here[at, 0]]
                tally[here[at, 1], code] += here[at, 2]
                varies |= code != first
            purity, cut = _best_cut(tally, whole, len(here), leaf, work, best)
            if purity > best:
                best, nodes[node, 3], nodes[node, 4] = purity, order[turn], cut
            tried += varies
            if tried == tries:
                break
        if best:
            middle = start + _partition(here, codes[nodes[node, 3]], nodes[node, 4])
            nodes[count, 0], nodes[count, 1], nodes[count + 1, 0], nodes[count + 1, 1] = start, middle, middle, stop
            nodes[node, 2] = count
            count += 2
        node += 1
    return count


@kernel
def _best_cut(tally: Array, whole: Array, size: int, leaf: int, work: Array, best: float) -> tuple[float, int]:
    """The purest cut that beats `best`, halfway across any empty bins. It empties `tally`.

    Purity is the sum over both sides of Σ (a class's draws)² / all draws.
    """
    bins, total = tally.shape[1], np.float32(0)
    for part in range(4):
        for at in range(bins):
            work[part, at] = 0
    for label in range(len(whole)):
        drawn, running = whole[label], np.uint64(0)
        if drawn == 0:
            continue
        total += drawn
        for at in range(bins):
            running += tally[label, at]
            tally[label, at] = running
        for at in range(bins):
            lower = np.float32(np.int32(tally[label, at]))
            work[0, at] += np.float32(np.int32(tally[label, at] >> np.uint64(32)))
            work[1, at] += lower
            work[2, at] += lower * lower
            work[3, at] += (drawn - lower) * (drawn - lower)
            tally[label, at] = 0
    least, most, bar, better = np.float32(leaf), np.float32(size - leaf), np.float32(best), False
    for at in range(bins):
        purity = work[2, at] / work[1, at] + work[3, at] / (total - work[1, at])
        work[4, at] = purity if (work[0, at] >= least) & (work[0, at] <= most) else np.float32(0)
        better |= work[4, at] > bar
    first = last = 0
    for at in range(bins if better else 0):
        if work[4, at] > best:
            best, first, last = work[4, at], at, at
        elif work[0, at] == work[0, first]:
            last = at
    return best, (first + last) // 2


@kernel
def _partition(members: Array, codes: Array, cut: int) -> int:
    """Move the members up to the cut to the front, and count them."""
    lower = 0
    for at in range(len(members)):
        if codes[members[at, 0]] <= cut:
            for part in range(3):
                members[lower, part], members[at, part] = members[at, part], members[lower, part]
            lower += 1
    return lower
