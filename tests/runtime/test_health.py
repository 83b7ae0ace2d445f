"""The health rules, on a clock that the test holds."""

import cv2
import numpy as np
import pytest

from edgecaps.runtime.sources.capture import is_blank
from edgecaps.runtime.sources.health import HealthMonitor
from tests.support import STOP, scene

SILENCE = object()


def play(*phases):
    """Phases of (seconds, checksum for frame n) at 20 fps. Returns when each state began, and when frames were used."""
    monitor, changes, used, number = HealthMonitor(), [], [], 0
    for seconds, checksum in phases:
        for _ in range(round(seconds * 20)):
            now, number = number / 20, number + 1
            if checksum is not SILENCE and monitor.frame(100 + now, checksum(number)):
                used.append(now)
            monitor.tick(100 + now)
            if monitor.state and (not changes or changes[-1][0] != monitor.state):
                changes.append((monitor.state, now))
    return changes, used


@pytest.mark.parametrize(
    ("fault", "state"), [(SILENCE, "stalled"), (lambda n: 20, "frozen"), (lambda n: None, "blocked")]
)
def test_a_fault_is_reported_within_two_seconds_and_gives_no_frame(fault, state):
    changes, used = play((1, int), (3, fault), (2, int))
    assert [name for name, _ in changes] == ["ok", state, "ok"]
    assert 1 < changes[1][1] < 2.6
    assert not [time for time in used if 1 <= time < 4]


def test_the_burst_after_a_stall_is_not_passed_off_as_new():
    assert min(time for time in play((1, int), (3, SILENCE), (2, int))[1] if time > 1) >= 5


def test_a_stream_that_repeats_each_frame_is_not_frozen():
    changes, used = play((5, lambda n: n // 4))
    assert (changes, len(used)) == ([("ok", 0)], 26)


@pytest.mark.parametrize(("checksum", "wanted"), [(lambda n: 7, True), (lambda n: None, False), (int, False)])
def test_only_a_frozen_camera_is_reconnected(checksum, wanted):
    monitor = HealthMonitor()
    for second in range(10):
        monitor.frame(second, checksum(second))
    assert monitor.wants_reconnect(9, connected_s=0) == wanted


def noisy(picture, deviation):
    return (picture + np.random.default_rng(0).normal(0, deviation, picture.shape)).clip(0, 255).astype(np.uint8)


def test_a_cap_a_finger_and_glare_are_blank_and_a_road_at_night_is_not():
    black, road = np.zeros((480, 640, 3)), scene([(STOP, 300, 100, 60)], (640, 480))
    finger = cv2.resize(
        np.array([[[5, 10, 90], [10, 20, 160]], [[0, 5, 40], [5, 15, 120]]], float),
        (640, 480),
        interpolation=cv2.INTER_CUBIC,
    )
    night = cv2.circle(black.copy(), (400, 200), 4, (255, 255, 255), -1)
    assert all(
        is_blank(noisy(picture, noise))
        for picture, noise in ((black, 0), (black + 20, 12), (finger, 3), (black + 255, 0))
    )
    assert not any(is_blank(noisy(picture, 3)) for picture in (night, road, road * 0.2))
