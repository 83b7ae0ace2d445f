"""Searching a stream mostly in windows gives what a search of every whole frame does, for less."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.runtime import FrameResult, Frames, LimitEvent, PassedEvent, Pipeline
from edgecaps.runtime.recognition.pyramid import level_step, whole_levels, windows
from edgecaps.synthetic.demo.drive import DrawnDrive
from tests.support import KEEP_RIGHT, STOP, scene

SIZE = (1280, 720)
ANY_SIZE = (4000, 4000)


@pytest.fixture
def pixels_searched(recogniser, monkeypatch):
    """How many pixels the detector is given at each call."""
    counts, run = [], recogniser.detector.backend.run_pictures

    def counting(pictures, stride_px):
        counts.append(sum(picture[..., 0].size for picture in pictures))
        return run(pictures, stride_px)

    monkeypatch.setattr(recogniser.detector.backend, "run_pictures", counting)
    return counts


def test_a_drive_passes_the_same_signs_at_the_same_moments(recogniser, pixels_searched):
    drive, passed, limits, pixels = DrawnDrive(), {}, {}, {}
    for search in ("full", "auto"):
        pixels_searched.clear()
        frames = Frames(cv2.resize(drive.frame(n), (1600, 900)) for n in range(drive.frames))
        events = list(Pipeline(frames, recogniser, search=search))
        passed[search] = sorted((e.prediction.label, e.header.frame) for e in events if isinstance(e, PassedEvent))
        limits[search] = [e.kmh for e in events if isinstance(e, LimitEvent)]
        pixels[search] = sum(pixels_searched)
    assert limits["auto"] == limits["full"] and limits["full"][:3] == [None, 50, 130]
    for (label, frame), (full_label, full_frame) in zip(passed["auto"], passed["full"], strict=True):
        assert label == full_label and frame == pytest.approx(full_frame, abs=1)
    assert pixels["auto"] < pixels["full"] / 4


@pytest.mark.parametrize("place", [(20, 20), (1200, 30), (600, 340), (30, 640), (1190, 630)])
def test_a_sign_that_appears_anywhere_is_found_within_a_fifth_of_a_second_and_then_in_every_frame(recogniser, place):
    images = [scene([], SIZE)] * 2 + [scene([(STOP, *place, 44)], SIZE)] * 10
    seen = [bool(event.signs) for event in Pipeline(Frames(images), recogniser) if isinstance(event, FrameResult)]
    assert seen == sorted(seen) and 2 <= seen.index(True) <= 6


def test_a_slow_camera_and_unrelated_frames_get_the_full_search(recogniser, pixels_searched):
    first, second = scene([(STOP, 900, 500, 60)], SIZE), scene([(KEEP_RIGHT, 100, 100, 60)], SIZE) // 2
    whole = sum(region.pixels_bgr[..., 0].size for region in whole_levels(first, ANY_SIZE))
    for source in (Frames([first] * 3, fps=15), Frames([first, second, first])):
        pixels_searched.clear()
        assert all(event.signs for event in Pipeline(source, recogniser) if isinstance(event, FrameResult))
        assert pixels_searched == [whole] * 3


@given(st.integers(-20, 1279), st.integers(-20, 719), st.integers(21, 600))
def test_a_window_shows_the_pixels_that_its_whole_level_has_there(x, y, side):
    frame = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    levels = list(whole_levels(frame, ANY_SIZE))
    regions = list(windows(frame, (x, y, x + side, y + side)))
    assert 1 <= len(regions) <= 2
    for pixels, (left, top), level in regions:
        height, width, _ = pixels.shape
        there = levels[level].pixels_bgr[top : top + height, left : left + width]
        np.testing.assert_allclose(there, pixels.astype(int), atol=1)
        assert 0 < max(height, width) <= 64 and 6 <= side / level_step(level) <= 38
