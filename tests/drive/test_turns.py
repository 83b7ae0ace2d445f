"""Turns that only the picture shows."""

import av
import cv2
import numpy as np
import pytest

from edgecaps.runtime.drive.motion.picture import PictureMotion
from tests.journeys import FOCAL_PX, HEIGHT, WIDTH, Journey, Post, limit

FPS = 10
_BLOTCHES = np.random.default_rng(0).integers(255, size=(18, 170, 3), dtype=np.uint8)
PANORAMA = cv2.resize(_BLOTCHES, (round(2 * np.pi * FOCAL_PX), HEIGHT), interpolation=cv2.INTER_CUBIC)


def view_at(heading_deg):
    return np.roll(PANORAMA, round(np.radians(heading_deg) * FOCAL_PX), axis=1)[:, :WIDTH].copy()


def limits_after(classifier, pictures, has_motion=False, **motion):
    journey = Journey(classifier, Post("town", 30), limit(70, 60), has_motion=has_motion, country="DE").go(6)
    for picture in pictures:
        journey.go(1 / FPS, picture=picture, **motion)
    return journey.limits


def turning(yaw_dps, seconds):
    return (view_at(yaw_dps * number / FPS) for number in range(seconds * FPS))


@pytest.mark.parametrize(
    ("yaw_dps", "seconds", "expected"), [(22, 4, [50, 70, 50]), (-22, 4, [50, 70, 50]), (10, 9, [50, 70])]
)
def test_a_turn_in_the_picture_ends_a_posted_limit_and_a_bend_does_not(classifier, yaw_dps, seconds, expected):
    assert limits_after(classifier, turning(yaw_dps, seconds)) == expected


@pytest.mark.parametrize(
    ("kmh", "yaw_dps", "expected"), [(18, None, [50, 70, 50]), (70, None, [50, 70]), (18, 0, [50, 70])]
)
def test_what_the_vehicle_reports_comes_before_the_picture(classifier, kmh, yaw_dps, expected):
    assert limits_after(classifier, turning(22, 4), has_motion=True, kmh=kmh, yaw_dps=yaw_dps) == expected


def test_a_tram_that_crosses_before_the_vehicle_is_no_turn(classifier):
    sky = view_at(0)[: HEIGHT // 3]
    assert limits_after(classifier, (np.vstack([sky, tram[len(sky) :]]) for tram in turning(40, 5))) == [50, 70]


def test_the_picture_of_a_real_drive_turns_as_the_vehicle_did(data):
    times_s, _, yaw_dps = np.loadtxt(data / "drives/zone.csv", delimiter=",", skiprows=1).T
    motion, pans = PictureMotion(), []
    with av.open(data / "drives/zone.mp4") as video:
        for time_s, frame in zip(times_s, video.decode(video=0), strict=True):
            motion.add(frame.to_ndarray(format="bgr24"), time_s)
            pans.append(motion.pan_widths)
    seen_deg = np.degrees(np.array(pans) * 2 * np.tan(np.radians(81 / 2)))
    true_deg = np.cumsum(yaw_dps * np.diff(times_s, prepend=0))
    assert np.ptp(true_deg) > 70
    assert np.abs(seen_deg - true_deg).max() < 15
