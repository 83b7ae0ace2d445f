"""Real ROS 2 nodes, in a network namespace that has only loopback."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import records

NODE = Path(__file__).with_name("ros_node.py").resolve()


@pytest.mark.parametrize("kind", ["raw", "compressed"])
def test_a_node_sends_images_and_gets_the_limit_and_health_back(devices, tmp_path, kind):
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_HOME": str(tmp_path)}
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    command = [*isolated, devices / "ros/bin/python", NODE, kind]
    subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True, timeout=300)
    heard = json.loads((tmp_path / "result.json").read_text())
    assert set(heard["kmh"]) == {0, 70} and heard["kmh"][-1] == 0 and heard["status"] == 0
    assert {"state": "limit", "kmh": 70, "conditional_kmh": None, "cause": "sign"} in map(json.loads, heard["limit"])
    assert "ok" in heard["health"] and {"stalled", "no_results"} & set(heard["health"])
    stamps = [frame["stamp_ns"] for frame in records((tmp_path / "run.jsonl").read_text(), "frame")]
    assert stamps and all(0 <= stamp - 1234 * 10**9 < 120 for stamp in stamps)
