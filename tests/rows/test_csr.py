"""Reading SciPy's matrices."""

import numpy as np
import pytest
from scipy import sparse

from kmeans_engine.rows.csr import read_csr


@pytest.mark.parametrize("longest", [3, 17, 40, 600])
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(("value", "index"), [(np.float64, np.int32), (np.float32, np.int64), (np.int8, np.int32)])
def test_rows_in_any_order_come_out_as_scipy_sorts_them(longest, repeats, value, index):
    rng = np.random.default_rng(longest)
    lengths = [longest, *rng.integers(longest, size=30)]
    columns = np.concatenate([rng.choice(2 * longest, length, replace=repeats) for length in lengths])
    matrix = sparse.csr_array((rng.integers(1, 128, len(columns)).astype(value), columns, np.cumsum([0, *lengths])))
    matrix.indices = matrix.indices.astype(index)
    expected = sparse.csr_array((matrix.data.astype(float), columns.copy(), matrix.indptr.copy()))
    expected.sum_duplicates()

    rows = read_csr(matrix)

    np.testing.assert_array_equal(rows.starts, expected.indptr)
    np.testing.assert_array_equal(rows.columns, expected.indices)
    np.testing.assert_array_equal(rows.values, expected.data, strict=True)
    np.testing.assert_array_equal(rows.squares, expected.power(2).sum(axis=1))
    np.testing.assert_array_equal(matrix.indices, columns)


@pytest.mark.parametrize(
    ("member", "values"),
    [
        ("indices", [0, 3, 2]),
        ("indices", [0, -1, 2]),
        ("indices", [0, 2**32 + 1, 2]),
        ("indices", [0, 1]),
        ("indptr", [0, 2, 1, 3]),
        ("indptr", [0, 9, 2, 3]),
        ("indptr", [0, 1, 2, 4]),
        ("indptr", [0, 1, 2, -1]),
        ("indptr", [1, 1, 2, 3]),
        ("indptr", [0, 1, 2]),
    ],
)
def test_faulty_indices_are_refused(member, values):
    matrix = sparse.csr_array(np.eye(3))
    setattr(matrix, member, np.array(values, np.int64))
    with pytest.raises(ValueError, match="ind"):
        read_csr(matrix)
