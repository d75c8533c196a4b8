"""An ONNX graph while it is written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 13
"""That of `to_onnx`. Only operators that mean the same in every later opset are used, since skl2onnx picks its own."""

Value = str | ArrayLike
"""The name of a tensor, or a constant."""


class Graph:
    """Nodes and constants, whose names all begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Value, output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = f"{self.prefix}_{operator}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output or name], name, **attributes))
        return output or name

    def row_sums(self, table: str, d: int) -> str:
        """n x 1. ReduceSum would do, but takes its axes in another way from one opset to another."""
        return self.add("MatMul", table, np.ones((d, 1)))

    def finished(self, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self.nodes, self.prefix, inputs, outputs, self.constants)

    def _constant(self, value: ArrayLike) -> str:
        name = f"{self.prefix}_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
