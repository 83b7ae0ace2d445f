"""Finds dynamic routing in a network by what it computes, however it is spelt.

Each guess is tried on numbers against the user's own operators, at several sizes of vote, so that a routing which
differs from ours only slightly, or only for strong votes, is never taken for it.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats, Ints
from edgecaps.importing.static_graph import StaticGraph

MOST_ROUNDS = 12
_MOST_PRIMARY_VALUES = 64
_VOTE_SIZES = (0.03, 0.3, 3.0)
"""From votes that hardly move the couplings to votes that decide them."""
_FEATURE_SIZES = (0.05, 1.0, 10.0)
_TOLERANCE = 5e-5
"""As a share of the largest value. Rounding in FP32 gives a tenth of this, and a squash's usual epsilon less."""


class NoMatchError(Exception):
    """The message says which part of the routing was not found."""


class Routing(NamedTuple):
    primary: str
    """The user's tensor that the vote weights multiply."""
    primary_axis: int
    """Its axis along a capsule's values. The other axes count the capsules."""
    weight: Floats
    """(capsule, primary value, class, class value)"""
    rounds: int
    shares_capsules: bool
    """Whether the softmax is over the capsules, and not over the classes."""
    totals: str
    """The user's tensor with each class's sum of votes in the last round."""
    has_classes_first: bool
    """Whether that is (class, value), and not (value, class)."""


class Features(NamedTuple):
    """The maps that the primary capsules are a plain squash of."""

    maps: list[str]
    places: Ints
    """For each (capsule, value), its position in those maps when they are joined by channel and flattened."""


class _Votes(NamedTuple):
    tensor: str
    axes: tuple[int, int]
    """Those of the classes and of their values."""
    rounds: int
    shares_capsules: bool
    totals: str
    has_classes_first: bool


def find_routing(graph: StaticGraph, classes: int) -> Routing:
    """Raises NoMatchError."""
    cuts = graph.cuts()
    votes = next((found for at in range(len(cuts)) for found in _votes_at(graph, cuts[at:], classes)), None)
    if votes is None:
        raise NoMatchError("no tensor of votes is routed as in Sabour's paper, over the classes or over the capsules")
    for primary in cuts[: cuts.index(votes.tensor)]:
        for axis, weight in _weights_from(graph, primary, votes):
            return Routing(primary, axis, weight, *votes[2:])
    raise NoMatchError("the votes are not each one capsule times a matrix")


def squash(vectors: Floats) -> Floats:
    squared = np.square(vectors).sum(-1, keepdims=True)
    return np.asarray(vectors * np.sqrt(squared) / (1 + squared))


def _totals_by_round(votes: Floats, shares_capsules: bool) -> Iterator[Floats]:
    """`votes` are (capsule, class, value)."""
    logits = np.zeros(votes.shape[:2])
    axis = 0 if shares_capsules else 1
    for _ in range(MOST_ROUNDS):
        couplings = np.exp(logits - logits.max(axis, keepdims=True))
        totals = np.einsum("ij,ijv->jv", couplings / couplings.sum(axis, keepdims=True), votes)
        yield totals
        logits = logits + np.einsum("ijv,jv->ij", votes, squash(totals))


def _is_close(ours: Floats, theirs: Floats) -> bool:
    return bool(np.abs(ours.ravel() - theirs.ravel()).max() <= _TOLERANCE * np.abs(theirs).max())


def _by_capsule(tensor: Floats, *axes: int) -> Floats:
    """Return it with those axes last, and all others as the first."""
    moved = np.moveaxis(tensor, axes, range(-len(axes), 0))
    return moved.reshape(-1, *moved.shape[-len(axes) :])


def _votes_at(graph: StaticGraph, cuts: list[str], classes: int) -> Iterator[_Votes]:
    """Try the first cut as the votes, and the next smaller one as their totals."""
    votes = cuts[0]
    sizes = graph.shapes[votes]
    totals = next((cut for cut in cuts if graph.size(cut) < graph.size(votes)), None)
    if totals is None or graph.size(totals) % classes:
        return
    wanted = (classes, graph.size(totals) // classes)
    layouts = [
        axes for axes in itertools.permutations(range(len(sizes)), 2) if (sizes[axes[0]], sizes[axes[1]]) == wanted
    ]
    if not layouts or not _has_no_convolution(graph, votes, totals):
        return
    theirs = graph.between([votes], totals)
    rng = np.random.default_rng(0)
    trials = [size * rng.standard_normal(sizes, np.float32) for size in _VOTE_SIZES]
    results = [theirs(trial) for trial in trials]
    for axes, shares_capsules in itertools.product(layouts, (False, True)):
        by_trial = [_totals_by_round(_by_capsule(trial, *axes), shares_capsules) for trial in trials]
        for rounds, ours in enumerate(zip(*by_trial, strict=True), 1):
            for has_classes_first in (True, False):
                laid_out = ours if has_classes_first else [one.T for one in ours]
                if all(map(_is_close, laid_out, results)):
                    yield _Votes(votes, axes, rounds, shares_capsules, totals, has_classes_first)


def _has_no_convolution(graph: StaticGraph, start: str, end: str) -> bool:
    return all(node.op_type != "Conv" for node in graph.nodes_for([end], given=[start]))


def _weights_from(graph: StaticGraph, primary: str, votes: _Votes) -> Iterator[tuple[int, Floats]]:
    """Read the weights off the votes for capsules that have a one in one value, and try them on other capsules."""
    sizes = graph.shapes[primary]
    capsules = graph.size(votes.tensor) // graph.size(votes.totals)
    values, rest = divmod(graph.size(primary), capsules)
    if rest or values > _MOST_PRIMARY_VALUES or values not in sizes:
        return
    theirs = graph.between([primary], votes.tensor)
    trial = np.random.default_rng(0).standard_normal(sizes, np.float32)
    for axis in (axis for axis, size in enumerate(sizes) if size == values):
        positions = np.indices(sizes)[axis]
        weight = np.stack([_by_capsule(theirs(positions == value), *votes.axes) for value in range(values)], 1)
        ours = np.einsum("ip,ipjv->ijv", _by_capsule(trial, axis), weight)
        if _is_close(ours, _by_capsule(theirs(trial), *votes.axes)):
            yield axis, weight


def find_features(graph: StaticGraph, routing: Routing) -> Features | None:
    """Return the convolutions' maps if the primary capsules are only those, rearranged and squashed."""
    makers = {node.output[0]: node for node in graph.nodes}
    convolved = {name for name, node in makers.items() if node.op_type == "Conv"}
    convolved |= {name for name, node in makers.items() if node.op_type == "Relu" and node.input[0] in convolved}
    nodes = graph.nodes_for([routing.primary], given=convolved)
    read = list(dict.fromkeys(name for node in nodes for name in node.input))
    maps = [name for name in read if name in convolved]
    count = graph.size(routing.primary)
    if graph.input in read or sum(map(graph.size, maps)) != count or any(graph.shapes[name][0] != 1 for name in maps):
        return None
    theirs = _on_flat_maps(graph, maps, routing)
    # A squash keeps each value's sign. So each bit of a value's position can be sent through it as a sign.
    positions = np.arange(count)
    bits = [theirs(((positions >> bit & 1) * 2 - 1).astype(np.float32)) > 0 for bit in range(count.bit_length())]
    places = np.sum([is_set.astype(int) << bit for bit, is_set in enumerate(bits)], axis=0)
    if not np.array_equal(np.sort(places, axis=None), positions):
        return None
    rng = np.random.default_rng(0)
    trials = [size * rng.standard_normal(count, np.float32) for size in _FEATURE_SIZES]
    return Features(maps, places) if all(_is_close(squash(one[places]), theirs(one)) for one in trials) else None


def _on_flat_maps(graph: StaticGraph, maps: list[str], routing: Routing) -> Callable[[Floats], Floats]:
    run = graph.between(maps, routing.primary)
    ends = np.cumsum([graph.size(name) for name in maps])

    def theirs(flat: Floats) -> Floats:
        parts = (part.reshape(graph.shapes[name]) for name, part in zip(maps, np.split(flat, ends[:-1]), strict=True))
        return _by_capsule(run(*parts), routing.primary_axis)

    return theirs
