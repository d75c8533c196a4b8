"""What the estimators make of `X` where they leave out scikit-learn's checks."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans, kmeans_plusplus
from kmeans_engine.sklearn.rows import ROW_FORMAT, checked_rows

X = np.random.default_rng(0).integers(9, size=(6, 2)).astype(float)
TYPES = [("f8", "f8"), ("f4", "f4"), ("f4", "i1"), ("f4", "f8"), ("i8", "f8"), ("i4", "i4")]
INPUTS = [
    *(X, X.astype("f4"), X.astype(int), np.asfortranarray(X), X[:, :1].copy(), X[:0], X[0], X.tolist()),
    *(sparse.csr_array(X), sparse.csc_array(X), pd.DataFrame(X), pd.DataFrame(X, columns=["b", "a"])),
    *(pd.DataFrame(X, columns=["a", 1]), pd.DataFrame(X, columns=["a", "a"]), pd.DataFrame({"a": ["x"], "b": [1]})),
    *(
        frame({"a": X[:, 0].astype(first), "b": X[:, 1].astype(second)})
        for frame in (pd.DataFrame, pl.DataFrame, pa.table)
        for first, second in TYPES
    ),
]


def outcome(check, first, second):
    estimator = BaseEstimator()
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            check(estimator, first, reset=True)
            rows = check(estimator, second, reset=False)
            answer = rows.dtype, (rows.toarray() if sparse.issparse(rows) else rows).tolist()
        except Exception as error:
            answer = repr(error)
    return answer, repr(vars(estimator)), [str(each.message) for each in warned]


@pytest.mark.parametrize("given", INPUTS)
def test_rows_errors_and_warnings_are_those_of_validate_data(given):
    def theirs(estimator, rows, reset):
        return validate_data(estimator, rows, reset=reset, **ROW_FORMAT)

    for first in (given, X, pd.DataFrame(X, columns=["a", "b"])):
        assert outcome(checked_rows, first, given) == outcome(theirs, first, given)


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
def test_narrow_rows_are_read_in_place_and_give_float64(kind):
    narrow = np.random.default_rng(0).integers(-100, 100, size=(2000, 20), dtype=np.int8)
    wide = narrow.astype(np.float32)
    ours, reference = (kind(4, random_state=0).fit(rows) for rows in (narrow, wide))
    assert checked_rows(ours, narrow, reset=False) is narrow
    np.testing.assert_array_equal(ours.cluster_centers_, reference.model_.centroids, strict=True)
    np.testing.assert_array_equal(ours.predict(narrow), reference.labels_)
    np.testing.assert_array_equal(ours.transform(narrow), ours.transform(wide), strict=True)
    assert kmeans_plusplus(narrow, 4)[0].dtype == np.float64
