"""The C++ example, built against conda-forge's ONNX Runtime."""

import subprocess

import pytest

from tests.devices.virtual_machine import CHECKOUT
from tests.support import KEEP_RIGHT, STOP, edgecaps, save, scene


def test_it_builds_and_reads_an_image(devices, tmp_path):
    prefix, program, model = devices / "onnxruntime", tmp_path / "recognise", tmp_path / "model"
    includes = [f"-I{header.parent}" for header in (prefix / "include").rglob("onnxruntime_cxx_api.h")]
    linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime"]
    subprocess.run(
        ["g++", "-std=c++17", CHECKOUT / "examples/recognise.cpp", *includes, *linking, "-o", program], check=True
    )
    edgecaps("export", "--frame", "320x240", "--no-engines", "-o", model)
    command = [program, model / "frame_320x240_fp32.onnx", model / "labels.txt"]
    road = save(tmp_path / "road.png", scene([(STOP, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)]))
    lines = [line.split("\t") for line in subprocess.check_output([*command, road], text=True).splitlines()]
    lefts = {label: int(box.split()[0]) for label, _, box in lines}
    assert lefts == pytest.approx({"stop": 40, "keep right": 200}, abs=8)
    wrong = subprocess.run(
        [*command, save(tmp_path / "big.png", scene([], (640, 480)))], capture_output=True, text=True
    )
    assert wrong.returncode == 1 and "320x240" in wrong.stderr
