import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.model.folder import open_folder
from edgecaps.runtime import Sign
from edgecaps.runtime.drive.tracking.position import Lens, Step
from edgecaps.runtime.drive.tracking.tracker import Tracker
from edgecaps.runtime.drive.tuning import USUAL_SPEED_M_S
from edgecaps.runtime.predictions import predictions_from_scores

CARD = open_folder().card
LENS = Lens(1280, 720)


def follow(frames, fps=10, detector_score=None):
    """Each frame lists (x, y, side, class, score). Returns the confirmed classes and each frame's track ids."""
    tracker, events, ids = Tracker(CARD), [], []
    for signs in frames:
        scores = np.full((len(signs), len(CARD.labels)), 0.05, np.float32)
        for row, (*_, class_id, score) in zip(scores, signs, strict=True):
            row[class_id] = score
        boxes = [(x, y, x + side, y + side) for x, y, side, _, _ in signs]
        pairs = zip(boxes, predictions_from_scores(scores, CARD), strict=True)
        tracker.advance(Step(1 / fps, USUAL_SPEED_M_S / fps), LENS)
        tracked, confirmed, _ = tracker.update([Sign(*pair, None, detector_score) for pair in pairs], LENS)
        events += [sign.prediction.class_id for sign in confirmed]
        ids.append([sign.track_id for sign in tracked])
    return events, ids


def drive_past(class_id, from_m, read_frames=30):
    """Return the class and the reason of each outcome. After `read_frames`, the sign is refused."""
    tracker, outcomes = Tracker(CARD), []
    for number in range(70):
        distance = from_m - number * USUAL_SPEED_M_S / 20
        signs = []
        if distance > 7:
            scores = np.full((1, len(CARD.labels)), 0.05, np.float32)
            scores[0, class_id] = 0.95 if number < read_frames else 0.4
            x, y, side = (round(value) for value in (640 + 3600 / distance, 360 - 1800 / distance, 900 / distance))
            signs = [Sign((x, y, x + side, y + side), *predictions_from_scores(scores, CARD), None, 0.9)]
        tracker.advance(Step(1 / 20, USUAL_SPEED_M_S / 20), LENS)
        tracker.update(signs, LENS)
        outcomes += tracker.take_outcomes(LENS)
    return [(outcome.sign.prediction.class_id, outcome.reason) for outcome in outcomes]


@given(
    fps=st.sampled_from([10, 15, 30]),
    metres_a_second=st.integers(5, 36),
    right_m=st.floats(2, 6),
    missed=st.integers(2, 9),
)
def test_two_signs_that_are_driven_past_give_one_event_each(fps, metres_a_second, right_m, missed):
    frames = []
    for number, distance in enumerate(np.arange(45, max(6, 1.9 * right_m + 1), -metres_a_second / fps)):
        seen = [
            (640 + side * 1000 * right_m / distance, 300 - 1200 / distance, 800 / distance, 2, 0.95) for side in (1, -1)
        ]
        frames.append([] if number % 11 == missed else seen)
    events, ids = follow(frames, fps)
    assert events == [2, 2]
    assert {tuple(pair) for pair in ids if pair} == {(1, 2)}


def test_a_sign_that_moves_three_widths_a_frame_keeps_its_track():
    assert follow([[(90 * n, 50, 30, 14, 0.95)] for n in range(6)]) == ([14], [[1]] * 6)


def test_a_found_sign_is_confirmed_only_at_a_size_that_the_models_learnt():
    far = [[(50, 50, side, 2, 0.95)] for side in (12, 13, 14, 15)]
    assert follow(far, detector_score=0.9)[0] == []
    assert follow([*far, [(50, 50, 17, 2, 0.95)], *[[(50, 50, 19, 2, 0.95)]] * 3], detector_score=0.9)[0] == [2]
    assert follow([*far, [(50, 50, 17, 2, 0.95)]], detector_score=0.9)[0] == []


def test_signs_on_one_pole_are_not_swapped():
    events, ids = follow([[(40 * n, 50 - 30 * n, 30, 18, 0.95), (40 * n, 80 - 30 * n, 30, 1, 0.95)] for n in range(6)])
    assert (events, ids) == ([18, 1], [[1, 2]] * 6)


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(5, 0.9)] * 2, []),
        ([(8, 0.3), (8, 0.3), (8, 0.85)] * 8, []),
        ([(5, 0.8), (5, 0.8)] + [(1, 0.95)] * 6, [1]),
        ([(1, 0.95)] * 4 + [(5, 0.9)] + [(1, 0.95)] * 4, [1]),
        ([(1, 0.95)] * 5 + [(5, 0.95)] * 5, [1, 5]),
        ([(1, 0.95)] * 5 + [(1, 0.1)] * 40 + [(1, 0.95)] * 8, [1, 1]),
        ([(2, 0.95)] * 20 + [(5, 0.95)] * 20 + [(2, 0.95)] * 20, [2, 5, 2]),
        ([(2, 0.95)] * 5 + [(5, 0.95)] * 5 + [(2, 0.95)] + [(5, 0.95)] * 5, [2, 5]),
        ([(5, 0.95), (5, 0.95), (5, 0.1)] * 6, [5]),
    ],
    ids=[
        *("a glimpse", "mostly unknown", "misread from afar", "one slip", "a gantry that changes", "the next one"),
        *("a gantry that changes back", "one slip back", "an LED that flickers"),
    ],
)
def test_what_is_confirmed(readings, expected):
    assert follow([[(100, 50, 40, *reading)] for reading in readings])[0] == expected


@pytest.mark.parametrize(("hidden_frames", "events"), [(15, 1), (60, 2)])
def test_a_sign_hidden_briefly_is_the_same_sign(hidden_frames, events):
    seen = [[(100, 50, 40, 13, 0.95)]] * 4
    assert follow(seen + [[]] * hidden_frames + seen)[0] == [13] * events


def test_clutter_beside_a_hidden_sign_does_not_carry_its_track_off():
    seen = [[(100, 50, 18, 13, 0.95)]] * 4
    assert follow(seen + [[]] * 3 + [[(120, 55, 34, 3, 0.1)]] * 5 + seen, detector_score=0.2)[0] == [13]


@pytest.mark.parametrize("class_id", [2, 13, 32])
def test_a_box_of_the_detector_s_least_size_confirms_nothing(class_id):
    assert follow([[(100, 50, 17, class_id, 0.95)]] * 8, detector_score=0.9)[0] == []
    assert follow([[(100, 50, 18, class_id, 0.95)]] * 8, fps=30, detector_score=0.9)[0] == [class_id]


@pytest.mark.parametrize(
    ("class_id", "read_frames", "expected"),
    [
        (13, 30, (13, None)),
        (13, 9, (13, "vanished")),
        (2, 30, (2, None)),
        (2, 11, (None, None)),
        (68, 11, (None, None)),
    ],
    ids=["a sign", "clutter", "a limit", "a weight that looks like one at first", "a van that looks like a town"],
)
def test_a_sign_counts_only_if_most_of_its_near_views_read_it(class_id, read_frames, expected):
    assert drive_past(class_id, 30, read_frames) == [expected]


@pytest.mark.parametrize("class_id", [32, 69, 70])
def test_a_symbol_that_shows_only_at_the_last_moment_is_in_doubt(class_id):
    assert drive_past(class_id, 13) == [(class_id, "vanished")]
    assert drive_past(class_id, 20) == [(class_id, None)]


def test_a_slow_camera_still_confirms():
    assert follow([[(100, 50, 40, 13, 0.95)]] * 4, fps=1)[0] == [13]


@given(
    shown=st.lists(st.tuples(st.sampled_from([1, 2, 5]), st.integers(4, 25)), min_size=1, max_size=7),
    drift=st.integers(0, 4),
)
def test_the_events_of_a_changing_sign_are_what_it_shows_in_turn(shown, drift):
    classes = [class_id for class_id, frames in shown for _ in range(frames)]
    events = follow([[(100 + drift * n, 50, 40, class_id, 0.95)] for n, class_id in enumerate(classes)])[0]
    assert events == [class_id for class_id, _ in itertools.groupby(classes)]


def test_a_hidden_sign_is_not_replaced_by_the_one_below_it():
    upper, lower = (100, 50, 40, 2, 0.95), (100, 90, 40, 9, 0.95)
    assert follow([[upper]] * 4 + [[(100, 90, 40, 9, 0.95)]] * 5 + [[upper, lower]] * 5)[0] == [2, 9]
