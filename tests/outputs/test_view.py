"""The live page, in a real browser."""

import itertools
import json
import os
import pty
import re
import signal
import urllib.error
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.runtime import Frames, Pipeline
from edgecaps.runtime.outputs.status import StatusBoard
from edgecaps.runtime.outputs.view.output import LiveView
from edgecaps.runtime.outputs.view.state import ViewState
from edgecaps.runtime.recognition.annotate import place_labels
from edgecaps.runtime.sources.boxes.regions import WholeFrame
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.cameras import mjpeg_camera, standing_before
from tests.pages import SCREENS, assert_nothing_is_cut, edges, resize, text
from tests.support import STOP, crop, edgecaps, save_video, start, wait_until

AT_A_GLANCE = ("limit", "cause", "because", "vehicle", "health", "cameras")
DRIVE = DrawnDrive([Post("speed limit 30", 30, 3), Post("end of speed limit 30", 70, 3), Post("stop", 400, 3)])


def open_page(browser, process):
    browser.get(next(line for line in process.stderr if "Live view" in line).split()[-1])


class Played:
    """Serves a pipeline, which goes on only when the test says so. Its frames never grow old."""

    def __init__(self, pipeline):
        self._board = StatusBoard()
        self.view = LiveView("127.0.0.1:0", ViewState(pipeline, self._board))
        self._events = iter(pipeline)
        pipeline.on_source_end = self.view.select_end

    def until(self, condition):
        for event in self._events:
            self.view.select(event)
            self._board._fresh_ns = None
            if condition(event):
                return


def test_the_limit_s_sign_reason_and_speed_fit_phones_and_laptops(browser, recogniser, tmp_path):
    (tmp_path / "motion.csv").write_text("time_s,speed_kmh\n" + "".join(f"{n},53\n" for n in range(14)))
    drive = DrawnDrive([Post("speed limit 30", 30, 3), Post("stop", 400, 3)])
    frames = Frames(map(drive.frame, range(0, 330, 3)), 12.2)
    played = Played(Pipeline(frames, recogniser, country="GB", motion=tmp_path / "motion.csv"))
    with played.view:
        played.until(lambda event: event.time_s > 3)
        browser.get(played.view.url)
        wait_until(lambda: text(browser, "limit") == "30", "the limit")
        assert [text(browser, name) for name in ("cause", "because", "vehicle")] == [
            *(
                "30 mph (48 km/h): from the sign \u201cspeed limit 30\u201d",
                "speed limit 30 mph",
                "Going 33 mph, over the limit",
            )
        ]
        assert browser.execute_script("return document.getElementById('cause-picture').naturalWidth") > 20
        for width, height in SCREENS:
            resize(browser, width, height)
            boxes = [edges(browser, element) for element in AT_A_GLANCE]
            assert all(0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height for x1, y1, x2, y2 in boxes), boxes
            assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
            assert_nothing_is_cut(browser, width)
        assert edges(browser, "signs")[1] < height and browser.find_elements("css selector", "#signs img")
        first_stage = browser.find_element("id", "glance").value_of_css_property("background-color")
        played.until(lambda event: False)
        wait_until(lambda: "long over the limit" in text(browser, "vehicle"), "the second stage")
        assert browser.find_element("id", "glance").value_of_css_property("background-color") != first_stage


def test_the_page_of_a_recording_stays_up_for_a_person_at_the_terminal(tmp_path):
    person, terminal = pty.openpty()
    video = save_video(tmp_path / "a.avi", [DRIVE.frame(0)] * 3)
    with start("run", video, "--view-address", "127.0.0.1:0", stdin=terminal, stderr=terminal) as process:
        said = bytearray()
        wait_until(lambda: said.extend(os.read(person, 4096)) or b"Ctrl-C" in said, "the run to end")
        url = re.search(r"http://[\d.:]+/", said.decode())[0]
        assert json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}state.json"))["ended"]
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_a_folder_shows_the_playing_clip_and_keeps_all_that_was_found(browser, tmp_path):
    save_video(tmp_path / "1 <b>bold.avi", [DRIVE.frame(n) for n in range(0, 210, 3)])
    (tmp_path / "2.mp4").write_bytes(b"damaged")
    save_video(tmp_path / "3.avi", [DRIVE.frame(n) for n in range(0, 30, 3)])
    with Pipeline.open(tmp_path, threads=1) as pipeline:
        played = Played(pipeline)
        with played.view:
            resize(browser, 844, 390)
            browser.get(played.view.url)
            played.until(lambda event: event.time_s > 1.5)
            wait_until(lambda: "speed limit 30 ahead" in text(browser, "signs"), "the sign")
            played.until(lambda event: event.time_s > 6.8)
            wait_until(lambda: "--country would give its limit" in text(browser, "cause"), "the reason")
            assert "1 of 3" in text(browser, "cameras") and "1 <b>bold.avi" in text(browser, "cameras")
            assert_nothing_is_cut(browser, 844)
            played.until(lambda event: event.source.endswith("2.mp4"))
            wait_until(lambda: "2.mp4: cannot be read" in text(browser, "health"), "the damaged clip")
            played.until(lambda event: False)
            wait_until(lambda: text(browser, "health").endswith("3.avi: finished"), "the last clip")
    wait_until(lambda: text(browser, "health") == "run ended", "the end")
    assert len(browser.find_elements("tag name", "figure")) == 1 and edges(browser, "cameras")[3] > 300
    assert text(browser, "signs").count("passed") == 2 and "30 km/h from the sign" in text(browser, "limits")
    assert "2.mp4" in text(browser, "faults")


def test_a_camera_that_drops_is_named_and_its_return_is_no_fault(browser):
    with (
        mjpeg_camera(standing_before(STOP)) as front,
        mjpeg_camera(standing_before(STOP)) as rear,
        start("run", front.url, rear.url, "--view-address", "127.0.0.1:0", "--threads", 1) as process,
    ):
        try:
            open_page(browser, process)
            resize(browser, 390, 720)
            wait_until(lambda: text(browser, "cameras").count(" fps") == 2, "each camera's rate")
            name = f"http://127.0.0.1:{rear.server_port}"
            rear.picture, picture = lambda n: crop(STOP, 96) * 0, rear.picture
            wait_until(lambda: text(browser, "health").startswith(name), "the fault")
            wait_until(lambda: name in text(browser, "cause"), "the reason")
            assert_nothing_is_cut(browser, 390)
            rear.picture = picture
            wait_until(lambda: text(browser, "health") == "camera ok", "the camera to come back")
            assert "no limit has been passed since" in text(browser, "cause")
        finally:
            process.kill()
    wait_until(lambda: "not answering" in text(browser, "cameras"), "the page to notice")
    assert text(browser, "limit") == "?"


@pytest.fixture
def view(recogniser):
    played = Played(Pipeline(Frames([crop(STOP)] * 4), recogniser, WholeFrame()))
    with played.view:
        played.until(lambda event: False)
        yield played.view


def test_before_the_first_frame_no_broken_picture_shows(browser, recogniser):
    with Played(Pipeline(Frames([]), recogniser)).view as waiting:
        browser.get(waiting.url)
        wait_until(lambda: text(browser, "health") == "waiting for the first frame", "the page")
        assert not any(image.is_displayed() for image in browser.find_elements("tag name", "img"))


def overlap(first, second):
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


@given(st.lists(st.tuples(st.integers(0, 350), st.integers(0, 180), st.integers(8, 40)), min_size=1, max_size=8))
def test_labels_hide_neither_a_sign_nor_each_other(signs):
    boxes = [(x, y, x + side, y + side) for x, y, side in signs]
    places = place_labels(boxes, [(120, 18)] * len(boxes), (390, 220))
    labels = [place for place in places if place]
    assert labels and all(0 <= x1 < x2 <= 390 and 0 <= y1 < y2 <= 220 for x1, y1, x2, y2 in labels)
    assert not any(itertools.starmap(overlap, (*itertools.combinations(labels, 2), *itertools.product(labels, boxes))))


def test_only_its_own_address_is_answered(view):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert json.load(direct.open(f"{view.url}history.json"))["signs"][0][0] == "stop"
    assert direct.open(f"{view.url}frame.jpg").read()[:2] == b"\xff\xd8"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(f"{view.url}frame.jpg", headers={"Host": "other.example"}))


def test_a_port_in_use_is_named(view):
    address = view.url.split("/")[2]
    result = edgecaps("run", "--demo", "--view-address", address, status=1)
    assert f"Cannot serve the live view on {address}" in result.stderr
