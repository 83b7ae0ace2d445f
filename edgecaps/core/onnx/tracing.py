"""Runs NumPy code on stand-ins for arrays, and writes down each step as a node of a static ONNX graph.

So logic that the runtime has in NumPy needs no second version for a graph. Truth values are floats of 0 and 1.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper

from edgecaps.core.onnx.graphs import GraphWriter, shape

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.minimum: "Min",
    np.maximum: "Max",
    np.bitwise_and: "Mul",
    np.bitwise_or: "Max",
    np.exp: "Exp",
    np.tanh: "Tanh",
    np.rint: "Round",
    np.floor: "Floor",
}
_COMPARISONS: dict[np.ufunc, str] = {np.greater: "Greater", np.greater_equal: "GreaterOrEqual", np.less: "Less"}


class Traced(NDArrayOperatorsMixin):
    """A tensor of the graph. Its methods mean what an array's do."""

    def __init__(self, graph: GraphWriter, name: str, sizes: Sequence[int], dtype: type = np.float32) -> None:
        self.graph = graph
        self.name = name
        self.shape = tuple(sizes)
        self.dtype = dtype

    def node(self, op: str, sizes: Sequence[int], *more: Any, dtype: type | None = None, **attributes: Any) -> "Traced":
        """Return the result, of that shape, of an ONNX operator on this tensor and `more`."""
        inputs = (value.name if isinstance(value, Traced) else value for value in (self, *more))
        name = self.graph.add(op, f"frame/{len(self.graph.nodes)}_{op}", *inputs, **attributes)
        return Traced(self.graph, name, sizes, dtype or self.dtype)

    def like(self, value: Any) -> "Traced":
        """Return a number or an array as a constant of this tensor's graph and type."""
        if isinstance(value, Traced):
            return value
        name = f"frame/constant_{len(self.graph.constants)}"
        self.graph.constants[name] = np.asarray(value, self.dtype)
        return Traced(self.graph, name, np.shape(value), self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        first, *more = map(self.like, inputs)
        if ufunc is np.invert:
            return 1 - first
        if ufunc is np.matmul:
            return first.node("MatMul", (len(first), more[0].shape[1]), *more)
        sizes = np.broadcast_shapes(first.shape, *(other.shape for other in more))
        if ufunc in _COMPARISONS:
            return first.node(_COMPARISONS[ufunc], sizes, *more).astype(np.float32)
        return first.node(_OPERATORS[ufunc], sizes, *more)

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        parts, axis = arguments
        first, *more = map(self.like, parts)
        sizes = list(first.shape)
        sizes[axis] += sum(part.shape[axis] for part in more)
        return first.node("Concat", sizes, *more, axis=axis)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Traced":
        if isinstance(key, Traced):
            return self.node("Gather", key.shape + self.shape[1:], key)
        parts = [part for part in np.index_exp[key] if part is not None]
        slices = [part if isinstance(part, slice) else slice(part, part + 1) for part in parts]
        sliced = self
        if any(part != slice(None) for part in slices):
            bounds = [part.indices(size) for part, size in zip(slices, self.shape, strict=False)]
            starts, stops, steps = np.array(bounds, np.int64).T
            axes = shape(*range(len(slices)))
            sliced = self.node("Slice", self._blank()[tuple(slices)].shape, starts, stops, axes, steps)
        return sliced.reshape(*self._blank()[key].shape)

    def _blank(self) -> Any:
        return np.broadcast_to(0, self.shape)

    def reshape(self, *sizes: int) -> "Traced":
        sizes = self._blank().reshape(sizes).shape
        return self if sizes == self.shape else self.node("Reshape", sizes, shape(*sizes))

    def transpose(self, *axes: int) -> "Traced":
        return self.node("Transpose", [self.shape[axis] for axis in axes], perm=axes)

    def astype(self, dtype: type) -> "Traced":
        return self.node("Cast", self.shape, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self: Any, low: Any, high: Any) -> Any:
        return np.minimum(np.maximum(self, low), high)

    def sum(self, axis: int) -> "Traced":
        return self.node("ReduceSum", np.delete(self.shape, axis).tolist(), shape(axis), keepdims=0)

    def max(self, axis: int) -> "Traced":
        return self.node("ReduceMax", np.delete(self.shape, axis).tolist(), axes=[axis], keepdims=0)

    any = max

    def argmax(self, axis: int) -> "Traced":
        return self.node("ArgMax", np.delete(self.shape, axis).tolist(), axis=axis, keepdims=0, dtype=np.int64)

    def top(self, count: int) -> "Traced":
        """Return the positions of the highest values, the highest first, as if the tensor were flat."""
        values = self.reshape(1, math.prod(self.shape)).node("TopK", (1, count), shape(count), axis=1)
        self.graph.nodes[-1].output.append(f"{values.name}/positions")
        return Traced(self.graph, f"{values.name}/positions", (1, count), np.int64).reshape(count)
