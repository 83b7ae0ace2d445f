"""The rewritings of operators that move or pick values, or slide a window over maps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from edgecaps.core.model.architecture import Conv
from edgecaps.core.onnx.graphs import Input, attributes_of, shape
from edgecaps.importing.translation.arithmetic import reduced_axes
from edgecaps.importing.translation.expressions import (
    Expression,
    Indices,
    Stored,
    Term,
    among,
    chain,
    count,
    new_axis,
    stacked,
)
from edgecaps.importing.translation.translator import (
    RESHAPING,
    CannotRewriteError,
    Rewriting,
    Translator,
    attributes_in_our_opset,
)

_ON_MAPS = (
    *("AveragePool", "BatchNormalization", "ConvTranspose", "DepthToSpace", "GlobalAveragePool", "GlobalMaxPool"),
    *("InstanceNormalization", "LpPool", "LRN", "MaxPool", "SpaceToDepth"),
)


def _reshape(translator: Translator, node: onnx.NodeProto) -> Expression:
    return translator.image_operand(node)


def _transpose(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = translator.image_operand(node)
    return values.transposed(attributes_of(node).get("perm", range(len(values.axes))[::-1]))


def _tile(translator: Translator, node: onnx.NodeProto) -> Expression:
    """Expand is a tiling too."""
    values = translator.image_operand(node)
    sizes = translator.source.shapes[node.output[0]]
    before = (1,) * (len(sizes) - len(values.axes)) + values.shape
    return values.tiled([after // size for after, size in zip(sizes, before, strict=True)])


def _along(
    translator: Translator,
    operands: Sequence[Expression],
    axes: Sequence[int],
    sizes: Sequence[int],
    write: Callable[[list[str], list[int]], str],
) -> Expression:
    """Return the result of an operator that works along some axes, and leaves them with those `sizes`.

    `write` gets our tensors, and where those axes lie in them. Other axes that only hold copies are left out of both.
    """
    rank = len(operands[0].axes)
    axes = [axis % rank for axis in axes]
    varying = [axis for axis in range(rank) if any(among(one.axes[axis], one.varying) for one in operands)]
    kept = sorted({*axes, *varying})
    tensors = [translator.evaluator.laid_out(one, [one.axes[axis] for axis in kept]) for one in operands]
    result = write(tensors, [kept.index(axis) + 1 for axis in axes])
    result_sizes = dict(enumerate(operands[0].shape)) | dict(zip(axes, sizes, strict=True))
    result_axes = tuple(map(new_axis, result_sizes.values()))
    stored = Stored(result, tuple(result_sizes[axis] for axis in kept))
    return Expression((Term(stored, chain(result_axes[axis] for axis in kept)),), result_axes)


def _output_sizes(translator: Translator, node: onnx.NodeProto, axes: Sequence[int]) -> list[int]:
    return [translator.source.shapes[node.output[0]][axis] for axis in axes]


def _concat(translator: Translator, node: onnx.NodeProto) -> Expression:
    parts = [translator.image_operand(node, at) for at in range(len(node.input))]
    axis = attributes_of(node)["axis"]
    if len({part.form() for part in parts}) == 1:
        return stacked(parts, axis)

    def write(tensors: list[str], ours: list[int]) -> str:
        return translator.evaluator.add("Concat", *tensors, axis=ours[0])

    return _along(translator, parts, [axis], _output_sizes(translator, node, [axis]), write)


def _sliced(
    translator: Translator, values: Expression, axes: Sequence[int], sizes: Sequence[int], *bounds: Sequence[int]
) -> Expression:
    starts, stops, steps = (shape(*row) for row in bounds)

    def write(tensors: list[str], ours: list[int]) -> str:
        return translator.evaluator.add("Slice", tensors[0], starts, stops, shape(*ours), steps)

    return _along(translator, [values], axes, sizes, write)


def _slice(translator: Translator, node: onnx.NodeProto) -> Expression:
    starts = translator.constant(node, 1)
    stops = translator.constant(node, 2)
    axes = translator.constant(node, 3, range(len(starts)))
    steps = translator.constant(node, 4, [1] * len(starts))
    sizes = _output_sizes(translator, node, axes)
    return _sliced(translator, translator.image_operand(node), axes, sizes, starts, stops, steps)


def _split(translator: Translator, node: onnx.NodeProto) -> list[Expression]:
    axis = attributes_of(node).get("axis", 0)
    parts = []
    start = 0
    for name in node.output:
        size = translator.source.shapes[name][axis]
        parts.append(_sliced(translator, translator.image_operand(node), [axis], [size], [start], [start + size], [1]))
        start += size
    return parts


def _gather(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = translator.image_operand(node)
    axis = attributes_of(node).get("axis", 0)
    places = np.ravel(translator.constant(node, 1)) % values.shape[axis]

    def write(tensors: list[str], ours: list[int]) -> str:
        return translator.evaluator.add("Gather", tensors[0], places, axis=ours[0])

    return _along(translator, [values], [axis], [len(places)], write)


def _gather_by_table(translator: Translator, node: onnx.NodeProto) -> Expression:
    """Whatever picks values by constant indices is one Gather from the flat tensor."""
    values = translator.image_operand(node)
    translator.constant(node, 1)
    places = translator.source.run_node(node, np.arange(count(chain(values.axes))).reshape(values.shape)).ravel()
    flat = translator.evaluator.laid_out(values, [chain(values.axes)])
    picked = translator.evaluator.add("Gather", flat, places, axis=1)
    return Expression.of(Stored(picked, places.shape), places.shape)


def _pad(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = translator.image_operand(node)
    rank = len(values.axes)
    margins = np.zeros((2, rank), np.int64)
    margins[:, translator.constant(node, 3, range(rank))] = np.reshape(translator.constant(node, 1), (2, -1))
    filling = np.float32(translator.constant(node, 2, 0))
    mode = attributes_of(node).get("mode", b"constant")
    if mode == b"wrap" or node.output[0] not in translator.source.floats:
        raise CannotRewriteError
    axes = [axis for axis in range(rank) if margins[:, axis].any() or among(values.axes[axis], values.varying)]

    def write(tensors: list[str], ours: list[int]) -> str:
        pads = np.pad(margins[:, axes], [(0, 0), (1, 0)])  # none on our batch
        return translator.evaluator.add("Pad", tensors[0], pads.ravel(), filling, mode=mode)

    return _along(translator, [values], axes, _output_sizes(translator, node, axes), write)


def _reduce(translator: Translator, node: onnx.NodeProto) -> Expression:
    axes = reduced_axes(translator, node)
    if not axes:
        raise CannotRewriteError

    def write(tensors: list[str], ours: list[int]) -> str:
        return translator.evaluator.add(node.op_type, tensors[0], axes=ours)

    return _along(translator, [translator.image_operand(node)], axes, [1] * len(axes), write)


def _layer_normalisation(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = translator.image_operand(node)
    attributes = attributes_of(node)
    axes = range(len(values.axes))[attributes.pop("axis", -1) :]
    constants = [translator.constant(node, at, "") for at in range(1, len(node.input))]
    if len(node.output) > 1:
        raise CannotRewriteError

    def write(tensors: list[str], ours: list[int]) -> str:
        return translator.evaluator.add(node.op_type, tensors[0], *constants, axis=ours[0], **attributes)

    return _along(translator, [values], axes, _output_sizes(translator, node, axes), write)


def _on_maps(
    translator: Translator, node: onnx.NodeProto, constants: Sequence[Input], attributes: dict[str, Any]
) -> tuple[Expression, str, str]:
    """Return the result, and the names of our node's input and output.

    These operators take a batch of their own, into which ours is merged.
    """
    values = translator.image_operand(node)
    if len(node.output) > 1:
        raise CannotRewriteError
    own_batch: Indices = among(values.axes[0], values.varying)
    maps = translator.evaluator.laid_out(values, [own_batch, *values.axes[1:]] if own_batch else values.axes[1:])
    if own_batch:
        maps = translator.evaluator.add("Reshape", maps, shape(-1, *values.shape[1:]))
    result = translator.evaluator.add(node.op_type, maps, *constants, **attributes)
    sizes = translator.source.shapes[node.output[0]][1:]
    axes = tuple(map(new_axis, sizes))
    term = Term(Stored(result, None if own_batch else sizes), own_batch + chain(axes))
    return Expression((term,), (values.axes[0], *axes)), maps, result


def _window(translator: Translator, node: onnx.NodeProto) -> Expression:
    constants = [translator.constant(node, at, "") for at in range(1, len(node.input))]
    return _on_maps(translator, node, constants, attributes_in_our_opset(node, translator.source.opset))[0]


def _conv(translator: Translator, node: onnx.NodeProto) -> Expression:
    weight = translator.constant(node, 1)
    bias = translator.constant(node, 2, np.zeros(len(weight), np.float32))
    dimensions = weight.ndim - 2
    geometry = {"kernel_shape": weight.shape[2:], "strides": [1] * dimensions, "pads": [0] * 2 * dimensions}
    geometry |= attributes_of(node)
    if geometry.get("auto_pad", b"NOTSET") != b"NOTSET":
        del geometry["pads"]
    result, source, name = _on_maps(translator, node, [weight, bias], geometry)
    layer = Conv(name=name, sources=(source,), channels=len(weight), kernel=weight.shape[2], relu=False)
    translator.convolutions.append(layer)
    translator.evaluator.macs += count(result.varying) * weight[0].size
    return result


LAYOUT: dict[str, Rewriting] = {
    **dict.fromkeys(RESHAPING, _reshape),
    **dict.fromkeys(("Expand", "Tile"), _tile),
    **dict.fromkeys(("GatherElements", "GatherND"), _gather_by_table),
    **dict.fromkeys(("ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin", "ReduceProd"), _reduce),
    **dict.fromkeys(_ON_MAPS, _window),
    "Concat": _concat,
    "Conv": _conv,
    "Gather": _gather,
    "LayerNormalization": _layer_normalisation,
    "Pad": _pad,
    "Slice": _slice,
    "Split": _split,
    "Transpose": _transpose,
}
