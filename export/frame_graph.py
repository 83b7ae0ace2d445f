"""The whole recogniser as one static ONNX graph: a frame in, its signs out.

It follows `edgecaps.runtime` step by step. There are no loops or data-dependent shapes: each choice is a fixed number
of best candidates, and each condition is a tensor of ones and zeros.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgecaps.core import mountings
from edgecaps.core.cards import ClassifierCard, DetectorCard
from edgecaps.core.cells import CELL_VALUES, LARGEST_LOG_SIZE, SIZE_UNIT_CELLS, VOTING_SCORE, cell_centres
from edgecaps.core.frame_format import CLASS_SCORES, GUESS_SCORE, PARTS, PLACES, FrameSize
from edgecaps.core.graphs import GraphWriter, Input, shape
from edgecaps.runtime.detector import ECHO_AREA, NESTED, SAME_BOX_IOU
from edgecaps.runtime.recogniser import MAY_BE_MOUNTED
from edgecaps.runtime.tiling import Layout, layout, level_step

FRAME = "frame_bgr"
_CELLS = 24 * PLACES
"""How many of the best cells may have a say. A sign lights up about ten."""
_SUPPRESSION_ROUNDS = 4
"""Each round settles one more link in a chain of boxes that overlap each other."""
_HALF_UP = 0.01
"""OpenCV rounds a half upwards, and ONNX to the even number, unless it is nudged by this."""
_SHRINK, _TINY = 1 / 64, 1e-4
"""Tools such as `trtexec --fp16` halve every tensor. Areas and sums of boxes are shrunk, so that they fit in FP16."""
_ONE_PIXEL = _SHRINK**2
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Networks(NamedTuple):
    """Graphs of one precision."""

    classifier: onnx.ModelProto
    detector: onnx.ModelProto
    mounting: onnx.ModelProto


class _Writer(GraphWriter):
    """Names its nodes itself, and takes plain numbers as constants."""

    def op(self, op: str, *inputs: Input | float, **attributes: Any) -> str:
        values = (np.float32(value) if isinstance(value, int | float) else value for value in inputs)
        return self.add(op, f"frame/{len(self.nodes)}_{op}", *values, **attributes)

    def fold(self, op: str, tensors: Iterable[str]) -> str:
        return functools.reduce(functools.partial(self.op, op), tensors)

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
    plan = layout((size.height, size.width), detector.architecture.input_hw)
    cells = graph.inline(networks.detector, PARTS[1], _tiles(graph, frame, plan, detector.architecture.input_hw))
    boxes, found, is_crowded = _best_cells(graph, cells, plan, detector)
    boxes, found, overflow = _merged(graph, graph.clip(boxes, 0, _row(*size, *size)), found, detector.threshold)
    overflow = graph.op("Max", overflow, is_crowded)
    if detector.echo_lead is not None:
        found = _without_echoes(graph, boxes, found, detector.echo_lead)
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
    rule = mountings.MountingRule.for_classes(len(mounting.labels))
    chances = graph.op("MatMul", graph.inline(networks.mounting, PARTS[2], crops), rule.questions)
    flags = graph.op("MatMul", graph.at_least(chances, rule.bars), rule.codes)
    flags = graph.op("Mul", flags, _of_best(graph, scores, [m.kind in MAY_BE_MOUNTED for m in card.meanings]))

    everywhere = graph.op("Mul", overflow, np.ones((PLACES, 1), np.float32))
    places = graph.op("Concat", boxes, found, flags, everywhere, scores, axis=1)
    outputs = _signs(graph, boxes, found, scores, graph.op("Min", flags, 1), card, detector)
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


def _tiles(graph: _Writer, frame: str, plan: Layout, tile_hw: tuple[int, int]) -> str:
    """Return the very tiles that the runtime cuts, so that both find the same boxes."""
    levels = [frame]
    for number in range(len(plan.level_sizes)):
        step = [level_step(number) // level_step(number - 1) if number else level_step(0)] * 2
        means = graph.op("AveragePool", levels[-1], kernel_shape=step, strides=step)
        levels.append(graph.op("Round", graph.op("Add", means, _HALF_UP)))
    placed: list[list[str]] = [[] for _ in plan.heights]
    for piece in plan.pieces:
        (x, y, width, height), (left, top) = piece.source_xywh, piece.tile_xy
        pixels = graph.op("Slice", levels[piece.level + 1], shape(y, x), shape(y + height, x + width), shape(2, 3))
        margins = shape(0, 0, top, left, 0, 0, tile_hw[0] - top - height, tile_hw[1] - left - width)
        placed[piece.tile].append(graph.op("Pad", pixels, margins))
    tiles = (graph.fold("Add", pieces) for pieces in placed)
    return graph.op("Transpose", graph.op("Concat", *tiles, axis=0), perm=_CHANNELS_LAST)


def _best_cells(graph: _Writer, cells: str, plan: Layout, card: DetectorCard) -> tuple[str, str, str]:
    """Return the best cells' boxes (cell, 4) in the frame and scores (cell, 1), and whether good ones were left out."""
    (rows, columns, _), split, cell_px = card.architecture.output_shape(), card.head.split, card.head.cell_px
    cells = graph.reshape(cells, -1, CELL_VALUES)
    best = graph.best(graph.columns(cells, 0, 1), _CELLS)
    cells = graph.op("Gather", cells, best)
    tile, row, column, sub_row, sub_column = np.indices((len(plan.heights), rows, columns, split, split)).reshape(5, -1)
    centres = cell_centres(np.stack([column * split + sub_column, row * split + sub_row], 1), cell_px)
    origins = graph.op("Gather", np.column_stack([centres, tile]).astype(np.float32), best)
    middles = graph.op("Add", graph.columns(origins, 0, 2), graph.op("Mul", graph.columns(cells, 1, 3), cell_px))
    log_sizes = graph.clip(graph.columns(cells, 3, 5), -LARGEST_LOG_SIZE, LARGEST_LOG_SIZE)
    halves = graph.op("Mul", graph.op("Exp", log_sizes), SIZE_UNIT_CELLS * cell_px / 2)
    boxes = graph.op("Concat", graph.op("Sub", middles, halves), graph.op("Add", middles, halves), axis=1)

    # A piece owns a box if its x, y and tile all lie in the piece's ranges.
    tiles, owned, shifts, steps = (table.astype(np.float32) for table in plan.tables)
    points = graph.reshape(graph.op("Concat", middles, graph.columns(origins, 2, 3), axis=1), _CELLS, 1, 3)
    after_start = graph.at_least(points, np.column_stack([owned[:, :2], tiles])[None])
    after_end = graph.at_least(points, np.column_stack([owned[:, 2:], tiles + 1])[None])
    within = graph.op("ReduceSum", graph.op("Sub", after_start, after_end), shape(2))
    owns = graph.at_least(graph.reshape(within, _CELLS, -1), 3)
    owner = graph.op("Gather", np.hstack([shifts, steps]), graph.op("ArgMax", owns, axis=1, keepdims=0))
    boxes = graph.op("Mul", graph.op("Add", boxes, graph.columns(owner, 0, 4)), graph.columns(owner, 4, 5))
    scores = graph.op("Sigmoid", graph.columns(cells, 0, 1))
    is_crowded = graph.at_least(graph.op("ReduceSum", graph.at_least(scores, max(card.threshold, GUESS_SCORE))), _CELLS)
    return boxes, graph.op("Mul", scores, graph.op("ReduceMax", owns, axes=[1])), is_crowded


def _overlaps(graph: _Writer, boxes: str) -> tuple[str, str, str]:
    """Return the area that each pair of boxes shares, and the boxes' areas as a column and as a row."""
    boxes = graph.op("Mul", boxes, _SHRINK)
    shared, own = [], []
    for axis in range(2):
        low, high = graph.columns(boxes, axis, axis + 1), graph.columns(boxes, axis + 2, axis + 3)
        start, stop = graph.op("Max", low, graph.reshape(low, 1, -1)), graph.op("Min", high, graph.reshape(high, 1, -1))
        shared.append(graph.op("Max", graph.op("Sub", stop, start), 0))
        own.append(graph.op("Sub", high, low))
    areas = graph.op("Max", graph.op("Mul", *own), _ONE_PIXEL)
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
    """Return one box for each place, its score, and whether a box that is no mere guess was left without one."""
    shared, areas, other_areas = _overlaps(graph, boxes)
    unions = graph.op("Sub", graph.op("Add", areas, other_areas), shared)
    same, is_strong = graph.at_least(shared, graph.op("Mul", unions, SAME_BOX_IOU)), graph.at_least(scores, threshold)
    kept = _survivors(graph, same, is_strong, _CELLS)
    best = graph.best(found := graph.op("Mul", scores, kept), PLACES)
    weights = graph.op("Mul", graph.op("Mul", scores, scores), graph.at_least(scores, min(threshold, VOTING_SCORE)))
    voters = graph.op("Gather", same, best)
    sums = graph.op("MatMul", voters, graph.op("Mul", graph.op("Mul", boxes, _SHRINK), weights))
    means = graph.op("Div", sums, graph.op("Max", graph.op("MatMul", voters, weights), _TINY))
    means = graph.op("Mul", means, 1 / _SHRINK)
    overflow = graph.at_least(graph.op("ReduceSum", graph.at_least(found, GUESS_SCORE)), PLACES + 1)
    return graph.op("Round", means), graph.op("Gather", found, best), overflow


def _without_echoes(graph: _Writer, boxes: str, found: str, lead: float) -> str:
    """Return the places' scores, with zero for each box that is only a loose echo of a surer one."""
    shared, outer, inner = _overlaps(graph, boxes)
    conditions = (
        graph.at_least(shared, graph.op("Mul", inner, NESTED)),
        graph.at_least(outer, graph.op("Add", inner, _ONE_PIXEL)),
        graph.at_least(inner, graph.op("Mul", outer, ECHO_AREA)),
        graph.at_least(graph.reshape(found, 1, -1), graph.op("Mul", found, lead)),
    )
    return graph.op("Mul", found, graph.op("Sub", 1, graph.op("ReduceMax", graph.fold("Mul", conditions), axes=[1])))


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
    graph: _Writer, boxes: str, found: str, scores: str, flags: str, card: ClassifierCard, detector: DetectorCard
) -> dict[str, tuple[str, int, list[int]]]:
    """Return the final outputs, each with its type and shape. Accepted signs come first, the surest at the top."""
    best = graph.op("ReduceMax", scores, axes=[1])
    has_rival = graph.at_least(graph.op("ReduceSum", graph.at_least(scores, card.rival_threshold), shape(1)), 2)
    is_doubtful = graph.op("Mul", has_rival, _of_best(graph, scores, [m.kmh is not None for m in card.meanings]))
    is_read = graph.op("Mul", graph.at_least(best, card.threshold), graph.op("Sub", 1, is_doubtful))
    confidence = graph.fold("Mul", [found, is_read, *[best] * detector.class_power])
    # Class ids count from one here, so that an empty place, which is all zeros, ends up as -1.
    ids = _of_best(graph, scores, [class_id + 1 for class_id in card.class_ids])
    table = graph.op(
        "Gather", graph.op("Concat", boxes, ids, best, flags, confidence, axis=1), graph.best(confidence, PLACES)
    )
    shared, areas, other_areas = _overlaps(graph, graph.columns(table, 0, 4))
    nested = graph.op("Sub", 1, graph.at_least(graph.op("Mul", graph.op("Min", areas, other_areas), NESTED), shared))
    is_sure = graph.at_least(
        graph.columns(table, 8, 9), max(detector.threshold * card.leniency**detector.class_power, _TINY)
    )
    table = graph.op("Mul", table, _survivors(graph, nested, is_sure, PLACES))
    table = graph.op("Gather", table, graph.best(graph.columns(table, 8, 9), PLACES))

    def whole_numbers(column: str) -> tuple[str, int, list[int]]:
        return graph.op("Cast", column, to=TensorProto.INT32), TensorProto.INT32, [1, PLACES]

    return {
        "boxes_xyxy": (graph.columns(table, 0, 4), TensorProto.FLOAT, [1, PLACES, 4]),
        "class_ids": whole_numbers(graph.op("Sub", graph.columns(table, 4, 5), 1)),
        "scores": (graph.columns(table, 5, 6), TensorProto.FLOAT, [1, PLACES]),
        "zones": whole_numbers(graph.columns(table, 6, 7)),
        "plates": whole_numbers(graph.at_least(graph.columns(table, 7, 8), 1)),
    }
