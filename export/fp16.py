"""The FP16 graph. Only the convolutional trunk is halved: normalising, squash, softmax and lengths stay FP32."""

import numpy as np
import onnx
from onnx import TensorProto

from edgecaps.calib.trunk import trunk_nodes
from edgecaps.core.onnx.graphs import GraphWriter, with_plain_sums


def fp16_graph(fp32: onnx.ModelProto) -> onnx.ModelProto:
    graph = GraphWriter.rewriting(fp32)
    trunk = trunk_nodes(fp32)
    casts = set()

    def cast(name: str, suffix: str, to: int) -> str:
        if f"{name}/{suffix}" not in casts:
            casts.add(graph.add("Cast", f"{name}/{suffix}", name, to=to))
        return f"{name}/{suffix}"

    def as_half(name: str) -> str:
        if name in graph.constants:
            graph.constants[name] = graph.constants[name].astype(np.float16)
            return name
        return name if name in trunk else cast(name, "half", TensorProto.FLOAT16)

    def as_float(name: str) -> str:
        return cast(name, "float", TensorProto.FLOAT) if name in trunk else name

    for node in fp32.graph.node:
        graph.add_like(node, node.op_type, node.name, *map(as_half if node.name in trunk else as_float, node.input))
    return with_plain_sums(graph.finish(fp32.graph.input[0], fp32.graph.output[0]))
