"""`Drive` on scripted boxes: what is passed, and what a gap, a fault or a doubt does to the limit."""

import contextlib
import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecaps import (
    Drive,
    FrameResult,
    Frames,
    HealthEvent,
    IgnoredEvent,
    InputError,
    LimitEvent,
    OverLimitEvent,
    PassedEvent,
    Pipeline,
    SignEvent,
)
from edgecaps.runtime.drive import tuning
from edgecaps.runtime.drive.viewpoint import CameraSetup, Viewpoint
from edgecaps.runtime.events import Frame, Header
from edgecaps.runtime.recognition.search import Search
from tests.journeys import PICTURE, Journey, Post, Script, limit, sign_of
from tests.support import STOP, scene

either = pytest.mark.parametrize("has_motion", [True, False], ids=["with motion", "without"])


@pytest.fixture
def journey(classifier):
    return lambda *posts, **options: Journey(classifier, *posts, **options)


@either
@pytest.mark.parametrize(("kmh", "fps"), [(20, 10), (54, 10), (130, 10), (130, 30)])
def test_a_limit_comes_into_force_as_it_is_passed_and_names_its_sign(journey, has_motion, kmh, fps):
    passing_s = 50 / (kmh / 3.6)
    driven = journey(limit(70, 50, width_m=0.9), has_motion=has_motion, fps=fps).go(passing_s + 2, kmh)
    [passed], change = driven.of(PassedEvent), driven.of(LimitEvent)[-1]
    assert (driven.limits, change.track_id, change.label) == ([70], passed.track_id, "speed limit 70")
    assert change.time_s == pytest.approx(passing_s, abs=0.4)


@either
@pytest.mark.parametrize("fault", ["no frames", "white", "frozen", "slow"])
def test_road_that_goes_by_unseen_ends_the_limit(journey, has_motion, fault):
    driven = journey(limit(120, 40), has_motion=has_motion).go(4)
    driven.fps = 1 if fault == "slow" else 10
    options = {"no frames": {"cameras": ()}, "white": {"picture": PICTURE * 0 + 255}, "frozen": {"picture": PICTURE}}
    assert driven.go(3, **options.get(fault, {})).limits == [120, "camera_fault"]


def test_standing_costs_nothing_however_long_and_even_without_frames(journey):
    driven = journey(limit(70, 40), forget_after_s=20).go(4).go(1, kmh=0)
    driven.fps = 1
    assert driven.go(600, kmh=0, cameras=()).limits == [70]


@either
def test_a_sign_seen_before_a_gap_sets_nothing_after_it(journey, has_motion):
    driven = journey(limit(120, 45), has_motion=has_motion).go(2).go(2, cameras=()).go(3)
    assert (driven.drive.limit.kmh, [event.reason for event in driven.of(IgnoredEvent)]) == (None, ["gap"])


@either
def test_one_camera_does_not_vouch_for_another_and_its_return_wipes_nothing(journey, has_motion):
    front, side = [limit(100, 40)], [Post("keep right", 75), limit(60, 160)]
    driven = journey(has_motion=has_motion).go(4, cameras={"front": front, "side": side})
    driven.go(9, cameras={"side": side}).go(3, cameras={"front": front, "side": side})
    assert driven.limits == [100, "camera_fault", 60]
    assert [event.source for event in driven.of(LimitEvent) if event.cause == "camera_fault"] == ["front"]


@either
def test_a_reflection_in_the_bonnet_does_not_cancel_its_sign(journey, has_motion):
    mirrored = limit(20, 40, up_m=-1.6, score=0.7)
    driven = journey(limit(50, 40), mirrored, has_motion=has_motion).go(5)
    assert (driven.limits, [event.reason for event in driven.of(IgnoredEvent)]) == ([50], ["reflection"])


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (limit(100, 26, right_m=2.3, up_m=-0.1, width_m=0.2, speed_share=0.88), "moving"),
        (limit(30, 120, right_m=7, width_m=0.6, aspect=0.6), "side_road"),
    ],
)
def test_signs_that_are_not_for_us_leave_the_limit_alone(journey, other, reason):
    driven = journey(limit(120, 40), other).go(20)
    assert (driven.limits, [event.reason for event in driven.of(IgnoredEvent)]) == ([120], [reason])


def test_a_sticker_that_draws_away_in_a_queue_leaves_the_limit_alone(classifier):
    journey = Journey(classifier, limit(50, 40)).go(4)
    for gap_m in (*np.linspace(8, 6.5, 20), *np.linspace(6.5, 11, 30)):
        journey.posts = [limit(80, journey.along_m + gap_m, right_m=-0.7, up_m=-0.4, width_m=0.23)]
        journey.go(0.1, kmh=1.5)
    journey.posts = []
    assert journey.go(8).limits == [50]


@either
def test_a_sticker_that_we_gain_on_quickly_never_raises_the_limit(journey, has_motion):
    sticker = limit(100, 40, right_m=2.3, up_m=-0.2, width_m=0.22, speed_share=0.7)
    assert journey(limit(50, 40), sticker, has_motion=has_motion).go(14).limits == [50, "vanished"]


@either
def test_a_sign_that_appears_where_a_sticker_with_its_number_was_lost_is_passed(journey, has_motion):
    driven = journey(limit(120, 25), has_motion=has_motion).go(3)
    driven.posts = [limit(80, 9, right_m=0.6, up_m=0.1, width_m=0.22, speed_share=1)]
    driven.go(8)
    driven.posts = []
    driven.go(1)
    driven.posts = [limit(80, driven.along_m + 31, right_m=2, up_m=0.34)]
    assert driven.go(6).limits == [120, 80]


@pytest.mark.parametrize(("kmh", "expected"), [(30, [70, 30]), (100, [70, "vanished"])])
def test_a_limit_that_vanishes_counts_only_if_it_is_lower(journey, kmh, expected):
    assert journey(limit(70, 25), limit(kmh, 62, seen_until_m=22)).go(22, kmh=12).limits == expected


def test_only_a_sign_that_bears_on_the_limit_keeps_it_alive(journey):
    for label, expected in (("keep right", [70, "timeout"]), ("speed limit 70", [70])):
        later = [Post(label, along_m) for along_m in (110, 180)]
        assert journey(limit(70, 40), *later, forget_after_s=7).go(15).limits == expected


@pytest.mark.parametrize(
    ("posts", "kmh", "yaw_dps", "expected"),
    [
        ([Post("town", 30), limit(70, 60)], 18, 22, [50, 70, 50]),
        ([Post("town", 30), limit(30, 60)], 18, 22, [50, 30, "turn"]),
        ([Post("town", 30), limit(30, 60, zone=True)], 18, -22, [50, 30]),
        ([Post("town", 30), limit(70, 60)], 70, 22, [50, 70]),
    ],
    ids=["a turn", "never higher", "a zone stays", "a bend"],
)
def test_a_turn_ends_a_posted_limit_and_a_bend_does_not(journey, posts, kmh, yaw_dps, expected):
    assert journey(*posts, country="DE").go(6).go(4, kmh, yaw_dps).limits == expected


def test_motion_that_stops_is_a_fault_and_the_drive_goes_on_from_pictures(journey):
    driven = journey(limit(70, 20), limit(50, 100)).go(2, kmh=80)
    driven.has_motion = False
    driven.go(6)
    assert [(event.source, event.state) for event in driven.of(HealthEvent)] == [("motion", "no_motion")]
    assert (driven.limits, driven.drive.over_limit) == ([70, 50], 0)


@pytest.mark.parametrize(("kmh", "second_stage_s"), [(51, None), (52, 6), (55, 5), (60, 4), (65, 3)])
def test_the_warning_comes_at_once_and_its_second_stage_at_the_regulation_s_times(journey, kmh, second_stage_s):
    driven = journey(limit(50, 30)).go(4, kmh=40).go(7, kmh).go(1, kmh=50)
    stages = [(event.over_limit, event.time_s) for event in driven.of(OverLimitEvent)]
    expected = [] if second_stage_s is None else [(1, 4), (2, 4 + second_stage_s), (0, 11)]
    assert stages == [(stage, pytest.approx(time_s, abs=0.11)) for stage, time_s in expected]


def test_the_warning_is_off_while_the_limit_is_unknown(journey):
    driven = journey(limit(50, 60)).go(1, kmh=100)
    assert driven.drive.over_limit == 0
    assert driven.go(2, kmh=100).drive.over_limit == 1
    assert driven.go(2, kmh=100, cameras=()).drive.over_limit == 0


doubts = st.sampled_from(
    [{"plate_kind": "other"}, {"plate_kind": "wet"}, {"score": 0.45}, {"aspect": 0.7, "right_m": 6}]
)
stretches = st.tuples(
    st.none() | st.tuples(st.sampled_from([30, 50, 80, 120]), doubts), st.sampled_from([0, 0, 0.4, 2])
)


@settings(max_examples=15)
@given(st.lists(stretches, min_size=1, max_size=3), st.booleans(), st.sampled_from([None, "DE"]))
def test_no_gap_fault_or_doubtful_sign_ever_raises_the_limit(classifier, stretches, has_motion, country):
    driven = Journey(classifier, limit(60, 40), has_motion=has_motion, country=country).go(3.5)
    for sign, gap_s in stretches:
        if sign is not None:
            driven.posts.append(limit(sign[0], driven.along_m + 42, **sign[1]))
        driven.go(1.5).go(gap_s, cameras=()).go(2.5)
    numbers = [event.kmh for event in driven.of(LimitEvent) if event.state != "unknown"]
    assert numbers[0] == 60 and numbers == sorted(numbers, reverse=True)


lower_doubts = st.sampled_from(
    [
        {"plate_kind": "other"},
        {"score": 0.45},
        {"seen_until_m": 22},
        {"aspect": 0.8, "right_m": 4.5},
        {"up_m": -0.8, "right_m": 7},
        {"up_m": 5, "right_m": -2, "width_m": 1.4},
    ]
)


@settings(max_examples=25)
@given(st.sampled_from([30, 50, 80]), lower_doubts, st.booleans(), st.sampled_from([20, 54]))
def test_a_higher_limit_never_stays_past_a_doubtful_lower_sign(classifier, kmh, doubt, has_motion, speed_kmh):
    driven = Journey(classifier, limit(120, 35), limit(kmh, 110, **doubt), has_motion=has_motion)
    assert driven.go(160 / (speed_kmh / 3.6), speed_kmh).limits[0] == 120
    assert driven.drive.limit.kmh in (kmh, None)


@either
@pytest.mark.parametrize(
    "posts",
    [
        [limit(30, 110, right_m=3, up_m=-0.5, width_m=0.6), Post("road works", 110, right_m=3, up_m=1.1)],
        [limit(30, 110, right_m=5, up_m=1.4, width_m=1.75)],
        [limit(30, 110, right_m=7, up_m=-0.3)],
    ],
    ids=["under a warning", "large, through a wrong field of view", "far aside, from a cab"],
)
def test_a_true_sign_in_an_unusual_place_is_not_ruled_out(journey, has_motion, posts):
    assert journey(limit(100, 35), *posts, has_motion=has_motion).go(10).limits == [100, 30]


@either
def test_a_limit_that_the_recorder_draws_on_the_picture_raises_nothing(journey, has_motion):
    driven = journey(limit(50, 35), has_motion=has_motion).go(4)
    driven.posts = [limit(120, 10, right_m=5.2, up_m=2.6, width_m=0.6, speed_share=1)]
    driven.go(8)
    driven.posts = []
    assert 120 not in driven.go(8).limits


def test_a_sign_that_we_stop_before_and_back_away_from_is_not_passed(journey):
    driven = journey(limit(50, 25), limit(120, 75)).go(4).go(2, kmh=0).go(25, kmh=-8).go(5, kmh=0)
    assert 120 not in driven.limits


def test_a_doubtful_sign_never_turns_unknown_into_a_number(journey):
    assert journey(limit(30, 40, seen_until_m=22)).go(22, kmh=12).limits == ["vanished"]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(25, 150), st.floats(-6, 8), lower_doubts), max_size=4), st.booleans())
def test_every_confirmed_track_gets_exactly_one_outcome(classifier, places, has_motion):
    posts = [limit(60, along_m, **{"right_m": right_m} | doubt) for along_m, right_m, doubt in places]
    sticker = limit(80, 9, right_m=0.6, up_m=0.1, width_m=0.22, speed_share=1)
    driven = Journey(classifier, sticker, *posts, has_motion=has_motion).go(8)
    driven.events += driven.drive.finish()
    outcomes = [event.track_id for event in driven.of(PassedEvent | IgnoredEvent)]
    assert [outcomes.count(event.track_id) for event in driven.of(SignEvent)] == [1] * len(driven.of(SignEvent))
    assert driven.of(SignEvent)


@either
@pytest.mark.parametrize("gap_s", [60, 3000])
def test_a_gap_of_any_length_while_a_sign_is_followed_is_only_a_gap(journey, has_motion, gap_s):
    driven = journey(limit(120, 45), has_motion=has_motion).go(2)
    driven.fps = 1 / 20
    driven.go(gap_s, cameras=())
    driven.fps = 10
    driven.posts = [limit(60, driven.along_m + 60)]
    assert driven.go(6).limits == [60]


def test_a_yaw_rate_that_stops_is_a_fault_that_does_not_cost_the_speed(journey):
    driven = journey(limit(50, 20)).go(2).go(3, kmh=70, yaw_dps=None)
    assert [event.state for event in driven.of(HealthEvent)] == ["no_yaw_rate"]
    assert driven.drive.over_limit > 0


ROAD = scene([(STOP, 100, 60, 70)])


def in_format(name):
    if name == "nv12":
        planes = cv2.cvtColor(ROAD, cv2.COLOR_BGR2YUV_I420)
        return np.vstack([planes[:240], planes[240:].reshape(2, -1).T.reshape(120, 320)])
    codes = {"rgb": cv2.COLOR_BGR2RGB, "grey": cv2.COLOR_BGR2GRAY}
    if name == "yuyv":
        y, u, v = cv2.split(cv2.cvtColor(ROAD, cv2.COLOR_BGR2YUV))
        return np.dstack([y, np.dstack([u[:, ::2], v[:, ::2]]).reshape(240, 320)])
    return cv2.cvtColor(ROAD, codes[name]) if name in codes else ROAD


@pytest.mark.parametrize("name", ["bgr", "rgb", "grey", "nv12", "yuyv"])
def test_each_pixel_format_gives_the_sign_and_a_frame_of_another_is_refused_by_name(recogniser, name):
    with Drive(recogniser=recogniser) as drive:
        [result] = (event for event in drive.push(in_format(name), 0, name) if isinstance(event, FrameResult))
        assert [sign.prediction.label for sign in result.signs] == ["stop"]
        with pytest.raises(InputError, match=f"but {name} is"):
            drive.push(in_format("yuyv" if name != "yuyv" else "bgr"), 0.1, name)


def test_nv12_is_never_read_as_a_taller_grey_picture(recogniser):
    with pytest.raises(InputError, match="looks like NV12"):
        list(Pipeline(Frames([in_format("nv12")]), recogniser))


@pytest.mark.parametrize("times", [[1.7e18], [float("nan")], [0, 33_333_333], [2, 1]])
def test_times_that_cannot_be_seconds_are_refused(recogniser, times):
    with pytest.raises(InputError, match="seconds"), Drive(recogniser=recogniser) as drive:
        for time_s in times:
            drive.push(ROAD, time_s)


def test_frames_that_are_seconds_apart_are_all_read_with_one_warning(recogniser, caplog):
    events = Pipeline(Frames([ROAD] * 6, timestamps_s=[0, 33, 66, 100, 133, 166]), recogniser)
    assert [len(event.signs) for event in events if isinstance(event, FrameResult)] == [1] * 6
    assert caplog.text.count("milliseconds") == 1


@pytest.mark.parametrize("error_s", [1.8e9, 5000, 30, -5000])
@pytest.mark.parametrize("sender", ["move", "push"])
def test_one_bad_time_never_locks_a_drive(journey, error_s, sender):
    driven = journey(limit(120, 40), limit(60, 700)).go(4)
    with contextlib.suppress(InputError):
        bad_s = driven.time_s + error_s
        driven.drive.move(bad_s, 54) if sender == "move" else driven.drive.push(PICTURE, bad_s, camera="front")
    for _ in range(10):
        with contextlib.suppress(InputError):
            driven.go(0.1)
    assert driven.go(45).drive.limit.kmh == 60
    assert driven.drive.time_s == pytest.approx(driven.time_s, abs=0.2)


def test_frames_that_are_refused_are_road_that_was_not_seen(journey):
    driven = journey(limit(120, 40), has_motion=False).go(4)
    for tenths in range(20):
        with pytest.raises(InputError):
            driven.drive.push(PICTURE.astype(float), 4 + tenths / 10, camera="front")
    driven.time_s += 2
    assert driven.go(0.1).limits == [120, "camera_fault"]


def orders_of(first, second):
    """Every way to interleave two sequences."""
    count = len(first) + len(second)
    for places in itertools.combinations(range(count), len(first)):
        one, other = iter(first), iter(second)
        yield [next(one if at in places else other) for at in range(count)]


@pytest.mark.parametrize("order", list(orders_of("aAaAaA", "bBbB")), ids="".join)
def test_a_camera_that_returns_wipes_nothing_in_any_order_of_the_steps(classifier, order):
    """A small letter observes a camera's next frame, and a capital takes it. Camera a returns after a fault."""
    script = Script(classifier)
    drive = Drive(recogniser=script)
    cameras = {name: Viewpoint(Search(script), CameraSetup(checks_pictures=False), drive.times) for name in "ab"}
    times = {"a": iter([0, 4.0, 4.1, 4.2]), "b": (tenths / 10 + 0.05 for tenths in range(50))}

    def observe(name):
        time_s = next(times[name])
        script.signs = [sign for sign in [sign_of(classifier.card, limit(60, 45), 15 * time_s)] if sign and name == "b"]
        return drive.observe(cameras[name], Header(name, 0, time_s), Frame(0, PICTURE, 0, time_s))

    before = [event for name in "a" + "b" * 40 for event in drive.take(observe(name))]
    assert [event.kmh for event in before if isinstance(event, LimitEvent)] == [None, 60]
    records = {}
    for step in order:
        if step.islower():
            records[step] = observe(step)
        else:
            drive.take(records.pop(step.lower()))
        assert drive.limit.kmh == 60


def test_a_repeated_time_is_no_reason_to_stop(recogniser):
    events = Pipeline(Frames([ROAD] * 4, timestamps_s=[0, 0.1, 0.1, 0.2]), recogniser)
    assert sum(isinstance(event, FrameResult) for event in events) == 4


def test_tracking_passing_and_the_limit_have_at_most_25_tuned_constants():
    assert len([name for name in vars(tuning) if name.isupper()]) <= 25
