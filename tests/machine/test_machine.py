"""A Jetson's files, laid out in a folder. This checks our reading of them, not a board."""

import json
import subprocess
import sys

import pytest

from edgecaps.core.onnx import sessions
from edgecaps.machine.doctor import examine
from edgecaps.machine.sensors import find_sensors
from tests.support import edgecaps


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def rails(device, *readings):
    files = {f"sys/bus/i2c/devices/{device}/name": "ina3221\n"}
    for n, (label, millivolts, milliamps) in enumerate(readings, 1):
        monitor = f"sys/bus/i2c/devices/{device}/hwmon/hwmon1"
        files |= {
            f"{monitor}/in{n}_label": label,
            f"{monitor}/in{n}_input": f"{millivolts}\n",
            f"{monitor}/curr{n}_input": f"{milliamps}\n",
        }
    return files


@pytest.mark.parametrize(
    ("files", "watts"),
    [
        (rails("1-0040", ("VDD_IN", 5000, 1400), ("VDD_CPU_GPU_CV", 5000, 300), ("VDD_SOC", 5000, 200)), 7),
        (
            rails("1-0040", ("VDD_GPU_SOC", 20000, 250), ("VDD_CPU_CV", 20000, 50), ("VIN_SYS_5V0", 5000, 800))
            | rails("1-0041", ("NC", 9, 9)),
            10,
        ),
    ],
)
def test_power_is_the_total_rail_or_the_sum_of_its_parts(tmp_path, files, watts):
    zones = {
        f"sys/devices/virtual/thermal/thermal_zone{n}/temp": text
        for n, text in enumerate(("47600", "-256000", "", "51000"))
    }
    sensors = find_sensors(lay_out(tmp_path, files | zones))
    assert (sensors.power_w(), sensors.temperature_c()) == (watts, 51)


@pytest.mark.parametrize(
    ("release", "status"),
    [("R36 (release), REVISION: 4.3, GCID: 1", "ok"), ("R35 (release), REVISION: 5.0,", "problem")],
)
def test_a_jetson_is_described_with_fixes(tmp_path, monkeypatch, release, status):
    files = {
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
        "etc/nv_tegra_release": f"# {release}",
        "usr/local/cuda/version.json": '{"cuda": {"version": "12.6.11"}}',
        "usr/local/cuda/bin/nvcc": "",
        "dev/video0": "",
        "sys/class/video4linux/video0/name": "vi-output, imx219 9-0010",
        "bin/nvpmodel": "#!/bin/sh\necho 'NV Power Mode: 15W'",
    }
    (lay_out(tmp_path, files) / "bin/nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("edgecaps.runtime.sources.choice.has_gstreamer", lambda: False)
    found = {finding.name: finding for finding in examine(tmp_path)}
    assert (found["Board"].detail, found["JetPack"].status) == ("NVIDIA Jetson Orin Nano Developer Kit", status)
    assert "12.6.11" in found["CUDA"].detail and "export PATH" in found["CUDA"].detail
    assert (found["OpenCV"].status, found["GStreamer"].status) == ("ok", "problem")
    assert "pip uninstall opencv-python" in found["GStreamer"].detail
    assert "--camera csi:0" in found["Camera"].detail
    assert found["Power mode"].detail.startswith("15W") and "sudo nvpmodel" in found["Power mode"].detail


def test_a_plain_computer_has_no_problem(tmp_path):
    found = {finding.name: finding for finding in examine(tmp_path)}
    assert {finding.status for finding in found.values()} == {"ok", "absent"}
    assert (found["OpenCV"].status, "cuda-bindings" in found["CUDA graphs"].detail) == ("ok", True)


def test_the_command_names_a_broken_opencv(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(lay_out(tmp_path, {"cv2.py": "raise ImportError('_ARRAY_API not found')"})))
    assert "numpy<2" in json.loads(edgecaps("doctor", "--json", status=1).stdout)[-1]["detail"]


ORIN_WITH_CORES_OFF = """
import pathlib, platform, sys
from edgecaps.core.onnx import sessions
platform.machine, sessions.CPU_LISTS = lambda: "aarch64", pathlib.Path(sys.argv[1])
sessions.onnxruntime_version = lambda: "1.23.2"
sys.modules["onnxruntime"] = None  # importing it would end in a traceback, as the real one ends in an abort
del sys.argv[1]
from edgecaps.cli.main import main
main()
"""


@pytest.mark.parametrize("command", [["doctor"], ["export"], ["bench"], ["run", "--demo"]], ids=" ".join)
def test_with_cores_switched_off_an_old_onnx_runtime_is_never_imported(tmp_path, command):
    lay_out(tmp_path, {"online": "0-3\n", "present": "0-5\n"})
    arguments = [sys.executable, "-c", ORIN_WITH_CORES_OFF, tmp_path, *command]
    result = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "sudo nvpmodel" in result.stdout + result.stderr


@pytest.mark.parametrize(("online", "version"), [("0-5", "1.23.2"), ("0-3", "1.27.0")])
def test_all_cores_or_a_newer_onnx_runtime_are_no_obstacle(tmp_path, monkeypatch, online, version):
    monkeypatch.setattr(sessions, "CPU_LISTS", lay_out(tmp_path, {"online": online, "present": "0-5"}))
    monkeypatch.setattr(sessions, "onnxruntime_version", lambda: version)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert sessions.onnxruntime_obstacle() is None
