"""How a frame of any size becomes tiles of the detector's one size.

The detector finds signs of about 7 to 31 px. The frame is halved, which brings 16 px signs into that range, and
then shrunk by thirds until a sign that fills it is in range too. Each level is cut into overlapping pieces, and
small pieces share a tile.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels

_LEVEL_STEP = 3
_LAST_LEVEL_PX = 26
_OVERLAP_PX = 32
"""The largest sign of a level, so that each lies whole in some piece."""
_GAP_PX = 16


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


def _spans(length: int, tile: int) -> Iterator[tuple[int, int, float, float]]:
    """Start, length, and the owned stretch counted from the start."""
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
    free: list[tuple[int, int, int, int, int]] = []  # tile, x, y, width, height
    for level, (level_width, level_height) in enumerate(sizes):
        for y, height, top, bottom in _spans(level_height, tile_hw[0]):
            for x, width, left, right in _spans(level_width, tile_hw[1]):
                room = next((room for room in free if room[3] >= width and room[4] >= height), None)
                if room is None:
                    room, tiles = (tiles, 0, 0, tile_hw[1], tile_hw[0]), tiles + 1
                else:
                    free.remove(room)
                tile, at_x, at_y, room_width, room_height = room
                dx, dy = width + _GAP_PX, height + _GAP_PX
                rest = (
                    (tile, at_x + dx, at_y, room_width - dx, height),
                    (tile, at_x, at_y + dy, room_width, room_height - dy),
                )
                free += [room for room in rest if min(room[3:]) > 0]
                owns = (at_x + left, at_y + top, at_x + right, at_y + bottom)
                pieces.append(Piece(level, (x, y, width, height), tile, (at_x, at_y), owns))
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
    """How many of the frame's pixels lie along one of this level's."""
    return int(2 * _LEVEL_STEP**level)
