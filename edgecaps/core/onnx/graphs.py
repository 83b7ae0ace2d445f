"""A small helper for writing ONNX graphs node by node."""

import copy
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8
"""Both suit every JetPack. The onnx package would default to versions that TensorRT 10 does not document."""

Input = str | NDArray[Any] | np.generic
"""The name of a tensor, or a constant."""


def shape(*sizes: int) -> NDArray[np.int64]:
    return np.array(sizes, np.int64)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def further_output(node_name: str, at: int) -> str:
    return f"{node_name}:{at}"


class GraphWriter:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}

    @classmethod
    def rewriting(cls, model: onnx.ModelProto) -> "GraphWriter":
        """A writer that starts with the model's constants and none of its nodes."""
        writer = cls()
        writer.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        return writer

    def add(self, op: str, name: str, *inputs: Input, outputs: int = 1, **attributes: Any) -> str:
        """Append a node whose first output has its name. Arrays among the inputs become constants."""
        names = []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants[f"{name}.{position}"] = np.asarray(value)
            names.append(value if isinstance(value, str) else f"{name}.{position}")
        further = [further_output(name, at) for at in range(1, outputs)]
        self.nodes.append(helper.make_node(op, names, [name, *further], name, **attributes))
        return name

    def inline(self, model: onnx.ModelProto, prefix: str, source: str, copy_name: str = "") -> str:
        """Append a whole graph under prefixed names, reading `source` as its input. Return its output.

        Copies of one graph under different `copy_name`s share their constants.
        """
        part = GraphWriter.rewriting(model)
        self.constants |= {prefix + name: value for name, value in part.constants.items()}
        names = {"": "", model.graph.input[0].name: source} | {name: prefix + name for name in part.constants}
        for node in model.graph.node:
            inputs = (names.get(name, prefix + copy_name + name) for name in node.input)
            self.add_like(node, node.op_type, prefix + copy_name + node.name, *inputs)
        return prefix + copy_name + str(model.graph.output[0].name)

    def add_like(self, node: onnx.NodeProto, op: str, name: str, *inputs: Input) -> str:
        """Append a node with the attributes of another."""
        return self.add(op, name, *inputs, outputs=len(node.output), **attributes_of(node))

    def finish(self, graph_input: onnx.ValueInfoProto, *graph_outputs: onnx.ValueInfoProto) -> onnx.ModelProto:
        """Nodes and constants that no output depends on are left out."""
        used = {output.name for output in graph_outputs}
        for node in reversed(self.nodes):
            used.update((node.name, *node.input) if used.intersection(node.output) else ())
        nodes = [node for node in self.nodes if node.name in used]
        constants = [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in used]
        graph = helper.make_graph(nodes, "edgecaps", [graph_input], list(graph_outputs), constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION, producer_name="edgecaps"
        )


def with_plain_sums(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the graph with each product by a row of ones as a ReduceSum, which is the form for TensorRT.

    ONNX Runtime is much quicker with the product. TensorRT 10.1 got two such products in a row wrong (its issue 3969).
    """
    model = copy.deepcopy(model)
    rows = {tensor.name: tensor for tensor in model.graph.initializer if len(tensor.dims) == 2 and tensor.dims[0] == 1}
    for node in model.graph.node:
        ones = rows.get(node.input[0]) if node.op_type == "MatMul" else None
        if ones is not None and (numpy_helper.to_array(ones) == 1).all():
            ones.CopyFrom(numpy_helper.from_array(shape(-2), ones.name))
            node.op_type = "ReduceSum"
            node.input.reverse()
    return model


def with_any_size(detector: onnx.ModelProto) -> onnx.ModelProto:
    """Return a detector's graph with its height and width left open. Those of 0.2.0 and 0.3.0 have them fixed."""
    model = copy.deepcopy(detector)
    sides = ((model.graph.input[0], ("height", "width")), (model.graph.output[0], ("rows", "columns")))
    for value, names in sides:
        for size, name in zip(value.type.tensor_type.shape.dim[1:3], names, strict=True):
            size.dim_param = name
    for tensor in model.graph.initializer:
        if tensor.name.endswith("/groups.1"):  # the shape that groups the pixels, which had the width in it
            tensor.CopyFrom(numpy_helper.from_array(shape(0, 0, -1, numpy_helper.to_array(tensor)[-1]), tensor.name))
    return model
