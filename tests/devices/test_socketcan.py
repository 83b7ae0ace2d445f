"""The limit on Linux's own SocketCAN, with a `vcan` link as the bus."""

import itertools
import json
import shutil
from pathlib import Path

import cantools

from edgecaps.runtime.outputs.can_bus import DBC
from tests.devices.virtual_machine import run_in_guest
from tests.support import DEMO_LIMITS, edgecaps


def test_cantools_decodes_the_demo_a_stalled_loop_and_a_bus_that_comes_back_or_goes_off(devices, tmp_path):
    edgecaps("run", "--demo", "--country", "DE", "--jsonl", tmp_path / "demo.jsonl")
    script = Path(__file__).with_name("can_in_guest.py").resolve()
    console = run_in_guest(devices, tmp_path, script, {"vcan": "", "can_raw": ""})
    assert (tmp_path / "result.json").exists(), console
    result, database = json.loads((tmp_path / "result.json").read_text()), cantools.database.load_file(DBC)
    frames, marks = [database.decode_message(0x4E0, bytes.fromhex(data)) for data in result["frames"]], result["marks"]
    limits = [(f["SpeedLimit"] or None, f["ConditionalLimit"] or None, str(f["Cause"])) for f in frames]
    while_running = (limit for limit in limits[: marks["demo"]] if limit[2] != "camera_fault")
    assert [limit for limit, _ in itertools.groupby(while_running)] == DEMO_LIMITS
    assert limits[marks["stalled"] - 1] == (None, None, "camera_fault")
    assert limits[marks["back"] - 1] == DEMO_LIMITS[-1]
    assert "is down or full" in result["reports"][0] and "bus-off" not in result["reports"][0], result["reports"]
    assert sum("bus-off" in report for report in result["reports"]) == 1, result["reports"]
    assert limits[-1] == (None, None, "stopped")


def test_a_real_car_s_log_on_a_virtual_bus_gives_its_speed_and_yaw_rate(devices, data, tmp_path):
    shutil.copy(data / "drives/toyota.dbc", tmp_path)
    lines = (data / "drives/toyota.log").read_text().splitlines()[:4000]
    (tmp_path / "toyota.log").write_text("\n".join(lines))
    script = Path(__file__).with_name("motion_in_guest.py").resolve()
    console = run_in_guest(devices, tmp_path, script, {"vcan": "", "can_raw": ""})
    assert (tmp_path / "result.json").exists(), console
    database, latest, expected = cantools.database.load_file(tmp_path / "toyota.dbc", strict=False), {}, []
    for identifier, payload in (line.split()[2].split("#") for line in lines):
        if identifier in ("024", "0B4"):
            latest |= database.decode_message(int(identifier, 16), bytes.fromhex(payload))
            expected += [[latest["SPEED"], latest.get("YAW_RATE")]] * (identifier == "0B4")
    assert len(expected) > 100 and json.loads((tmp_path / "result.json").read_text()) == expected
