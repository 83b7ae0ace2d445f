import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.boxes import iou
from edgecaps.core.cells import cell_centres, decode_boxes, encode_box
from edgecaps.core.folder import open_detector
from edgecaps.core.frame_format import GUESS_SCORE, PLACES
from edgecaps.runtime import Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recogniser import settle
from edgecaps.runtime.tiling import Focus, cut_tiles, layout
from tests.support import GIVE_WAY, KEEP_RIGHT, LIMIT_50, NO_ENTRY, PRIORITY, STOP, scene


@pytest.fixture
def signs_in(recogniser):
    return recogniser.recognise


@given(height=st.integers(1, 2200), width=st.integers(1, 4000))
def test_pieces_never_collide_and_every_pixel_has_an_owner(height, width):
    plan = layout((height, width), (224, 256))
    used = np.zeros((len(plan.heights), 224, 256), np.uint8)
    owned = [np.zeros(size[::-1], bool) for size in plan.level_sizes]
    for piece in plan.pieces:
        (x, y, wide, tall), (at_x, at_y) = piece.source_xywh, piece.tile_xy
        assert at_x + wide <= 256 and at_y + tall <= plan.heights[piece.tile] <= 224
        used[piece.tile, at_y : at_y + tall, at_x : at_x + wide] += 1
        x1, y1, x2, y2 = map(int, piece.owns_xyxy)
        owned[piece.level][y1 - at_y + y : y2 - at_y + y, x1 - at_x + x : x2 - at_x + x] = True
    assert used.max() == 1
    assert all(level.all() for level in owned)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 3), (33, 31)])
def test_odd_frames_are_cut_and_hold_no_sign(signs_in, size):
    assert cut_tiles(scene([], size), (224, 256))[0].shape[1:] == (224, 256, 3)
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


def test_a_small_sign_gets_no_second_loose_box_from_the_next_level(recogniser, monkeypatch):
    signs, card = [(LIMIT_50, 37 + 70 * at, 100 + 7 * at, 22 + at) for at in range(4)], recogniser.detector.card

    def boxes_around_signs():
        boxes = np.array([found.box_xyxy for found in recogniser.detector.detect(scene(signs))], float)
        truths = np.array([(x, y, x + side, y + side) for _, x, y, side in signs], float)
        return (iou(boxes, truths).max(1) > 0.2).sum()

    assert boxes_around_signs() == 4
    monkeypatch.setattr(recogniser.detector, "card", card.model_copy(update={"echo_lead": None}))
    assert boxes_around_signs() > 4


def test_guesses_take_only_a_few_places_and_sure_boxes_take_more(recogniser):
    noise = np.random.default_rng(0).integers(0, 256, (60, 100, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    for focus, places in ((None, PLACES), (Focus((0, 0.5), []), 1)):
        found = recogniser.detector.detect(noise, threshold=0.001, focus=focus)
        assert found and all(detection.score >= GUESS_SCORE for detection in found[places:])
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
    for power, label in ((2, "stop"), (4, "unknown")):
        card = open_detector(None).card.model_copy(update={"threshold": 0.15, "class_power": power})
        assert [(s.box_xyxy[0], s.prediction.label) for s in settle(signs, card)] == [(9, "stop"), (99, label)]


def test_a_sign_on_the_seam_of_four_tiles_is_found_once(signs_in):
    for shift in range(-24, 25, 6):
        assert [
            s.prediction.class_id for s in signs_in(scene([(STOP, 460 + shift, 396 + shift, 40)], (1360, 800)))
        ] == [STOP]


@given(x=st.floats(0, 90), y=st.floats(0, 90), width=st.floats(4, 48), height=st.floats(4, 48))
def test_a_box_that_training_encodes_is_the_box_that_the_runtime_decodes(x, y, width, height):
    box, centres = np.array([x, y, x + width, y + height]), cell_centres(np.array([[3.0, 7.0], [12.0, 0.0]]), 4)
    cells = np.hstack([np.zeros((2, 1)), encode_box(box, centres, 4)])
    np.testing.assert_allclose(decode_boxes(cells, centres, 4), [box, box], atol=1e-9)
