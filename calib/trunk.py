"""The part of an FP32 graph that runs in low precision, and which of its tensors must share a range."""

import onnx

TRUNK_OPS = ("Conv", "Relu", "Concat", "MaxPool")
VOTES = "capsules/votes"
"""The product that reads the capsule layer's weights. On a CPU its time goes into fetching them, so INT8 pays."""
UNIT = "normalise/to_unit"
"""A constant factor on the input, which the CPU's quantiser applies for nothing."""


def activated(model: onnx.ModelProto) -> dict[str, str]:
    """For each convolution, the tensor that leaves it: after its ReLU, if it has one."""
    relus = {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    return {node.name: relus.get(node.output[0], node.output[0]) for node in model.graph.node if node.op_type == "Conv"}


def range_groups(model: onnx.ModelProto) -> list[list[str]]:
    """The tensors to quantise. Concat and MaxPool only move values, so their inputs and output form one group."""
    leaving = activated(model)
    groups: list[set[str]] = []
    for node in model.graph.node:
        if node.op_type == "Conv":
            tied = [{node.input[0]}, {leaving[node.name]}]
        elif node.name == VOTES:
            tied = [{node.input[0]}]
        else:
            tied = [{*node.input, *node.output}] if node.op_type in ("Concat", "MaxPool") else []
        for tensors in tied:
            groups = [group for group in groups if not group & tensors] + [
                tensors.union(*(g for g in groups if g & tensors))
            ]
    return sorted(sorted(group) for group in groups)
