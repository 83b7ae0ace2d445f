"""Activation ranges, collected once and stored as `calibration.json`."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import onnx

from edgecaps.calib.trunk import COPYING_OPS, range_groups, trunk_nodes
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.model.architecture import Record
from edgecaps.core.onnx.sessions import cpu_session

Method = Literal["minmax", "percentile", "entropy"]
METHODS: tuple[Method, ...] = ("minmax", "percentile", "entropy")

_BINS = 2048
_LEVELS = 128
_PERCENTILE = 99.99
_SMALLEST_RANGE = 1e-4
"""A tensor that is always zero would otherwise get a zero scale, which TensorRT refuses."""
_BATCH_PIXELS = 2**15


class Calibration(Record):
    method: Method
    data: str
    inputs: int
    ranges: dict[str, tuple[float, float]]
    """The lowest and highest value to represent, for each quantised tensor."""


def calibrate(fp32: onnx.ModelProto, inputs: Pixels, data: str) -> dict[Method, Calibration]:
    """Return the ranges by each method, from one set of histograms."""
    groups = range_groups(fp32)
    lows, highs = np.zeros(len(groups)), np.zeros(len(groups))
    for at, values in _activations(fp32, groups, inputs):
        lows[at], highs[at] = min(lows[at], values.min()), max(highs[at], values.max())
    peaks = np.maximum(np.maximum(-lows, highs), _SMALLEST_RANGE)
    counts = np.zeros((len(groups), _BINS))
    for at, values in _activations(fp32, groups, inputs):
        # Exact zeros, most of what a ReLU gives, are represented under any range and would drown the rest.
        bins = (np.abs(values[values != 0]) * np.float32(_BINS / peaks[at])).astype(np.intp)
        counts[at] += np.bincount(np.minimum(bins, _BINS - 1), minlength=_BINS)
    calibrations = {}
    for method in METHODS:
        ranges: dict[str, tuple[float, float]] = {}
        for group, low, high, peak, histogram in zip(groups, lows, highs, peaks, counts, strict=True):
            limit = peak * kept_bins(histogram, method) / _BINS
            ranges |= dict.fromkeys(group, (max(low, -limit), max(min(high, limit), _SMALLEST_RANGE)))
        calibrations[method] = Calibration(method=method, data=data, inputs=len(inputs), ranges=ranges)
    return calibrations


def kept_bins(histogram: Floats, method: Method) -> int:
    """Return how many bins of a histogram of magnitudes stay inside the range."""
    if method == "minmax" or not histogram.any():
        return len(histogram)
    if method == "percentile":
        return int(np.searchsorted(np.cumsum(histogram), histogram.sum() * _PERCENTILE / 100)) + 1
    return min(range(len(histogram), _LEVELS, -16), key=lambda kept: _divergence(histogram, kept))


def _divergence(histogram: Floats, kept: int) -> float:
    """Kullback-Leibler divergence from the clipped distribution to what the levels keep of it (Migacz 2017)."""
    inside = histogram[:kept]
    clipped = inside.copy()
    clipped[-1] += histogram[kept:].sum()
    level, used = np.arange(kept) * _LEVELS // kept, clipped > 0
    coarse = (np.bincount(level, inside) / np.maximum(np.bincount(level, used), 1))[level][used] + 1e-6
    p, q = clipped[used] / clipped.sum(), coarse / histogram.sum()
    return float((p * np.log(p / q)).sum())


def _activations(fp32: onnx.ModelProto, groups: list[list[str]], inputs: Pixels) -> Iterator[tuple[int, Floats]]:
    """Yield (group, values) for a few inputs at a time, so that memory does not grow with their number."""
    copies = {node.name for node in fp32.graph.node if node.op_type in COPYING_OPS} & trunk_nodes(fp32)
    group_of = {name: at for at, group in enumerate(groups) for name in group if name not in copies}
    if not group_of:  # asked for no output, ONNX Runtime would give them all
        return
    probe = onnx.ModelProto()
    probe.CopyFrom(fp32)
    probe.graph.output.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in group_of
    )
    session = cpu_session(probe.SerializeToString())
    fixed_batch = fp32.graph.input[0].type.tensor_type.shape.dim[0].dim_value
    step = fixed_batch or max(1, _BATCH_PIXELS // (inputs.shape[1] * inputs.shape[2]))
    for start in range(0, len(inputs), step):
        outputs = session.run(list(group_of), {fp32.graph.input[0].name: inputs[start : start + step]})
        yield from zip(group_of.values(), outputs, strict=True)
