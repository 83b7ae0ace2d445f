"""Dynamic routing unrolled into static operators, arranged for speed.

The votes are laid out with the classes or the capsules last, whichever are more, so that those fill the vector lanes.
"""

import numpy as np

from edgecaps.calib.trunk import VOTES
from edgecaps.core.arrays import Floats
from edgecaps.core.onnx.graphs import GraphWriter, shape


def _squash(graph: GraphWriter, name: str, vectors: str, axis: int, divisor: float = 1) -> str:
    """squash(vectors / divisor), as x |x| / (divisor^2 + |x|^2). Nothing divides by a length, so zero is safe."""
    squared = graph.add("ReduceSumSquare", f"{name}/squared", vectors, axes=[axis])
    length = graph.add("Sqrt", f"{name}/length", squared)
    gain = graph.add("Div", f"{name}/gain", length, graph.add("Add", f"{name}/below", squared, np.float32(divisor**2)))
    return graph.add("Mul", name, vectors, gain)


def _sum_rows(graph: GraphWriter, name: str, matrices: str, rows: int) -> str:
    """As a product with ones, which ONNX Runtime runs several times as fast as a ReduceSum over that axis."""
    return graph.add("MatMul", name, np.ones((1, rows), np.float32), matrices)


class _ClassesLast:
    """Votes are (batch, value, capsule, class), and their totals (batch, value, 1, class)."""

    value_axis = 1

    def __init__(self, graph: GraphWriter, primary: str, weight: Floats) -> None:
        capsules, primary_values, classes, values = weight.shape
        self._graph, self._sizes = graph, (capsules, classes, values)
        votes = graph.add("MatMul", VOTES, primary, weight.transpose(0, 1, 3, 2).reshape(capsules, primary_values, -1))
        votes = graph.add("Reshape", "capsules/votes_by_class", votes, shape(-1, capsules, values, classes))
        self._votes = graph.add("Transpose", "capsules/votes_by_value", votes, perm=[0, 2, 1, 3])
        self.plain_totals = _sum_rows(graph, "routing/0/totals", self._votes, capsules)

    def coupled_totals(self, name: str, parents: str) -> str:
        graph, (capsules, classes, values) = self._graph, self._sizes
        terms = graph.add("Mul", f"{name}/agreement", self._votes, parents)
        terms = graph.add("Reshape", f"{name}/rows", terms, shape(-1, values, capsules * classes))
        logits = _sum_rows(graph, f"{name}/sum", terms, values)
        logits = graph.add("Reshape", f"{name}/logits", logits, shape(-1, 1, capsules, classes))
        couplings = graph.add("Softmax", f"{name}/couplings", logits, axis=-1)
        return _sum_rows(
            graph, f"{name}/totals", graph.add("Mul", f"{name}/weighted", self._votes, couplings), capsules
        )


class _CapsulesLast:
    """Votes are (batch, class, value, capsule), and their totals (batch, class, 1, value)."""

    value_axis = 3

    def __init__(self, graph: GraphWriter, primary: str, weight: Floats) -> None:
        capsules, primary_values, classes, values = weight.shape
        self._graph, self._sizes = graph, (capsules, classes, values)
        votes = graph.add("MatMul", VOTES, primary, weight.reshape(capsules, primary_values, -1))
        votes = graph.add("Reshape", "capsules/votes_by_capsule", votes, shape(-1, capsules, classes * values))
        totals = _sum_rows(graph, "routing/0/sum", votes, capsules)
        self.plain_totals = graph.add("Reshape", "routing/0/totals", totals, shape(-1, classes, 1, values))
        votes = graph.add("Transpose", "capsules/votes_by_value", votes, perm=[0, 2, 1])
        self._votes = graph.add("Reshape", "capsules/votes_by_class", votes, shape(-1, classes, values, capsules))

    def coupled_totals(self, name: str, parents: str) -> str:
        graph, (capsules, classes, values) = self._graph, self._sizes
        logits = graph.add("MatMul", f"{name}/agreement", parents, self._votes)
        # With three axes, ONNX Runtime's softmax over the classes is six times as fast as with four.
        logits = graph.add("Reshape", f"{name}/logits", logits, shape(-1, classes, capsules))
        couplings = graph.add("Softmax", f"{name}/couplings", logits, axis=1)
        couplings = graph.add("Reshape", f"{name}/columns", couplings, shape(-1, classes, capsules, 1))
        totals = graph.add("MatMul", f"{name}/sum", self._votes, couplings)
        return graph.add("Reshape", f"{name}/totals", totals, shape(-1, classes, 1, values))


def write_routing(graph: GraphWriter, features: str, weight: Floats, rounds: int, output: str) -> None:
    """From channels-last features to class scores. `weight` is (capsule, primary value, class, class value)."""
    primary = _write_primary(graph, features, *weight.shape[:2])
    totals, value_axis = _write_totals(graph, primary, weight, rounds)
    squared = graph.add("ReduceSumSquare", "routing/squared", totals, axes=sorted([value_axis, 2]), keepdims=0)
    graph.add("Div", output, squared, graph.add("Add", "routing/below", squared, np.float32(1)))


def _write_primary(graph: GraphWriter, features: str, capsules: int, values: int) -> str:
    """Return the squashed primary capsules, as (batch, capsule, 1, value)."""
    primary = graph.add("Reshape", "capsules/primary", features, shape(-1, capsules, 1, values))
    return _squash(graph, "capsules/squashed", primary, axis=3)


def _write_totals(graph: GraphWriter, primary: str, weight: Floats, rounds: int) -> tuple[str, int]:
    """Return each class's weighted sum of votes in the last round, and which of its axes holds the values.

    It is (batch, value, 1, class) or (batch, class, 1, value). Couplings sum to one over the classes.
    """
    capsules, primary_values, classes, values = weight.shape
    if rounds == 1:  # the couplings stay equal, so the layer is one dense product
        flat = graph.add("Reshape", "capsules/flat", primary, shape(-1, capsules * primary_values))
        dense = weight.transpose(0, 1, 3, 2).reshape(-1, values * classes) / np.float32(classes)
        totals = graph.add("MatMul", "capsules/dense", flat, dense)
        return graph.add("Reshape", "routing/totals", totals, shape(-1, values, 1, classes)), 1
    layout = _CapsulesLast if capsules > classes else _ClassesLast
    votes = layout(graph, primary, weight)
    totals = votes.plain_totals
    parents = ""
    for number in range(1, rounds):
        name = f"routing/{number}"
        latest = _squash(graph, f"{name}/parents", totals, votes.value_axis, divisor=classes if number == 1 else 1)
        # The logits are the votes dotted with the sum of all parents so far, and that sum is the smaller tensor.
        parents = graph.add("Add", f"{name}/all_parents", parents, latest) if parents else latest
        totals = votes.coupled_totals(name, parents)
    return totals, votes.value_axis
