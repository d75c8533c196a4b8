"""Values as bytes between the driver and the tasks: without their zeros, and in pieces that any message can hold."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql.types import BinaryType, IntegerType, StructType

from kmeans_engine.runtime.types import Array

PIECE_BYTES = 2**21
PIECES = StructType().add("partition", IntegerType()).add("place", IntegerType()).add("piece", BinaryType())
"""The schema of bytes in pieces: whose they are, and in which order. As text, Spark would parse it for each job."""

Batches = Iterator[pa.RecordBatch]

_SMALL_BYTES = 2**16


def dumps(value: object) -> bytes:
    """What `pickle.loads` reads. Functions may be closures."""
    _Pickler(file := io.BytesIO(), protocol=5).dump(value)
    return file.getvalue()


def cut(data: bytes, size: int = PIECE_BYTES) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))


def in_pieces(partition: int, data: bytes) -> Batches:
    return (row(partition, place, piece=piece) for place, piece in enumerate(cut(data)))


def row(partition: int, place: int, **contents: bytes | None) -> pa.RecordBatch:
    numbers = [pa.array([number], pa.int32()) for number in (partition, place)]
    binaries = [pa.array([content], pa.binary()) for content in contents.values()]
    return pa.record_batch(numbers + binaries, names=["partition", "place", *contents])


def rows_of(batches: Batches) -> Iterator[dict[str, Any]]:
    return (batch.slice(at, 1).to_pylist()[0] for batch in batches for at in range(len(batch)))


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        """Centroids of sparse rows are mostly zeros."""
        if type(value) is np.ndarray and value.dtype == np.float64 and value.nbytes > _SMALL_BYTES:
            held = value.view(np.uint64) != 0
            if 4 * np.count_nonzero(held) < value.size:
                places = np.flatnonzero(held)
                return _with_zeros, (value.shape, places, value.take(places))
        return super().reducer_override(value)


def _with_zeros(shape: tuple[int, ...], places: Array, values: Array) -> Array:
    array = np.zeros(shape)
    array.put(places, values)
    return array
