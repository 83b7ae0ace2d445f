"""Searching a stream mostly in windows gives what a search of every whole frame does, for less."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.runtime import FrameResult, Frames, LimitEvent, PassedEvent, Pipeline, Sign, SignEvent
from edgecaps.runtime.drive.tracking.position import Lens, Step
from edgecaps.runtime.drive.tracking.tracker import Tracker
from edgecaps.runtime.recognition.pyramid import level_step, whole_levels, windows
from edgecaps.runtime.sources.video_file import Video
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.journeys import reading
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
    for source in (Frames([first] * 3, fps=8), Frames([first, second, first])):
        pixels_searched.clear()
        assert all(event.signs for event in Pipeline(source, recogniser) if isinstance(event, FrameResult))
        assert pixels_searched == [whole] * 3


def test_the_frames_of_a_real_drive_are_not_taken_for_cuts(data, recogniser, pixels_searched):
    with Video(data / "karlsruhe.mp4") as video:
        frames = sum(isinstance(event, FrameResult) for event in Pipeline(video, recogniser))
    assert sum(pixels == max(pixels_searched) for pixels in pixels_searched) == (frames + 1) // 2


def test_a_box_that_is_refused_twice_rests_until_it_has_grown(classifier):
    tracker, lens = Tracker(classifier.card), Lens(*SIZE)
    refused = Sign((800, 300, 840, 340), reading(classifier.card, "stop", 0.1), None, 0.9)
    looks = []
    for _ in range(6):
        tracker.advance(Step(1 / 30, 0), lens)
        looks.append(bool(tracker.expectations(lens).windows or not tracker.tracks))
        tracker.update([refused] if looks[-1] else [], lens, has_searched_all=False)
    assert looks == [True, True, False, False, False, False]
    tracker.advance(Step(0.3, 4), lens)
    assert tracker.expectations(lens).windows


def test_a_confirmed_sign_is_predicted_between_looks_and_its_plate_is_seldom_read(recogniser, monkeypatch):
    plates, read = [], recogniser.mounting_reader.read
    monkeypatch.setattr(recogniser.mounting_reader, "read", lambda *inputs: plates.append(1) or read(*inputs))
    drive = DrawnDrive([Post("speed limit 50", 30, 3), Post("stop", 400, 3)])
    signs, reads = {}, {}
    for search in ("full", "auto"):
        plates.clear()
        events = Pipeline(Frames(map(drive.frame, range(60))), recogniser, search=search)
        signs[search] = [event.signs[0] for event in events if isinstance(event, FrameResult)]
        reads[search] = len(plates)
    predicted = [pair for pair in zip(signs["auto"], signs["full"], strict=True) if pair[0].predicted]
    assert len(predicted) > 30 and reads["auto"] < reads["full"] / 4 and not any(s.predicted for s in signs["full"])
    for ours, seen in predicted:
        assert (ours.prediction.label, ours.track_id, ours.as_json()["predicted"]) == ("speed limit 50", 1, True)
        assert ours.box_xyxy == pytest.approx(seen.box_xyxy, abs=(seen.box_xyxy[2] - seen.box_xyxy[0]) / 3)


@pytest.mark.parametrize("fps", [10, 30])
def test_a_sign_that_changes_between_looks_is_caught(recogniser, pixels_searched, fps):
    pictures = [scene([(class_id, 900, 200, 60)], SIZE) for class_id in (8, 3) for _ in range(2 * fps)]
    for number, picture in enumerate(pictures):
        picture[0, 0] = number
    events = [event for event in Pipeline(Frames(pictures, fps), recogniser) if isinstance(event, SignEvent)]
    assert [event.prediction.kmh for event in events] == [120, 60] and events[1].time_s < 2 + 0.2 + 6 / fps
    assert sum(pixels > SIZE[0] * SIZE[1] / 4 for pixels in pixels_searched) == 20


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
