"""Principal axes, for pictures and for judging k. No fit depends on them, so they may use BLAS."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.types import Array

_MOST_ROWS = 1000
_LAST_TWO = slice(None, -3, -1)  # `eigh` puts the largest eigenvalue last


class PrincipalAxes(NamedTuple):
    """The weighted mean of some drawn rows, and their shape once scaled.

    Attributes:
        variances: Along each axis, descending.
        leading: The first two axes, each with its largest entry positive.
    """

    mean: Array
    variances: Array
    leading: Array

    @property
    def dimension(self) -> float:
        """How many axes of equal variance would be as spread out: the participation ratio."""
        return float(1 / ((self.variances / self.variances.sum()) ** 2).sum()) if self.variances[0] else 1.0

    @classmethod
    def of(cls, points: LocalPoints) -> "PrincipalAxes":
        counted = np.flatnonzero(points.given_weights) if len(points.given_weights) else np.arange(len(points))
        # Whether of rows or of columns, the table of products below has a side of at most _MOST_ROWS.
        count = _MOST_ROWS**2 // min(points.dimension, _MOST_ROWS)
        rng = np.random.default_rng(0)
        sample = points.subset(np.sort(rng.choice(counted, min(count, len(counted)), replace=False))).gathered()
        sparse = points.sparse and len(sample) < points.dimension  # more rows than columns are few enough to fill in
        rows = sample.table() if sparse == points.sparse else sample.table().toarray()
        shares = sample.weights_at(np.arange(len(sample))) / sample.total_weight
        roots = np.sqrt(shares)[:, None]
        origin = sample.take(0)
        if sparse:  # only columns that most rows hold can be far from zero, and shifting them adds few entries
            origin[2 * np.bincount(rows.indices, minlength=points.dimension) <= len(sample)] = 0
            rows = (rows - type(rows)(origin[None])[np.zeros(len(sample), int)]) * points.scale[0]
        else:
            rows = (rows - origin) * points.scale
        mean = shares @ rows
        if len(sample) < points.dimension:  # products of rows, centred afterwards
            products = (rows @ rows.T).toarray() if sparse else rows @ rows.T
            along = rows @ mean
            variances, vectors = _decomposed(roots * (products - along - along[:, None] + mean @ mean) * roots.T)
            mixes = (roots * vectors[:, _LAST_TWO]).T
            axes = mixes @ rows - mixes.sum(axis=1)[:, None] * mean
        else:
            centred = roots * (rows - mean)
            variances, vectors = _decomposed(centred.T @ centred)
            axes = vectors[:, _LAST_TWO].T
        leading = np.eye(2, points.dimension)  # these stand in where the rows do not spread
        for at, axis in enumerate(axes):
            if variances[-1 - at] > 1e-14 * variances[-1] > 0:
                axis = axis / axis[np.abs(axis).argmax()]
                leading[at] = axis / np.linalg.norm(axis)
        return cls(origin + mean / points.scale, variances[::-1][: points.dimension].clip(0), leading)


def _decomposed(products: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of a table of products."""
    if not np.isfinite(products.trace()):
        refuse_change()
    return np.linalg.eigh(products)
