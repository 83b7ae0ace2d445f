"""A user's ONNX graph for one input, with every shape known and everything that does not depend on it worked out."""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.reference
import onnx.version_converter
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from edgecaps.core.errors import ModelError
from edgecaps.core.onnx.graphs import OPSET
from edgecaps.core.onnx.sessions import cpu_session, simplify_graph

Shape = tuple[int, ...]

_STANDARD = ("", "ai.onnx")
_CONTROL_FLOW = ("If", "Loop", "Scan")
_SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")


class StaticGraph:
    """`nodes` are those between the input and the first output, in order. All else is in `constants`."""

    def __init__(self, model: onnx.ModelProto, input_shape: Shape) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # ONNX Runtime inlines functions, takes branches that depend on shapes, and folds BatchNorm.
            simplify_graph(with_input_shape(model, input_shape).SerializeToString(), Path(scratch, "plain.onnx"))
            model = _in_our_opset_or_later(onnx.load(Path(scratch, "plain.onnx")))
        self.input = graph_input(model).name
        self.output = model.graph.output[0].name
        self.opset = _opset(model)
        nodes = []
        varying = {self.input}
        for node in model.graph.node:
            _refuse_if_not_static(node, depends_on_image=bool(varying.intersection(node.input)))
            if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
                nodes.append(node)
                varying.update(filter(None, node.output))
        if self.output not in varying:
            raise ModelError("The network's first output does not depend on its input. Put the scores first.")
        values = _all_values(model, input_shape)
        self.shapes: dict[str, Shape] = {name: values[name].shape for name in varying}
        self.floats = {name for name in varying if values[name].dtype == np.float32}
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.constants |= {name: value for name, value in values.items() if name not in varying}
        self.use_nodes(nodes)

    def use_nodes(self, nodes: Sequence[onnx.NodeProto]) -> None:
        """Make those the graph, without any that its output does not need."""
        self.nodes = _needed(nodes, self.output)[0]
        self.makers = {name: node for node in self.nodes for name in node.output}

    def readers(self) -> dict[str, list[onnx.NodeProto]]:
        readers: dict[str, list[onnx.NodeProto]] = {}
        for node in self.nodes:
            for name in node.input:
                readers.setdefault(name, []).append(node)
        return readers

    def run_node(self, node: onnx.NodeProto, first_input: NDArray[Any]) -> NDArray[Any]:
        """Return the output of a node whose other inputs are constants."""
        feed = {name: self.constants.get(name, first_input) for name in node.input}
        results: Any = onnx.reference.ReferenceEvaluator(node).run(None, feed)
        return np.asarray(results[0])


def _all_values(model: onnx.ModelProto, input_shape: Shape) -> dict[str, NDArray[Any]]:
    probe = copy.deepcopy(model)
    names = [name for node in probe.graph.node for name in node.output if name]
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    example = {graph_input(model).name: np.random.default_rng(0).standard_normal(input_shape, np.float32)}
    results = cpu_session(probe.SerializeToString(), threads=1).run(names, example)
    for name, result in zip(names, results, strict=True):
        if not isinstance(result, np.ndarray):
            raise ModelError(
                f"The network keeps a list of tensors ({name}), and an engine has only tensors. Use indexing in place "
                "of split, chunk or unbind there."
            )
    return example | dict(zip(names, results, strict=True))


def _opset(model: onnx.ModelProto) -> int:
    return int(next(entry.version for entry in model.opset_import if entry.domain in _STANDARD))


def _in_our_opset_or_later(model: onnx.ModelProto) -> onnx.ModelProto:
    if _opset(model) >= OPSET:
        return model
    try:
        return onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise ModelError(
            f"The network is in ONNX's opset {_opset(model)}, and cannot be brought to {OPSET} ({error}). Export it "
            f"again with opset_version={OPSET}."
        ) from error


def graph_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(value.name for value in inputs)
        raise ModelError(f"The network's first output needs {len(inputs)} inputs ({names}). Give it the image alone.")
    return inputs[0]


def first_output_alone(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model without what only its other outputs need, such as a decoder and the labels that it takes."""
    nodes, needed = _needed(model.graph.node, model.graph.output[0].name)
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in weights} if model.ir_version > 3 else set()
    inputs = [value for value in model.graph.input if value.name in needed]
    graph = helper.make_graph(nodes, "network", inputs, model.graph.output[:1], weights)
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )


def _needed(nodes: Sequence[onnx.NodeProto], output: str) -> tuple[list[onnx.NodeProto], set[str]]:
    """Return the nodes and the tensors that an output needs."""
    needed = {output}
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(filter(None, _names_read(node)))
    return kept[::-1], needed


def _names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (value.name for value in attribute.g.output)
        for inner in attribute.g.node:
            yield from _names_read(inner)


def with_input_shape(model: onnx.ModelProto, input_shape: Sequence[int | None]) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    value = graph_input(model)
    value.CopyFrom(helper.make_tensor_value_info(value.name, TensorProto.FLOAT, input_shape))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def _refuse_if_not_static(node: onnx.NodeProto, depends_on_image: bool) -> None:
    if depends_on_image and node.domain not in _STANDARD:
        raise ModelError(
            f"The network has the operator {node.op_type} ({node.name}) of {node.domain}, which is no part of standard "
            "ONNX. Import the file that the exporter wrote, before any tool optimised it."
        )
    if depends_on_image and node.op_type in _SIZED_BY_DATA:
        raise ModelError(
            f"The network has the operator {node.op_type} ({node.name}), so a tensor's size depends on its data, and "
            "an engine must be static. Multiply by a mask in place of indexing with it."
        )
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
