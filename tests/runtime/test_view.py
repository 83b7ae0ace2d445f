import json
import time
import urllib.error
import urllib.request

import pytest

from edgecaps.runtime import Header, HealthEvent, Pipeline, SignEvent
from edgecaps.runtime.outputs.view import LiveView
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.regions import WholeFrame
from edgecaps.runtime.sources.recorded import Frames
from tests.support import STOP, crop, edgecaps, start, wait_until


def text(browser, element):
    return browser.find_element("id", element).text


def test_the_page_shows_the_demo_and_owns_up_when_it_ends(browser):
    with start("run", "--demo", "--loop", "--view-address", "127.0.0.1:0", "--threads", 1) as process:
        try:
            browser.get(next(line for line in process.stderr if "Live view" in line).split()[-1])
            wait_until(lambda: "speed limit 50" in text(browser, "signs") and text(browser, "health") == "ok", "a sign")
            assert {"detect", "inference", "latency"} <= set(text(browser, "stages").split())
            wait_until(
                lambda: browser.execute_script("return document.querySelector('#cameras img').naturalWidth") == 960,
                "a picture",
            )
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
    wait_until(lambda: "Not live" in text(browser, "cameras"), "the page to notice")


@pytest.fixture
def view(recogniser):
    pipeline = Pipeline(
        [Frames([crop(STOP)] * 4, name=name) for name in ("front", "<b>rear")], recogniser, WholeFrame()
    )
    with LiveView("127.0.0.1:0", ["front", "<b>rear"], pipeline.times, "a backend") as served:
        for event in pipeline:
            served.write(event)
        yield served


def test_a_fault_covers_the_picture_and_a_label_stays_text(browser, view, classifier):
    label, scores = "<img src=x onerror=alert(1)>", classifier.classify([crop(STOP)])[0].scores
    header, prediction = Header("front", 0, 0), Prediction(0, label, 0.9, scores, classifier.card)
    view.write(SignEvent(header, time.monotonic_ns(), 9, (0, 0, 1, 1), prediction))
    view.write(HealthEvent(Header("<b>rear", None, 0), "frozen", 0))
    browser.get(view.url)
    wait_until(lambda: "<b>rear\nNot live: frozen" in text(browser, "cameras"), "the warning")
    assert label in text(browser, "signs")


def test_only_its_own_address_is_answered(view):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert json.load(direct.open(f"{view.url}state.json"))["signs"][0]["label"] == "stop"
    assert direct.open(f"{view.url}frame.jpg").read()[:2] == b"\xff\xd8"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(f"{view.url}frame.jpg", headers={"Host": "other.example"}))


def test_a_port_in_use_is_named(view):
    address = view.url.split("/")[2]
    assert (
        f"Cannot serve the live view on {address}"
        in edgecaps("run", "--demo", "--view-address", address, status=1).stderr
    )
