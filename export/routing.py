"""Dynamic routing unrolled into static operators, arranged for speed.

Votes are laid out as (batch, value, capsule, class). Every sum is then a few long matrix products, the softmax runs
over the last axis, and the classes fill the vector lanes.
"""

import numpy as np

from edgecaps.calib.trunk import VOTES
from edgecaps.core.arrays import Floats
from edgecaps.core.graphs import GraphWriter


def _shape(*sizes: int) -> np.typing.NDArray[np.int64]:
    return np.array(sizes, np.int64)


def _squash(graph: GraphWriter, name: str, vectors: str, axis: int, divisor: float = 1) -> str:
    """squash(vectors / divisor), as x |x| / (divisor^2 + |x|^2). Nothing divides by a length, so zero is safe."""
    squared = graph.add("ReduceSumSquare", f"{name}/squared", vectors, axes=[axis])
    length = graph.add("Sqrt", f"{name}/length", squared)
    gain = graph.add("Div", f"{name}/gain", length, graph.add("Add", f"{name}/below", squared, np.float32(divisor**2)))
    return graph.add("Mul", name, vectors, gain)


def _sum_rows(graph: GraphWriter, name: str, matrices: str, rows: int) -> str:
    """As a product with ones, which ONNX Runtime runs several times as fast as a ReduceSum over that axis.

    The CPU's INT8 lowering folds the votes' scale into these ones, finding them as the MatMuls under "routing/".
    So every use of the votes must pass through exactly one such sum.
    """
    return graph.add("MatMul", name, np.ones((1, rows), np.float32), matrices)


def write_routing(graph: GraphWriter, features: str, weight: Floats, rounds: int, output: str) -> None:
    """From channels-last features to class scores. `weight` is (capsule, primary value, class, class value)."""
    capsules, primary_values, classes, values = weight.shape
    weight = weight.transpose(0, 1, 3, 2).reshape(capsules, primary_values, values * classes)
    primary = graph.add("Reshape", "capsules/primary", features, _shape(-1, capsules, 1, primary_values))
    primary = _squash(graph, "capsules/squashed", primary, axis=3)
    if rounds == 1:  # the couplings never leave 1 / classes, so the layer is one dense product
        flat = graph.add("Reshape", "capsules/flat", primary, _shape(-1, capsules * primary_values))
        totals = graph.add("MatMul", "capsules/dense", flat, weight.reshape(-1, values * classes) / np.float32(classes))
        totals = graph.add("Reshape", "routing/totals", totals, _shape(-1, 1, values, classes))
    else:
        votes = graph.add("MatMul", VOTES, primary, weight)
        votes = graph.add("Reshape", "capsules/votes_by_class", votes, _shape(-1, capsules, values, classes))
        votes = graph.add("Transpose", "capsules/votes_by_value", votes, perm=[0, 2, 1, 3])
        totals, parents = _sum_rows(graph, "routing/0/totals", votes, capsules), ""  # (batch, value, 1, class)
        for number in range(1, rounds):
            name = f"routing/{number}"
            latest = _squash(graph, f"{name}/parents", totals, axis=1, divisor=classes if number == 1 else 1)
            # The logits are the votes dotted with the sum of all parents so far, and that sum is the smaller tensor.
            parents = graph.add("Add", f"{name}/all_parents", parents, latest) if parents else latest
            terms = graph.add("Mul", f"{name}/agreement", votes, parents)
            terms = graph.add("Reshape", f"{name}/rows", terms, _shape(-1, values, capsules * classes))
            logits = _sum_rows(graph, f"{name}/sum", terms, values)
            logits = graph.add("Reshape", f"{name}/logits", logits, _shape(-1, 1, capsules, classes))
            weighted = graph.add(
                "Mul", f"{name}/weighted", votes, graph.add("Softmax", f"{name}/couplings", logits, axis=-1)
            )
            totals = _sum_rows(graph, f"{name}/totals", weighted, capsules)
    squared = graph.add("ReduceSumSquare", "routing/squared", totals, axes=[1, 2], keepdims=0)
    graph.add("Div", output, squared, graph.add("Add", "routing/below", squared, np.float32(1)))
