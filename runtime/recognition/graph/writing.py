"""The whole recogniser as one static ONNX graph: a frame in, its signs out.

Decoding, widening and judging boxes are the runtime's own functions, traced. What is written here is what a graph must
do in another way: shrinking and cutting pixels, and taking a fixed number of best candidates in place of a list.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from edgecaps.core.image.boxes import areas
from edgecaps.core.image.crops import with_border
from edgecaps.core.image.frame_format import PARTS, PLACES, FrameFormat
from edgecaps.core.image.yuv import ALL_COLOURS, Colours, matrix_to_bgr, split_planes
from edgecaps.core.model.cards import ClassifierCard, DetectorCard
from edgecaps.core.model.cells import CELL_VALUES, cell_centres, decode_boxes, joint_scores, logit_map, scores_of_cells
from edgecaps.core.model.mountings import MountingRule, surroundings
from edgecaps.core.onnx.graphs import GraphWriter, shape, with_any_size
from edgecaps.core.onnx.tracing import Traced
from edgecaps.runtime.predictions import has_rival
from edgecaps.runtime.recognition.detector import in_whole_pixels
from edgecaps.runtime.recognition.pyramid import LEVEL_STEP, level_sizes, level_step
from edgecaps.runtime.recognition.recogniser import MAY_BE_MOUNTED, covered, least_joint_score

Tensor = Any
"""A `Traced`, which goes wherever an array does."""

_GAP_PX = 16
"""The levels lie this far apart in one picture, so that the network does not see one from the other."""
_SHRINK = 1 / 64
"""Tools such as `trtexec --fp16` halve every tensor. Boxes are shrunk by this, so that their areas fit in FP16."""
_HALF_UP = 0.01
"""OpenCV rounds a half upwards, and ONNX to the even number, unless it is nudged by this."""
_NO_PEAK = 1000
"""It is taken from the logit of a cell that is no local maximum."""


class Part(NamedTuple):
    """A network's card, and its graph in the precision that is wanted."""

    card: Any
    graph: bytes


def write_frame_graph(format: FrameFormat, classifier: Part, detector: Part, mounting: Part) -> onnx.ModelProto:
    card: ClassifierCard = classifier.card
    pixels = Traced(GraphWriter(), f"frame_{format.pixels}", (1, *format.shape), np.uint8)
    frame = _Frame(pixels, format)
    boxes, found, overflow = _detect(frame, detector)

    widened = in_whole_pixels(with_border(boxes, card.crop_margin, card.least_border_px), format.width, format.height)
    scores = _classify(frame, widened, classifier, PARTS[0])
    best_classes = scores.argmax(1)
    rule = MountingRule.for_classes(len(mounting.card.labels))
    flags = rule.apply(_classify(frame, surroundings(boxes), mounting, PARTS[2]))
    flags = flags * scores.like([[meaning.kind in MAY_BE_MOUNTED] for meaning in card.meanings])[best_classes]

    outputs = _signs(boxes, found, scores, flags, card, detector.card)
    outputs["overflow"] = overflow.astype(np.int32)
    outputs["places"] = np.concatenate([boxes, found[:, None], flags, overflow * np.ones((PLACES, 1)), scores], 1)
    for name, tensor in outputs.items():
        pixels.graph.add("Reshape", name, tensor.name, shape(1, *tensor.shape))
    return pixels.graph.finish(
        _declared(pixels.name, pixels.dtype, format.shape),
        *(_declared(name, tensor.dtype, tensor.shape) for name, tensor in outputs.items()),
    )


def _declared(name: str, dtype: type, sizes: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), (1, *sizes))


class _Frame:
    """The frame stays in FP16, which holds 0 to 255 exactly. Only its half and its crops become FP32."""

    def __init__(self, pixels: Traced, format: FrameFormat) -> None:
        self.format = format
        packed: Tensor = pixels.astype(np.float16)[0]
        self._to_bgr: Tensor = matrix_to_bgr(Colours()).T
        if format.names_its_colours:
            rows = len(packed) - 1
            position = packed[rows, :1].astype(np.float32)
            matrices = position.like([matrix_to_bgr(colours).T for colours in ALL_COLOURS])
            self._to_bgr = matrices[position.astype(np.int32)][0]
            packed = packed[:rows]
        if format.pixels == "nv12" or format.pixels == "yuyv":
            luma, chroma = split_planes(packed, format.pixels)
            self._planes: list[Tensor] = [luma[:, :, None], chroma]
        else:
            self._planes = [packed]

    def halved(self) -> Tensor:
        planes = [_shrunk(self._planes[0], 2), *self._planes[1:]]
        return np.rint(self._as_bgr(planes) + _HALF_UP)

    def crops(self, boxes: Tensor, crop_hw: tuple[int, int]) -> Tensor:
        """Return (place, height, width, 3), which is black outside the frame."""
        crop_height, crop_width = crop_hw
        columns, across = _taps(boxes[:, 0:1], boxes[:, 2:3], crop_width, self.format.width)
        rows, down = _taps(boxes[:, 1:2], boxes[:, 3:4], crop_height, self.format.height)
        samples = []
        for plane in self._planes:
            height, width, channels = plane.shape
            share = height / self.format.height
            its_rows, its_columns = (np.floor(places * share).astype(np.int32) for places in (rows, columns))
            samples.append(plane.reshape(-1, channels)[its_rows[:, :, None] * width + its_columns[:, None]])
        taps = self._as_bgr(samples) * across[:, None, :, None]
        taps = taps.reshape(PLACES, 2 * crop_height, crop_width, 2, 3).sum(3) * down[:, :, None, None]
        return np.rint(taps.reshape(PLACES, crop_height, 2, crop_width, 3).sum(2))

    def _as_bgr(self, planes: list[Tensor]) -> Tensor:
        values: Tensor = (np.concatenate(planes, -1) if self.format.is_yuv else planes[0]).astype(np.float32)
        flat = values.reshape(-1, values.shape[-1])[:, :3]
        if self.format.is_yuv:
            flat = (flat @ self._to_bgr[:3] + self._to_bgr[3]).clip(0, 255)
        return flat.reshape(*values.shape[:-1], 3)


def _shrunk(picture: Tensor, step: int) -> Tensor:
    height, width, channels = picture.shape
    maps = picture.transpose(2, 0, 1)[None]
    sizes = (1, channels, height // step, width // step)
    return maps.node("AveragePool", sizes, kernel_shape=[step, step], strides=[step, step])[0].transpose(1, 2, 0)


def _taps(starts: Tensor, stops: Tensor, side: int, length: int) -> tuple[Tensor, Tensor]:
    """Return, for each of a crop's rows or columns, two of the frame's and their weights, as (place, 2 * side).

    Up to a halving they are neighbours, as in bilinear sampling. In a larger box they spread over the crop's pixel.
    """
    scale = (stops - starts) / side
    centres = (starts + (np.arange(side) + 0.5) * scale - 0.5).clip(starts, stops - 1)
    reach = np.maximum(np.rint(scale / 2), 1)
    first = np.floor(centres - (reach - 1) / 2)
    second_weight = (centres - first) / reach
    places = np.concatenate([first[:, :, None], (first + reach)[:, :, None]], 2).reshape(PLACES, -1)
    weights = np.concatenate([(1 - second_weight)[:, :, None], second_weight[:, :, None]], 2).reshape(PLACES, -1)
    return places.clip(0, length - 1), weights * ((places >= 0) & (places < length))


def _run(
    network: onnx.ModelProto, prefix: str, pixels: Tensor, output_shape: tuple[int, ...], copy_name: str = ""
) -> Tensor:
    """TensorRT allows no bytes inside a graph, and the CPU's integer detector takes nothing else."""
    if any(node.op_type != "Cast" and network.graph.input[0].name in node.input for node in network.graph.node):
        pixels = pixels.astype(np.uint8)
    return Traced(pixels.graph, pixels.graph.inline(network, prefix, pixels.name, copy_name), output_shape)


def _classify(frame: _Frame, boxes: Tensor, part: Part, prefix: str) -> Tensor:
    crops = frame.crops(boxes, part.card.architecture.input_hw)
    network = onnx.load_from_string(part.graph)
    classes = len(part.card.labels)
    if part.card.architecture.takes_batches:
        return _run(network, prefix, crops, (PLACES, classes))
    return np.concatenate(
        [_run(network, prefix, crops[at : at + 1], (1, classes), f"{at}/") for at in range(PLACES)], 0
    )


def _pyramid(frame: _Frame, card: DetectorCard) -> tuple[Tensor, Tensor]:
    """Return one picture with the first level on the left and the others below each other beside it, and its cells.

    A cell (row, column, 3) has its centre and its size in the frame's pixels.
    """
    stride, cell_px = card.head.stride_px, card.head.cell_px
    sizes = level_sizes((frame.format.height, frame.format.width))
    rooms = [[side + -side % stride + _GAP_PX for side in size] for size in sizes]
    corners = [(0, 0), *((rooms[0][0], sum(room[1] for room in rooms[1:at])) for at in range(1, len(rooms)))]
    width = rooms[0][0] + rooms[1][0]
    height = max(rooms[0][1], corners[-1][1] + rooms[-1][1])
    cells = np.zeros((height // cell_px, width // cell_px, 3))
    level = frame.halved()
    picture: Tensor = None
    for number, (x, y) in enumerate(corners):
        if number:
            level = np.rint(_shrunk(level, LEVEL_STEP))
        margins = shape(y, x, 0, height - y - level.shape[0], width - x - level.shape[1], 0)
        placed = level.node("Pad", (height, width, 3), margins)
        picture = placed if picture is None else picture + placed
        its_cells = cells[y // cell_px :, x // cell_px :]
        rows, columns = np.indices(its_cells.shape[:2])
        its_cells[..., :2] = cell_centres(np.dstack([columns, rows]), cell_px * level_step(number))
        its_cells[..., 2] = cell_px * level_step(number)
    return picture, picture.like(cells)


def _detect(frame: _Frame, detector: Part) -> tuple[Tensor, Tensor, Tensor]:
    """Return each place's box and score, which is 0 if it is empty, and whether a box was left without a place."""
    card: DetectorCard = detector.card
    split = card.head.split
    picture, cell_places = _pyramid(frame, card)
    rows, columns = (side // card.head.stride_px for side in picture.shape[:2])
    network = with_any_size(onnx.load_from_string(detector.graph))
    output = _run(network, PARTS[1], picture[None], (1, rows, columns, split * split * CELL_VALUES))[0]

    logits: Tensor = logit_map(output, card.head)[None, None]
    highest = logits.node("MaxPool", logits.shape, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    is_lower = logits < highest
    best = (logits - is_lower * _NO_PEAK).top(PLACES + 1)
    grid = output.reshape(rows, columns, split, split * CELL_VALUES).transpose(0, 2, 1, 3)
    cells = grid.reshape(-1, CELL_VALUES)[best]
    places = cell_places.reshape(-1, 3)[best]

    boxes = in_whole_pixels(decode_boxes(cells, places[:, :2], places[:, 2:]), frame.format.width, frame.format.height)
    scores = scores_of_cells(cells)
    is_strong = (scores >= card.threshold) & ~is_lower.reshape(-1)[best]
    found = scores * (is_strong & (areas(boxes * _SHRINK) > 0))
    return boxes[:PLACES], found[:PLACES], is_strong[PLACES:]


def _signs(
    boxes: Tensor, found: Tensor, scores: Tensor, flags: Tensor, card: ClassifierCard, detector: DetectorCard
) -> dict[str, Tensor]:
    """Return the final outputs. Accepted signs come first, the surest at the top, and the other places are empty."""
    best_classes = scores.argmax(1)
    best_scores = scores.max(1)
    has_number = scores.like([meaning.kmh is not None for meaning in card.meanings])[best_classes]
    is_unreadable = scores.like([meaning.is_unreadable_limit for meaning in card.meanings])[best_classes]
    is_read = (best_scores >= card.threshold) & ~(has_rival(scores, card) & has_number) & ~is_unreadable
    confidence = joint_scores(found, best_scores) * is_read
    ranked = confidence.top(PLACES)
    is_accepted = (confidence[ranked] >= least_joint_score(detector, card.leniency)) & (confidence[ranked] > 0)
    is_accepted = is_accepted & ~covered(boxes[ranked] * _SHRINK, is_accepted)
    order = (confidence[ranked] * is_accepted).top(PLACES)
    is_used = is_accepted[order]

    def final(values: Tensor) -> Tensor:
        return values[ranked][order] * (is_used[:, None] if len(values.shape) > 1 else is_used)

    return {
        "boxes_xyxy": final(boxes),
        "class_ids": (final(scores.like(card.class_ids)[best_classes] + 1) - 1).astype(np.int32),
        "scores": final(best_scores),
        "zones": final(flags[:, 0]).astype(np.int32),
        "plates": final(flags[:, 1] > 0).astype(np.int32),
    }
