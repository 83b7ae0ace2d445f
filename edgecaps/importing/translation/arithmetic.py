"""The rewritings of products, sums and operators that work on each value."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from edgecaps.core.onnx.graphs import attributes_of
from edgecaps.importing.translation.expressions import Expression, Labels, Stored, Term, among, chain, count
from edgecaps.importing.translation.translator import (
    CannotRewriteError,
    Rewriting,
    Translator,
    attributes_in_our_opset,
)

_ELEMENTWISE = (
    *("Abs", "Add", "And", "Cast", "Ceil", "Celu", "Clip", "Cos", "Elu", "Equal", "Erf", "Exp", "Floor", "Greater"),
    *("GreaterOrEqual", "HardSigmoid", "HardSwish", "LeakyRelu", "Less", "LessOrEqual", "Max", "Min", "Neg", "Not"),
    *(
        "Or",
        "PRelu",
        "Relu",
        "Round",
        "Selu",
        "Sigmoid",
        "Sign",
        "Sin",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Sub",
        "Sum",
        "Tanh",
    ),
    *("ThresholdedRelu", "Where"),
)
_TINY = 1e-20
"""It is added to what must not be zero. INT8 rounds a weak capsule to zero, and many squashes divide by its length.

FP32 cannot tell the sum from any number over 1e-12, and still holds its inverse.
"""


def _broadcast_labels(operands: Sequence[Expression]) -> list[Labels]:
    """Name the axes from the last one, as broadcasting matches them."""
    return [range(-len(operand.axes), 0) for operand in operands]


def _number(value: float) -> Expression:
    return Expression.of(np.array(value, np.float32), ())


def _apply(translator: Translator, op: str, *operands: Expression, **attributes: Any) -> Expression:
    labels = _broadcast_labels(operands)
    matched, shared = translator.aligned(operands, labels)
    terms = [translator.evaluator.term(operand) for operand in matched]
    axes = tuple(shared[label] for label in max(labels, key=len))
    return Expression((translator.evaluator.elementwise(op, terms, **attributes),), axes)


def _times(translator: Translator, *operands: Expression) -> Expression:
    labels = _broadcast_labels(operands)
    return translator.product(operands, labels, max(labels, key=len))


def _squared(translator: Translator, operand: Expression) -> Expression:
    operand = translator.evaluator.contracted(operand)
    return _times(translator, operand, operand)


def _need_floats(translator: Translator, node: onnx.NodeProto) -> None:
    """Formulas are of float32, and do not hold for whole numbers."""
    if node.output[0] not in translator.source.floats:
        raise CannotRewriteError


def _floats(translator: Translator, node: onnx.NodeProto) -> list[Expression]:
    _need_floats(translator, node)
    return [translator.operand(name) for name in node.input]


def _never_zero(translator: Translator, name: str) -> Expression:
    maker = translator.source.makers.get(name)
    summands = maker.input if maker is not None and maker.op_type == "Add" else ()
    if any(np.all(translator.source.constants.get(summand, 0) > 0) for summand in summands):
        return translator.operand(name)
    return _apply(translator, "Add", translator.operand(name), _number(_TINY))


def _elementwise(translator: Translator, node: onnx.NodeProto) -> Expression:
    attributes = attributes_in_our_opset(node, translator.source.opset)
    return _apply(translator, node.op_type, *map(translator.operand, node.input), **attributes)


def _add(translator: Translator, node: onnx.NodeProto) -> Expression:
    """Routing adds its first agreements to zeros, which only give them their shape."""
    for zeros, other in (node.input, node.input[::-1]):
        if zeros in translator.source.constants and not translator.source.constants[zeros].any():
            ones = np.ones_like(translator.source.constants[zeros])
            return _times(translator, translator.operand(other), Expression.of(ones, ones.shape))
    return _elementwise(translator, node)


def _clip(translator: Translator, node: onnx.NodeProto) -> Expression:
    _need_floats(translator, node)
    limit = np.finfo(np.float32).max
    low = _number(translator.constant(node, 1, -limit))
    high = _number(translator.constant(node, 2, limit))
    return _apply(translator, "Clip", translator.image_operand(node), low, high)


def _mul(translator: Translator, node: onnx.NodeProto) -> Expression:
    return _times(translator, *_floats(translator, node))


def _div(translator: Translator, node: onnx.NodeProto) -> Expression:
    above, below = _floats(translator, node)
    if node.input[1] in translator.source.constants:
        return _times(translator, above, Expression.of(1 / translator.constant(node, 1), below.shape))
    below = _never_zero(translator, node.input[1])
    if count(below.varying) < count(above.varying):
        return _times(translator, above, _apply(translator, "Reciprocal", below))
    return _apply(translator, "Div", above, below)


def _undefined_at_zero(translator: Translator, node: onnx.NodeProto) -> Expression:
    _need_floats(translator, node)
    return _apply(translator, node.op_type, _never_zero(translator, node.input[0]))


def _pow(translator: Translator, node: onnx.NodeProto) -> Expression:
    base, exponent = _floats(translator, node)
    number = translator.source.constants.get(node.input[1])
    if number is not None and number.ndim == 0:
        if number == 2:
            return _squared(translator, base)
        if number == 0.5:
            return _apply(translator, "Sqrt", base)
        if number < 0:
            base = _never_zero(translator, node.input[0])
    return _apply(translator, "Pow", base, exponent)


def _gelu(translator: Translator, node: onnx.NodeProto) -> Expression:
    """Our opset has neither this activation nor the next two."""
    [values] = _floats(translator, node)
    if attributes_of(node).get("approximate") == b"tanh":
        cubes = _times(translator, values, values, values, _number(0.044715))
        inner = _times(translator, _apply(translator, "Add", values, cubes), _number((2 / np.pi) ** 0.5))
        curve = _apply(translator, "Tanh", inner)
    else:
        curve = _apply(translator, "Erf", _times(translator, values, _number(0.5**0.5)))
    return _times(translator, values, _apply(translator, "Add", curve, _number(1)), _number(0.5))


def _mish(translator: Translator, node: onnx.NodeProto) -> Expression:
    [values] = _floats(translator, node)
    return _times(translator, values, _apply(translator, "Tanh", _apply(translator, "Softplus", values)))


def _swish(translator: Translator, node: onnx.NodeProto) -> Expression:
    [values] = _floats(translator, node)
    steepened = _times(translator, values, _number(attributes_of(node).get("alpha", 1)))
    return _times(translator, values, _apply(translator, "Sigmoid", steepened))


def _matmul(translator: Translator, node: onnx.NodeProto) -> Expression:
    left, right = _floats(translator, node)
    left_stack, right_stack = (range(min(2 - len(operand.axes), 0), 0) for operand in (left, right))
    rows = ["row"] if len(left.axes) > 1 else []
    columns = ["column"] if len(right.axes) > 1 else []
    labels: list[Labels] = [[*left_stack, *rows, "inner"], [*right_stack, "inner", *columns]]
    return translator.product([left, right], labels, [*max(left_stack, right_stack, key=len), *rows, *columns])


def _gemm(translator: Translator, node: onnx.NodeProto) -> Expression:
    left, right, *bias = _floats(translator, node)
    attributes = attributes_of(node)
    labels = ["km" if attributes.get("transA") else "mk", "nk" if attributes.get("transB") else "kn", ""]
    product = translator.product([left, right, _number(attributes.get("alpha", 1))], labels, "mn")
    if not bias:
        return product
    offset = bias[0]
    if (beta := attributes.get("beta", 1)) != 1:
        offset = Expression.of(beta * translator.constant(node, 2), offset.shape)
    return _apply(translator, "Add", product, offset)


def _einsum(translator: Translator, node: onnx.NodeProto) -> Expression:
    operands = _floats(translator, node)
    given, arrow, result = attributes_of(node)["equation"].decode().replace(" ", "").partition("->")

    def labels_of(letters: str, rank: int) -> list[Hashable]:
        before, dots, after = letters.partition("...")
        return [*before, *range(len(before) + len(after) - rank if dots else 0, 0), *after]

    labels = [
        labels_of(letters, len(operand.axes)) for letters, operand in zip(given.split(","), operands, strict=True)
    ]
    takes_a_diagonal = any(len(set(its)) < len(its) for its in labels)
    if not arrow or takes_a_diagonal:
        raise CannotRewriteError
    return translator.product(operands, labels, labels_of(result, len(translator.source.shapes[node.output[0]])))


def reduced_axes(translator: Translator, node: onnx.NodeProto) -> list[int]:
    rank = len(translator.image_operand(node).axes)
    attributes = attributes_of(node)
    given = list(attributes.get("axes", translator.constant(node, 1, ())))
    if not given and attributes.get("noop_with_empty_axes"):
        return []
    return [axis % rank for axis in given or range(rank)]


def _sum(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = _floats(translator, node)[0]
    axes = reduced_axes(translator, node)
    if node.op_type in ("ReduceSumSquare", "ReduceL2"):
        values = _squared(translator, values)
    elif node.op_type == "ReduceL1":
        values = _apply(translator, "Abs", values)
    labels = range(len(values.axes))
    total = translator.product([values], [labels], [axis for axis in labels if axis not in axes])
    if node.op_type == "ReduceMean":
        return replace(total, scale=total.scale / count(chain(values.axes[axis] for axis in axes)))
    return _apply(translator, "Sqrt", total) if node.op_type == "ReduceL2" else total


def _softmax(translator: Translator, node: onnx.NodeProto) -> Expression:
    values = translator.image_operand(node)
    axis = values.axes[attributes_of(node).get("axis", -1)]
    if not axis or among(axis, values.varying) != axis:
        values = translator.flat(values, values.shape)
        axis = values.axes[attributes_of(node).get("axis", -1)]
    if not axis:
        raise CannotRewriteError
    term = translator.evaluator.term(values)
    before, middle, after = translator.evaluator.around(term, axis)
    # With three axes, ONNX Runtime's softmax over the middle one is six times as fast as with four.
    axes = [row for row in (before, middle, after) if row]
    result = translator.evaluator.add(node.op_type, translator.evaluator.arranged(term, axes), axis=1 + bool(before))
    return Expression((Term(Stored(result, tuple(map(count, axes))), chain(axes)),), values.axes)


ARITHMETIC: dict[str, Rewriting] = {
    **dict.fromkeys(_ELEMENTWISE, _elementwise),
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceSumSquare", "ReduceL1", "ReduceL2"), _sum),
    **dict.fromkeys(("Reciprocal", "Log"), _undefined_at_zero),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    "Add": _add,
    "Clip": _clip,
    "Div": _div,
    "Einsum": _einsum,
    "Gelu": _gelu,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Mish": _mish,
    "Mul": _mul,
    "Pow": _pow,
    "Swish": _swish,
}
