"""How a DataFrame's columns become checked numpy blocks."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import array, coalesce, lit, struct, unwrap_udt
from pyspark.sql.types import ArrayType, FloatType, NumericType
from scipy.sparse import csr_array, issparse

from kmeans_engine.metrics.cosine import unit_factors
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.rows.arrays import NO_WEIGHTS, check_shape
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import read_rows
from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

_CHUNK_BYTES = 2**23
_DENSE = -1  # in place of a sparse vector's size
_VECTOR = pa.struct([("size", pa.int32()), ("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))])


class Tally(NamedTuple):
    """What the driver needs to know of some rows.

    Attributes:
        itemsize: The bytes in each value.
        stored: How many values the rows hold. A sparse vector holds only those that it lists.
        weight: The total weight.
        peak: The largest magnitude, once the rows are prepared for the metric.
        checksum: Of the values and weights. It is the same in any order of the rows.
        most_entries: The most values that one row holds.
    """

    rows: int = 0
    columns: int = 0
    itemsize: int = 8
    stored: int = 0
    weight: float = 0.0
    peak: float = 0.0
    checksum: int = 0
    most_entries: int = 0

    def plus(self, more: "Tally") -> "Tally":
        return more._replace(
            rows=self.rows + more.rows,
            stored=self.stored + more.stored,
            weight=self.weight + more.weight,
            peak=max(self.peak, more.peak),
            checksum=(self.checksum + more.checksum) % 2**64,
            most_entries=max(self.most_entries, more.most_entries),
        )

    @property
    def sparse(self) -> bool:
        """Dense rows are quicker, so only wide rows that are mostly zeros stay sparse."""
        return self.columns > MOST_DENSE_COLUMNS or (self.columns > 64 and 8 * self.stored < self.rows * self.columns)

    @property
    def bytes(self) -> int:
        return self.stored * self.itemsize


class Chunk(NamedTuple):
    """Consecutive rows of a partition."""

    rows: Any  # an array, or a SciPy CSR array
    weights: Array  # empty where every row weighs 1
    factors: Array  # what brings each row to unit length: empty unless the metric is cosine
    tally: Tally


def features_of(dataset: DataFrame, name: str) -> Column:
    """A column of vectors or of arrays, in the form that `read_chunks` takes."""
    kind = _type_of(dataset, "featuresCol", name)
    if isinstance(kind, VectorUDT):
        # A dense vector's size and indices are null, and Spark writes null arrays to Arrow ten times as slowly.
        vector = unwrap_udt(dataset[name])
        size = coalesce(vector["size"], lit(_DENSE))
        indices = coalesce(vector["indices"], array().cast("array<int>"))
        return struct(size.alias("size"), indices.alias("indices"), vector["values"].alias("values"))
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType):
        return dataset[name] if isinstance(kind.elementType, FloatType) else dataset[name].cast("array<double>")
    raise TypeError(
        f"featuresCol={name!r} is a column of {kind.simpleString()}; pass one of pyspark.ml vectors, "
        "such as VectorAssembler makes, or of arrays of numbers."
    )


def weights_of(dataset: DataFrame, name: str) -> Column:
    if not isinstance(kind := _type_of(dataset, "weightCol", name), NumericType):
        raise TypeError(f"weightCol={name!r} is a column of {kind.simpleString()}; pass one of numbers.")
    return dataset[name].cast("double")


def check_free(dataset: DataFrame, name: str) -> None:
    """Spark takes names that differ only in case for one, unless it is told otherwise."""
    for column in dataset.columns:
        if column == name or (column.lower() == name.lower() and not _minds_case(dataset)):
            raise ValueError(f"predictionCol={name!r} is the column {column!r}; drop it, or choose another name.")


def as_dense(rows: Any) -> Array:
    return rows.toarray() if issparse(rows) else rows


def this_partition() -> int:
    task = TaskContext.get()
    assert task is not None
    return task.partitionId()


def batch_of(features: Any) -> pa.RecordBatch:
    """What a pandas UDF gets for `features_of`: a frame for vectors, or a series for arrays."""
    if features.ndim == 1:
        return pa.record_batch([pa.array(features, pa.list_(pa.float64()))], names=["features"])
    fields = [pa.array(features[field.name], field.type) for field in _VECTOR]
    return pa.record_batch([pa.StructArray.from_arrays(fields, fields=list(_VECTOR))], names=["features"])


def read_chunks(batches: Iterable[pa.RecordBatch], metric: Metric, width: int | None = None) -> Iterator[Chunk]:
    """Check and convert a partition's batches: of features, and perhaps of weights."""
    start = 0
    for batch in batches:
        step = 1 + len(batch) * _CHUNK_BYTES // (1 + batch.nbytes)
        for first in range(0, len(batch), step):
            try:
                chunk = _read_chunk(batch.slice(first, step), start, metric, width)
            except ValueError as error:
                raise ValueError(f"In partition {this_partition()} of the DataFrame, {error}") from None
            start += chunk.tally.rows
            width = chunk.tally.columns
            yield chunk


def _minds_case(dataset: DataFrame) -> bool:
    return str(dataset.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"


def _type_of(dataset: DataFrame, setting: str, name: str) -> Any:
    try:
        return dataset.select(dataset[name]).schema[0].dataType
    except AnalysisException:
        raise ValueError(f"{setting}={name!r} does not name one column; choose from {dataset.columns}.") from None


def _read_chunk(batch: pa.RecordBatch, start: int, metric: Metric, width: int | None) -> Chunk:
    table = _read_table(batch[0], start, width)
    weights = _read_weights(batch[1], start) if batch.num_columns > 1 else NO_WEIGHTS
    values = table.data if issparse(table) else table
    checksum = sum(int(part.view(f"u{part.itemsize}").sum(dtype=np.uint64)) for part in (values, weights))
    tally = Tally(
        rows=len(batch),
        columns=table.shape[1],
        itemsize=values.itemsize,
        stored=values.size,
        weight=float(weights.sum() if len(weights) else len(batch)),
        checksum=checksum,
        most_entries=int(np.diff(table.indptr).max()) if issparse(table) else table.shape[1],
    )
    if not tally.sparse:
        table = as_dense(table)
    rows, _ = read_rows(table)
    peak = rows.peak(start, None)  # refuses NaN and infinity, so every metric needs it
    if metric.embedding is not None:
        try:
            metric.prepared(RowBlocks(rows, WorkerPool(), metric.scale(tally.columns)))
        except ValueError as error:
            raise ValueError(f"counting from row {start}, {error}" if start else error) from None
    if metric.spherical:
        return Chunk(table, weights, unit_factors(rows, start, None), tally._replace(peak=1.0))
    return Chunk(table, weights, np.empty(0), tally._replace(peak=peak))


def _read_table(features: pa.Array, start: int, width: int | None) -> Any:
    vectors = pa.types.is_struct(features.type)
    lists = features.field("values") if vectors else features
    if lists.null_count:
        row = start + lists.is_null().index(True).as_py()
        raise ValueError(f"points has a null in row {row}; drop such rows with dropna(), or fill them in.")
    values = _numbers(lists.flatten())
    lengths = _numbers(lists.value_lengths())
    sizes = _numbers(features.field("size")) if vectors else np.array(_DENSE)
    sparse = sizes != _DENSE
    widths = np.where(sparse, sizes, lengths)
    shape = len(widths), width or int(widths[0])
    check_shape("points", shape)
    if len(odd := np.flatnonzero(widths != shape[1])):
        raise ValueError(
            f"points has {widths[odd[0]]} values in row {start + odd[0]}, but {shape[1]} are expected; "
            "give all rows the same length."
        )
    if not sparse.any():
        return values.reshape(shape)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    columns = np.arange(len(values)) - np.repeat(starts[:-1], lengths)
    columns[np.repeat(sparse, lengths)] = _numbers(features.field("indices").flatten())
    table = csr_array((values, columns, starts), shape)
    table.check_format()
    return table


def _read_weights(column: pa.Array, start: int) -> Array:
    weights = _numbers(column)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        found = column[bad[0]].as_py()
        raise ValueError(
            f"weightCol has {'a null' if found is None else found} in row {start + bad[0]}; "
            "pass finite weights of zero or more."
        )
    return weights


def _numbers(column: pa.Array) -> Array:
    """A view where there are no nulls. A null becomes NaN."""
    return np.asarray(column.to_numpy(zero_copy_only=False))
