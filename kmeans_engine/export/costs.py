"""Each built-in metric as ONNX nodes, in float64."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from kmeans_engine.export.graph import Graph
from kmeans_engine.metrics.cosine import Cosine
from kmeans_engine.metrics.euclidean import Euclidean
from kmeans_engine.metrics.haversine import EARTH_RADIUS, Haversine
from kmeans_engine.metrics.manhattan import Manhattan
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.runtime.types import Array

_MOST_GAPS = 1000
"""A matrix product is used while no centroid lies farther from their middle than this many times the gap to its
neighbour. Its rounding is then about 1e-10 of that gap squared."""


class Tables(NamedTuple):
    """The names of two n x k tensors. A row that `predict` would refuse has costs that are not finite."""

    costs: str
    distances: str


def measured(graph: Graph, rows: str, model: KMeansModel) -> Tables:
    """Add the nodes that measure float64 rows against every centroid."""
    metric = as_metric(model.metric)
    if type(metric) not in _WRITERS:
        raise ValueError(
            f"metric={metric} is Python code, which ONNX cannot express; "
            "serve the model with KMeansModel.load, or fit with a built-in metric."
        )
    return _WRITERS[type(metric)](graph, rows, model)


def _euclidean(graph: Graph, rows: str, model: KMeansModel) -> Tables:
    costs = _squares(graph, rows, model.centroids, model.scale)
    return Tables(costs, graph.add("Sqrt", costs))


def _cosine(graph: Graph, rows: str, model: KMeansModel) -> Tables:
    lengths = graph.add("Sqrt", graph.row_sums(graph.add("Mul", rows, rows), len(model.scale)))
    costs = _squares(graph, graph.add("Div", rows, lengths), model.centroids, model.scale)
    return Tables(costs, costs)


def _manhattan(graph: Graph, rows: str, model: KMeansModel) -> Tables:
    costs = _by_differences(graph, rows, model.centroids, model.scale, squared=False)
    return Tables(costs, costs)


def _haversine(graph: Graph, rows: str, model: KMeansModel) -> Tables:
    """The costs are squared half chords. onnxruntime has long had Sin in float64, but not Cos or Asin."""
    off_the_globe = graph.add("Greater", graph.add("Abs", rows), [90.0, 180.0])
    degrees = graph.add("Where", off_the_globe, math.nan, rows)
    # A unit vector is (cos lat, cos lat, sin lat) x (cos lon, sin lon, 1), and cos x is sin(x + 90 degrees).
    latitudes = graph.add("Gemm", degrees, np.radians([[1, 1, 1], [0, 0, 0]]), np.radians([90, 90, 0]))
    longitudes = graph.add("Gemm", degrees, np.radians([[0, 0, 0], [1, 1, 0]]), np.radians([90, 0, 90]))
    vectors = graph.add("Mul", graph.add("Sin", latitudes), graph.add("Sin", longitudes))
    costs = _squares(graph, vectors, Haversine().embedded(model.centroids), np.full(3, 0.5))
    sines = graph.add("Sqrt", graph.add("Where", graph.add("Greater", costs, 1.0), 1.0, costs))
    half_angles = graph.add("Asin", graph.add("Cast", sines, to=TensorProto.FLOAT))
    return Tables(costs, graph.add("Mul", graph.add("Cast", half_angles, to=TensorProto.DOUBLE), 2 * EARTH_RADIUS))


_WRITERS: dict[type[Metric], Callable[[Graph, str, KMeansModel], Tables]] = {
    Euclidean: _euclidean,
    Cosine: _cosine,
    Manhattan: _manhattan,
    Haversine: _haversine,
}


def _squares(graph: Graph, rows: str, centroids: Array, scale: Array) -> str:
    """Squared distances, as |x|^2 - 2 x.c + |c|^2 about the centroids' middle unless that would lose their gaps."""
    middle = np.quantile(centroids, 0.5, axis=0, method="lower")
    centred = (centroids - middle) * scale
    lengths = np.linalg.norm(centred, axis=1)
    if len(centroids) == 1 or (lengths >= _MOST_GAPS * _gaps(centred)).any():
        return _by_differences(graph, rows, centroids, scale, squared=True)
    rows = _scaled(graph, graph.add("Sub", rows, middle), scale)
    without_rows = graph.add("Gemm", rows, -2 * centred.T, (centred**2).sum(axis=1))
    squares = graph.add("Add", without_rows, graph.row_sums(graph.add("Mul", rows, rows), len(scale)))
    return graph.add("Abs", squares)  # rounding can take a zero just below


def _gaps(centroids: Array) -> Array:
    """From each centroid to the nearest other."""
    _, distances = KMeansModel(centroids).nearest(centroids, 2)
    return distances[:, 1]


def _by_differences(graph: Graph, rows: str, centroids: Array, scale: Array, *, squared: bool) -> str:
    """A loop over the centroids, since all the differences at once would take n x k x d values.

    Two shorter ways fail in onnxruntime: `scan_output_axes` crashes it on an empty batch, and a Transpose next to a
    MatMul is fused into an operator that is missing or wrong in float64.
    """
    d = len(scale)
    body = Graph(f"{graph.prefix}_loop")
    centroid = f"{body.prefix}_centroid"
    gaps = _scaled(body, body.add("Sub", rows, centroid), scale)
    terms = body.add("Mul", gaps, gaps) if squared else body.add("Abs", gaps)
    costs = body.row_sums(terms, d)
    loop = body.finished(
        [helper.make_tensor_value_info(centroid, TensorProto.DOUBLE, [d])],
        [helper.make_tensor_value_info(costs, TensorProto.DOUBLE, [None, 1])],
    )
    by_centroid = graph.add("Scan", centroids, body=loop, num_scan_inputs=1)
    return graph.add("Flatten", graph.add("Transpose", by_centroid, perm=[1, 0, 2]))


def _scaled(graph: Graph, rows: str, scale: Array) -> str:
    return rows if (scale == 1).all() else graph.add("Mul", rows, scale)
