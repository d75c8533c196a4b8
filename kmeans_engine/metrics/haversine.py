"""The metric of places on the Earth. It is spherical k-means on their unit vectors."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.kernels.sphere import to_unit_vectors
from kmeans_engine.metrics.cosine import Cosine
from kmeans_engine.metrics.metric import BuiltIn
from kmeans_engine.metrics.tables import TableMeasurer
from kmeans_engine.rows.arrays import largest_value, read_only
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.frames import eager_frame, is_dataset, is_frame
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.rows.measured import MeasuredRows, Measurer, RunnersUp
from kmeans_engine.rows.names import latitude_and_longitude
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

EARTH_RADIUS = 6371.0088
"""The mean radius, in km."""

_SCALE = read_only(np.full(3, EARTH_RADIUS))


class _Chord(Cosine):
    """Between unit vectors, the squared chord in km. That is one minus the cosine, in another unit."""

    name = "chord"
    rooted = True
    curvature = 1 / (2 * EARTH_RADIUS**2)

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.stack([(((rows - centroid) * EARTH_RADIUS) ** 2).sum(axis=1) for centroid in centroids], axis=1)

    def scale(self, d: int) -> Array:
        return read_only(np.full(d, EARTH_RADIUS))


_CHORD = _Chord()


class Haversine(BuiltIn):
    """Rows are a latitude and a longitude in degrees. Distances are great-circle km, and costs are squared chords."""

    name = "haversine"
    embedding = _CHORD

    def costs(self, rows: Array, centroids: Array) -> Array:
        return _CHORD.costs(self.embedded(rows), self.embedded(centroids))

    def centre(self, rows: Array, weights: Array) -> Array:
        """The place above the mean of the unit vectors. If that is the Earth's middle, all places cost the same."""
        return self.restored(np.einsum("i,ij->j", weights, self.embedded(rows))[None])[0]

    def check_frame(self, points: Any) -> None:
        if is_frame(points) and points.shape[1] == 2:
            _check_order(tuple(map(str, points.names if is_dataset(points) else eager_frame(points, None).columns)))

    def prepared(self, rows: RowBlocks) -> RowBlocks:
        """The unit vectors take 24 bytes a row."""
        stored = MeasuredRows.of(rows.stored, self)
        _check_width("points", stored.width)
        _check_order(rows.columns)
        check_memory(24 * len(stored), "Turning the places into unit vectors", "pass fewer rows")
        vectors = np.empty((len(stored), 3))

        def embed(block: Block) -> None:
            if not to_unit_vectors(block.rows.reshape(-1), vectors[block.span].reshape(-1)):
                _refuse_range("points", block.rows, block.start, rows.columns)

        list(rows.map(embed, 6.0))
        stored.vectors = Rows(read_only(vectors))
        return rows.but(stored=stored)

    def projected(self, centroids: Array) -> Array:
        self.embedded(centroids)  # which checks them
        return centroids

    def embedded(self, centroids: Array) -> Array:
        degrees = read_only(np.ascontiguousarray(centroids, np.float64))
        _check_width("centroids", degrees.shape[1])
        vectors = np.empty((len(degrees), 3))
        if not to_unit_vectors(degrees.reshape(-1), vectors.reshape(-1)):
            _refuse_range("centroids", degrees, 0, None)
        return vectors

    def embedded_rows(self, rows: RowBlocks) -> RowBlocks:
        assert isinstance(rows.stored, MeasuredRows)
        return rows.but(stored=rows.stored.vectors, scale=_SCALE, extent=EARTH_RADIUS, columns=None)

    def restored(self, vectors: Array) -> Array:
        """The vectors may have any length. A pole gets the longitude 0."""
        x, y, z = (vectors + 0.0).T  # without negative zeros, which would choose a side
        return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1))

    def measurer(self, centroids: Array, scale: Array) -> Measurer:
        return _HaversineMeasurer(self, centroids, scale)

    def shifts(self, old: Array, new: Array, scale: Array) -> Array:
        return _CHORD.shifts(self.embedded(old), self.embedded(new), _SCALE)

    def gaps(self, rows: Array, origin: Array) -> Array:
        """Longitudes differ the short way round."""
        gaps = np.asarray(rows - origin, np.float64)
        gaps[..., 1] -= 360 * np.rint(gaps[..., 1] / 360)
        return gaps

    def to_distances(self, costs: Array) -> Array:
        sines = np.minimum(np.sqrt(costs) / (2 * EARTH_RADIUS), 1.0)
        return np.asarray(np.multiply(np.arcsin(sines), 2 * EARTH_RADIUS, out=costs))

    def to_costs(self, distances: Array) -> Array:
        return np.asarray((2 * EARTH_RADIUS * np.sin(distances / (2 * EARTH_RADIUS))) ** 2)


class _HaversineMeasurer(TableMeasurer):
    """Hands the rows' unit vectors to the compiled passes."""

    def __init__(self, metric: Haversine, centroids: Array, scale: Array) -> None:
        super().__init__(metric, centroids, scale)
        self._embedded = metric.embedded_rows
        self._chords = _CHORD.measurer(metric.embedded(centroids), _SCALE)

    def labels(self, rows: RowBlocks) -> Array:
        return self._chords.labels(self._embedded(rows))

    def nearest(self, rows: RowBlocks) -> tuple[Array, Array]:
        return self._chords.nearest(self._embedded(rows))

    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        return self._chords.costs(self._embedded(rows), labels)

    def ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        return self._chords.ranked(self._embedded(rows), m)

    def runners_up(self, rows: RowBlocks, labels: Array, surcharges: Array) -> RunnersUp:
        return self._chords.runners_up(self._embedded(rows), labels, surcharges)

    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        assert isinstance(block.stored, MeasuredRows)
        assert block.stored.vectors is not None
        return self._chords.block_costs(self._embedded(rows), block._replace(stored=block.stored.vectors))


def _check_width(name: str, d: int) -> None:
    if d != 2:
        raise ValueError(f'{name} has {d} columns, but metric="haversine" takes two; pass latitude and longitude.')


def _check_order(columns: tuple[str, ...] | None) -> None:
    if columns and latitude_and_longitude(columns) == columns[::-1]:
        raise ValueError(
            f'points has the columns {columns}, but metric="haversine" takes the latitude first; swap them.'
        )


def _refuse_range(name: str, degrees: Array, start: int, columns: Sequence[str] | None) -> NoReturn:
    largest_value(name, degrees, start, columns)  # refuses NaN and infinity
    row, column = divmod(int((np.abs(degrees) > (90, 180)).argmax()), 2)
    noun, remedy = (
        ("latitude", "pass degrees from -90 to 90, in the first column"),
        ("longitude", "pass degrees from -180 to 180, as (longitude + 180) % 360 - 180 gives"),
    )[column]
    raise ValueError(f"{name} has the {noun} {degrees[row, column]} in row {start + row}; {remedy}.")
