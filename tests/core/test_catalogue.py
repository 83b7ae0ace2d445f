import cv2
import numpy as np
import pytest

from edgecaps.core.model import catalogue
from edgecaps.core.model.cards import Meaning
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, ENDS, LIMITS, UNREADABLE_LIMIT, SignType
from edgecaps.synthetic.drawing.canvas import Canvas
from edgecaps.synthetic.photograph import drawn_crops
from edgecaps.synthetic.subjects.signs import draw_sign
from tests.support import art


def test_ids_are_positions_labels_differ_and_each_limit_has_its_end():
    assert [sign.class_id for sign in CATALOGUE] == list(range(len(CATALOGUE)))
    assert list(BY_LABEL.values()) == [*CATALOGUE, UNREADABLE_LIMIT]
    numbers = {5, 15, 25, *range(10, 141, 10)}
    assert ({sign.kmh for sign in LIMITS}, {sign.kmh for sign in ENDS}) == (numbers, numbers | {None})


def test_every_sign_has_a_drawing_of_its_own():
    assert len({art(sign.class_id, 48).tobytes() for sign in CATALOGUE}) == len(CATALOGUE)


@pytest.mark.parametrize(
    "sign", [sign for sign in CATALOGUE if sign.mirror_id is not None], ids=lambda sign: sign.label
)
def test_a_mirrored_sign_looks_like_its_mirror_class(classifier, sign):
    assert CATALOGUE[sign.mirror_id].mirror_id == sign.class_id
    mirrored = cv2.flip(drawn_crops(1, 64, signs=[sign])[0][0], 1)
    assert classifier.classify([mirrored])[0].top[0].class_id == sign.mirror_id


def test_a_new_limit_needs_only_its_row_and_a_new_symbol_is_missed_at_once(monkeypatch):
    row = SignType(len(CATALOGUE), "speed limit 35", None, "ring", "limit", 35)
    monkeypatch.setitem(catalogue.BY_LABEL, row.label, row)
    assert Meaning.of_label(row.label) == Meaning(kind="limit", kmh=35)
    assert drawn_crops(1, 40, signs=[row])[0].std() > 10
    with pytest.raises(KeyError, match="no horses"):
        draw_sign(Canvas(32), SignType(99, "no horses", None, "ring"), np.random.default_rng(0))
