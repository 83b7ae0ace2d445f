"""Writes the nodes that work an expression out, in the order and the layout that are quickest."""

import hashlib
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from edgecaps.calib.trunk import VOTES
from edgecaps.core.onnx.graphs import GraphWriter, Input, shape
from edgecaps.importing.translation.expressions import (
    Expression,
    Index,
    Indices,
    Shape,
    Stored,
    Term,
    among,
    chain,
    count,
    new_axis,
    without,
)

_FEWEST_INT8_WEIGHTS = 2**15
"""Fewer vote weights than this stay in the processor's cache, so that INT8 would cost accuracy and gain no time."""
_PARTS = {"Conv": "convolutions", "MatMul": "products"}
"""A node's name starts with its part of the network, by which a profile adds up the times."""


class Evaluator:
    """It writes no node twice, so whatever two steps of a network have in common is worked out once."""

    def __init__(self, graph: GraphWriter, classes: int) -> None:
        self.graph = graph
        self.macs = 0
        self.vote_products = 0
        """How many products have a matrix of weights for each capsule."""
        self.routing_products = 0
        """How many multiply two tensors that both depend on the image: weighted sums, agreements and attention."""
        self._classes = classes
        self._written: dict[Hashable, str] = {}

    def add(self, op: str, *inputs: Input, part: str | None = None, **attributes: Any) -> str:
        key = (op, *map(_identity, inputs), repr(attributes))
        if key not in self._written:
            name = f"{part or _PARTS.get(op, 'other')}/{len(self.graph.nodes)}"
            self._written[key] = self.graph.add(op, name, *inputs, **attributes)
        return self._written[key]

    def contracted(self, expression: Expression) -> Expression:
        """Return it as one term with no sum. Of several terms, those with the smallest product are taken first."""
        kept = expression.varying
        terms = sorted(expression.terms, key=lambda term: term.size)
        scale = expression.scale
        if len(terms) > 1 and scale != 1:  # the smallest factor takes it, since a scaled matrix product is slow
            terms[0] = self._scaled(terms[0], scale)
            scale = 1.0
        while len(terms) > 1:
            choices = []
            for pair in itertools.combinations(range(len(terms)), 2):
                others = [term for at, term in enumerate(terms) if at not in pair]
                needed = kept + chain(term.indices for term in others)
                first, second = (terms[at] for at in pair)
                size = count({*among(first.indices + second.indices, needed)})
                choices.append((size, first, second, needed, others))
            _, first, second, needed, others = min(choices, key=lambda choice: choice[0])
            terms = [*others, self._product(first, second, needed)]
        return Expression((self._summed(terms[0], kept),), expression.axes, scale)

    def term(self, expression: Expression) -> Term:
        """Return its values, once for each of its varying indices."""
        contracted = self.contracted(expression)
        [term] = contracted.terms
        return term if contracted.scale == 1 else self._scaled(term, contracted.scale)

    def laid_out(self, expression: Expression, axes: Sequence[Indices]) -> str:
        """Return it as a tensor with the batch and those axes. Indices along which it repeats may be left out."""
        term = self.term(expression)
        indices = chain(axes)
        if without(indices, term.indices):
            runs = _runs(indices, [term])
            single = self.arranged(term, runs)
            sizes = tuple(map(count, runs))
            term = Term(Stored(self.add("Expand", single, shape(1, *sizes)), sizes), indices)
        return str(self.arranged(term, axes))

    def arranged(self, term: Term, axes: Sequence[Indices]) -> Input:
        """Return a term with those axes, which have the size one where it lacks their indices."""
        order = among(chain(axes), term.indices)
        sizes = tuple(count(among(axis, term.indices)) for axis in axes)
        if not isinstance(term.values, Stored):
            return term.array().transpose([term.indices.index(index) for index in order]).reshape(sizes)
        return self._reshaped(self._transposed(term, order), sizes)

    def elementwise(self, op: str, terms: Sequence[Term], **attributes: Any) -> Term:
        """Apply an operator to terms that are broadcast against each other. The largest stays as it lies."""
        by_size = sorted(terms, key=lambda term: (term.is_constant, -term.size))
        largest = by_size[0]
        assert isinstance(largest.values, Stored)
        inputs: list[Input]
        if all(_is_number(term) or _lie_alike(term, largest) for term in terms):
            inputs = [term.values.name if isinstance(term.values, Stored) else term.array() for term in terms]
            return Term(Stored(self.add(op, *inputs, **attributes), largest.values.shape), largest.indices)
        order = tuple(dict.fromkeys(chain(term.indices for term in by_size)))
        axes = _runs(order, terms)
        inputs = [self.arranged(term, axes) for term in terms]
        return _stored(self.add(op, *inputs, **attributes), axes)

    def around(self, term: Term, indices: Indices) -> tuple[Indices, Indices, Indices]:
        """Return a term's indices as those before some of them, those, and those after, moving as little as it can."""
        middle = among(term.indices, indices)
        start = term.indices.index(middle[0])
        return term.indices[:start], middle, without(term.indices[start:], middle)

    def merged(self, expression: Expression, rows: Sequence[Indices]) -> Expression:
        """Return it as one flat axis, with one index in place of each of those rows of its indices."""
        varying = [row for row in rows if among(row, expression.varying)]
        stored = Stored(self.laid_out(expression, varying), tuple(map(count, varying)))
        merged = {row: new_axis(count(row)) for row in rows}
        return Expression((Term(stored, chain(merged[row] for row in varying)),), (chain(merged.values()),))

    def _scaled(self, term: Term, scale: float) -> Term:
        if not isinstance(term.values, Stored):
            return Term(term.values * np.float32(scale), term.indices)
        return Term(Stored(self.add("Mul", term.values.name, np.float32(scale)), term.values.shape), term.indices)

    def _reshaped(self, stored: Stored, sizes: Shape) -> str:
        return stored.name if stored.shape == sizes else self.add("Reshape", stored.name, shape(-1, *sizes))

    def _transposed(self, term: Term, order: Indices) -> Stored:
        assert isinstance(term.values, Stored)
        if order == term.indices:
            return term.values
        # Indices that stay neighbours move as one axis, since a transpose of two axes is by far the quickest.
        after: list[Indices] = []
        for index in order:
            if after and term.indices.index(index) == term.indices.index(after[-1][-1]) + 1:
                after[-1] += (index,)
            else:
                after.append((index,))
        before = sorted(after, key=lambda axis: term.indices.index(axis[0]))
        source = self._reshaped(term.values, tuple(map(count, before)))
        moved = self.add("Transpose", source, perm=[0, *(before.index(axis) + 1 for axis in after)])
        return Stored(moved, tuple(map(count, after)))

    def _summed(self, term: Term, kept: Indices) -> Term:
        summed = without(term.indices, kept)
        if not summed:
            return term
        if term.is_constant:
            return Term(term.array().sum(tuple(map(term.indices.index, summed))), among(term.indices, kept))
        before, summed, after = self.around(term, summed)
        if not after:
            return _stored(self.add("ReduceSum", self.arranged(term, [before, summed]), shape(2)), [before, ()])
        # ONNX Runtime runs a product with ones several times as fast as a ReduceSum over that axis.
        ones = np.ones((1, count(summed)), np.float32)
        return _stored(self.add("MatMul", ones, self.arranged(term, [before, summed, after])), [before, (), after])

    def _product(self, first: Term, second: Term, kept: Indices) -> Term:
        first = self._summed(first, kept + second.indices)
        second = self._summed(second, kept + first.indices)
        if first.is_constant and second.is_constant:
            return _product_of_constants(first, second, kept)
        has_no_sum = not without(first.indices, kept)
        has_only_dot_products = set(first.indices) == set(second.indices)
        if has_no_sum or has_only_dot_products:
            return self._summed(self.elementwise("Mul", [first, second]), kept)
        small, large = sorted([first, second], key=lambda term: term.size)
        self.macs += count({*small.indices, *large.indices})
        if large.is_constant:
            return self._times_weights(small, large, kept)
        self.routing_products += not small.is_constant
        return self._times_tensor(small, large, kept)

    def _times_weights(self, term: Term, weights: Term, kept: Indices) -> Term:
        """The weights can have any layout for nothing, so the other term keeps its own."""
        batch, inner, rows = _roles(term, weights, kept)
        # With the classes first, one plain transpose gives the layout in which votes are routed.
        columns = tuple(sorted(without(weights.indices, term.indices), key=lambda index: index.size != self._classes))
        leading = [batch] if batch else []
        self.vote_products += bool(batch)
        pays_in_int8 = bool(batch) and weights.size >= _FEWEST_INT8_WEIGHTS
        left = self.arranged(term, [*leading, rows, inner])
        right = self.arranged(weights, [*leading, inner, columns])
        product = self.add("MatMul", left, right, part=VOTES if pays_in_int8 else None)
        return _stored(product, [*leading, rows, columns])

    def _times_tensor(self, small: Term, large: Term, kept: Indices) -> Term:
        """The large term keeps its layout if it can. Else it is transposed, in one way for all of its products."""
        batch, inner, own = _roles(large, small, kept)
        other = without(small.indices, large.indices)
        if large.indices in (batch + inner + own, batch + own + inner):
            has_inner_first = large.indices == batch + inner + own
        else:
            has_inner_first = count(inner) < count(own)  # long rows fill the vector lanes
        if has_inner_first:
            left = self.arranged(small, [batch, other, inner])
            right = self.arranged(large, [batch, inner, own])
            return _stored(self.add("MatMul", left, right), [batch, other, own])
        left = self.arranged(large, [batch, own, inner])
        right = self.arranged(small, [batch, inner, other])
        return _stored(self.add("MatMul", left, right), [batch, own, other])


def _stored(name: str, axes: Sequence[Indices]) -> Term:
    return Term(Stored(name, tuple(map(count, axes))), chain(axes))


def _roles(term: Term, partner: Term, kept: Indices) -> tuple[Indices, Indices, Indices]:
    """Return a term's indices in a matrix product: those that count matrices, those that are summed, and its own."""
    shared = among(term.indices, partner.indices)
    return among(shared, kept), without(shared, kept), without(term.indices, shared)


def _runs(indices: Indices, terms: Sequence[Term]) -> list[Indices]:
    """Group neighbouring indices that belong to the same terms, so that each group can be one axis."""

    def owners(index: Index) -> list[bool]:
        return [index in term.indices for term in terms]

    return [tuple(run) for _, run in itertools.groupby(indices, owners)]


def _is_number(term: Term) -> bool:
    return term.is_constant and not term.indices


def _lie_alike(term: Term, other: Term) -> bool:
    if not isinstance(term.values, Stored) or not isinstance(other.values, Stored) or term.indices != other.indices:
        return False
    return term.values == other.values or (term.values.shape is not None and term.values.shape == other.values.shape)


def _product_of_constants(first: Term, second: Term, kept: Indices) -> Term:
    indices = tuple(dict.fromkeys(first.indices + second.indices))
    result = among(indices, kept)
    first_labels, second_labels, labels = (list(map(indices.index, row)) for row in (first[1], second[1], result))
    return Term(np.einsum(first.array(), first_labels, second.array(), second_labels, labels), result)


def _identity(value: Input) -> Hashable:
    return value if isinstance(value, str) else (value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
