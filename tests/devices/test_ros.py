"""Real ROS 2 nodes, in a network namespace that has only loopback."""

import json
import os
import statistics
import subprocess
from pathlib import Path

import pytest

from tests.support import records

PROFILE = Path(__file__).resolve().parents[2] / "examples/fastdds.xml"


def run_node(devices, folder, script, argument, **settings):
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_HOME": str(folder)} | settings
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    command = [*isolated, devices / "ros/bin/python", Path(__file__).with_name(script).resolve(), argument]
    return subprocess.check_output(command, cwd=folder, env=os.environ | settings, text=True, timeout=300)


@pytest.mark.parametrize("kind", ["raw", "compressed"])
def test_a_node_sends_images_and_motion_and_gets_the_limit_and_health_back(devices, tmp_path, kind):
    run_node(devices, tmp_path, "ros_node.py", kind)
    heard = json.loads((tmp_path / "result.json").read_text())
    assert set(heard["kmh"]) == {0, 30} and heard["kmh"][-1] == 0 and heard["status"] == 0
    expected = {"state": "limit", "kmh": 30, "posted": 30, "unit": "km/h", "conditional_kmh": None, "over_limit": 1}
    assert any(expected.items() <= json.loads(text).items() for text in heard["limit"]) and heard["over_limit"][-1] == 0
    assert "ok" in heard["health"] and {"stalled", "no_results"} & set(heard["health"])
    frames = records((tmp_path / "run.jsonl").read_text(), "frame")
    assert frames and all(0 <= frame["stamp_ns"] - 1234 * 10**9 < 120 for frame in frames)
    assert {(f["speed_kmh"], round(f["yaw_rate_dps"], 2)) for f in frames if "speed_kmh" in f} == {(36, 0.57)}


@pytest.mark.parametrize("reliability", ["reliable", "best effort"])
def test_raw_720p_images_arrive_with_the_documented_profile(devices, tmp_path, reliability):
    settings = {"FASTRTPS_DEFAULT_PROFILES_FILE": str(PROFILE), "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT"}
    assert float(run_node(devices, tmp_path, "ros_camera.py", reliability, **settings)) >= 0.95


def test_fixes_give_a_place_and_a_speed_and_a_number_gives_the_map_s_limit(devices, tmp_path):
    heard = json.loads(run_node(devices, tmp_path, "ros_navigation.py", ""))
    assert statistics.median(heard["kmh"]) == pytest.approx(72, rel=0.1)
    assert heard["longitudes"][-1] == pytest.approx(8) and set(heard["map_kmh"]) == {70}
