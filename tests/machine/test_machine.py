"""A Jetson's files, laid out in a folder. This checks our reading of them, not a board."""

import json

import pytest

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
    assert found["OpenCV"].status == "problem" and "pip uninstall opencv-python" in found["OpenCV"].detail
    assert "--camera csi:0" in found["Camera"].detail
    assert found["Power mode"].detail.startswith("15W") and "sudo nvpmodel" in found["Power mode"].detail


def test_a_plain_computer_has_no_problem(tmp_path):
    assert {finding.status for finding in examine(tmp_path)} == {"ok", "absent"}


def test_the_command_names_a_broken_opencv(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(lay_out(tmp_path, {"cv2.py": "raise ImportError('_ARRAY_API not found')"})))
    assert "numpy<2" in json.loads(edgecaps("doctor", "--json", status=1).stdout)[-1]["detail"]
