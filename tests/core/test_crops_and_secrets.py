import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.errors import InputError
from edgecaps.core.files.secrets import public_url, redact
from edgecaps.core.image.crops import cut_box, resize_crop
from tests.support import edgecaps


def test_fine_stripes_in_a_large_crop_average_out():
    stripes = np.zeros((600, 600, 3), np.uint8)
    stripes[:, ::3] = 255
    assert np.abs(resize_crop(stripes, 40).astype(int) - 85).max() <= 1


def test_a_box_gets_its_margin_and_is_clipped():
    frame = np.zeros((100, 200, 3), np.uint8)
    assert cut_box(frame, (50, 20, 130, 40), 0.1).shape[:2] == (30, 96)
    assert cut_box(frame, (-10, 80, 30, 120), 0.1).shape[:2] == (25, 35)


@pytest.mark.parametrize("box", [(200, 0, 220, 20), (-30, 0, 0, 20), (5, 5, 5, 20)])
def test_a_box_that_misses_the_frame_is_refused(box):
    with pytest.raises(InputError, match="outside the 200x100 frame"):
        cut_box(np.zeros((100, 200, 3), np.uint8), box, 0.1)


@given(
    middle=st.text("@:/?#&=%!", max_size=3),
    form=st.sampled_from(
        [
            "rtsp://admin:{}@cam:554/live",
            "http://cam/video?user=admin&pwd={}",
            "rtsp://cam/user=admin_password={}_channel=1",
        ]
    ),
)
def test_no_part_of_a_password_survives(middle, form):
    url = form.format(f"hunter{middle}xyzzy")
    for shown in (public_url(url), redact(f"Cannot open ({url}).")):
        assert "hunter" not in shown
        assert "xyzzy" not in shown


def test_redacting_keeps_what_helps():
    assert public_url("rtsp://admin:secret@cam:554/live") == "rtsp://cam:554"
    assert redact("admin:secret@cam/live and user-pw=secret") == "***@cam/live and user-pw=***"
    assert redact("Give ros:/camera/image_raw.") == "Give ros:/camera/image_raw."
    assert redact("See https://example.org/a.zip.") == "See https://example.org."
    assert redact("Cannot read drives/2024-05-01 12:30/a.png: No such file.").endswith("No such file.")


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1:1/videostream.cgi?loginuse=admin&loginpas=hunter2",
        "127.0.0.1/admin/hunter2/stream",
        "camera/v?u=admin&p=my hunter2",
        "admin:my hunter2@127.0.0.1/live",
        "rtsp:/127.0.0.1:1/v?k=hunter2",
    ],
)
def test_an_address_that_is_taken_for_a_file_is_not_echoed(address):
    for command in (("run", address), ("classify", address), ("run", "--camera", address)):
        result = edgecaps(*command, status=1)
        assert "hunter2" not in result.stdout + result.stderr
