"""The rules of TensorRT 10.3's ONNX parser that TensorRT-RTX's lets pass, checked without either."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgecaps.core.errors import GateError

OPSETS = range(17, 21)
_FP16_SCALES_OPSET = 19
OPERATORS = frozenset(
    {"Add", "Cast", "Concat", "Conv", "DequantizeLinear", "Div", "Gemm", "Log", "MatMul", "MaxPool", "Mul"}
    | {"QuantizeLinear", "ReduceMean", "ReduceSumSquare", "Relu", "Reshape", "Softmax", "Sqrt", "Sub", "Transpose"}
    | {"ArgMax", "AveragePool", "Exp", "Floor", "Gather", "GreaterOrEqual", "Max", "Min", "Pad", "ReduceMax"}
    | {"ReduceSum", "Round", "Sigmoid", "Slice", "TopK"}
    | {"Greater", "Less", "Tanh"}
)
"""The static, standard operators that our own graphs use. All are in TensorRT's support table."""
_LARGEST_TOP_K = 3840
_OUTPUT_AXIS = {"Conv": 0, "MatMul": 1}


def check_rules(model: onnx.ModelProto, name: str, is_imported: bool = False) -> None:
    """An imported network may use any operator. Whether TensorRT has it is for its parser to say."""
    if broken := list(broken_rules(model, is_imported)):
        raise GateError(f"TensorRT 10.3 would refuse or misread {name}: {'; '.join(broken[:5])}. Report this as a bug.")


def broken_rules(model: onnx.ModelProto, is_imported: bool = False) -> Iterator[str]:
    graph = _Graph(model)
    if graph.opset not in OPSETS:
        yield f"opset {graph.opset} is outside {OPSETS.start} to {OPSETS.stop - 1}"
    bytes_in = {value.name for value in model.graph.input if value.type.tensor_type.elem_type == TensorProto.UINT8}
    for node in model.graph.node:
        if node.domain not in ("", "ai.onnx") or not (is_imported or node.op_type in OPERATORS):
            yield f"{node.name} uses the operator {node.op_type}, which is not on the list"
        if node.op_type != "Cast" and bytes_in.intersection(node.input):
            yield f"{node.name} reads a uint8 input, which only Cast may do"
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            yield from (f"{node.name} {fault}" for fault in graph.quantisation_faults(node))
        elif node.op_type in ("Conv", "Gemm") and len(node.input) > 2:
            bias = graph.constants.get(node.input[2])
            if bias is None or bias.dtype.kind != "f":
                yield f"{node.name} has a bias that is not a floating-point constant"
        elif (
            node.op_type == "TopK" and not 0 < graph.constants.get(node.input[1], np.zeros(1)).item() <= _LARGEST_TOP_K
        ):
            yield f"{node.name} does not take a constant number of values, up to {_LARGEST_TOP_K}"
        elif node.op_type == "Concat" and len(graph.scales_around(node)) > 1:
            yield f"{node.name} has inputs and an output that do not share one scale"


class _Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._nodes = list(model.graph.node)
        self._makers = {name: node for node in self._nodes for name in node.output}

    def _readers(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        return [reader for reader in self._nodes if node.output[0] in reader.input]

    def quantisation_faults(self, node: onnx.NodeProto) -> Iterator[str]:
        scale = self.constants.get(node.input[1])
        zero = self.constants.get(node.input[2]) if len(node.input) > 2 else None
        if zero is None or zero.dtype != np.int8 or zero.any():
            yield "has a zero point that is not a constant int8 zero"
        if scale is None or not (np.isfinite(scale) & (scale > 0)).all():
            yield "has a scale that is not a positive constant"
            return
        if scale.dtype == np.float16 and self.opset < _FP16_SCALES_OPSET:
            yield f"has an FP16 scale, which needs opset {_FP16_SCALES_OPSET}"
        if scale.size == 1:
            return
        maker = self._makers.get(node.input[0])
        source = maker.input[0] if maker is not None and maker.op_type == "QuantizeLinear" else node.input[0]
        if source not in self.constants:
            yield "scales an activation by channel"
            return
        readers = self._readers(node)
        if node.op_type == "QuantizeLinear":
            readers = [user for reader in readers for user in self._readers(reader)]
        axis = next((helper.get_attribute_value(a) for a in node.attribute if a.name == "axis"), None)
        if any(axis != _OUTPUT_AXIS.get(reader.op_type, 0) for reader in readers):
            yield f"scales a weight on axis {axis}, which is not its output axis written out"

    def scales_around(self, concat: onnx.NodeProto) -> set[bytes | None]:
        """None stands for an input that is not quantised."""
        before = [self._makers.get(name) for name in concat.input]
        after = [reader for reader in self._readers(concat) if reader.op_type == "QuantizeLinear"]
        return {
            np.asarray(self.constants.get(node.input[1])).tobytes()
            if node and node.op_type.endswith("Linear")
            else None
            for node in (*before, *after)
        }
