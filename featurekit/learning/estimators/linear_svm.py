"""Linear SVMs by dual coordinate descent (Hsieh, Chang, Lin, Keerthi & Sundararajan, ICML 2008).

scikit-learn's copies the rows at four times their size, and draws from one random generator for all threads.
"""

from itertools import combinations

import numpy as np

from ...plugin import Array
from ...support.kernels import summing_kernel

_GAP = 0.03
"""The duality gap at which to stop, as a share of the sum of the duals, which is about the objective."""
_PASSES = 1000
DEPARTURE = (
    "The linear solver was featurekit's own dual coordinate descent (Hsieh et al., ICML 2008) for each pair of "
    "classes; unlike SVC, it penalised the bias like a weight, and it stopped at a duality gap of "
    f"{_GAP:.0%} or after {_PASSES} passes."
)


def fit_linear_svm(rows: Array, y: Array, limits: Array, seed: int) -> tuple[Array, Array, bool]:
    """Weights `(columns, pairs of classes)` and biases, positive on a pair's first class, and whether all converged.

    `limits` is each row's C. The rows should be centred, since the bias is penalised like a weight.
    """
    random, pairs = np.random.default_rng(seed), list(combinations(range(y.max() + 1), 2))
    planes, converged = np.zeros((len(pairs), rows.shape[1] + 1), np.float32), True
    curvatures = np.einsum("ij,ij->i", rows, rows) + 1
    for plane, (first, second) in zip(planes, pairs, strict=True):
        members, signs = np.flatnonzero((y == first) | (y == second)), np.where(y == first, 1.0, -1.0)
        converged &= _descend(rows, members, signs, limits, curvatures, np.zeros(len(y)), plane, random)
    return planes[:, :-1].T, planes[:, -1], converged


@summing_kernel
def _descend(
    rows: Array,
    members: Array,
    signs: Array,
    limits: Array,
    curvatures: Array,
    duals: Array,
    plane: Array,
    random: np.random.Generator,
) -> bool:
    """Rows that rest firmly on a bound are set aside until the others have settled."""
    width, active, visits, slack, total = rows.shape[1], len(members), 0, np.inf, 0.0
    while visits < _PASSES * len(members):
        at, worst, gap, whole = 0, 0.0, 0.0, active == len(members)
        visits += active
        while at < active:
            pick = at + int(random.random() * (active - at))
            row, members[pick] = members[pick], members[at]
            value = plane[width]
            for column in range(width):
                value += plane[column] * rows[row, column]
            slope = signs[row] * value - 1
            resting = (duals[row] == 0 and slope > 0) or (duals[row] == limits[row] and slope < 0)
            if resting and abs(slope) > slack:
                active -= 1
                members[at] = members[active]
                members[active] = row
                continue
            members[at] = row
            at += 1
            if not resting:
                worst = max(worst, abs(slope))
                gap += slope * (duals[row] if slope > 0 else duals[row] - limits[row])
                dual = min(max(duals[row] - slope / curvatures[row], 0.0), limits[row])
                total += dual - duals[row]
                step, duals[row] = np.float32((dual - duals[row]) * signs[row]), dual
                for column in range(width):
                    plane[column] += step * rows[row, column]
                plane[width] += step
        slack = worst
        if gap <= _GAP * total:
            if whole:
                return True
            active = len(members)
    return False
