"""The part of an FP32 graph that runs in low precision, and which of its tensors must share a range."""

import collections

import onnx

VOTES = "capsules/votes"
"""The product that reads the capsule layer's weights. On a CPU its time goes into fetching them, so INT8 pays."""
UNIT = "normalise/to_unit"
"""A constant factor on the input, which the CPU's quantiser applies for nothing."""
SCALED = "normalise/scaled"
"""The pixels over 255. On a CPU, their own bytes are then the first convolution's integers."""
COPYING_OPS = ("Concat", "MaxPool")


def is_votes(node: onnx.NodeProto) -> bool:
    """An imported network may have several such products, which are numbered."""
    return bool(node.name == VOTES or node.name.startswith(f"{VOTES}/"))


def convolutions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Return those with weights of their own. An imported network may also work a kernel out from the image."""
    constants = {tensor.name for tensor in model.graph.initializer}
    return [node for node in model.graph.node if node.op_type == "Conv" and constants.issuperset(node.input[1:])]


def activated(model: onnx.ModelProto) -> dict[str, str]:
    """For each convolution, the tensor that leaves it: after its ReLU, if nothing else reads it."""
    readers = collections.Counter(name for node in model.graph.node for name in node.input)
    relus = {node.input[0]: node.name for node in model.graph.node if node.op_type == "Relu"}
    return {
        node.name: relus.get(node.name, node.name) if readers[node.name] == 1 else node.name
        for node in convolutions(model)
    }


def trunk_nodes(model: onnx.ModelProto) -> set[str]:
    """Return the convolutions with their ReLUs, and the pooling and joining that follow them or feed one."""
    leaving = activated(model)
    trunk = {*leaving, *leaving.values()}
    convolved = {node.input[0] for node in convolutions(model)}
    for node in model.graph.node:
        only_copies = node.op_type in COPYING_OPS and len(node.output) == 1
        if only_copies and (trunk.issuperset(node.input) or node.name in convolved):
            trunk.add(node.name)
    return trunk


def range_groups(model: onnx.ModelProto) -> list[list[str]]:
    """The tensors to quantise. Concat and MaxPool only move values, so their inputs and output form one group."""
    leaving = activated(model)
    trunk = trunk_nodes(model)
    groups: list[set[str]] = []
    for node in model.graph.node:
        tied = []
        if node.name in leaving:
            tied = [{node.input[0]}, {leaving[node.name]}]
        elif is_votes(node):
            tied = [{node.input[0]}]
        elif node.op_type in COPYING_OPS and node.name in trunk:
            tied = [{*node.input, *node.output}]
        for tensors in tied:
            joined = tensors.union(*(group for group in groups if group & tensors))
            groups = [*(group for group in groups if not group & tensors), joined]
    return sorted(sorted(group) for group in groups)
