"""A user's ONNX graph for one input, with every shape known and everything that does not depend on it worked out."""

import copy
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import ModelError
from edgecaps.core.onnx.sessions import cpu_session, simplify_graph

Shape = tuple[int, ...]

_CONTROL_FLOW = ("If", "Loop", "Scan")


class StaticGraph:
    """`nodes` are those between the input and the first output, in order. All else is in `constants`."""

    def __init__(self, model: onnx.ModelProto, input_shape: Shape) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # ONNX Runtime inlines functions, takes branches that depend on shapes, and folds BatchNorm.
            simplify_graph(_with_input_shape(model, input_shape).SerializeToString(), Path(scratch, "plain.onnx"))
            self._model = onnx.load(Path(scratch, "plain.onnx"))
        graph = self._model.graph
        self.input = graph_input(self._model).name
        self.output = graph.output[0].name
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.opset = next(entry.version for entry in self._model.opset_import if entry.domain in ("", "ai.onnx"))
        self.nodes: list[onnx.NodeProto] = []
        varying = {self.input}
        for node in graph.node:
            _refuse_if_not_static(node)
            if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
                self.nodes.append(node)
                varying.update(node.output)
        if self.output not in varying:
            raise ModelError("The network's first output does not depend on its input. Put the scores first.")
        values = self._all_values(input_shape)
        self.shapes: dict[str, Shape] = {name: values[name].shape for name in varying if name}
        self.constants |= {name: value for name, value in values.items() if name not in varying}
        self.nodes = self.nodes_for([self.output])

    def size(self, name: str) -> int:
        return int(np.prod(self.shapes[name]))

    def nodes_for(self, targets: Iterable[str], given: Collection[str] = ()) -> list[onnx.NodeProto]:
        """Return the nodes that those tensors need, in order, if the `given` ones are known."""
        needed = set(targets) - set(given)
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(name for name in node.input if name not in given)
        return nodes[::-1]

    def cuts(self) -> list[str]:
        """Return the tensors through which all that follows depends on the input, in order."""
        last_read = {name: at for at, node in enumerate(self.nodes) for name in node.input if name in self.shapes}
        last_read[self.output] = len(self.nodes)
        alive = {self.input}
        cuts: list[str] = []
        for at, node in enumerate(self.nodes):
            alive = {name for name in (*alive, *node.output) if last_read.get(name, -1) > at}
            if len(alive) == 1:
                cuts += alive
        return cuts

    def between(self, starts: Sequence[str], end: str) -> Callable[..., Floats]:
        """Return the part of the network from those tensors to that one, as a function."""
        nodes = self.nodes_for([end], given=starts)
        if not nodes:
            return lambda value: np.asarray(value)
        read = {name for node in nodes for name in node.input}
        graph = helper.make_graph(
            nodes,
            "part",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, self.shapes[name]) for name in starts],
            [helper.make_empty_tensor_value_info(end)],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in read],
        )
        model = helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version)
        session = cpu_session(model.SerializeToString(), threads=1)

        def run(*values: Floats) -> Floats:
            feed = {name: np.ascontiguousarray(value, np.float32) for name, value in zip(starts, values, strict=True)}
            return np.asarray(session.run(None, feed)[0])

        return run

    def _all_values(self, input_shape: Shape) -> dict[str, NDArray[Any]]:
        probe = copy.deepcopy(self._model)
        names = [name for node in probe.graph.node for name in node.output if name]
        del probe.graph.output[:]
        probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        example = np.random.default_rng(0).standard_normal(input_shape, np.float32)
        results = cpu_session(probe.SerializeToString(), threads=1).run(names, {self.input: example})
        return {self.input: example, **dict(zip(names, results, strict=True))}


def graph_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(value.name for value in inputs)
        raise ModelError(f"The network's first output needs {len(inputs)} inputs ({names}). Give it the image alone.")
    return inputs[0]


def first_output_alone(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model without what only its other outputs need, such as a decoder and the labels that it takes."""
    needed = {model.graph.output[0].name}
    nodes = []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_names_read(node))
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in weights} if model.ir_version > 3 else set()
    inputs = [value for value in model.graph.input if value.name in needed]
    graph = helper.make_graph(nodes[::-1], "network", inputs, model.graph.output[:1], weights)
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )


def _names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (value.name for value in attribute.g.output)
        for inner in attribute.g.node:
            yield from _names_read(inner)


def _with_input_shape(model: onnx.ModelProto, input_shape: Shape) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    value = graph_input(model)
    value.CopyFrom(helper.make_tensor_value_info(value.name, TensorProto.FLOAT, input_shape))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def _refuse_if_not_static(node: onnx.NodeProto) -> None:
    if node.op_type in _CONTROL_FLOW:
        raise ModelError(
            f"The network has the operator {node.op_type} ({node.name}), so what it does may depend on its data, and "
            "an engine must be static. Use a fixed number of rounds in a plain Python loop, and export it again."
        )
    if node.op_type.startswith("Random") or node.op_type in ("Bernoulli", "Multinomial"):
        raise ModelError(
            f"The network has the operator {node.op_type} ({node.name}), so its answers vary by chance. Start the "
            "routing from zeros, call eval(), and export it again."
        )
