"""Which signs count as passed, and the limit that follows, on drawn drives through the real models."""

import cv2
import numpy as np
import pytest

from edgecaps.runtime import Frames, LimitEvent, PassedEvent, Pipeline, SignEvent
from edgecaps.synthetic.demo.drive import FPS, DrawnDrive, Post
from edgecaps.synthetic.drawing.canvas import paste
from tests.support import LIMIT_50, art

EVERY = 3
"""Every third frame gives 10 frames a second."""
LIMIT_80 = 5
NEAR_M, LAST_FRAME = 30, 105


def road(*posts):
    return DrawnDrive([Post(f"speed limit {kmh}", NEAR_M, right_m, *rest) for kmh, right_m, *rest in posts])


def frames(drive, start=0, stop=LAST_FRAME):
    return [drive.frame(number) for number in range(start, stop, EVERY)]


@pytest.fixture(scope="module")
def past_a_50():
    return frames(road((50, 3)))


@pytest.fixture
def story(recogniser):
    def run(images, timestamps_s=None, **options):
        rng = np.random.default_rng(0)  # a camera's frames differ by their noise, and one whose frames do not is frozen
        images = [cv2.add(image, rng.integers(0, 2, image.shape, np.uint8)) for image in images]
        events = list(Pipeline(Frames(images, FPS / EVERY, timestamps_s=timestamps_s), recogniser, **options))
        passed = [event.prediction.kmh for event in events if isinstance(event, PassedEvent)]
        limits = [event.kmh or event.cause for event in events if isinstance(event, LimitEvent)]
        assert limits[0] == "start"
        return passed, limits[1:]

    return run


def test_a_limit_counts_when_it_is_passed_and_not_when_it_is_read(story, past_a_50):
    assert story(past_a_50[:18]) == ([], [])
    assert story(past_a_50) == ([50], [50])


def test_the_same_limit_on_both_sides_is_one_change_and_different_ones_are_unknown(story, past_a_50):
    assert story(frames(road((70, 3), (70, -5)))) == ([70, 70], [70])
    assert story(past_a_50 + frames(road((70, 3), (100, -5))))[1] == [50, "conflict"]


def test_a_gantry_counts_with_what_it_shows_last(story):
    early, late = (road((kmh, 0.6, 3.8, "gantry")) for kmh in (100, 60))
    assert story(frames(early, stop=30) + frames(late, start=30)) == ([60], [60])


def test_standing_before_a_sign_changes_nothing_until_we_drive_on(story, past_a_50):
    standing = past_a_50[:14] + [past_a_50[14]] * 60
    assert story(standing) == ([], [])
    assert story(standing + past_a_50[15:]) == ([50], [50])


def test_a_stop_just_short_of_a_sign_that_has_left_the_picture_does_not_pass_it(story):
    drive = road((50, 6))
    braking = [*range(0, 30, EVERY), *range(30, 52), *np.arange(52, 54, 0.5)]
    standing = [drive.frame(number) for number in braking] + [drive.frame(54)] * 50
    assert story(standing) == ([], [])
    assert story(standing + [drive.frame(number) for number in range(54, 90)]) == ([50], [50])


@pytest.mark.parametrize("sides_px", [[30] * 40, [*range(18, 36), *[36] * 30], range(50, 18, -1)])
def test_a_sticker_that_keeps_its_distance_or_falls_back_is_never_passed(story, sides_px):
    drive = DrawnDrive([Post("stop", 210, 3)])
    images = frames(drive, stop=(len(sides_px) + 40) * EVERY)
    for image, side in zip(images, sides_px, strict=False):
        image[200:330, 430:560] = 150
        paste(image, art(LIMIT_50, side), 450, 250)
    assert story(images) == ([], [])


def test_a_limit_that_was_only_seen_from_afar_gives_unknown(story, past_a_50):
    images = frames(DrawnDrive([Post("stop", 210, 3)]), LAST_FRAME, LAST_FRAME + 60 * EVERY)
    for at, side in enumerate(np.linspace(15, 19, 8).round().astype(int).tolist()):
        paste(images[at], art(LIMIT_80, side), 560 + 2 * at, 230)
    assert story(past_a_50 + images)[1] in ([50, "unreadable"], [50, "vanished"])


def test_a_sign_that_we_creep_past_in_a_queue_is_passed(story):
    empty = DrawnDrive([Post("stop", 210, 3)]).frame(0)
    width = empty.shape[1]
    coming = [(width - 300 + 10 * step, 24 + 2 * step) for step in range(20)]
    creeping = [(x, 64) for x in range(width - 100, width, 2)]
    images = [empty.copy() for _ in range(len(coming) + len(creeping) + 20)]
    for image, (x, side) in zip(images, coming + creeping, strict=False):
        paste(image, art(LIMIT_50, side), x, 120)
    assert story(images) == ([50], [50])


def test_a_limit_that_cannot_be_read_ends_the_last_one(story, past_a_50):
    drive, smeared = road((70, 3)), []
    for number in range(0, LAST_FRAME, EVERY):
        smeared.append(image := drive.frame(number))
        for x1, y1, x2, y2 in drive.boxes(number).values():
            middle, rim = (x1 + x2) // 2, (x2 - x1) // 4
            image[y1 + rim : y2 - rim, x1 + rim * 3 // 4 : middle] = (70, 80, 90)
    assert story(past_a_50 + smeared)[1] == [50, "unreadable"]


def test_a_limit_that_is_read_from_afar_and_refused_from_near_gives_unknown(story, past_a_50):
    drive, images = road((70, 3)), []
    for number in [*range(12, 24, EVERY), *range(24, LAST_FRAME, 2)]:
        images.append(image := drive.frame(number))
        for x1, y1, x2, y2 in drive.boxes(number).values() if number >= 24 else ():
            middle, rim = (x1 + x2) // 2, (x2 - x1) // 4
            image[y1 + rim : y2 - rim, x1 + rim * 3 // 4 : middle] = (70, 80, 90)
    assert story(past_a_50 + images)[1] == [50, "unreadable"]


def test_a_sign_that_we_were_parked_before_is_passed_as_we_pull_away(story):
    empty = DrawnDrive([Post("stop", 210, 3)]).frame(0)
    places = [(700, 60)] * 30 + [(700 + 6 * step, 60 + step // 3) for step in range(43)]
    images = [empty.copy() for _ in range(len(places) + 30)]
    for image, (x, side) in zip(images, places, strict=False):
        paste(image, art(LIMIT_50, side), x, 120)
    assert story(images) == ([50], [50])


def test_the_limit_is_forgotten_after_a_gap_a_covered_lens_or_a_long_time(story, past_a_50):
    empty, count = past_a_50[-1], len(past_a_50)
    for gap_s, expected in ((0.5, [50]), (2, [50, "camera_fault"])):
        times_s = [*np.arange(count) / 10, count / 10 + gap_s]
        assert story([*past_a_50, empty], times_s)[1] == expected
    assert story(past_a_50 + [empty * 0] * 20)[1] == [50, "camera_fault"]
    assert story(past_a_50 + [empty] * 25, forget_after_s=2)[1] == [50, "timeout"]


def test_a_crossed_out_limit_gives_no_event(recogniser):
    drive, images = road((70, 3)), []
    for number in range(0, LAST_FRAME, EVERY):
        images.append(image := drive.frame(number))
        for x1, y1, x2, y2 in drive.boxes(number).values():
            for ends in (((x1, y1), (x2, y2)), ((x1, y2), (x2, y1))):
                cv2.line(image, *ends, (20, 110, 250), max(1, (x2 - x1) // 10), cv2.LINE_AA)
    events = list(Pipeline(Frames(images, FPS / EVERY), recogniser))
    assert not [event for event in events if isinstance(event, SignEvent) or getattr(event, "kmh", None)]
