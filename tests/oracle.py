"""Plain numpy k-means, which every fast path answers to, and data that tries to break those paths."""

import numpy as np
import pytest


def squares(points, centroids, scale=None):
    """n x k squared distances, added in column order."""
    points, centroids = np.asarray(points, float), np.asarray(centroids, float)
    table = np.zeros((len(points), len(centroids)))
    for j in range(points.shape[1]):
        table += ((points[:, j, None] - centroids[:, j]) * (1.0 if scale is None else scale[j])) ** 2
    return table


def nearest(points, centroids, scale=None):
    return squares(points, centroids, scale).argmin(axis=1)


def mean_and_spread(rows, weights):
    """Taken about one of the rows and in long double, so that the oracle loses no digits of its own."""
    anchor = rows[weights.argmax()].astype(np.longdouble)
    shares = weights.astype(np.longdouble) / weights.sum(dtype=np.longdouble)
    offset = shares @ (rows - anchor)
    return (anchor + offset).astype(float), float(np.sqrt(shares @ ((rows - anchor - offset) ** 2).sum(axis=1)))


def assert_sound(result, points, weights=None):
    """What every fit must satisfy."""
    weights = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    table = squares(points, result.centroids, result.model.scale)
    assert np.isfinite(result.centroids).all()
    assert (result.centroids.dtype, result.labels.dtype) == (np.float64, np.int32)
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    np.testing.assert_array_equal(result.labels, result.model.predict(points))
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels))
    assert np.bincount(result.labels, weights, len(result.centroids)).all()
    assert result.cost == pytest.approx(weights @ table.min(axis=1), rel=1e-9, abs=0)


def bits(result):
    """Everything about a result but its times."""
    history = [(it.number, it.moved, it.moving_rate, it.cost, it.max_shift) for it in result.history]
    return result.centroids.tobytes(), result.labels.tobytes(), result.cost, history


def _clustered(rng, n, d):
    return rng.normal(size=(12, d))[rng.integers(12, size=n)] * 5 + rng.normal(size=(n, d))


KINDS = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "clustered": _clustered,
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "correlated": lambda rng, n, d: rng.normal(size=(n, 1)) + 1e-3 * rng.normal(size=(n, d)),
    "lattice": lambda rng, n, d: rng.integers(3 + 40 // d**2, size=(n, d)).astype(float),
    "near ties": lambda rng, n, d: rng.integers(3, size=(n, d)) + 2.0**-50 * rng.integers(4, size=(n, d)),
    "duplicates": lambda rng, n, d: rng.normal(size=(n // 4, d))[rng.integers(n // 4, size=n)],
    "far away": lambda rng, n, d: _clustered(rng, n, d) + 1e6,
    "islands": lambda rng, n, d: rng.normal(size=(n, d)) + 1e5 * rng.integers(3, size=(n, 1)),
    "fill values": lambda rng, n, d: np.where(rng.random((n, d)) < 0.05 / d, 9.97e36, rng.normal(size=(n, d))),
    "mixed units": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-12, 12, size=d),
    "mixed sizes": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-30, 30, size=(n, 1)),
}
