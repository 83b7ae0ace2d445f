"""How a detector's cell holds a box. Training encodes by these constants, and the runtime decodes here.

A cell has five values: the logit of its score, the offset in x and y from its own centre to the box's, in cells, and
the logarithms of the box's width and height, in units of four cells.
"""

import math
from typing import TypeVar

import cv2
import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.model.architecture import BoxHead

CELL_VALUES = 5
LOGIT, OFFSET, LOG_SIZE = 0, slice(1, 3), slice(3, 5)
FOUND_PX = (7.5, 31.0)
"""A detector learns to find signs of this size. The runtime's pyramid brings every sign into it at one level or two."""
SIGN_SCORE = 0.15
"""A cell that scores less sees no sign, so its box is noise."""
SIZE_UNIT_CELLS = 4
"""A sign in the middle of the detector's range is this large, so that the logarithms lie around zero."""
LARGEST_LOG_SIZE = 3
"""Far beyond any sign. It keeps an untrained cell from overflowing."""
LONGEST_SIDE = 1.45
"""Times a sign's size. The largest sign then still fits into what a cell sees."""
_SURE_READING = 0.9
"""The margin loss asks this of the right class, and no more."""
Scores = TypeVar("Scores", float, Floats)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def sign_size(width: float, height: float) -> float:
    """Return the size that decides on which pyramid level a sign is found.

    By its longer side alone, a wide board would be too long for one level and too thin for the next.
    """
    return max(math.sqrt(width * height), max(width, height) / LONGEST_SIDE)


def cell_centres(columns_rows: Floats, cell_px: int) -> Floats:
    """Return the x and y, in the network's input, of the cells in these columns and rows."""
    return (columns_rows + 0.5) * cell_px


def decode_boxes(cells: Floats, centres_xy: Floats, cell_px: float | Floats) -> Floats:
    """Return the boxes (cell, 4) that the cells (cell, 5) at these centres give. `cell_px` may be a column."""
    middles = centres_xy + cells[:, OFFSET] * cell_px
    log_sizes = np.minimum(np.maximum(cells[:, LOG_SIZE], -LARGEST_LOG_SIZE), LARGEST_LOG_SIZE)
    halves = np.exp(log_sizes) * cell_px * (SIZE_UNIT_CELLS / 2)
    return np.concatenate([middles - halves, middles + halves], 1)


def scores_of_cells(cells: Floats) -> Floats:
    scores: Floats = 0.5 + 0.5 * np.tanh(cells[:, LOGIT] / 2)  # the logistic function, in a form that cannot overflow
    return scores


def joint_scores(detector_scores: Scores, class_scores: Scores) -> Scores:
    """How sure both models are together. Either may be fooled by a tail light or a gable, but seldom both.

    A sure reading leaves the detector's score as it is, and one that is barely accepted takes two thirds of it.
    """
    sureness = class_scores / _SURE_READING
    joint: Scores = detector_scores * sureness * sureness
    return joint


def logit_map(output: Floats, head: BoxHead) -> Floats:
    """From the network's output for one picture (row, column, split * split * value), the map of its cells' logits."""
    rows, columns, _ = output.shape
    logits = output[:, :, LOGIT::CELL_VALUES].reshape(rows, columns, head.split, head.split)
    return logits.transpose(0, 2, 1, 3).reshape(rows * head.split, columns * head.split)


def find_peaks(output: Floats, head: BoxHead, lowest_score: float) -> tuple[Floats, Floats]:
    """Return the cells (cell, 5) that reach `lowest_score` and are local maxima, and their centres in the picture."""
    logits = logit_map(output, head)
    bar = np.maximum(cv2.dilate(logits, _NEIGHBOURS), math.log(lowest_score / (1 - lowest_score)))
    rows, columns = np.divmod(np.flatnonzero(logits >= bar), logits.shape[1])
    grid = output.reshape(*output.shape[:2], head.split, head.split, CELL_VALUES)
    cells = grid[rows // head.split, columns // head.split, rows % head.split, columns % head.split]
    return cells, cell_centres(np.array([columns, rows]).T, head.cell_px)
