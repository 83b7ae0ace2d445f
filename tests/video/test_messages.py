"""A camera's pictures on their way from its process to the loop."""

import socket
import threading

import cv2
import numpy as np
import pytest

from edgecaps.core.errors import InputError
from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.image.yuv import Colours, YuvImage, from_camera, whole_bgr
from edgecaps.runtime.sources.video.capture import _image_of
from edgecaps.runtime.sources.video.messages import Header, Inbox, Kind, Outbox, Request, shared_memory
from tests.support import STOP, scene

PICTURE = cv2.GaussianBlur(scene([(STOP, 20, 60, 120)]), (0, 0), 2)


def packed(pixels):
    format = FrameFormat(320, 240, pixels)
    return format.pack(format.image_of(PICTURE))[0]


@pytest.fixture
def boxes():
    ours, theirs = socket.socketpair()
    with ours, theirs, shared_memory() as memory:
        with Outbox(theirs, memory.fileno()) as outbox:
            hearing = threading.Thread(target=outbox.hear_parent)
            hearing.start()
            yield outbox, Inbox(ours, memory.fileno())
        ours.shutdown(socket.SHUT_RDWR)
        hearing.join()


def test_each_format_arrives_as_it_was_sent_and_stays_the_receiver_s_own(boxes):
    outbox, inbox = boxes
    sent = [PICTURE, YuvImage.from_bgr(PICTURE[:100], Colours("bt709", True)), from_camera(packed("nv12"), "nv12")]
    received = []
    for image in sent:
        outbox.send(Header(Kind.FRAME), image)
        received.append(inbox.receive(60)[1])
    for image, copy in zip(sent, received, strict=True):
        np.testing.assert_array_equal(copy[:, :], image[:, :])


def test_a_slow_loop_gets_the_newest_picture_and_every_header(boxes):
    outbox, inbox = boxes
    for number in range(6):
        outbox.send(Header(Kind.FRAME, captured_ns=number), np.full((4, 4, 3), number, np.uint8))
    messages = [inbox.receive(60) for _ in range(6)]
    pictures = {header.captured_ns: image[0, 0, 0] for header, image in messages if image is not None}
    assert [header.captured_ns for header, _ in messages] == list(range(6))
    assert 5 in pictures and len(pictures) <= 2 and all(number == shade for number, shade in pictures.items())


@pytest.mark.parametrize(("named", "pixels"), [("NV12", "nv12"), ("(string)YUY2", "yuyv"), ("BGRx", "bgrx")])
def test_a_pipeline_may_end_in_its_camera_s_own_format(named, pixels):
    pipeline = f"videotestsrc ! video/x-raw,format=I420 ! nvvidconv ! video/x-raw,format={named} ! appsink"
    image = _image_of(packed(pixels), Request("gstreamer", pipeline, (320, 240), 30, 1))
    assert np.abs(whole_bgr(image).astype(int) - PICTURE).mean() < 1.5


@pytest.mark.parametrize("caps", ["video/x-raw,format=I420", "video/x-raw"])
def test_a_pipeline_in_another_yuv_format_or_in_an_unnamed_one_is_not_taken_for_grey(caps):
    request = Request("gstreamer", f"videotestsrc ! {caps} ! appsink", (320, 240), 30, 1)
    with pytest.raises(InputError, match="End it in format=BGR"):
        _image_of(packed("nv12"), request)
