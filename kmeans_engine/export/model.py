"""A whole model in ONNX: its preparation, its metric and the choice of the nearest centroid."""

import json
import math

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, TensorProto, checker, helper

from kmeans_engine.export.costs import measured
from kmeans_engine.export.graph import OPSET, Graph
from kmeans_engine.model import KMeansModel
from kmeans_engine.preparation.columns import Number
from kmeans_engine.preparation.encoding import Encoding


def to_onnx(model: KMeansModel, dtype: DTypeLike) -> ModelProto:
    """`model.to_onnx(dtype)`."""
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype={dtype} is not a type for the rows; pass float32 or float64.")
    element = helper.np_dtype_to_tensor_dtype(dtype)
    k, d = model.centroids.shape
    graph = labelling(model, "kmeans", "points", "labels", "distances", element)
    inputs = [helper.make_tensor_value_info("points", element, ["rows", d])]
    outputs = [
        helper.make_tensor_value_info("labels", TensorProto.INT64, ["rows"]),
        helper.make_tensor_value_info("distances", element, ["rows", k]),
    ]
    exported = helper.make_model_gen_version(
        graph.finished(inputs, outputs), producer_name="kmeans_engine", opset_imports=[helper.make_opsetid("", OPSET)]
    )
    notes = {"columns": model.columns, "names": model.names}
    helper.set_model_props(exported, {key: json.dumps(texts) for key, texts in notes.items() if texts is not None})
    return exported


def labelling(model: KMeansModel, prefix: str, points: str, labels: str, distances: str, element: int) -> Graph:
    """The graph between tensors of these names. `element` is the ONNX type of the distances.

    ONNX cannot raise an error, so a row that `predict` would refuse gets the label -1.
    """
    k, d = model.centroids.shape
    if (size := 8 * (k + 6) * (d + 1)) > checker.MAXIMUM_PROTOBUF:
        raise ValueError(
            f"The graph would take {size:,} bytes, and an ONNX model holds {checker.MAXIMUM_PROTOBUF:,} at most; "
            "serve the model with KMeansModel.load, or fit fewer centroids."
        )
    graph = Graph(prefix)
    rows = graph.add("Cast", points, to=TensorProto.DOUBLE)
    if model.encoding is not None:
        rows = _encoded(graph, rows, model.encoding)
    tables = measured(graph, rows, model)
    nearest = graph.add("ArgMin", tables.costs, axis=1)
    finite = graph.add("Less", graph.row_sums(tables.costs, k), math.inf)
    graph.add("Reshape", graph.add("Where", finite, nearest, np.int64(-1)), np.array([-1], np.int64), output=labels)
    graph.add("Cast", tables.distances, to=element, output=distances)
    return graph


def _encoded(graph: Graph, rows: str, encoding: Encoding) -> str:
    """Take logarithms and fill gaps, which are NaN."""
    numbers = [column for column in encoding.columns if isinstance(column, Number)]
    if len(numbers) < len(encoding.columns):
        raise ValueError(
            "The model's Preparation has categories, whose spellings ONNX cannot match as `predict` does; export "
            "model.but(encoding=None, columns=None), and give that the coordinates from model.encoding.encode(table)."
        )
    if any(logged := [column.logged for column in numbers]):
        sizes = graph.add("Log", graph.add("Add", graph.add("Abs", rows), 1.0))
        mirrored = graph.add("Where", graph.add("Less", rows, 0.0), graph.add("Neg", sizes), sizes)
        rows = graph.add("Where", logged, mirrored, rows)
    if any(column.fill is not None for column in numbers):
        fills = [math.nan if column.fill is None else column.fill for column in numbers]
        rows = graph.add("Where", graph.add("Equal", rows, rows), rows, fills)
    return rows
