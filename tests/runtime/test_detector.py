import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.image.boxes import iou, suppressed
from edgecaps.core.model.folder import open_detector
from edgecaps.runtime import Detector, Recogniser, Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recognition.detector import MAX_DETECTIONS
from edgecaps.runtime.recognition.pyramid import level_sizes, whole_levels
from edgecaps.runtime.recognition.recogniser import settle
from tests.support import GIVE_WAY, KEEP_RIGHT, LIMIT_50, NO_ENTRY, PRIORITY, STOP, scene


@pytest.fixture
def signs_in(recogniser):
    return recogniser.recognise


@given(height=st.integers(1, 2200), width=st.integers(1, 4000), largest=st.sampled_from([(224, 256), (576, 1024)]))
def test_every_sign_of_a_level_lies_whole_in_some_picture_of_bounded_size(height, width, largest):
    frame = np.zeros((height, width, 3), np.uint8)
    corners = [np.zeros(size[::-1], bool) for size in level_sizes(frame.shape)]
    for region in whole_levels(frame, largest):
        (x, y), (tall, wide, _) = region.corner_xy, region.pixels_bgr.shape
        level_height, level_width = corners[region.level].shape
        assert tall <= largest[0] and wide <= largest[1]
        bottom = y + tall - 31 * (y + tall < level_height)
        right = x + wide - 31 * (x + wide < level_width)
        corners[region.level][y:bottom, x:right] = True
    assert all(level.all() for level in corners)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 3), (33, 31)])
def test_odd_frames_hold_no_sign(signs_in, size):
    assert signs_in(scene([], size)) == []


@pytest.mark.parametrize(
    ("size", "sign"),
    [
        ((640, 480), (NO_ENTRY, 300, 200, 16)),
        ((640, 480), (STOP, 90, 10, 450)),
        ((640, 480), (LIMIT_50, 160, 60, 340)),
        ((1920, 1080), (PRIORITY, 1700, 900, 24)),
        ((1920, 1080), (KEEP_RIGHT, 450, 50, 980)),
        ((720, 1280), (GIVE_WAY, 500, 1000, 150)),
        ((3840, 2160), (LIMIT_50, 3500, 1900, 64)),
        ((1242, 374), (STOP, 1190, 0, 50)),
        ((96, 96), (KEEP_RIGHT, 6, 6, 84)),
    ],
)
def test_a_sign_of_any_size_is_found_once_in_a_frame_of_any_shape(signs_in, size, sign):
    class_id, x, y, side = sign
    [found] = signs_in(scene([sign], size))
    assert found.prediction.class_id == class_id
    assert iou(np.array([found.box_xyxy], float), np.array([[x, y, x + side, y + side]], float)) > 0.6


def test_a_sign_that_two_levels_show_is_reported_once(recogniser):
    signs = [(LIMIT_50, 37 + 110 * at, 100 + 7 * at, 24 + 9 * at) for at in range(5)]
    boxes = np.array([found.box_xyxy for found in recogniser.search(scene(signs, (640, 240)))], float)
    truths = np.array([(x, y, x + side, y + side) for _, x, y, side in signs], float)
    assert (iou(boxes, truths) > 0.2).sum(0).tolist() == [1] * 5


def test_a_crowd_is_read_whole_and_clutter_gives_a_bounded_number_of_boxes(recogniser):
    noise = np.random.default_rng(0).integers(0, 256, (120, 200, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    assert len(recogniser.detector.detect(noise, threshold=0)) == MAX_DETECTIONS
    crowd = scene([(STOP, 30 + 100 * (at % 9), 30 + 100 * (at // 9), 50) for at in range(40)], (960, 540))
    assert len(recogniser.recognise(crowd)) == 40


def test_a_report_needs_both_models_to_be_sure_and_nested_boxes_give_one(built_in):
    found = {
        (0, 0, 90, 90): (0.9, 0.2),
        (9, 9, 40, 40): (0.6, 0.95),
        (5, 5, 60, 60): (0.5, 0.9),
        (99, 0, 120, 20): (0.4, 0.7),
    }
    scores = np.outer([score for _, score in found.values()], np.eye(43)[STOP])
    predictions = predictions_from_scores(scores, built_in.card)
    signs = [
        Sign(box, p, detector_score=score) for (box, (score, _)), p in zip(found.items(), predictions, strict=True)
    ]
    for threshold, label in ((0.22, "stop"), (0.26, "unknown")):
        card = open_detector(None).card.model_copy(update={"threshold": threshold})
        assert [(s.box_xyxy[0], s.prediction.label) for s in settle(signs, card)] == [(9, "stop"), (99, label)]


def test_a_sign_where_four_parts_of_a_large_level_meet_is_found_once(signs_in):
    for shift in range(-40, 41, 10):
        found = signs_in(scene([(STOP, 1996 + shift, 1100 + shift, 40)], (2400, 1400)))
        assert [sign.prediction.class_id for sign in found] == [STOP]


def test_a_backend_of_one_size_finds_the_same_signs(recogniser):
    pytest.importorskip("torch")
    frame = scene([(STOP, 460, 396, 40), (KEEP_RIGHT, 900, 100, 130), (PRIORITY, 1200, 700, 30)], (1360, 800))
    with Detector.load(backend="torch", precision="fp32") as fixed:
        found = [Recogniser(recogniser.classifier, one).recognise(frame).xyxy for one in (fixed, recogniser.detector)]
    assert len(found[0]) == len(found[1]) == 3 and iou(*found).max(1).min() > 0.85


@given(st.integers(0, 2**32 - 1))
def test_a_box_that_is_suppressed_suppresses_no_other(seed):
    may_win = np.random.default_rng(seed).random(4) < 0.8
    chain = np.abs(np.arange(4)[:, None] - np.arange(4)) == 1
    expected = [False]
    for at in range(1, 4):
        expected.append(may_win[at - 1] and not expected[-1])
    assert suppressed(chain, may_win).tolist() == expected
