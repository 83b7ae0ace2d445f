"""How a frame of any size becomes tiles of the detector's one size.

The detector finds signs of about 7 to 31 px. The frame is halved, which brings 16 px signs into that range, and
then shrunk by thirds until a sign that fills it is in range too. Each level is cut into overlapping pieces, and
small pieces share a tile.
"""

import functools
import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats, Ints, Pixels

_LEVEL_STEP = 3
_LAST_LEVEL_PX = 26
"""On a level this small, a sign that fills the frame is within the detector's range."""
_OVERLAP_PX = 32
"""This is the largest sign of a level, so that each lies whole in some piece."""
_GAP_PX = 16
"""Pieces that share a tile are this far apart, so that the network does not see one from the other."""
_WINDOW_PX, _WINDOW_RIM_PX, _GRID_PX = 64, 12, 8
"""A window holds all that the network sees around a sign's centre. It starts on the grid of the network's stride."""
_SLACK_PX = 12
"""A sign may be this far from where it is expected."""
_SIGN_SIDES_PX = (6.5, 34)
"""A sign gets a window on each level that shows it at such a size."""


class Focus(NamedTuple):
    """The part of a frame to search."""

    share: tuple[float, float]
    """From where to where among the frame's tiles, on a scale that wraps around at 1."""
    boxes_xyxy: Sequence[Box]
    """Where signs are expected. Each gets a small window."""


class Piece(NamedTuple):
    level: int
    source_xywh: tuple[int, int, int, int]
    tile: int
    tile_xy: tuple[int, int]
    owns_xyxy: tuple[float, float, float, float]
    """The part of the tile in which this piece answers for a sign's centre. Overlaps are split down the middle."""

    @property
    def shift_xy(self) -> tuple[int, int]:
        """From its tile to its level."""
        return self.source_xywh[0] - self.tile_xy[0], self.source_xywh[1] - self.tile_xy[1]

    def owns(self, x: float, y: float, margin: float = 0) -> bool:
        """Whether it answers for that point of its level, and for a margin around it."""
        (left, top, right, bottom), (shift_x, shift_y) = self.owns_xyxy, self.shift_xy
        return left + margin <= x - shift_x < right - margin and top + margin <= y - shift_y < bottom - margin


@dataclass(frozen=True)
class Layout:
    level_sizes: tuple[tuple[int, int], ...]
    pieces: tuple[Piece, ...]
    heights: tuple[int, ...]
    """How many of each tile's top rows are in use."""

    @functools.cached_property
    def tables(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The pieces' tiles, owned boxes, shifts from tile to level, and levels' steps, each as one array."""
        table = np.array([(p.tile, *p.owns_xyxy, *p.shift_xy * 2, level_step(p.level)) for p in self.pieces], float)
        return table[:, 0], table[:, 1:5], table[:, 5:9], table[:, 9:]

    def to_frame(self, tiles: Ints, boxes_xyxy: Floats) -> tuple[Ints, Floats]:
        """Take boxes in tiles. Return the positions of those that a piece owns, and those boxes in the frame."""
        piece_tiles, owned_xyxy, shifts, steps = self.tables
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


def level_sizes(frame_hw: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the width and height of each level."""
    sizes = [(max(1, frame_hw[1] // 2), max(1, frame_hw[0] // 2))]
    while min(sizes[-1]) > _LAST_LEVEL_PX:
        sizes.append((sizes[-1][0] // _LEVEL_STEP, sizes[-1][1] // _LEVEL_STEP))
    return sizes


@functools.lru_cache(maxsize=16)
def layout(frame_hw: tuple[int, int], tile_hw: tuple[int, int]) -> Layout:
    sizes, pieces, tiles = level_sizes(frame_hw), [], 0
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
    # The gap stays below the last piece too, so that it sees the same black there as in a whole tile.
    bottoms = (max(p.tile_xy[1] + p.source_xywh[3] for p in pieces if p.tile == tile) for tile in range(tiles))
    heights = (min(math.ceil((bottom + _GAP_PX) / _GRID_PX) * _GRID_PX, tile_hw[0]) for bottom in bottoms)
    return Layout(tuple(sizes), tuple(pieces), tuple(heights))


def narrowed(whole: Layout, focus: Focus, tile_hw: tuple[int, int]) -> Layout:
    """Return the focus's share of the tiles and then tiles of its windows, or the whole if that is no more."""
    tiles, columns, rows = len(whole.heights), tile_hw[1] // _WINDOW_PX, tile_hw[0] // _WINDOW_PX
    first, last = (math.floor(end * tiles + 1e-6) for end in focus.share)
    numbers = {tile % tiles: number for number, tile in enumerate(range(first, last))}
    pieces = [piece._replace(tile=numbers[piece.tile]) for piece in whole.pieces if piece.tile in numbers]
    heights = [whole.heights[tile] for tile in numbers]
    windows = dict.fromkeys(window for box in focus.boxes_xyxy for window in _windows(box, whole, numbers))
    if not columns * rows or sum(heights) + math.ceil(len(windows) / columns) * _WINDOW_PX >= sum(whole.heights):
        return whole
    for count, (level, x, y) in enumerate(windows):
        tile, place = divmod(count, columns * rows)
        at_x, at_y = place % columns * _WINDOW_PX, place // columns * _WINDOW_PX
        level_width, level_height = whole.level_sizes[level]
        width, height = min(_WINDOW_PX, level_width - x), min(_WINDOW_PX, level_height - y)
        rims = [
            _WINDOW_RIM_PX * inside for inside in (x > 0, y > 0, x + width < level_width, y + height < level_height)
        ]
        owns = (at_x + rims[0], at_y + rims[1], at_x + width - rims[2], at_y + height - rims[3])
        pieces.append(Piece(level, (x, y, width, height), len(numbers) + tile, (at_x, at_y), owns))
        heights[len(numbers) + tile :] = [at_y + _WINDOW_PX]
    return Layout(whole.level_sizes, tuple(pieces), tuple(heights))


def _windows(box: Box, whole: Layout, searched_tiles: Container[int]) -> Iterator[tuple[int, int, int]]:
    """Yield the level and the corner of each window that a box needs besides the tiles that are searched anyway.

    The network's cells lie in a window where they do in the full search.
    """
    x1, y1, x2, y2 = box
    for level, (width, height) in enumerate(whole.level_sizes):
        step = level_step(level)
        side = max(x2 - x1, y2 - y1) / step
        if side > _SIGN_SIDES_PX[1]:
            continue
        if level and side < _SIGN_SIDES_PX[0]:
            return
        x, y = min(max((x1 + x2) / 2 / step, 0), width - 1), min(max((y1 + y2) / 2 / step, 0), height - 1)
        piece = next(piece for piece in whole.pieces if piece.level == level and piece.owns(x, y))
        if piece.tile not in searched_tiles or not piece.owns(x, y, _SLACK_PX):
            shift_x, shift_y = piece.shift_xy
            left, top = _on_grid(x - _WINDOW_PX / 2, shift_x), _on_grid(y - _WINDOW_PX / 2, shift_y)
            if left < width and top < height:
                yield level, left, top


def _on_grid(place: float, shift: int) -> int:
    return max(round((place - shift) / _GRID_PX) * _GRID_PX + shift, shift % _GRID_PX)


class _Pyramid:
    """The levels of a frame. Only the pixels that are asked for are shrunk."""

    def __init__(self, frame_bgr: Pixels, sizes: Sequence[tuple[int, int]]) -> None:
        self._sizes, self._whole_levels = sizes, {-1: frame_bgr}

    def region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if level not in self._whole_levels:
            if 2 * width * height < math.prod(self._sizes[level]):
                return self._shrink(level, x, y, width, height)
            self._whole_levels[level] = self._shrink(level, 0, 0, *self._sizes[level])
        return self._whole_levels[level][y : y + height, x : x + width]

    def _shrink(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """Dropping the odd last rows keeps the factor whole, for which OpenCV has a much faster path."""
        step = _LEVEL_STEP if level else 2
        larger = self.region(level - 1, x * step, y * step, width * step, height * step)
        if level:  # the same means as INTER_AREA gives, which has vector code only for halving
            return cv2.resize(cv2.blur(larger, (step, step)), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.resize(larger, (width, height), interpolation=cv2.INTER_AREA)


def cut_tiles(frame_bgr: Pixels, tile_hw: tuple[int, int], focus: Focus | None = None) -> tuple[Pixels, Layout]:
    plan = layout((frame_bgr.shape[0], frame_bgr.shape[1]), tile_hw)
    plan = plan if focus is None else narrowed(plan, focus, tile_hw)
    pyramid, tiles = _Pyramid(frame_bgr, plan.level_sizes), np.zeros((len(plan.heights), *tile_hw, 3), np.uint8)
    for piece in sorted(plan.pieces, key=lambda piece: -piece.level):  # a small level brings all the larger ones
        (*_, width, height), (x, y) = piece.source_xywh, piece.tile_xy
        tiles[piece.tile, y : y + height, x : x + width] = pyramid.region(piece.level, *piece.source_xywh)
    return tiles, plan


def level_step(level: int) -> int:
    """Return how many of the frame's pixels lie along one of this level's."""
    return int(2 * _LEVEL_STEP**level)
