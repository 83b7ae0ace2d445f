"""Large convolutions in INT8 with about a third of the multiplications, from standard operators.

Down the columns, a convolution is a product of polynomials, which their values at enough points determine (Toom-Cook,
or Winograd's minimal filtering). The usual real points amplify rounding too much for 8 bits, so these are zero,
infinity and the roots of unity. What is left at each point is a convolution along one row.
"""

import numpy as np
from onnx import TensorProto

from edgecaps.calib.weights import integer_matrix
from edgecaps.core.arrays import Floats
from edgecaps.core.graphs import GraphWriter, Input, shape

_FEWEST_TAPS, _FEWEST_CHANNELS = 5, 64
_ZERO, _LEVELS = np.uint8(128), 127
_SMALLEST_PEAK = np.float32(1e-6)


def pays(weight: Floats, strides: list[int], pads: list[int]) -> bool:
    """Below these sizes the transforms cost what they save. With a stride they save little, for far more weights."""
    is_large = weight.shape[2] >= _FEWEST_TAPS and min(weight.shape[:2]) >= _FEWEST_CHANNELS
    return is_large and max(strides) == 1 and not any(pads)


def transforms(length: int, taps: int) -> tuple[Floats, Floats, Floats]:
    """Matrices for which `back @ ((of_column @ column) * (of_kernel @ kernel))` slides the kernel down the column."""
    period, outputs = length - 2, length - taps + 1

    def values(terms: int) -> Floats:
        powers = np.arange(terms)
        rows = [powers == 0, powers == terms - 1]
        for root in range(period // 2 + 1):
            # A product of complex numbers takes three real ones. Phases 60 degrees apart round the least.
            phases = range(3 if 0 < 2 * root < period else 1)
            rows += [np.cos(np.pi * (2 * root * powers / period + phase / 3)) for phase in phases]
        return np.array(rows, float)

    of_kernel, back = values(taps), values(outputs).T
    reads = np.add.outer(np.arange(outputs), np.arange(taps)).reshape(-1, 1) == np.arange(length)
    of_column = np.linalg.lstsq((back[:, None] * of_kernel.T).reshape(len(reads), -1), reads, rcond=None)[0]
    return of_column, of_kernel, back


def write_fast_filter(graph: GraphWriter, name: str, maps: str, side: int, weight: Floats, bias: Floats) -> str:
    """Float maps (batch, side, side, channel) in and out. Each image gets its own scale at each point."""
    results, channels, taps, _ = weight.shape
    of_column, of_kernel, back = (matrix.astype(np.float32) for matrix in transforms(side, taps))
    outputs, points = back.shape

    def add(op: str, part: str, *inputs: Input, **attributes: object) -> str:
        return graph.add(op, f"{name}/{part}", *inputs, **attributes)

    rows = add("MatMul", "points", of_column, add("Reshape", "rows", maps, shape(-1, side, side * channels)))
    peaks = add("Max", "peaks", add("ReduceMax", "largest", add("Abs", "sizes", rows), axes=[2]), _SMALLEST_PEAK)
    rows = add("Mul", "unit", rows, add("Reciprocal", "gains", peaks))
    rows = add("QuantizeLinear", "levels", rows, np.float32(1 / _LEVELS), _ZERO)
    pixels = add("Reshape", "pixels", rows, shape(-1, points * side, channels))
    windows = np.add.outer(np.arange(outputs), np.arange(taps)).ravel()
    products, steps = [], []
    # One node for each point, since ONNX Runtime packs a product's weights in advance only if they are one matrix.
    for point, kernel in enumerate(np.einsum("py,rcyx->prxc", of_kernel, weight)):
        kernel, step = integer_matrix(kernel.reshape(results, -1))
        patches = add("Gather", f"{point}/windows", pixels, windows + point * side, axis=1)
        patches = add("Reshape", f"{point}/patches", patches, shape(-1, 1, outputs, taps * channels))
        products.append(add("MatMulInteger", f"{point}/product", patches, kernel.T, _ZERO))
        steps.append(step / _LEVELS)
    sums = add("Cast", "sums", add("Concat", "products", *products, axis=1), to=TensorProto.FLOAT)
    sums = add(
        "Reshape", "flat", add("Mul", "scaled", sums, np.stack(steps)[:, None]), shape(-1, points, outputs * results)
    )
    scaled_back = add("Mul", "back", back, add("Reshape", "peaks_across", peaks, shape(-1, 1, points)))
    result = add("Add", "biased", add("MatMul", "columns", scaled_back, sums), np.tile(bias, outputs))
    return add("Reshape", "maps", result, shape(-1, outputs, outputs, results))
