"""YUV planes stand for the BGR picture that FFmpeg and OpenCV make of them."""

import copy

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.image.yuv import Colours, YuvImage, from_camera, halved_bgr
from edgecaps.runtime.sources.video.decoding import Decoded, Decoder
from tests.support import KEEP_RIGHT, STOP, ffmpeg, save, scene

PICTURE = cv2.GaussianBlur(scene([(STOP, 20, 60, 120), (KEEP_RIGHT, 170, 40, 130)]), (0, 0), 2)
RED_AND_BLUE = (slice(70, 90), slice(60, 220))


@given(st.integers(0, 238), st.integers(0, 318), st.integers(1, 300), st.integers(1, 400))
def test_any_slice_is_that_slice_of_the_whole(y, x, height, width):
    image = YuvImage.from_bgr(PICTURE, Colours())
    np.testing.assert_allclose(image[y : y + height, x : x + width], image.bgr[y : y + height, x : x + width], atol=0)


@pytest.mark.parametrize("pixels", ["nv12", "yuyv"])
def test_a_camera_s_frame_has_opencv_s_colours(pixels):
    format = FrameFormat(320, 240, pixels)
    image = from_camera(format.pack(format.image_of(PICTURE))[0], pixels)
    assert np.abs(image[:, :].astype(int) - image.bgr).max() <= 2
    assert np.abs(image.bgr.astype(int) - PICTURE).mean() < 1.5
    whole = (0, 0, 160, 120)
    assert np.abs(halved_bgr(image, whole).astype(int) - halved_bgr(PICTURE, whole)).max() <= 3


@pytest.mark.parametrize(
    ("pixel_format", "matrix", "tag", "levels"),
    [
        ("yuv420p", "bt601", "smpte170m", "tv"),
        ("yuv420p", "bt709", "bt709", "tv"),
        ("yuv420p", "bt709", "bt709", "pc"),
        ("yuv420p", "bt2020", "bt2020nc", "tv"),
        ("yuvj422p", "bt601", "bt470bg", "pc"),
    ],
)
def test_a_stream_s_matrix_and_range_are_honoured(tmp_path, pixel_format, matrix, tag, levels):
    scale = f"scale=out_color_matrix={matrix}:out_range={levels},format={pixel_format}"
    options = ("-vf", scale, "-colorspace", tag, "-color_range", levels, "-c:v", "libx264", "-crf", 1)
    video = ffmpeg("-i", save(tmp_path / "still.png", PICTURE), *options, tmp_path / "video.mp4")
    with av.open(video) as container:
        [image] = (
            item.picture.image for item in Decoder(container, container.streams.video[0]) if isinstance(item, Decoded)
        )
    assert image.colours == (matrix, levels == "pc")
    for converted in (image[RED_AND_BLUE], image.bgr[RED_AND_BLUE], copy.deepcopy(image).bgr[RED_AND_BLUE]):
        assert np.abs(converted.astype(int) - PICTURE[RED_AND_BLUE]).mean() < 2.5
