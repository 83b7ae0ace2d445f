"""A user's tensor as a formula: a sum of products of stored tensors, in the notation of `einsum`.

Capsule code tiles, transposes, multiplies and sums large tensors. On a formula those steps only rename indices, and
cost nothing. Each axis of the user's tensor is a row of indices, the slowest first, so a reshape is a regrouping.
An index that no term has is one along which the tensor repeats itself. An index that no axis has is summed over.
"""

import itertools
import math
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Index:
    """A counter from 0 to `size`, which is at least 2. It is equal only to itself."""

    size: int


Indices = tuple[Index, ...]
Labels = Sequence[Hashable]
"""A name for each axis, as the letters of `einsum` are."""


class Stored(NamedTuple):
    """A tensor of our graph. It holds one image's values after another's."""

    name: str
    shape: Shape | None
    """Its shape after the batch, or None if the batch is not its first axis alone."""


class Term(NamedTuple):
    """One factor of a product. Its values lie in the order of `indices`."""

    values: Stored | NDArray[Any]
    indices: Indices

    @property
    def is_constant(self) -> bool:
        return not isinstance(self.values, Stored)

    @property
    def size(self) -> int:
        return count(self.indices)

    def array(self) -> NDArray[Any]:
        """Return a constant's values with an axis for each index."""
        assert not isinstance(self.values, Stored)
        return self.values.reshape([index.size for index in self.indices])


@dataclass(frozen=True)
class Expression:
    terms: tuple[Term, ...]
    axes: tuple[Indices, ...]
    scale: float = 1.0
    """A number that multiplies it all."""

    @classmethod
    def of(cls, values: Stored | NDArray[Any], shape: Shape) -> "Expression":
        axes = tuple(map(new_axis, shape))
        return cls((Term(values, chain(axes)),), axes)

    @property
    def shape(self) -> Shape:
        return tuple(map(count, self.axes))

    @property
    def varying(self) -> Indices:
        """The indices of its axes along which its values differ."""
        in_terms = chain(term.indices for term in self.terms)
        return among(chain(self.axes), in_terms)

    @property
    def has_sum(self) -> bool:
        return bool(without(chain(term.indices for term in self.terms), chain(self.axes)))

    def substituted(self, parts: Mapping[Index, Indices]) -> "Expression":
        """Return it with those indices replaced, each by a row of indices of the same count."""

        def row(indices: Indices) -> Indices:
            return chain(parts.get(index, (index,)) for index in indices)

        terms = tuple(Term(term.values, row(term.indices)) for term in self.terms)
        return Expression(terms, tuple(map(row, self.axes)), self.scale)

    def renamed(self) -> "Expression":
        """Return it with indices that nothing else has."""
        return self.substituted({index: (Index(index.size),) for index in self._indices()})

    def transposed(self, order: Iterable[int]) -> "Expression":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def reshaped(self, shape: Shape) -> "Expression | None":
        """Return it in another shape, or None if that cuts through an index unevenly."""
        indices = chain(self.axes)
        sizes = [index.size for index in indices]
        parts = _common_parts([sizes, shape])
        if parts is None:
            return None
        split = self.substituted(dict(zip(indices, _grouped(parts, sizes), strict=True)))
        return replace(split, axes=_grouped(parts, shape))

    def tiled(self, repeats: Sequence[int]) -> "Expression":
        """Return it repeated along each axis. Further repeats in front are new axes."""
        axes = ((),) * (len(repeats) - len(self.axes)) + self.axes
        return replace(self, axes=tuple(new_axis(times) + axis for times, axis in zip(repeats, axes, strict=True)))

    def without_copies(self) -> "Expression":
        """Return it with each constant cut down to one of its copies, wherever it repeats itself."""
        return replace(self, terms=tuple(_one_copy(term) if term.is_constant else term for term in self.terms))

    def form(self) -> Hashable:
        """Return what two expressions share if they differ only in the values of their constants."""
        numbers = {index: (number, index.size) for number, index in enumerate(self._indices())}
        rows = tuple(tuple(map(numbers.get, row)) for row in (*self.axes, *(term.indices for term in self.terms)))
        stored = tuple(term.values if isinstance(term.values, Stored) else None for term in self.terms)
        return rows, stored, self.scale

    def _indices(self) -> Indices:
        return tuple(dict.fromkeys(chain([*self.axes, *(term.indices for term in self.terms)])))


def new_axis(size: int) -> Indices:
    return (Index(size),) if size > 1 else ()


def count(indices: Iterable[Index]) -> int:
    return math.prod(index.size for index in indices)


def chain(rows: Iterable[Indices]) -> Indices:
    return tuple(itertools.chain.from_iterable(rows))


def among(indices: Indices, others: Indices) -> Indices:
    return tuple(index for index in indices if index in others)


def without(indices: Indices, others: Indices) -> Indices:
    return tuple(index for index in indices if index not in others)


def aligned(
    operands: Sequence[Expression], labels: Sequence[Labels]
) -> tuple[list[Expression], dict[Hashable, Indices]] | None:
    """Return the operands with the same indices on axes of the same label, and those indices by label.

    An axis of size one is broadcast. None means that the operands divide an axis in ways that do not fit together.
    """
    operands = [operand.renamed() for operand in operands]
    axes_by_label: dict[Hashable, list[Indices]] = {}
    for operand, its_labels in zip(operands, labels, strict=True):
        for label, axis in zip(its_labels, operand.axes, strict=True):
            axes_by_label.setdefault(label, []).append(axis)
    shared: dict[Hashable, Indices] = {}
    substitutes: dict[Index, Indices] = {}
    for label, axes in axes_by_label.items():
        sizes = [[index.size for index in axis] for axis in axes]
        parts = _common_parts(sizes)
        if parts is None:
            return None
        shared[label] = parts
        for axis, its_sizes in zip(axes, sizes, strict=True):
            substitutes.update(zip(axis, _grouped(parts, its_sizes), strict=True))
    return [operand.substituted(substitutes).without_copies() for operand in operands], shared


def multiplied(operands: Sequence[Expression], shared: Mapping[Hashable, Indices], result: Labels) -> Expression:
    """Return the product of aligned operands, summed over the labels that the result lacks."""
    terms = []
    scale = math.prod(operand.scale for operand in operands)
    for term in itertools.chain.from_iterable(operand.terms for operand in operands):
        if term.is_constant and not term.indices:
            scale *= term.array().item()
        else:
            terms.append(term)
    summed = chain(indices for label, indices in shared.items() if label not in result)
    equal_summands = count(without(summed, chain(term.indices for term in terms)))
    return Expression(tuple(terms), tuple(shared[label] for label in result), scale * equal_summands)


def stacked(parts: Sequence[Expression], axis: int) -> Expression:
    """Return expressions of one `form`, joined along an axis."""
    first = parts[0]
    which = new_axis(len(parts))
    terms = list(first.terms)
    for at, term in enumerate(terms):
        if term.is_constant:
            terms[at] = Term(np.stack([part.terms[at].array() for part in parts]), which + term.indices)
    axes = list(first.axes)
    axes[axis] = which + axes[axis]
    return Expression(tuple(terms), tuple(axes), first.scale).without_copies()


def _common_parts(divisions: Iterable[Sequence[int]]) -> Indices | None:
    """Return the fewest indices that can be grouped into each of those rows of sizes, if any can."""
    ends = {end for sizes in divisions for end in itertools.accumulate(sizes, operator.mul)}
    steps = list(itertools.pairwise(sorted({1, *ends})))
    if any(end % start for start, end in steps):
        return None
    return tuple(Index(end // start) for start, end in steps)


def _grouped(parts: Indices, sizes: Sequence[int]) -> tuple[Indices, ...]:
    remaining = iter(parts)
    groups = []
    for size in sizes:
        group: Indices = ()
        while count(group) < size:
            group += (next(remaining),)
        groups.append(group)
    return tuple(groups)


def _one_copy(constant: Term) -> Term:
    array = constant.array()
    indices = list(constant.indices)
    for axis in reversed(range(array.ndim)):
        first = array.take([0], axis)
        if (array == first).all():
            array = first.squeeze(axis)
            del indices[axis]
    return Term(array, tuple(indices))
