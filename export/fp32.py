"""The FP32 graph, written from an architecture and its weights. PyTorch is not involved."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgecaps.calib.trunk import SCALED, UNIT
from edgecaps.core.arrays import Floats
from edgecaps.core.model.architecture import INPUT, Architecture, BoxHead, CapsuleHead, Conv, ImportedHead
from edgecaps.core.onnx.graphs import GraphWriter, shape, with_any_size
from edgecaps.export.routing import write_routing

PIXELS = "pixels_bgr"
_BATCH_NORM_EPSILON = 1e-5
_TO_CHANNELS_LAST = [0, 2, 3, 1]


def fp32_graph(architecture: Architecture, weights: Mapping[str, Floats]) -> onnx.ModelProto:
    """Return the graph from uint8 BGR (batch, height, width, 3) to `scores` (batch, class) or a detector's `cells`."""
    graph = GraphWriter()
    if isinstance(architecture.head, ImportedHead):
        graph.constants = dict(weights)
        for node in architecture.head.nodes:
            graph.add(node.op, node.name, *node.inputs, outputs=node.outputs, **node.attributes)
    else:
        _write_layers(graph, architecture, weights)
    batch = "batch" if architecture.takes_batches else 1
    model = graph.finish(
        helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [batch, *architecture.input_hw, 3]),
        helper.make_tensor_value_info(graph.nodes[-1].name, TensorProto.FLOAT, [batch, *architecture.output_shape()]),
    )
    return with_any_size(model) if isinstance(architecture.head, BoxHead) else model


def _write_layers(graph: GraphWriter, architecture: Architecture, weights: Mapping[str, Floats]) -> None:
    head = architecture.head
    last = architecture.layers[-1]
    _write_normalisation(graph, architecture)
    for layer in architecture.layers:
        source = layer.sources[0]
        if len(layer.sources) > 1:
            source = graph.add("Concat", f"{layer.name}/sources", *layer.sources, axis=1)
        if not isinstance(layer, Conv):
            graph.add("MaxPool", layer.name, source, kernel_shape=[layer.kernel] * 2, strides=[layer.kernel] * 2)
            continue
        weight, bias = _folded(layer, weights)
        if layer is last and isinstance(head, BoxHead):
            # As a MatMul it stays in floating point in every precision. Box edges need more than 8 bits.
            source = graph.add("Transpose", "head/features", source, perm=_TO_CHANNELS_LAST)
            graph.add("Add", "cells", graph.add("MatMul", "head/product", source, weight[:, :, 0, 0].T), bias)
            continue
        geometry: dict[str, Any] = {
            "kernel_shape": [layer.kernel] * 2,
            "strides": [layer.stride] * 2,
            "pads": [layer.padding] * 4,
        }
        result = graph.add("Conv", layer.node_name, source, weight, bias, **geometry)
        if layer.relu:
            graph.add("Relu", layer.name, result)
    if not isinstance(head, BoxHead):
        features = graph.add("Transpose", "head/features", last.name, perm=_TO_CHANNELS_LAST)
        if isinstance(head, CapsuleHead):
            write_routing(graph, features, weights["head.weight"], head.rounds, "scores")
        else:
            flat = graph.add("Reshape", "head/flat", features, shape(-1, architecture.features()))
            logits = graph.add("Gemm", "head/logits", flat, weights["head.weight"], weights["head.bias"], transB=1)
            graph.add("Softmax", "scores", logits, axis=-1)


def _write_normalisation(graph: GraphWriter, architecture: Architecture) -> None:
    pixels = graph.add("Cast", "normalise/float", PIXELS, to=TensorProto.FLOAT)  # TensorRT wants the Cast first
    if architecture.normalise == "scale":
        pixels = graph.add("Mul", SCALED, pixels, np.float32(1 / 255))
    elif architecture.normalise == "sqrt":
        pixels = graph.add("Mul", UNIT, graph.add("Sqrt", "normalise/root", pixels), np.float32(255**-0.5))
    else:
        raised = graph.add("Add", "normalise/offset", pixels, np.float32(architecture.log_offset))
        logs = graph.add("Log", "normalise/log", raised)
        write = _write_standardising if architecture.normalise == "log_standardise" else _write_balancing
        pixels = graph.add(
            "Reshape", "normalise/image", write(graph, logs, architecture), shape(-1, *architecture.input_shape())
        )
    graph.add("Transpose", INPUT, pixels, perm=[0, 3, 1, 2])


def _write_standardising(graph: GraphWriter, logs: str, architecture: Architecture) -> str:
    flat = graph.add("Reshape", "normalise/flat", logs, shape(-1, math.prod(architecture.input_shape())))
    centred = graph.add("Sub", "normalise/centred", flat, graph.add("ReduceMean", "normalise/mean", flat, axes=[1]))
    return _write_unit_variance(graph, centred, architecture, axes=[1])


def _write_balancing(graph: GraphWriter, logs: str, architecture: Architecture) -> str:
    """It works on whole rows of pixels, since ONNX Runtime is slow over a last axis of three."""
    height, width = architecture.input_hw

    def along_a_row(name: str, channels: str) -> str:
        repeated = graph.add("Add", f"{name}/repeated", channels, np.zeros((width, 3), np.float32))
        return graph.add("Reshape", name, repeated, shape(-1, 1, width * 3))

    rows = graph.add("Reshape", "normalise/rows", logs, shape(-1, height, width * 3))
    pixels = graph.add("Reshape", "normalise/pixels", logs, shape(-1, height * width, 3))
    planes = graph.add("Transpose", "normalise/planes", pixels, perm=[0, 2, 1])
    means = graph.add("ReduceMean", "normalise/channel_means", planes, axes=[2])
    levels = graph.add("Reshape", "normalise/levels", means, shape(-1, 1, 3))
    centred = graph.add("Sub", "normalise/centred", rows, along_a_row("normalise/row_of_levels", levels))
    pattern = _write_unit_variance(graph, centred, architecture, axes=[1, 2])
    hue = graph.add("Sub", "normalise/hue", levels, graph.add("ReduceMean", "normalise/mean", levels, axes=[2]))
    return graph.add("Add", "normalise/balanced", pattern, along_a_row("normalise/row_of_hues", hue))


def _write_unit_variance(graph: GraphWriter, centred: str, architecture: Architecture, axes: list[int]) -> str:
    """Not LayerNormalization: ONNX Runtime 1.23's takes the variance in one pass, and gives NaN for a white crop."""
    count = math.prod(architecture.input_shape())
    squares = graph.add("ReduceSumSquare", "normalise/squares", centred, axes=axes)
    floored = graph.add("Add", "normalise/floored", squares, np.float32(architecture.variance_floor * count))
    gain = graph.add("Sqrt", "normalise/gain", graph.add("Div", "normalise/inverse", np.float32(count), floored))
    return graph.add("Mul", "normalise/standard", centred, gain)


def _folded(layer: Conv, weights: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """Return the convolution's weight and bias with its BatchNorm multiplied in."""
    prefix = f"layers.{layer.name}"
    weight = weights[f"{prefix}.conv.weight"]
    if not layer.batch_norm:
        return weight, weights[f"{prefix}.conv.bias"]
    gain = weights[f"{prefix}.norm.weight"] / np.sqrt(weights[f"{prefix}.norm.running_var"] + _BATCH_NORM_EPSILON)
    bias = weights[f"{prefix}.norm.bias"] - weights[f"{prefix}.norm.running_mean"] * gain
    return weight * gain[:, None, None, None], bias
