"""Writes a static graph for one input as one for any number, each of which is worked on alone.

Every tensor gets the batch as a new first axis, or in place of a first axis of size one. So nothing is assumed of
where the user's network keeps its batch, and no answer can depend on the other crops of a batch.
"""

import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from edgecaps.core.errors import ModelError
from edgecaps.core.model.architecture import Conv
from edgecaps.core.onnx.graphs import GraphWriter, Input, attributes_of, shape
from edgecaps.importing.static_graph import Shape, StaticGraph

_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout")
_ELEMENTWISE = (
    *("Abs", "Add", "Cast", "Clip", "Div", "Elu", "Equal", "Erf", "Exp", "Greater", "GreaterOrEqual", "HardSigmoid"),
    *("HardSwish", "LeakyRelu", "Less", "LessOrEqual", "Log", "Max", "Min", "Mul", "Neg", "PRelu", "Pow"),
    *("Reciprocal", "Relu", "Selu", "Sigmoid", "Softplus", "Sqrt", "Sub", "Sum", "Tanh", "Where"),
)
_ON_MAPS = ("AveragePool", "BatchNormalization", "InstanceNormalization", "MaxPool")
_GLOBAL_POOLS = {"GlobalAveragePool": "ReduceMean", "GlobalMaxPool": "ReduceMax"}
_SOFTMAX_ON_ONE_AXIS_OPSET = 13
_FLOAT_LIMIT = float(np.finfo(np.float32).max)


class _Held(NamedTuple):
    tensor: str
    layout: Shape
    """Its shape after the batch. It has the elements of the user's tensor, in their order."""


class Batcher:
    def __init__(self, source: StaticGraph, graph: GraphWriter) -> None:
        self.source = source
        self.graph = graph
        self.convolutions: list[Conv] = []
        self.macs = 0
        self._held: dict[str, _Held] = {}

    def define(self, name: str, tensor: str, layout: Shape) -> None:
        """Have one of our tensors stand for one of the user's."""
        self._held[name] = _Held(tensor, layout)

    def tensor(self, name: str, layout: Shape) -> str:
        """Write all that the user's tensor needs, and return it as (batch, *layout)."""
        for node in self.source.nodes_for([name], given=self._held):
            self._write(node)
        return self._view(name, layout)

    def add(self, op: str, *inputs: Input, **attributes: Any) -> str:
        group = "convolutions" if op == "Conv" else "other"
        return self.graph.add(op, f"{group}/{len(self.graph.nodes)}", *inputs, **attributes)

    def _view(self, name: str, layout: Shape) -> str:
        held = self._held[name]
        return held.tensor if held.layout == layout else self.add("Reshape", held.tensor, shape(-1, *layout))

    def _write(self, node: onnx.NodeProto) -> None:
        op = node.op_type
        attributes = attributes_of(node)
        write = getattr(self, f"_write_{op.casefold()}", None)
        if node.domain not in ("", "ai.onnx"):
            raise _unsupported(node)
        if op in _RESHAPING:
            self._held[node.output[0]] = self._held[node.input[0]]
        elif op in _ELEMENTWISE:
            self._elementwise(node, attributes)
        elif op in _ON_MAPS:
            self._on_maps(node, attributes)
        elif op.startswith("Reduce") or op in _GLOBAL_POOLS:
            self._reduce(node, attributes)
        elif write is not None:
            write(node, attributes)
        else:
            raise _unsupported(node)

    def _constant(self, node: onnx.NodeProto, at: int, default: Any = None) -> Any:
        """Return an input that must not depend on the image."""
        if at >= len(node.input) or not node.input[at]:
            return default
        if node.input[at] not in self.source.constants:
            raise _unsupported(node, "with an argument that depends on the image")
        return self.source.constants[node.input[at]]

    def _along(self, node: onnx.NodeProto, axes: Sequence[int], at: int = 0) -> tuple[str, list[int], int]:
        """Return an input, those axes of it as they lie in our tensor, and 1 if the batch is an axis of its own."""
        sizes = self.source.shapes[node.input[at]]
        axes = [axis % len(sizes) for axis in axes]
        offset = int(sizes[0] != 1 or 0 in axes)
        return self._view(node.input[at], sizes[1 - offset :]), [axis + offset for axis in axes], offset

    def _result(self, node: onnx.NodeProto, tensor: str, offset: int, at: int = 0) -> None:
        self.define(node.output[at], tensor, self.source.shapes[node.output[at]][1 - offset :])

    def _broadcast(self, names: Sequence[str], rank: int, offset: int) -> list[Input]:
        inputs: list[Input] = []
        for name in names:
            if name in self.source.constants:
                inputs.append(self.source.constants[name])
            else:
                sizes = self.source.shapes[name]
                inputs.append(self._view(name, ((1,) * (rank - len(sizes)) + sizes)[1 - offset :]))
        return inputs

    def _elementwise(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        sizes = self.source.shapes[node.output[0]]
        attributes.pop("saturate", None)
        if node.op_type == "Cast" and attributes["to"] not in (TensorProto.FLOAT, TensorProto.BOOL):
            raise _unsupported(node, "to a type other than float32")
        if node.op_type == "Clip":
            bounds = [attributes.pop("min", -_FLOAT_LIMIT), attributes.pop("max", _FLOAT_LIMIT)]
            others = [np.float32(self._constant(node, at, bound)) for at, bound in enumerate(bounds, 1)]
        elif len(node.input) == 1:
            others = []
        else:
            offset = int(sizes[:1] != (1,))
            inputs = self._broadcast(node.input, len(sizes), offset)
            self._result(node, self.add(node.op_type, *inputs, **attributes), offset)
            return
        held = self._held[node.input[0]]
        self.define(node.output[0], self.add(node.op_type, held.tensor, *others, **attributes), held.layout)

    def _on_maps(self, node: onnx.NodeProto, attributes: dict[str, Any], *constants: Input) -> str:
        """These operators take a batch of their own, into which ours is merged."""
        count, *sizes = self.source.shapes[node.input[0]]
        if attributes.pop("training_mode", 0) or (node.op_type == "MaxPool" and len(node.output) > 1):
            raise _unsupported(node, "in training mode, or with indices")
        if node.op_type == "AveragePool" and set(attributes.pop("dilations", [1])) != {1}:
            raise _unsupported(node, "with a dilation")
        constants = constants or tuple(self._constant(node, at) for at in range(1, len(node.input)))
        held = self._held[node.input[0]]
        maps = (
            self._view(node.input[0], tuple(sizes))
            if count == 1
            else self.add("Reshape", held.tensor, shape(-1, *sizes))
        )
        result = self.add(node.op_type, maps, *constants, **attributes)
        if count == 1:
            self._result(node, result, offset=0)
        else:
            self._result(node, self.add("Reshape", result, shape(-1, *self.source.shapes[node.output[0]])), offset=1)
        return result

    def _write_conv(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        weight = self._constant(node, 1)
        if weight.ndim != 4:
            raise _unsupported(node, "in other than two dimensions")
        geometry = {"kernel_shape": weight.shape[2:], "strides": [1, 1], "pads": [0] * 4} | attributes
        if geometry.get("auto_pad", b"NOTSET") != b"NOTSET":
            del geometry["pads"]
        name = self._on_maps(node, geometry, weight, self._constant(node, 2, np.zeros(len(weight), np.float32)))
        source = self._held[node.input[0]].tensor
        self.convolutions.append(
            Conv(name=name, sources=(source,), channels=len(weight), kernel=weight.shape[2], relu=False)
        )
        self.macs += self.source.size(node.output[0]) * weight[0].size

    def _reduce(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        sizes = self.source.shapes[node.input[0]]
        op = _GLOBAL_POOLS.get(node.op_type, node.op_type)
        every_axis = range(2 if node.op_type in _GLOBAL_POOLS else 0, len(sizes))
        given = list(attributes.get("axes", self._constant(node, 1, ())))
        if not given and attributes.get("noop_with_empty_axes"):
            raise _unsupported(node, "over no axis")
        tensor, axes, offset = self._along(node, given or every_axis)
        result = self.add(op, tensor, shape(*axes)) if op == "ReduceSum" else self.add(op, tensor, axes=axes)
        kept = tuple(1 if axis + offset in axes else size for axis, size in enumerate(sizes))
        self.define(node.output[0], result, kept[1 - offset :])

    def _write_softmax(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        sizes = self.source.shapes[node.input[0]]
        if self.source.opset < _SOFTMAX_ON_ONE_AXIS_OPSET:
            axis = attributes.get("axis", 1)
            layout = (int(np.prod(sizes[:axis])), int(np.prod(sizes[axis:])))
            self.define(node.output[0], self.add(node.op_type, self._view(node.input[0], layout), axis=2), layout)
            return
        tensor, [axis], offset = self._along(node, [attributes.get("axis", -1)])
        self._result(node, self.add(node.op_type, tensor, axis=axis), offset)

    _write_logsoftmax = _write_softmax

    def _write_layernormalization(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        tensor, [axis], offset = self._along(node, [attributes.pop("axis", -1)])
        constants = [self._constant(node, at) for at in range(1, len(node.input))]
        self._result(node, self.add(node.op_type, tensor, *constants, axis=axis, **attributes), offset)

    def _write_gelu(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        if attributes.get("approximate", b"none") != b"none":
            raise _unsupported(node, "in its approximate form")
        held = self._held[node.input[0]]
        below = self.add("Add", self.add("Erf", self.add("Mul", held.tensor, np.float32(0.5**0.5))), np.float32(1))
        self.define(node.output[0], self.add("Mul", self.add("Mul", held.tensor, np.float32(0.5)), below), held.layout)

    def _write_transpose(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        order = list(attributes.get("perm", range(len(self.source.shapes[node.input[0]]))[::-1]))
        tensor, _, offset = self._along(node, [0] if order[0] else [])
        self._result(node, self.add("Transpose", tensor, perm=[0] * offset + [axis + offset for axis in order]), offset)

    def _write_concat(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        if any(name in self.source.constants for name in node.input):
            raise _unsupported(node, "with a constant")
        parts = [self._along(node, [attributes["axis"]], at) for at in range(len(node.input))]
        _, [axis], offset = parts[0]
        self._result(node, self.add("Concat", *(tensor for tensor, _, _ in parts), axis=axis), offset)

    def _write_split(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        tensor, [axis], offset = self._along(node, [attributes.get("axis", 0)])
        start = 0
        for at, name in enumerate(node.output):
            stop = start + self.source.shapes[name][axis - offset]
            self._result(node, self.add("Slice", tensor, shape(start), shape(stop), shape(axis)), offset, at)
            start = stop

    def _write_slice(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        starts = self._constant(node, 1, attributes.get("starts"))
        stops = self._constant(node, 2, attributes.get("ends"))
        tensor, axes, offset = self._along(node, self._constant(node, 3, attributes.get("axes", range(len(starts)))))
        steps = self._constant(node, 4, [1] * len(starts))
        self._result(node, self.add("Slice", tensor, *(shape(*row) for row in (starts, stops, axes, steps))), offset)

    def _write_gather(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        indices = self._constant(node, 1)
        tensor, [axis], offset = self._along(node, [attributes.get("axis", 0)])
        indices = indices % self.source.shapes[node.input[0]][axis - offset]
        self._result(node, self.add("Gather", tensor, indices, axis=axis), offset)

    def _write_expand(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        self._constant(node, 1)
        sizes = self.source.shapes[node.output[0]]
        [tensor] = self._broadcast(node.input[:1], len(sizes), offset=1)
        self._result(node, self.add("Expand", tensor, shape(1, *sizes)), offset=1)

    def _write_tile(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        repeats = self._constant(node, 1)
        tensor, _, offset = self._along(node, [0])
        self._result(node, self.add("Tile", tensor, shape(1, *repeats)), offset)

    def _write_pad(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        rank = len(self.source.shapes[node.input[0]])
        margins = np.zeros((2, rank), np.int64)
        margins[:, self._constant(node, 3, range(rank))] = np.reshape(
            self._constant(node, 1, attributes.get("pads")), (2, -1)
        )
        tensor, _, offset = self._along(node, [0] if margins[:, 0].any() else [])
        pads = np.pad(margins, [(0, 0), (offset, 0)]).ravel()
        value = np.float32(self._constant(node, 2, attributes.get("value", 0)))
        self._result(node, self.add("Pad", tensor, pads, value, mode=attributes.get("mode", "constant")), offset)

    def _write_matmul(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        left, right = (self.source.shapes.get(name) or self.source.constants[name].shape for name in node.input)
        if min(len(left), len(right)) < 2:
            raise _unsupported(node, "of a vector")
        sizes = self.source.shapes[node.output[0]]
        offset = int(sizes[0] != 1 or (len(sizes) == 2 and node.input[1] not in self.source.constants))
        self._result(node, self.add("MatMul", *self._broadcast(node.input, len(sizes), offset)), offset)
        self.macs += self.source.size(node.output[0]) * left[-1]

    def _write_gemm(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        weight = self._constant(node, 1)
        if attributes.get("transA"):
            raise _unsupported(node, "with its first input transposed")
        weight = np.float32(attributes.get("alpha", 1)) * (weight.T if attributes.get("transB") else weight)
        bias = np.float32(attributes.get("beta", 1)) * self._constant(node, 2, np.zeros(1, np.float32))
        tensor, _, offset = self._along(node, [])
        self._result(node, self.add("Add", self.add("MatMul", tensor, weight), bias), offset)
        self.macs += self.source.size(node.output[0]) * len(weight)

    def _write_einsum(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> None:
        equation = attributes["equation"].decode().replace(" ", "")
        if "->" not in equation:
            raise _unsupported(node, "without an arrow in its equation")
        letters = [letter for letter in string.ascii_lowercase if letter not in equation.casefold()]
        batch = letters.pop()
        *terms, result = equation.replace("->", ",").split(",")
        inputs: list[Input] = []
        for at, name in enumerate(node.input):
            if name in self.source.constants:
                inputs.append(self.source.constants[name])
            else:
                inputs.append(self._view(name, self.source.shapes[name]))
                terms[at] = batch + terms[at]
        self._result(node, self.add("Einsum", *inputs, equation=f"{','.join(terms)}->{batch}{result}"), offset=1)


def _unsupported(node: onnx.NodeProto, how: str = "") -> ModelError:
    return ModelError(
        f"The network has the operator {f'{node.op_type} {how}'.strip()} ({node.name}), which edgecaps cannot make "
        "static for any batch. Write that step with convolutions, pooling, products, sums and activations, or move it "
        "behind the first output."
    )
