"""How a frame of any size becomes tiles of the detector's one size.

The detector finds signs of about 7 to 31 px. The frame is halved, which brings 16 px signs into that range, and
then shrunk by thirds until a sign that fills it is in range too. Each level is cut into overlapping pieces, and
small pieces share a tile.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Ints, Pixels

_LEVEL_STEP = 3
_LAST_LEVEL_PX = 26
"""On a level this small, a sign that fills the frame is within the detector's range."""
_OVERLAP_PX = 32
"""This is the largest sign of a level, so that each lies whole in some piece."""
_GAP_PX = 16
"""Pieces that share a tile are this far apart, so that the network does not see one from the other."""


@dataclass(frozen=True)
class Piece:
    level: int
    source_xywh: tuple[int, int, int, int]
    tile: int
    tile_xy: tuple[int, int]
    owns_xyxy: tuple[float, float, float, float]
    """The part of the tile in which this piece answers for a sign's centre. Overlaps are split down the middle."""


@dataclass(frozen=True)
class Layout:
    level_sizes: tuple[tuple[int, int], ...]
    pieces: tuple[Piece, ...]
    tiles: int

    @functools.cached_property
    def _columns(self) -> tuple[Ints, Floats, Floats, Floats]:
        """The pieces' tiles, owned boxes, shifts from tile to level, and levels' steps, each as one array."""
        return (
            np.array([piece.tile for piece in self.pieces]),
            np.array([piece.owns_xyxy for piece in self.pieces]),
            np.array([np.tile(np.subtract(piece.source_xywh[:2], piece.tile_xy), 2) for piece in self.pieces]),
            np.array([[level_step(piece.level)] for piece in self.pieces]),
        )

    def to_frame(self, tiles: Ints, boxes_xyxy: Floats) -> tuple[Ints, Floats]:
        """Take boxes in tiles. Return the positions of those that a piece owns, and those boxes in the frame."""
        piece_tiles, owned_xyxy, shifts, steps = self._columns
        centres = (boxes_xyxy[:, None, :2] + boxes_xyxy[:, None, 2:]) / 2
        inside = ((centres >= owned_xyxy[:, :2]) & (centres < owned_xyxy[:, 2:])).all(2)
        box, piece = np.nonzero(inside & (tiles[:, None] == piece_tiles))
        return box, (boxes_xyxy[box] + shifts[piece]) * steps[piece]


class _Room(NamedTuple):
    """An unused part of a tile."""

    tile: int
    x: int
    y: int
    width: int
    height: int


def _spans(length: int, tile: int) -> Iterator[tuple[int, int, float, float]]:
    """Yield each piece's start and length, and the ends of the stretch that it owns, counted from its start."""
    for start in range(0, max(length - _OVERLAP_PX, 1), tile - _OVERLAP_PX):
        size = min(tile, length - start)
        # A cell's width of slack, or a sign on the line could be left to its neighbour by both pieces.
        yield (
            start,
            size,
            _OVERLAP_PX / 2 - 2 if start else 0,
            size - (_OVERLAP_PX / 2 - 2 if start + size < length else 0),
        )


@functools.lru_cache(maxsize=16)
def layout(frame_hw: tuple[int, int], tile_hw: tuple[int, int]) -> Layout:
    sizes = [(max(1, frame_hw[1] // 2), max(1, frame_hw[0] // 2))]
    while min(sizes[-1]) > _LAST_LEVEL_PX:
        sizes.append((sizes[-1][0] // _LEVEL_STEP, sizes[-1][1] // _LEVEL_STEP))
    pieces, tiles = [], 0
    free: list[_Room] = []
    for level, (level_width, level_height) in enumerate(sizes):
        for y, height, top, bottom in _spans(level_height, tile_hw[0]):
            for x, width, left, right in _spans(level_width, tile_hw[1]):
                room = next((room for room in free if room.width >= width and room.height >= height), None)
                if room is None:
                    room, tiles = _Room(tiles, 0, 0, tile_hw[1], tile_hw[0]), tiles + 1
                else:
                    free.remove(room)
                dx, dy = width + _GAP_PX, height + _GAP_PX
                beside = room._replace(x=room.x + dx, width=room.width - dx, height=height)
                below = room._replace(y=room.y + dy, height=room.height - dy)
                free += [rest for rest in (beside, below) if min(rest.width, rest.height) > 0]
                owns = (room.x + left, room.y + top, room.x + right, room.y + bottom)
                pieces.append(Piece(level, (x, y, width, height), room.tile, (room.x, room.y), owns))
    return Layout(tuple(sizes), tuple(pieces), tiles)


def cut_tiles(frame_bgr: Pixels, tile_hw: tuple[int, int]) -> tuple[Pixels, Layout]:
    plan = layout((frame_bgr.shape[0], frame_bgr.shape[1]), tile_hw)
    levels, level = [], frame_bgr
    for number, (width, height) in enumerate(plan.level_sizes):
        step = level_step(number) // level_step(number - 1) if number else 2
        # Dropping the odd last rows keeps the factor whole, for which OpenCV has a much faster path.
        level = cv2.resize(level[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)
        levels.append(level)
    tiles = np.zeros((plan.tiles, *tile_hw, 3), np.uint8)
    for piece in plan.pieces:
        (x, y, width, height), (at_x, at_y) = piece.source_xywh, piece.tile_xy
        tiles[piece.tile, at_y : at_y + height, at_x : at_x + width] = levels[piece.level][
            y : y + height, x : x + width
        ]
    return tiles, plan


def level_step(level: int) -> int:
    """Return how many of the frame's pixels lie along one of this level's."""
    return int(2 * _LEVEL_STEP**level)
