"""Joins convolutions that read the same maps and are concatenated, as primary capsules often are, into one."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from edgecaps.core.onnx.graphs import attributes_of
from edgecaps.importing.static_graph import Shape, StaticGraph
from edgecaps.importing.translation.translator import RESHAPING


def join_siblings(graph: StaticGraph) -> int:
    """Change the graph, and return how many convolutions were joined."""
    joined = 0
    nodes = []
    for node in graph.nodes:
        branches = [_branch(graph, name) for name in node.input] if node.op_type == "Concat" else []
        forms = [branch and _form(graph, branch) for branch in branches]
        if len(branches) > 1 and forms[0] and all(form == forms[0] for form in forms):
            nodes += _joined(graph, node, branches)
            joined += len(branches)
        else:
            nodes.append(node)
    graph.use_nodes(nodes)
    return joined


def _branch(graph: StaticGraph, name: str) -> list[onnx.NodeProto]:
    """Return the convolution that a tensor is a reshaping of, with its ReLU if it has one, or else nothing."""
    node = graph.makers.get(name)
    while node is not None and node.op_type in RESHAPING:
        node = graph.makers.get(node.input[0])
    branch = []
    if node is not None and node.op_type == "Relu":
        branch.append(node)
        node = graph.makers.get(node.input[0])
    if node is None or node.op_type != "Conv" or attributes_of(node).get("group", 1) != 1:
        return []
    has_fixed_weights = all(weights in graph.constants for weights in node.input[1:])
    return [node, *branch] if has_fixed_weights else []


def _form(graph: StaticGraph, branch: list[onnx.NodeProto]) -> tuple[object, ...]:
    conv = branch[0]
    return len(branch), conv.input[0], graph.constants[conv.input[1]].shape, attributes_of(conv)


def _joined(graph: StaticGraph, concat: onnx.NodeProto, branches: list[list[onnx.NodeProto]]) -> list[onnx.NodeProto]:
    """Return the nodes that take the place of the Concat."""
    convs = [branch[0] for branch in branches]
    result = concat.output[0]
    weights = [graph.constants[conv.input[1]] for conv in convs]
    no_bias = np.zeros(len(weights[0]), np.float32)
    biases = [graph.constants[conv.input[2]] if len(conv.input) > 2 else no_bias for conv in convs]
    graph.constants[f"{result}/weight"] = np.concatenate(weights)
    graph.constants[f"{result}/bias"] = np.concatenate(biases)
    nodes: list[onnx.NodeProto] = []

    def append(op: str, sizes: Shape, *inputs: str, **attributes: Any) -> None:
        name = f"{result}/{len(nodes)}"
        nodes.append(helper.make_node(op, inputs or nodes[-1].output, [name], **attributes))
        graph.shapes[name] = sizes
        graph.floats.add(name)

    images, channels, *sides = graph.shapes[convs[0].output[0]]
    maps = (images, len(convs) * channels, *sides)
    append("Conv", maps, convs[0].input[0], f"{result}/weight", f"{result}/bias", **attributes_of(convs[0]))
    if len(branches[0]) > 1:
        append("Relu", maps)
    append("Reshape", (images, len(convs), channels, *sides))
    append("Transpose", (len(convs), images, channels, *sides), perm=[1, 0, *range(2, len(maps) + 1)])
    part = graph.shapes[concat.input[0]]
    axis = attributes_of(concat)["axis"] % len(part)
    append("Reshape", (len(convs), *part))
    order = [*range(1, axis + 1), 0, *range(axis + 1, len(part) + 1)]
    append("Transpose", (*part[:axis], len(convs), *part[axis:]), perm=order)
    return [*nodes, helper.make_node("Reshape", nodes[-1].output, [result])]
