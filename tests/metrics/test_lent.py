"""A model reads a long CSR matrix where it lies, and answers as it does for a checked copy."""

import numpy as np
import pytest
from oracle import squares
from scipy import sparse

from kmeans_engine import KMeansModel
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.lent import LentRows
from kmeans_engine.workers.pool import WorkerPool

N, D = 1200, 60


def unsorted(rng, values, *, repeats=False):
    lengths = rng.integers(20, size=N)
    columns = np.concatenate([rng.choice(D, length, replace=repeats) for length in lengths]).astype(np.int32)
    return sparse.csr_array((values(len(columns)), columns, np.cumsum([0, *lengths], dtype=np.int32)), (N, D))


VALUES = {
    "normal": lambda rng, count: rng.normal(size=count),
    "ties": lambda rng, count: rng.integers(1, 3, size=count) + 2.0**-51 * rng.integers(3, size=count),
    "mixed sizes": lambda rng, count: rng.normal(size=count) * 10.0 ** rng.integers(-9, 9, size=count),
    "float32": lambda rng, count: rng.random(count, np.float32),
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("k", [1, 2, 5, 40])
@pytest.mark.parametrize("repeats", [False, True])
def test_labels_and_distances_are_those_of_plain_numpy(kind, k, repeats):
    rng = np.random.default_rng(k)
    rows = unsorted(rng, lambda count: VALUES[kind](rng, count), repeats=repeats)
    columns = rows.indices.copy()
    mended = sparse.csr_array((rows.data.astype(float), columns.copy(), rows.indptr.copy()), rows.shape)
    mended.sum_duplicates()
    model = KMeansModel(mended[:k].toarray())
    table = squares(mended.toarray(), model.centroids)

    np.testing.assert_array_equal(model.predict(rows, workers=2), table.argmin(axis=1))
    np.testing.assert_allclose(model.distances(rows, workers=2), np.sqrt(table), rtol=1e-10)
    np.testing.assert_array_equal(model.distances(rows), model.distances(mended.tocoo()))
    np.testing.assert_array_equal(rows.indices, columns)
    if not repeats:
        lent = LentRows.of(rows, EUCLIDEAN.measurer(np.array(model.centroids), model.scale))
        assert lent.label(np.empty(N, np.int32), WorkerPool())


@pytest.mark.parametrize("method", ["predict", "distances"])
@pytest.mark.parametrize(
    ("member", "value", "message"),
    [
        ("data", np.nan, "NaN"),
        ("data", np.inf, "infinity"),
        ("data", 1e200, "range of float64"),
        ("indices", D, "ind"),
        ("indices", -1, "ind"),
        ("indptr", -5, "ind"),
        ("indptr", 2**31 - 1, "ind"),
    ],
)
def test_a_faulty_matrix_is_refused(method, member, value, message):
    rng = np.random.default_rng(0)
    rows = unsorted(rng, rng.random)
    getattr(rows, member)[700] = value
    with pytest.raises(ValueError, match=message):
        getattr(KMeansModel(rng.random((5, D))), method)(rows)
