"""A frame's column of vectors is a table of points."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kmeans_engine import KMeansClustering

VECTORS = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
COLUMNS = {
    "pandas arrays": lambda rows: pd.Series(rows),
    "pandas lists": lambda rows: pd.Series([row if row is None else row.tolist() for row in rows]),
    "pandas by name": lambda rows: pd.Series(rows, [f"text {place}" for place in range(len(rows))]),
    "pandas on Arrow": lambda rows: pa.array(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "numpy objects": lambda rows: pd.Series(rows).to_numpy(),
    "polars lists": lambda rows: pl.from_arrow(pa.array(rows)),
    "Arrow": pa.array,
    "Arrow in chunks": lambda rows: pa.chunked_array([pa.array(rows[:7]), pa.array(rows[7:])]),
}
FIXED = {
    "polars arrays": lambda rows: pl.Series(np.array(rows)),
    "Arrow of fixed size": lambda rows: pa.array(rows, pa.list_(pa.float32(), 6)),
    "Arrow tensors": lambda rows: pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(rows)),
}


@pytest.mark.parametrize("kind", COLUMNS | FIXED)
def test_a_column_gives_what_its_table_gives(kind):
    column = (COLUMNS | FIXED)[kind](list(VECTORS))
    expected = KMeansClustering(3).fit(VECTORS)

    np.testing.assert_array_equal(KMeansClustering(3).fit(column).labels, expected.labels)
    np.testing.assert_array_equal(expected.model.with_columns(list("abcdef")).predict(column), expected.labels)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(("odd", "message"), [(None, "in row 9, not a vector"), (VECTORS[0, :5], "5 values in row 9")])
def test_an_odd_vector_is_named_by_its_row(kind, odd, message):
    with pytest.raises(ValueError, match=message):
        KMeansClustering(3).fit(COLUMNS[kind]([*VECTORS[:9], odd, *VECTORS[10:]]))


def test_a_frame_with_vectors_points_to_the_column():
    with pytest.raises(TypeError, match=r"pass points\['embedding'\]"):
        KMeansClustering(3).fit(pa.table({"embedding": list(VECTORS)}))
