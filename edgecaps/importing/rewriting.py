"""Writes a user's network as one of our graphs, from uint8 BGR pixels to scores."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from edgecaps.core.arrays import Floats
from edgecaps.core.model.architecture import INPUT, Architecture, ImportedHead, Node
from edgecaps.core.onnx.graphs import GraphWriter, attributes_of, shape
from edgecaps.export.fp32 import PIXELS
from edgecaps.importing.inputs import InputForm, Scaling
from edgecaps.importing.scores import Scoring
from edgecaps.importing.static_graph import StaticGraph
from edgecaps.importing.translation.arithmetic import ARITHMETIC
from edgecaps.importing.translation.evaluation import Evaluator
from edgecaps.importing.translation.expressions import Expression, Stored, among, chain, count
from edgecaps.importing.translation.layout import LAYOUT
from edgecaps.importing.translation.translator import Translator

_CHANNELS_FIRST = [0, 3, 1, 2]
_CHANNELS_LAST = [0, 2, 3, 1]
_PRODUCTS_AND_SUMS = ("Einsum", "Gemm", "MatMul", "Mul")


class Rewritten(NamedTuple):
    architecture: Architecture
    weights: dict[str, Floats]
    vote_products: int
    routing_products: int
    copied: tuple[str, ...]
    """The operators for which it takes one image at a time."""


def rewrite(
    source: StaticGraph, form: InputForm, scaling: Scaling, scoring: Scoring, *, rewrites_products: bool
) -> Rewritten:
    """Without `rewrites_products`, the network multiplies just as it did, and so rounds as it did."""
    graph = GraphWriter()
    evaluator = Evaluator(graph, scoring.classes)
    rewritings = LAYOUT | ARITHMETIC
    if not rewrites_products:
        rewritings = {op: rewriting for op, rewriting in rewritings.items() if op not in _PRODUCTS_AND_SUMS}
    translator = Translator(source, evaluator, rewritings)
    output = translator.translate(_write_input(graph, form, scaling))
    _write_scores(graph, _first_copy(translator, output, form.copies), scoring)

    nodes = tuple(
        Node(
            op=node.op_type,
            name=node.name,
            inputs=tuple(node.input),
            outputs=len(node.output),
            attributes=attributes_of(node),
        )
        for node in graph.nodes
    )
    head = ImportedHead(
        classes=scoring.classes,
        nodes=nodes,
        convolutions=tuple(translator.convolutions),
        macs=evaluator.macs,
        takes_batches=not translator.copied,
    )
    return Rewritten(
        Architecture(name="imported", input_hw=form.hw, normalise="imported", layers=(), head=head),
        {name: np.array(value, order="C") for name, value in graph.constants.items()},
        evaluator.vote_products,
        evaluator.routing_products,
        tuple(dict.fromkeys(translator.copied)),
    )


def _write_input(graph: GraphWriter, form: InputForm, scaling: Scaling) -> Expression:
    """A network with a fixed batch gets each crop in all of its places. As a formula, that costs nothing."""
    pixels = graph.add("Cast", "normalise/float", PIXELS, to=TensorProto.FLOAT)
    mixed = graph.add("MatMul", "normalise/mixed", pixels, scaling.matrix)
    scaled = graph.add("Add", "normalise/shifted", mixed, scaling.offset)
    sizes = (form.channels, *form.hw)
    image = Expression.of(Stored(graph.add("Transpose", INPUT, scaled, perm=_CHANNELS_FIRST), sizes), sizes)
    batch = image.tiled([form.copies, 1, 1, 1])
    return batch.transposed(_CHANNELS_LAST) if form.has_channels_last else batch


def _first_copy(translator: Translator, output: Expression, copies: int) -> str:
    """Return the output for the first of the copies, as (batch, value)."""
    output = translator.reshaped(output, (copies, count(chain(output.axes)) // copies))
    evaluator = translator.evaluator
    if not among(output.axes[0], output.varying):
        return evaluator.laid_out(output, output.axes[1:])
    return evaluator.add("Gather", evaluator.laid_out(output, output.axes), np.int64(0), axis=1)


def _write_scores(graph: GraphWriter, output: str, scoring: Scoring) -> None:
    if scoring.kind == "logits":
        graph.add("Softmax", "scores", output, axis=1)
    elif scoring.kind == "scores":
        graph.add("Reshape", "scores", output, shape(-1, scoring.classes))
    else:
        capsules = graph.add("Reshape", "head/capsules", output, shape(0, scoring.classes, -1))
        squared = graph.add("ReduceSumSquare", "head/squared", capsules, axes=[2], keepdims=0)
        if scoring.longest == 1:
            graph.add("Sqrt", "scores", squared)
        else:
            shares = graph.add(
                "Div", "head/shares", graph.add("Sqrt", "head/lengths", squared), np.float32(scoring.longest)
            )
            graph.add("Min", "scores", shares, np.float32(1))
