"""The whole recogniser as one static ONNX graph: a frame in, its signs out.

It follows `edgecaps.runtime` step by step. There are no loops or data-dependent shapes: each choice is a fixed number
of best candidates, and each condition is a tensor of ones and zeros.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgecaps.core import mountings
from edgecaps.core.cards import ClassifierCard, DetectorCard
from edgecaps.core.cells import CELL_VALUES, LARGEST_LOG_SIZE, SIZE_UNIT_CELLS, VOTING_SCORE, cell_centres
from edgecaps.core.frame_format import CLASS_SCORES, PARTS, PLACES, FrameSize
from edgecaps.core.graphs import GraphWriter, Input, shape
from edgecaps.runtime.detector import SAME_BOX_IOU
from edgecaps.runtime.mounting_reader import MOUNTING_FLAGS
from edgecaps.runtime.recogniser import MAY_BE_MOUNTED, NESTED
from edgecaps.runtime.tiling import GAP_PX, GRID_PX, level_sizes, level_step

FRAME = "frame_bgr"
_CELLS = 24 * PLACES
"""How many of the best cells may have a say. A sign lights up about ten."""
_SUPPRESSION_ROUNDS = 4
"""Each round settles one more link in a chain of boxes that overlap each other."""
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Networks(NamedTuple):
    """Graphs of one precision. The detector's input must be the frame's `atlas_hw`."""

    classifier: onnx.ModelProto
    detector: onnx.ModelProto
    mounting: onnx.ModelProto


def _atlas_widths(size: FrameSize) -> list[int]:
    return [-(-(width + GAP_PX) // GRID_PX) * GRID_PX for width, _ in level_sizes((size.height, size.width))]


def atlas_hw(size: FrameSize) -> tuple[int, int]:
    """Return the size of the picture in which all levels of a frame lie side by side."""
    return -(-(size.height // 2) // GRID_PX) * GRID_PX, sum(_atlas_widths(size))


class _Writer(GraphWriter):
    """Names its nodes itself, and takes plain numbers as constants."""

    def op(self, op: str, *inputs: Input | float, **attributes: Any) -> str:
        values = (np.float32(value) if isinstance(value, int | float) else value for value in inputs)
        return self.add(op, f"frame/{len(self.nodes)}_{op}", *values, **attributes)

    def reshape(self, tensor: str, *sizes: int) -> str:
        return self.op("Reshape", tensor, shape(*sizes))

    def columns(self, tensor: str, start: int, stop: int) -> str:
        return self.op("Slice", tensor, shape(start), shape(stop), shape(-1))

    def at_least(self, tensor: str, bar: Input | float) -> str:
        return self.op("Cast", self.op("GreaterOrEqual", tensor, bar), to=TensorProto.FLOAT)

    def clip(self, tensor: str, low: Input | float, high: Input | float) -> str:
        return self.op("Min", self.op("Max", tensor, low), high)

    def best(self, column: str, count: int) -> str:
        """Return the rows of the highest values of a column, the highest first."""
        name = self.op("TopK", self.reshape(column, 1, -1), shape(count), axis=1)
        self.nodes[-1].output.append(f"{name}/rows")
        return self.reshape(f"{name}/rows", count)


def frame_graph(
    size: FrameSize, networks: Networks, card: ClassifierCard, detector: DetectorCard, mounting: ClassifierCard
) -> onnx.ModelProto:
    graph = _Writer()
    frame = graph.op("Transpose", graph.op("Cast", FRAME, to=TensorProto.FLOAT), perm=_CHANNELS_FIRST)
    cells = graph.inline(networks.detector, PARTS[1], _atlas(graph, frame, size))
    boxes, found, overflow = _merged(graph, *_best_cells(graph, cells, size, detector), detector.threshold)
    sides = graph.op("Sub", graph.columns(boxes, 2, 4), graph.columns(boxes, 0, 2))
    both_sides = graph.op("Concat", sides, sides, axis=1)

    border = graph.op("Round", graph.op("Mul", both_sides, card.crop_margin))
    border = graph.op("Max", border, card.least_border_px if card.crop_margin else 0)
    widened = graph.clip(graph.op("Add", boxes, graph.op("Mul", border, _row(-1, -1, 1, 1))), 0, _row(*size, *size))
    crops = _crops(graph, frame, widened, size, card.architecture.input_hw[0])
    scores = graph.inline(networks.classifier, PARTS[0], crops)

    reach = _row(-mountings.BESIDE, -mountings.ABOVE, mountings.BESIDE, mountings.BELOW)
    around = graph.op("Add", boxes, graph.op("Round", graph.op("Mul", both_sides, reach)))
    crops = _crops(graph, frame, around, size, mounting.architecture.input_hw[0])
    flags = graph.at_least(graph.op("MatMul", graph.inline(networks.mounting, PARTS[2], crops), MOUNTING_FLAGS), 0.5)
    flags = graph.op("Mul", flags, _of_best(graph, scores, [m.kind in MAY_BE_MOUNTED for m in card.meanings]))

    everywhere = graph.op("Mul", overflow, np.ones((PLACES, 1), np.float32))
    places = graph.op("Concat", boxes, found, flags, everywhere, scores, axis=1)
    outputs = _signs(graph, boxes, found, scores, flags, card, detector.threshold)
    outputs["overflow"] = (graph.op("Cast", overflow, to=TensorProto.INT32), TensorProto.INT32, [1, 1])
    outputs["places"] = (places, TensorProto.FLOAT, [1, PLACES, CLASS_SCORES.start + len(card.labels)])
    for name, (tensor, _, sizes) in outputs.items():
        graph.add("Reshape", name, tensor, shape(*sizes))
    return graph.finish(
        helper.make_tensor_value_info(FRAME, TensorProto.UINT8, [1, size.height, size.width, 3]),
        *(helper.make_tensor_value_info(name, kind, sizes) for name, (_, kind, sizes) in outputs.items()),
    )


def _row(*values: float) -> Input:
    return np.array([values], np.float32)


def _atlas(graph: _Writer, frame: str, size: FrameSize) -> str:
    level, padded, atlas_height = frame, [], atlas_hw(size)[0]
    for number, ((width, height), room) in enumerate(zip(level_sizes(size[::-1]), _atlas_widths(size), strict=True)):
        step = [level_step(number) // level_step(number - 1) if number else level_step(0)] * 2
        level = graph.op("AveragePool", level, kernel_shape=step, strides=step)
        padded.append(graph.op("Pad", level, shape(0, 0, 0, 0, 0, 0, atlas_height - height, room - width)))
    return graph.op("Transpose", graph.op("Round", graph.op("Concat", *padded, axis=3)), perm=_CHANNELS_LAST)


def _best_cells(graph: _Writer, cells: str, size: FrameSize, card: DetectorCard) -> tuple[str, str]:
    """Return the boxes (cell, 4) in the frame's pixels and the scores (cell, 1) of the best cells, the best first."""
    split, cell_px, widths = card.head.split, card.head.cell_px, _atlas_widths(size)
    rows, columns = (side // cell_px for side in atlas_hw(size))
    by_position = graph.reshape(cells, rows // split, columns // split, split, split * CELL_VALUES)
    cells = graph.reshape(graph.op("Transpose", by_position, perm=[0, 2, 1, 3]), rows, columns, CELL_VALUES)
    # Each column of cells lies in one level. These tables broadcast over (row, column, value).
    level = np.repeat(np.arange(len(widths)), np.array(widths) // cell_px)
    starts = np.array([0, *itertools.accumulate(widths)])[level]
    steps = np.array([level_step(number) for number in level.tolist()], np.float32)[None, :, None]
    xs, ys = (
        cell_centres(np.arange(columns, dtype=float), cell_px) - starts,
        cell_centres(np.arange(rows * 1.0), cell_px),
    )
    middles = graph.op("Mul", graph.columns(cells, 1, 3), cell_px)
    middles = graph.op("Add", middles, np.stack([xs, 0 * xs], 1)[None].astype(np.float32))
    middles = graph.op("Mul", graph.op("Add", middles, np.stack([0 * ys, ys], 1)[:, None].astype(np.float32)), steps)
    log_sizes = graph.clip(graph.columns(cells, 3, 5), -LARGEST_LOG_SIZE, LARGEST_LOG_SIZE)
    halves = graph.op("Mul", graph.op("Exp", log_sizes), steps * np.float32(SIZE_UNIT_CELLS * cell_px / 2))
    boxes = graph.op("Concat", graph.op("Sub", middles, halves), graph.op("Add", middles, halves), axis=2)
    # A cell in the gap between two levels holds no sign.
    inside = graph.at_least(graph.op("Sub", np.array([[size]], np.float32), middles), 0)
    inside = graph.op("Mul", graph.columns(inside, 0, 1), graph.columns(inside, 1, 2))
    scores = graph.reshape(graph.op("Mul", graph.op("Sigmoid", graph.columns(cells, 0, 1)), inside), -1, 1)
    best = graph.best(scores, _CELLS)
    boxes = graph.clip(graph.op("Gather", graph.reshape(boxes, -1, 4), best), 0, _row(*size, *size))
    return boxes, graph.op("Gather", scores, best)


def _overlaps(graph: _Writer, boxes: str) -> tuple[str, str, str]:
    """Return the area that each pair of boxes shares, and the boxes' areas as a column and as a row."""
    shared, own = [], []
    for axis in range(2):
        low, high = graph.columns(boxes, axis, axis + 1), graph.columns(boxes, axis + 2, axis + 3)
        start, stop = graph.op("Max", low, graph.reshape(low, 1, -1)), graph.op("Min", high, graph.reshape(high, 1, -1))
        shared.append(graph.op("Max", graph.op("Sub", stop, start), 0))
        own.append(graph.op("Sub", high, low))
    areas = graph.op("Max", graph.op("Mul", *own), 1)
    return graph.op("Mul", *shared), areas, graph.reshape(areas, 1, -1)


def _survivors(graph: _Writer, clashes: str, eligible: str, count: int) -> str:
    """Return a column that marks each eligible row which clashes with no earlier survivor."""
    ranks = np.arange(count, dtype=np.float32)
    clashes = graph.op("Mul", clashes, graph.at_least(graph.op("Sub", ranks[:, None], ranks[None]), 1))
    kept = eligible
    for _ in range(_SUPPRESSION_ROUNDS):
        kept = graph.op("Mul", eligible, graph.op("Sub", 1, graph.op("Min", graph.op("MatMul", clashes, kept), 1)))
    return kept


def _merged(graph: _Writer, boxes: str, scores: str, threshold: float) -> tuple[str, str, str]:
    """Return one box for each place, its score, and whether more boxes were found than there are places."""
    shared, areas, other_areas = _overlaps(graph, boxes)
    unions = graph.op("Sub", graph.op("Add", areas, other_areas), shared)
    same, is_strong = graph.at_least(shared, graph.op("Mul", unions, SAME_BOX_IOU)), graph.at_least(scores, threshold)
    kept = _survivors(graph, same, is_strong, _CELLS)
    best = graph.best(found := graph.op("Mul", scores, kept), PLACES)
    weights = graph.op("Mul", graph.op("Mul", scores, scores), graph.at_least(scores, min(threshold, VOTING_SCORE)))
    voters = graph.op("Gather", same, best)
    sums = graph.op("MatMul", voters, graph.op("Mul", boxes, weights))
    means = graph.op("Div", sums, graph.op("Max", graph.op("MatMul", voters, weights), 1e-9))
    too_many_boxes, too_many_cells = (
        graph.at_least(graph.op("ReduceSum", marks), most) for marks, most in ((kept, PLACES + 1), (is_strong, _CELLS))
    )
    return graph.op("Round", means), graph.op("Gather", found, best), graph.op("Max", too_many_boxes, too_many_cells)


def _crops(graph: _Writer, frame: str, boxes: str, size: FrameSize, side: int) -> str:
    """Return (place, side, side, 3), as `resize_crop` does: with one sample a pixel up to a halving, and else four."""
    starts, lengths = (
        graph.columns(boxes, 0, 2),
        graph.op("Sub", graph.columns(boxes, 2, 4), graph.columns(boxes, 0, 2)),
    )
    is_large = graph.at_least(graph.op("ReduceMax", lengths, axes=[1]), 2 * side + 1)
    centres, quarters = (np.repeat(np.arange(side), 2) + 0.5) / side, np.tile([-0.25, 0.25], side) / side
    shares = graph.op("Add", graph.op("Mul", is_large, _row(*quarters)), _row(*centres))
    grid = []
    for axis, sizes in enumerate(((PLACES, 1, 2 * side, 1), (PLACES, 2 * side, 1, 1))):
        length = graph.columns(lengths, axis, axis + 1)
        offsets = graph.clip(graph.op("Mul", shares, length), 0.5, graph.op("Sub", length, 0.5))
        pixels = graph.op("Add", offsets, graph.columns(starts, axis, axis + 1))
        unit = graph.reshape(graph.op("Sub", graph.op("Mul", pixels, 2 / size[axis]), 1), *sizes)
        grid.append(graph.op("Mul", unit, np.eye(2, dtype=np.float32)[axis].reshape(1, 1, 1, 2)))
    sampled = graph.op("GridSample", frame, graph.reshape(graph.op("Add", *grid), 1, PLACES * 2 * side, 2 * side, 2))
    crops = graph.op("Round", graph.op("AveragePool", sampled, kernel_shape=[2, 2], strides=[2, 2]))
    return graph.reshape(graph.op("Transpose", crops, perm=_CHANNELS_LAST), PLACES, side, side, 3)


def _of_best(graph: _Writer, scores: str, values: Sequence[float]) -> str:
    """Return a column with the value that belongs to each place's best class."""
    return graph.op("Gather", np.array(values, np.float32), graph.op("ArgMax", scores, axis=1))


def _signs(
    graph: _Writer, boxes: str, found: str, scores: str, flags: str, card: ClassifierCard, threshold: float
) -> dict[str, tuple[str, int, list[int]]]:
    """Return the final outputs, each with its type and shape. Accepted signs come first, the surest at the top."""
    best = graph.op("ReduceMax", scores, axes=[1])
    has_rival = graph.at_least(graph.op("ReduceSum", graph.at_least(scores, card.rival_threshold), shape(1)), 2)
    is_doubtful = graph.op("Mul", has_rival, _of_best(graph, scores, [m.kmh is not None for m in card.meanings]))
    is_read = graph.op("Mul", graph.at_least(best, card.threshold), graph.op("Sub", 1, is_doubtful))
    confidence = graph.op("Mul", graph.op("Mul", found, is_read), graph.op("Mul", best, best))
    # Class ids count from one here, so that an empty place, which is all zeros, ends up as -1.
    ids = _of_best(graph, scores, [class_id + 1 for class_id in card.class_ids])
    table = graph.op(
        "Gather", graph.op("Concat", boxes, ids, best, flags, confidence, axis=1), graph.best(confidence, PLACES)
    )
    shared, areas, other_areas = _overlaps(graph, graph.columns(table, 0, 4))
    nested = graph.op("Sub", 1, graph.at_least(graph.op("Mul", graph.op("Min", areas, other_areas), NESTED), shared))
    is_sure = graph.at_least(graph.columns(table, 8, 9), max(threshold, 1e-9))
    table = graph.op("Mul", table, _survivors(graph, nested, is_sure, PLACES))
    table = graph.op("Gather", table, graph.best(graph.columns(table, 8, 9), PLACES))

    def whole_numbers(column: str) -> tuple[str, int, list[int]]:
        return graph.op("Cast", column, to=TensorProto.INT32), TensorProto.INT32, [1, PLACES]

    return {
        "boxes_xyxy": (graph.columns(table, 0, 4), TensorProto.FLOAT, [1, PLACES, 4]),
        "class_ids": whole_numbers(graph.op("Sub", graph.columns(table, 4, 5), 1)),
        "scores": (graph.columns(table, 5, 6), TensorProto.FLOAT, [1, PLACES]),
        "zones": whole_numbers(graph.columns(table, 6, 7)),
        "plates": whole_numbers(graph.columns(table, 7, 8)),
    }
