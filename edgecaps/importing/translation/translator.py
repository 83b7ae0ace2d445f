"""Walks a user's graph for one input, and keeps an expression for each of its tensors.

Nothing is assumed of where the user's network keeps its batch: all of its axes belong to one image, and ours is put in
front. So no answer can depend on the other crops of a batch.
"""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import onnx

from edgecaps.core.errors import ModelError
from edgecaps.core.model.architecture import Conv
from edgecaps.core.onnx.graphs import OPSET, Input, attributes_of, further_output, shape
from edgecaps.importing.static_graph import StaticGraph
from edgecaps.importing.translation.evaluation import Evaluator
from edgecaps.importing.translation.expressions import (
    Expression,
    Indices,
    Labels,
    Shape,
    Stored,
    aligned,
    chain,
    count,
    multiplied,
)

RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout")
_ONLY_MOVING = (*RESHAPING, "Transpose", "Expand", "Tile")
_TAKING_FORMULAS = ("ReduceSum", "ReduceMean", "Concat")
_LEAST_EXPANSION = 4
"""A product that is this much larger than its factors is never formed, if its readers can work from the factors.

That is what keeps shared vote weights shared: capsules are summed first, and only the sums are multiplied.
"""


class CannotRewriteError(Exception):
    """An operator is used in a form that its rewriting does not cover, so it is copied."""


Rewriting = Callable[["Translator", onnx.NodeProto], Expression | list[Expression]]
"""It returns the operator's output, or its outputs, with their values in order but perhaps in another shape."""


class Translator:
    def __init__(self, source: StaticGraph, evaluator: Evaluator, rewritings: Mapping[str, Rewriting]) -> None:
        self.source = source
        self.evaluator = evaluator
        self.convolutions: list[Conv] = []
        self.copied: list[str] = []
        """The operators that were taken as they are. With any of them, the graph takes one image at a time."""
        self._rewritings = rewritings
        self._expressions: dict[str, Expression] = {}
        self._readers = source.readers()

    def translate(self, network_input: Expression) -> Expression:
        """Write the whole graph, and return its output."""
        self._expressions[self.source.input] = network_input
        for node in self.source.nodes:
            for name, result in zip(node.output, self._results(node), strict=False):
                if name:
                    result = self.reshaped(result, self.source.shapes[name])
                    waits = node.op_type in _ONLY_MOVING or self._gains_by_waiting(name, result)
                    self._expressions[name] = result if waits else self.evaluator.contracted(result)
        return self._expressions[self.source.output]

    def operand(self, name: str) -> Expression:
        if name in self._expressions:
            return self._expressions[name]
        return Expression.of(self.source.constants[name], self.source.constants[name].shape)

    def image_operand(self, node: onnx.NodeProto, at: int = 0) -> Expression:
        """Return an input that must depend on the image."""
        if node.input[at] not in self._expressions:
            raise CannotRewriteError
        return self._expressions[node.input[at]]

    def constant(self, node: onnx.NodeProto, at: int, default: Any = None) -> Any:
        """Return an input that must not depend on the image."""
        if at >= len(node.input) or not node.input[at]:
            return default
        if node.input[at] not in self.source.constants:
            raise CannotRewriteError
        return self.source.constants[node.input[at]]

    def reshaped(self, expression: Expression, sizes: Shape) -> Expression:
        """Values are only moved where the new shape does not fit the expression's indices."""
        if (result := expression.reshaped(sizes)) is not None:
            return result
        indices = chain(expression.axes)
        runs = [tuple(run) for _, run in itertools.groupby(indices, expression.varying.__contains__)]
        return self.evaluator.merged(expression, runs).reshaped(sizes) or self.flat(expression, sizes)

    def aligned(
        self, operands: Sequence[Expression], labels: Sequence[Labels]
    ) -> tuple[list[Expression], dict[Hashable, Indices]]:
        result = aligned(operands, labels) or aligned(list(map(self._with_whole_axes, operands)), labels)
        assert result is not None
        return result

    def product(self, operands: Sequence[Expression], labels: Sequence[Labels], result: Labels) -> Expression:
        """It is `einsum`, as a formula."""
        return multiplied(*self.aligned(operands, labels), result)

    def _with_whole_axes(self, expression: Expression) -> Expression:
        if all(len(axis) <= 1 for axis in expression.axes):
            return expression
        return self.reshaped(self.evaluator.merged(expression, expression.axes), expression.shape)

    def flat(self, expression: Expression, sizes: Shape) -> Expression:
        """Return it written out in full, with every copy, in a shape of as many values."""
        tensor = self.evaluator.laid_out(expression, expression.axes)
        return Expression.of(Stored(tensor, expression.shape), sizes)

    def _results(self, node: onnx.NodeProto) -> list[Expression]:
        try:
            results = self._rewritings.get(node.op_type, _no_rewriting)(self, node)
        except CannotRewriteError:
            return self._copy(node)
        return results if isinstance(results, list) else [results]

    def _gains_by_waiting(self, name: str, expression: Expression) -> bool:
        """Whether a tensor is better left as a formula, to be worked out as a part of what reads it."""
        factors = sum(term.size for term in expression.terms)
        if count(expression.varying) > _LEAST_EXPANSION * factors:
            return True
        readers = self._operators_reading(name)
        if readers in (["Mul"], ["Div"]):
            return not expression.has_sum
        return all(reader in _TAKING_FORMULAS for reader in readers)

    def _operators_reading(self, name: str) -> list[str]:
        operators = []
        for node in self._readers.get(name, ()):
            operators += self._operators_reading(node.output[0]) if node.op_type in _ONLY_MOVING else [node.op_type]
        return operators

    def _copy(self, node: onnx.NodeProto) -> list[Expression]:
        """Write an operator as it is, on tensors of the user's own shapes."""
        inputs: list[Input] = []
        for name in node.input:
            if name in self._expressions:
                expression = self._expressions[name]
                tensor = self.evaluator.laid_out(expression, expression.axes)
                inputs.append(self.evaluator.add("Reshape", tensor, shape(*expression.shape)))
            else:
                inputs.append(self.source.constants.get(name, ""))
        attributes = attributes_in_our_opset(node, self.source.opset)
        first = self.evaluator.add(node.op_type, *inputs, outputs=len(node.output), **attributes)
        self.copied.append(node.op_type)
        tensors = [first, *(further_output(first, at) for at in range(1, len(node.output)))]
        shapes = (self.source.shapes.get(name, ()) for name in node.output)
        return [Expression.of(Stored(tensor, None), sizes) for tensor, sizes in zip(tensors, shapes, strict=True)]


def attributes_in_our_opset(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    """Return a node's attributes without those that a later opset added, which must have their default values."""
    theirs = onnx.defs.get_schema(node.op_type, opset)
    attributes = attributes_of(node)
    try:
        ours = onnx.defs.get_schema(node.op_type, OPSET)
    except onnx.defs.SchemaError:
        raise _too_new(node) from None
    for name in set(attributes) - set(ours.attributes):
        default = theirs.attributes[name].default_value
        value = attributes.pop(name)
        is_neutral = name == "dilations" and set(value) == {1}
        if not is_neutral and (not default.type or value != onnx.helper.get_attribute_value(default)):
            raise _too_new(node, f" with {name}")
    if len(node.input) > ours.max_input:
        raise _too_new(node, f" with {len(node.input)} inputs")
    return attributes


def _no_rewriting(translator: Translator, node: onnx.NodeProto) -> Expression:
    raise CannotRewriteError


def _too_new(node: onnx.NodeProto, how: str = "") -> ModelError:
    return ModelError(
        f"The network has the operator {node.op_type}{how} ({node.name}), which is newer than the ONNX opset {OPSET} "
        f"that every JetPack reads. Export it with dynamo=False and opset_version={OPSET}, and import that file."
    )
