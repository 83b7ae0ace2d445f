"""The FP16 graph. Only the convolutional trunk is halved: normalising, squash, softmax and lengths stay FP32."""

import numpy as np
import onnx
from onnx import TensorProto

from edgecaps.calib.trunk import TRUNK_OPS
from edgecaps.core.graphs import GraphWriter


def fp16_graph(fp32: onnx.ModelProto) -> onnx.ModelProto:
    graph, halves = GraphWriter.rewriting(fp32), set()

    def as_half(name: str) -> str:
        if name in graph.constants:
            graph.constants[name] = graph.constants[name].astype(np.float16)
        elif name not in halves:
            if f"{name}/half" not in halves:
                halves.add(graph.add("Cast", f"{name}/half", name, to=TensorProto.FLOAT16))
            return f"{name}/half"
        return name

    def as_float(name: str) -> str:
        return graph.add("Cast", f"{name}/float", name, to=TensorProto.FLOAT) if name in halves else name

    for node in fp32.graph.node:
        in_trunk = node.op_type in TRUNK_OPS
        graph.add_like(node, node.op_type, node.name, *map(as_half if in_trunk else as_float, node.input))
        if in_trunk:
            halves.add(node.name)
    return graph.finish(fp32.graph.input[0], fp32.graph.output[0])
