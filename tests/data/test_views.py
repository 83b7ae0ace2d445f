import cv2
import numpy as np

from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from tests.support import save


def test_a_labelled_sign_is_known_as_one_in_every_view(tmp_path, monkeypatch):
    monkeypatch.setattr("edgecaps.data.views._TINTED_SHARE", 0)  # the two patches are told by their levels
    picture = np.zeros((240, 400, 3), np.uint8)
    picture[90:130, 140:180], picture[120:160, 230:270] = 255, 120
    scene = Scene(save(tmp_path / "scene.png", picture), {(140, 90, 180, 130): 1})
    views = list(views_of(scene, 40, np.random.default_rng(0)))
    assert len(views) == 40 and np.array_equal(views[0].image_bgr, picture)
    assert len({view.image_bgr.tobytes() for view in views}) == 40
    for view in views:
        assert view.image_bgr.size <= picture.size
        for levels, is_no_sign in (((250, 255), False), ((118, 122), True)):
            inside = cv2.erode(cv2.inRange(view.image_bgr[..., 0], *levels), np.ones((3, 3)))
            x, y, width, height = cv2.boundingRect(inside)
            assert view.is_no_sign((x, y, x + width, y + height)) == is_no_sign


def test_what_is_too_small_to_be_labelled_may_be_a_sign(tmp_path):
    scene = Scene(save(tmp_path / "scene.png", np.zeros((60, 60, 3), np.uint8)))
    (view,) = views_of(scene, 1, np.random.default_rng(0))
    assert (view.is_no_sign((0, 0, 14, 14)), view.is_no_sign((0, 0, 16, 16))) == (False, True)
