"""What the shipped models have learnt, on pictures that are drawn here in another way than training draws them."""

import cv2
import numpy as np
import pytest

from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.synthetic.drawing.canvas import paste
from tests.support import art, scene

WHITE, BLACK, GREY, RED = (235, 235, 235), (25, 25, 25), (130, 130, 130), (40, 40, 205)
CENTRE = (160, 120)


def road():
    return (scene([]) * np.array([1.25, 1, 0.7])).clip(0, 255).astype(np.uint8)


def write(picture, text, centre, scale):
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_DUPLEX, scale, 2)
    corner = (centre[0] - width // 2, centre[1] + height * 2 // 5)
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_DUPLEX, scale, BLACK, 2, cv2.LINE_AA)


def disc(picture, text, ring, scale=1.0):
    cv2.circle(picture, CENTRE, 34, ring, -1, cv2.LINE_AA)
    cv2.circle(picture, CENTRE, 26, WHITE, -1, cv2.LINE_AA)
    write(picture, text, CENTRE, scale)
    return picture


def labels(recogniser, picture):
    return [sign.prediction.label for sign in recogniser.recognise(picture)]


def test_a_number_is_a_limit_only_on_its_disc_which_may_be_bleached(recogniser):
    assert labels(recogniser, disc(road(), "70", RED)) == ["speed limit 70"]
    assert labels(recogniser, cv2.cvtColor(disc(road(), "70", RED), cv2.COLOR_BGR2GRAY)) == ["speed limit 70"]
    assert labels(recogniser, disc(road(), "70", WHITE, 1.2)) == ["speed limit 70"]
    for picture in (road(), cv2.rectangle(road(), (60, 70), (260, 170), WHITE, -1)):
        write(picture, "70", CENTRE, 1.2)
        assert labels(recogniser, picture) == []


@pytest.mark.parametrize("shear", [-0.35, 0.35])
def test_a_skewed_40_is_a_40(recogniser, shear):
    squeeze = np.array([[0.6, shear, 25.6 - 64 * shear], [0, 1, 0]])
    sign = cv2.copyMakeBorder(art(BY_LABEL["speed limit 40"].class_id, 96), 16, 16, 16, 16, cv2.BORDER_CONSTANT)
    picture = road()
    paste(picture, cv2.warpAffine(sign, squeeze, (128, 128)), 100, 50)
    assert labels(recogniser, picture) == ["speed limit 40"]


def test_the_french_end_of_a_zone_is_no_limit(recogniser):
    picture = cv2.rectangle(road(), (95, 10), (225, 185), WHITE, -1)
    cv2.rectangle(picture, (97, 12), (223, 183), BLACK, 3)
    cv2.line(picture, (106, 174), (214, 66), BLACK, 20)
    write(picture, "FIN DE ZONE", (160, 35), 0.55)
    [sign] = recogniser.recognise(disc(picture, "30", GREY))
    assert (sign.prediction.label, sign.zone) == ("end of speed limit 30", True)


def board(frame):
    picture = cv2.rectangle(road(), (100, 95), (220, 145), WHITE, -1)
    cv2.rectangle(picture, (103, 98), (217, 142), frame, 4 if frame == RED else 1)
    write(picture, "SENLIS", CENTRE, 0.8)
    return picture


def test_a_name_in_a_red_frame_is_a_town(recogniser):
    assert labels(recogniser, board(RED)) == ["town"]
    assert labels(recogniser, cv2.line(board(RED), (105, 140), (215, 100), RED, 6)) == ["end of town"]


def test_a_bare_name_is_no_town(recogniser):
    assert labels(recogniser, board(BLACK)) == []
