"""How a detector's cell holds a box. Training encodes with this module, and the runtime decodes with it.

A cell has five values: the logit of its score, the offset in x and y from its own centre to the box's, in cells, and
the logarithms of the box's width and height, in units of four cells.
"""

import numpy as np

from edgecaps.core.arrays import Floats

CELL_VALUES = 5
LOGIT, OFFSET, LOG_SIZE = 0, slice(1, 3), slice(3, 5)
VOTING_SCORE = 0.15
"""Cells down to this score have a say in the edges of a stronger neighbour's box."""
SIZE_UNIT_CELLS = 4
"""A sign in the middle of the detector's range is this large, so that the logarithms lie around zero."""
LARGEST_LOG_SIZE = 3
"""Far beyond any sign. It keeps an untrained cell from overflowing."""


def cell_centres(columns_rows: Floats, cell_px: int) -> Floats:
    """Return the x and y, in the network's input, of the cells in these columns and rows."""
    return (columns_rows + 0.5) * cell_px


def encode_box(box_xyxy: Floats, centres_xy: Floats, cell_px: int) -> Floats:
    """Return the four box values (cell, 4) with which the cells at these centres give one box."""
    offsets = ((box_xyxy[:2] + box_xyxy[2:]) / 2 - centres_xy) / cell_px
    log_size = np.log((box_xyxy[2:] - box_xyxy[:2]) / (SIZE_UNIT_CELLS * cell_px))
    return np.hstack([offsets, np.broadcast_to(log_size, offsets.shape)])


def decode_boxes(cells: Floats, centres_xy: Floats, cell_px: int) -> Floats:
    """Return the boxes (cell, 4) that the cells (cell, 5) at these centres give."""
    middles = centres_xy + cells[:, OFFSET] * cell_px
    halves = np.exp(cells[:, LOG_SIZE].clip(-LARGEST_LOG_SIZE, LARGEST_LOG_SIZE)) * (SIZE_UNIT_CELLS * cell_px / 2)
    return np.hstack([middles - halves, middles + halves])
