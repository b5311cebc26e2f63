"""Principal axes that do not depend on the linear-algebra library's choice of signs."""

import numpy as np

from featurekit.plugin import Array


def principal_axes(covariance: Array) -> Array:
    """Eigenvectors as columns, by falling eigenvalue, each with its largest entry positive."""
    axes: Array = np.linalg.eigh(covariance).eigenvectors[:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return axes
