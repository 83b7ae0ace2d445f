"""Writes a user's network as one of our graphs: from uint8 BGR pixels to scores, with our routing where it matches."""

from typing import Literal, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from edgecaps.core.arrays import Floats, Ints
from edgecaps.core.model.architecture import INPUT, Architecture, ImportedHead, Node
from edgecaps.core.onnx.graphs import GraphWriter, attributes_of, shape
from edgecaps.export.fp32 import PIXELS
from edgecaps.export.routing import write_primary, write_totals
from edgecaps.importing.batching import Batcher
from edgecaps.importing.routing_match import Features, Routing, find_features
from edgecaps.importing.static_graph import StaticGraph

OutputKind = Literal["scores", "logits", "capsules"]

_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Scaling(NamedTuple):
    """The user's input is BGR pixels times `matrix`, plus `offset`."""

    matrix: Floats
    offset: Floats


def rewrite(
    source: StaticGraph, scaling: Scaling, kind: OutputKind, classes: int, routing: Routing | None, name: str
) -> tuple[Architecture, dict[str, Floats]]:
    """Return the architecture and its weights."""
    graph = GraphWriter()
    batcher = Batcher(source, graph)
    copies, *sizes = source.shapes[source.input]
    pixels = graph.add("Cast", "normalise/float", PIXELS, to=TensorProto.FLOAT)
    mixed = graph.add("MatMul", "normalise/mixed", pixels, scaling.matrix)
    scaled = graph.add("Add", "normalise/shifted", mixed, scaling.offset)
    batcher.define(source.input, graph.add("Transpose", INPUT, scaled, perm=_CHANNELS_FIRST), tuple(sizes))
    if copies > 1:  # a file with a fixed batch gets each crop in all of its places
        one = batcher.tensor(source.input, (1, *sizes))
        batcher.define(source.input, batcher.add("Expand", one, shape(1, copies, *sizes)), (copies, *sizes))
    if routing is not None:
        _write_routing(batcher, routing)
    _write_scores(batcher, kind, classes, copies)

    nodes = tuple(
        Node(op=node.op_type, name=node.name, inputs=tuple(node.input), attributes=attributes_of(node))
        for node in graph.nodes
    )
    head = ImportedHead(classes=classes, nodes=nodes, convolutions=tuple(batcher.convolutions), macs=batcher.macs)
    architecture = Architecture(name=name, input_hw=(sizes[1], sizes[2]), normalise="imported", layers=(), head=head)
    return architecture, {name: np.array(value, order="C") for name, value in graph.constants.items()}


def _write_scores(batcher: Batcher, kind: OutputKind, classes: int, copies: int) -> None:
    source, graph = batcher.source, batcher.graph
    values = source.size(source.output) // copies // classes
    layout = (classes, values) if kind == "capsules" else (classes,)
    if copies == 1:
        output = batcher.tensor(source.output, layout)
    else:
        output = batcher.add("Gather", batcher.tensor(source.output, (copies, *layout)), np.int64(0), axis=1)
    if kind == "capsules":
        graph.add("Sqrt", "scores", graph.add("ReduceSumSquare", "head/squared", output, axes=[2], keepdims=0))
    elif kind == "logits":
        graph.add("Softmax", "scores", output, axis=1)
    else:
        graph.add("Reshape", "scores", output, shape(-1, classes))


def _write_routing(batcher: Batcher, routing: Routing) -> None:
    capsules, primary_values, classes, values = routing.weight.shape
    features = find_features(batcher.source, routing)
    direct = None if features is None else _write_features(batcher, features)
    if direct is None:
        primary, weight = _their_primary(batcher, routing), routing.weight
    else:
        maps, order = direct
        primary, weight = write_primary(batcher.graph, maps, capsules, primary_values), routing.weight[order]
    totals, value_axis = write_totals(batcher.graph, primary, weight, routing.rounds, routing.shares_capsules)
    if (value_axis == 3) != routing.has_classes_first:
        totals = batcher.add("Transpose", totals, perm=[0, 3, 2, 1])
    batcher.define(routing.totals, totals, (classes, 1, values) if routing.has_classes_first else (values, 1, classes))
    batcher.macs += capsules * classes * values * (primary_values + 2 * routing.rounds - 1)


def _their_primary(batcher: Batcher, routing: Routing) -> str:
    """Return the user's own primary capsules as (batch, capsule, 1, value)."""
    capsules, values = routing.weight.shape[:2]
    after = int(np.prod(batcher.source.shapes[routing.primary][routing.primary_axis + 1 :]))
    primary = batcher.tensor(routing.primary, (capsules // after, values, after))
    if after > 1:
        primary = batcher.add("Transpose", primary, perm=[0, 1, 3, 2])
    return batcher.add("Reshape", primary, shape(-1, capsules, 1, values))


def _write_features(batcher: Batcher, features: Features) -> tuple[str, Ints] | None:
    """Return maps in which each capsule's values lie side by side, and the user's number for each of those capsules.

    The last convolutions become one, with its channels in the order that this needs. None means that no order does.
    """
    source = batcher.source
    _, _, height, width = source.shapes[features.maps[0]]
    channel, position = np.divmod(features.places, height * width)
    channels = int(channel.max()) + 1
    at_first_position = channel[(position == 0).all(1)].ravel()
    is_channels_last = len(at_first_position) == channels
    channel_order = at_first_position if is_channels_last else np.arange(channels)
    places = position * channels + np.argsort(channel_order)[channel] if is_channels_last else features.places
    order = np.argsort(places[:, 0])
    if not np.array_equal(places[order].ravel(), np.arange(places.size)):
        return None
    if (merged := _merge_convolutions(source, features.maps, channel_order)) is None:
        return None
    maps = batcher.tensor(merged, (channels, height, width))
    return (
        batcher.graph.add("Transpose", "head/features", maps, perm=_CHANNELS_LAST) if is_channels_last else maps
    ), order


def _merge_convolutions(source: StaticGraph, maps: list[str], channel_order: Ints) -> str | None:
    """Add one convolution that gives all those maps, and return its output. They must differ only in their weights."""
    makers = {node.output[0]: node for node in source.nodes}
    last = [makers[name] for name in maps]
    convs = [node if node.op_type == "Conv" else makers[node.input[0]] for node in last]
    forms = [(node.op_type, conv.input[0], attributes_of(conv)) for node, conv in zip(last, convs, strict=True)]
    if any(form != forms[0] for form in forms) or forms[0][2].get("group", 1) != 1:
        return None
    if any(name not in source.constants for conv in convs for name in conv.input[1:]):
        return None
    weights = [source.constants[conv.input[1]] for conv in convs]
    biases = [
        source.constants[conv.input[2]] if len(conv.input) > 2 else np.zeros(len(weight), np.float32)
        for conv, weight in zip(convs, weights, strict=True)
    ]
    source.constants["merged/weight"] = np.concatenate(weights)[channel_order]
    source.constants["merged/bias"] = np.concatenate(biases)[channel_order]
    op, maps_before, geometry = forms[0]
    source.nodes.append(
        helper.make_node("Conv", [maps_before, "merged/weight", "merged/bias"], ["merged/Conv"], **geometry)
    )
    source.nodes.append(helper.make_node("Relu", ["merged/Conv"], ["merged/Relu"]))
    source.shapes["merged/Conv"] = source.shapes["merged/Relu"] = (1, len(channel_order), *source.shapes[maps[0]][2:])
    return f"merged/{op}"
