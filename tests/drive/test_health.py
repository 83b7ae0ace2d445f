"""The health rules, on a clock that the test holds."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.runtime.sources.cameras.health import STALE_S, HealthMonitor
from edgecaps.runtime.sources.cameras.lag import LagEstimate
from edgecaps.runtime.sources.video.blank import is_blank
from edgecaps.synthetic.drawing.canvas import paste
from tests.support import KEEP_RIGHT, LIMIT_50, STOP, art, scene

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


def arrivals(fps, stall_s, speed, seconds=30):
    """When each frame was made and when it arrives, over a link that stalls at 5 s and then runs at `speed`."""
    arrived_s, jitter = 0, np.random.default_rng(0)
    for number in range(seconds * fps):
        made_s = number / fps
        arrived_s = max(made_s + jitter.uniform(0, 0.02), arrived_s + 1 / fps / speed) + stall_s * (number == 5 * fps)
        yield made_s, arrived_s


@given(
    fps=st.sampled_from([5, 10, 30]),
    stall_s=st.floats(0.8, 3.5),
    speed=st.sampled_from([1.25, 1.5, 2, 5, 1000]),
    has_timestamps=st.booleans(),
)
def test_a_backlog_is_never_passed_off_as_new_and_frames_come_again_after_it(fps, stall_s, speed, has_timestamps):
    estimate = LagEstimate()
    used = [
        (made_s, arrived_s - made_s)
        for made_s, arrived_s in arrivals(fps, stall_s, speed)
        if estimate.update(100 + arrived_s, made_s if has_timestamps else math.nan) <= STALE_S
    ]
    assert max(age_s for _, age_s in used) < STALE_S + 0.25
    assert sum(made_s >= 25 for made_s, _ in used) == 5 * fps


@pytest.mark.parametrize("has_timestamps", [True, False])
@pytest.mark.parametrize("later_fps", [30, 15, 2, 1])
def test_a_camera_that_skips_a_pause_or_slows_down_is_used_again(has_timestamps, later_fps):
    times_s, estimate = [*np.arange(0, 5, 1 / 30), *np.arange(8, 20, 1 / later_fps)], LagEstimate()
    lags_s = {time_s: estimate.update(time_s, time_s if has_timestamps else math.nan) for time_s in times_s}
    # Without timestamps, a few slow frames cannot be told from a link that stalls again and again.
    trusted_from_s = 9.2 if has_timestamps or later_fps > 2 else 8 + 5 / later_fps
    assert max(lag_s for time_s, lag_s in lags_s.items() if time_s >= trusted_from_s) < STALE_S


def test_what_a_server_had_stored_when_we_connected_is_not_used():
    estimate = LagEstimate()
    made_s = np.arange(-3, 3, 0.1)
    lags_s = np.array([estimate.update(max(time_s, (time_s + 3) / 100), time_s) for time_s in made_s])
    assert (lags_s[made_s < -0.1] > STALE_S).all() and (lags_s[made_s > 0.5] < STALE_S).all()


def test_a_link_that_never_catches_up_is_stalled_and_then_opened_again():
    monitor = HealthMonitor()
    assert monitor.frame(0, 1)
    for second in range(1, 12):
        assert not monitor.frame(second, second + 1, lag_s=2)
        monitor.tick(second)
    assert (monitor.state, monitor.wants_reconnect(11, connected_s=0)) == ("stalled", True)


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


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (1920, 1080)])
@pytest.mark.parametrize("class_id", [LIMIT_50, KEEP_RIGHT])
def test_one_small_dim_sign_in_the_dark_is_not_blank_and_the_dark_alone_is(size, class_id):
    def as_seen(picture):
        return cv2.imdecode(
            cv2.imencode(".jpg", noisy(picture, 2), [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR
        )

    night = np.full((size[1], size[0], 3), 8, np.uint8)
    assert is_blank(as_seen(night))
    paste(night, art(class_id, 20) * [0.13, 0.13, 0.13, 1], 401, 203)
    assert not is_blank(as_seen(night))
