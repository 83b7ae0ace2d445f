"""Searching a stream in turns gives what a search of every whole frame does, for less."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.data.drawn.drive import DrawnDrive
from edgecaps.runtime import Detector, FrameResult, Frames, LimitEvent, Pipeline, SignEvent
from edgecaps.runtime.tiling import Focus, cut_tiles, layout
from tests.support import KEEP_RIGHT, STOP, scene

SIZE, TILE_HW = (1280, 720), (224, 256)


@pytest.fixture
def tiles_run(recogniser, monkeypatch):
    """How many rows of tiles the detector is given for each frame."""
    counts, run = [], recogniser.detector.backend.run_tops

    def counting(tiles, heights, filler):
        counts.append(sum(heights))
        return run(tiles, heights, filler)

    monkeypatch.setattr(recogniser.detector.backend, "run_tops", counting)
    return counts


def test_a_drive_gives_the_same_signs_and_limits_at_most_four_frames_later(recogniser, tiles_run):
    drive, signs, limits, tiles = DrawnDrive(), {}, {}, {}
    for search in ("full", "auto"):
        tiles_run.clear()
        events = list(
            Pipeline(Frames(cv2.resize(drive.frame(n), (1600, 900)) for n in range(200)), recogniser, search=search)
        )
        signs[search] = sorted((e.prediction.label, e.frame) for e in events if isinstance(e, SignEvent))
        limits[search], tiles[search] = [e.kmh for e in events if isinstance(e, LimitEvent)], sum(tiles_run)
    assert limits["auto"] == limits["full"] == [None, 50, 130]
    for (label, frame), (full_label, full_frame) in zip(signs["auto"], signs["full"], strict=True):
        assert label == full_label and frame - full_frame <= 4
    assert tiles["auto"] < tiles["full"] / 2


@pytest.mark.parametrize("place", [(20, 20), (1200, 30), (600, 340), (30, 640), (1190, 630)])
def test_a_sign_that_appears_anywhere_is_found_within_four_frames_and_then_in_every_one(recogniser, place):
    images = [scene([], SIZE)] * 2 + [scene([(STOP, *place, 44)], SIZE)] * 10
    seen = [bool(event.signs) for event in Pipeline(Frames(images), recogniser) if isinstance(event, FrameResult)]
    assert seen == sorted(seen) and 2 <= seen.index(True) <= 6


def test_a_slow_camera_and_unrelated_frames_get_the_full_search(recogniser, tiles_run):
    first, second = scene([(STOP, 900, 500, 60)], SIZE), scene([(KEEP_RIGHT, 100, 100, 60)], SIZE) // 2
    for source in (Frames([first] * 3, fps=15), Frames([first, second, first])):
        tiles_run.clear()
        assert all(event.signs for event in Pipeline(source, recogniser) if isinstance(event, FrameResult))
        assert tiles_run == [sum(layout(SIZE[::-1], TILE_HW).heights)] * 3


@given(st.integers(0, 1279), st.integers(0, 719), st.integers(16, 600), st.floats(0, 0.99))
def test_a_focus_shows_the_pixels_that_the_whole_layout_has_there(x, y, side, start):
    frame = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    whole_tiles, whole = cut_tiles(frame, TILE_HW)
    levels = [np.zeros((height, width, 3), np.uint8) for width, height in whole.level_sizes]
    tiles, narrowed = cut_tiles(frame, TILE_HW, Focus((start, start + 0.2), [(x, y, x + side, y + side)]))
    for plan, pictures in ((whole, whole_tiles), (narrowed, tiles)):
        for piece in plan.pieces:
            (left, top, width, height), (at_x, at_y) = piece.source_xywh, piece.tile_xy
            shown = pictures[piece.tile, at_y : at_y + height, at_x : at_x + width]
            if plan is whole:
                levels[piece.level][top : top + height, left : left + width] = shown
            np.testing.assert_array_equal(levels[piece.level][top : top + height, left : left + width], shown)
    assert 1 <= len(tiles) <= 3


@pytest.mark.parametrize("height", [64, 128, 176])
def test_the_top_of_a_tile_gives_the_cells_of_the_whole_tile(height):
    tiles = cut_tiles(scene([(STOP, 60, 10, 40), (KEEP_RIGHT, 300, 14, 36)], SIZE), TILE_HW)[0][:2]
    with Detector.load(backend="onnxruntime", precision="int8") as detector:
        whole, tops = detector.backend.run(tiles), detector.backend.run_tops(tiles, [height, 224], filler=-np.inf)
    rows, seeing_the_edge = height // 8, 3
    np.testing.assert_allclose(tops[0, : rows - seeing_the_edge], whole[0, : rows - seeing_the_edge], atol=1e-4)
    np.testing.assert_allclose(tops[1], whole[1], atol=1e-4)
    assert (tops[0, rows:] == -np.inf).all()
