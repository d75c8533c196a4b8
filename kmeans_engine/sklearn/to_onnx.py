"""The estimators in skl2onnx, which gives a clusterer two outputs: `label`, and `scores` for what `transform` gives."""

from typing import Any

from onnx.helper import get_attribute_value

from kmeans_engine.export.graph import OPSET
from kmeans_engine.export.model import labelling

_RENAMERS = ("SklearnIdentity", "SklearnCast")  # what `final_types` puts after the last step


def shape_outputs(operator: Any) -> None:
    """Also makes sure that a later step gets the scores alone, as it does in scikit-learn."""
    if len(operator.inputs) != 1:
        raise ValueError(
            f"{type(operator.raw_operator).__name__} takes one table, but got {len(operator.inputs)} inputs; "
            "declare one tensor of all the columns, or put a ColumnTransformer before it."
        )
    rows = operator.inputs[0].get_first_dimension()
    label, scores = operator.outputs
    label.type.shape = [rows]
    scores.type.shape = [rows, len(operator.raw_operator.model_.centroids)]
    for step in label.operators_inputs_:
        if step.type not in _RENAMERS and any(each is label for each in step.inputs):  # it may be listed twice
            step.inputs = [scores if each is label else each for each in step.inputs if each is not scores]


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of `model.to_onnx` to skl2onnx's graph."""
    if container.target_opset < OPSET:
        raise ValueError(f"target_opset={container.target_opset} is too old for k-means; pass {OPSET} or later.")
    points, label, scores = (each.full_name for each in (*operator.inputs, *operator.outputs))
    element = operator.outputs[1].type.to_onnx_type().tensor_type.elem_type
    prefix = scope.get_unique_operator_name("kmeans")
    graph = labelling(operator.raw_operator.model_, prefix, points, label, scores, element)
    for constant in graph.constants:
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), constant)
    for node in graph.nodes:
        attributes = {each.name: get_attribute_value(each) for each in node.attribute}
        container.add_node(node.op_type, list(node.input), list(node.output), name=node.name, **attributes)
