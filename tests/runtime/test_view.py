"""The live page, in a real browser."""

import itertools
import json
import threading
import time
import urllib.error
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.runtime import Header, HealthEvent, LimitEvent, Pipeline, SignEvent
from edgecaps.runtime.outputs.annotate import place_labels
from edgecaps.runtime.outputs.view import LiveView
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.regions import WholeFrame
from edgecaps.runtime.sources.recorded import Frames
from tests.support import STOP, crop, edgecaps, start, wait_until

NAMES = ["front", "<b>rear"]
AT_A_GLANCE = ("limit", "cause", "newest", "health", "speed", "cameras")


def text(browser, element):
    return browser.find_element("id", element).text


def resize(browser, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 2, "mobile": width < 1000}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def edges(browser, element):
    script = "const r = document.getElementById(arguments[0]).getBoundingClientRect();"
    return browser.execute_script(f"{script} return [r.left, r.top, r.right, r.bottom]", element)


def test_the_demo_fits_the_first_screen_of_phones_and_laptops_and_its_end_is_no_fault(browser):
    with start("run", "--demo", "--loop", "--view-address", "127.0.0.1:0", "--threads", 1) as process:
        try:
            browser.get(next(line for line in process.stderr if "Live view" in line).split()[-1])
            wait_until(lambda: text(browser, "limit").isdigit() and text(browser, "health") == "camera ok", "a limit")
            wait_until(lambda: browser.execute_script("return document.querySelector('img').naturalWidth"), "a picture")
            wait_until(lambda: "fps" in text(browser, "speed") and " s ago" in text(browser, "newest"), "the figures")
            for width, height in ((390, 720), (844, 390), (1366, 650)):
                resize(browser, width, height)
                boxes = [edges(browser, element) for element in AT_A_GLANCE]
                assert all(0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height for x1, y1, x2, y2 in boxes), boxes
                assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
                assert boxes[0][2] - boxes[0][0] >= 170
                assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
    wait_until(lambda: "Not live" in text(browser, "cameras"), "the page to notice")
    assert text(browser, "limit") == "?"
    age = text(browser, "newest")
    wait_until(lambda: text(browser, "newest") != age, "the sign's age to go on")


@pytest.fixture
def view(recogniser):
    pipeline = Pipeline([Frames([crop(STOP)] * 4, name=name) for name in NAMES], recogniser, WholeFrame())
    with LiveView("127.0.0.1:0", NAMES, pipeline.times, "a backend") as served:
        for event in pipeline:
            served.select(event)
        yield served


def test_a_fault_shows_without_waiting_for_a_picture_and_a_label_stays_text(browser, view, classifier, monkeypatch):
    label, scores = "<img src=x onerror=alert(1)>", classifier.classify([crop(STOP)])[0].scores
    header, prediction, release = (
        Header("front", 0, 0),
        Prediction(0, label, 0.9, scores, classifier.card),
        threading.Event(),
    )
    monkeypatch.setattr(view, "picture", lambda _: release.wait() and b"")
    resize(browser, 1366, 650)
    browser.get(view.url)
    view.select(SignEvent(header, time.monotonic_ns(), 9, (0, 0, 1, 1), prediction))
    view.select(HealthEvent(Header("<b>rear", None, 0), "frozen", 0))
    wait_until(lambda: "<b>rear\nNot live: camera frozen" in text(browser, "cameras"), "the warning")
    release.set()
    assert label in text(browser, "newest")
    resize(browser, 390, 720)
    assert 0 < edges(browser, "newest-age")[2] <= edges(browser, "newest")[2] <= 390


def test_a_limit_goes_away_when_frames_stop_coming(view):
    view.select(LimitEvent(Header("front", 0, 0), "limit", 50, None, "sign", 1))
    wait_until(lambda: view.state()["limit"]["cause"] == "camera_fault", "the limit to expire")
    assert view.state()["limit"]["kmh"] is None


def test_before_the_first_frame_no_broken_picture_shows(browser, recogniser):
    with LiveView("127.0.0.1:0", ["front"], Pipeline(Frames([]), recogniser).times, "a backend") as waiting:
        browser.get(waiting.url)
        wait_until(lambda: text(browser, "health") == "waiting for the camera", "the page")
        assert not browser.find_element("tag name", "img").is_displayed()
        waiting._has_ended = True
        wait_until(lambda: text(browser, "health") == "run ended", "the end")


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
    assert json.load(direct.open(f"{view.url}state.json"))["signs"][0]["label"] == "stop"
    assert direct.open(f"{view.url}frame.jpg").read()[:2] == b"\xff\xd8"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(f"{view.url}frame.jpg", headers={"Host": "other.example"}))


def test_a_port_in_use_is_named(view):
    address = view.url.split("/")[2]
    result = edgecaps("run", "--demo", "--view-address", address, status=1)
    assert f"Cannot serve the live view on {address}" in result.stderr
