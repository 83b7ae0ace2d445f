"""`run --camera 0` on Linux's own V4L2 stack, with its `vivid` driver as the camera."""

import json
import re
from pathlib import Path

import pytest

from tests.devices.virtual_machine import run_in_guest


@pytest.fixture(scope="module")
def runs(devices, tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    script = Path(__file__).with_name("camera_in_guest.py").resolve()
    console = run_in_guest(devices, work, script, {"vivid": "node_types=0x1 num_inputs=1 input_types=0"})
    assert (work / "result.json").exists(), console
    return json.loads((work / "result.json").read_text())


def test_it_gets_the_size_and_the_rate_that_it_asks_for(runs):
    run = runs["offered"]
    assert {tuple(line["size"]) for line in run["lines"] if line["type"] == "frame"} == {(320, 180)}
    assert "320/180" in run["seen"] and "Frames per second: 10.000" in run["seen"]
    assert "The camera 0 gives 320x180 at 10 frames a second.\n" in run["notes"]


def test_it_says_what_it_got_instead(runs):
    run = runs["not offered"]
    granted = float(re.search(r"Frames per second: ([\d.]+)", run["seen"])[1])
    assert granted != 7
    assert f"gives 320x180 at {granted:g} frames a second, where 330x190 at 7 was asked for." in run["notes"]


def test_it_recovers_from_an_unplug_and_gives_no_frame_meanwhile(runs):
    run = runs["offered"]
    story = " ".join(line.get("state", line["type"]) for line in run["lines"])
    assert re.search(r"frame.* disconnected ok frame$", story), story
    assert run["status"] == 0
