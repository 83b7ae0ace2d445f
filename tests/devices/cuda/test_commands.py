"""Whole commands through the TensorRT backend, on the real PyCUDA over the stand-in driver."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from tests.support import STOP, edgecaps, ffmpeg, records, save, scene, wait_until

COMMAND = [sys.executable, str(Path(__file__).with_name("command.py"))]


def on_the_stand_in(*arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (status, "misuse: []"), result.stderr
    return result


def test_export_run_and_bench_give_the_signs_that_the_cpu_gives(data, tmp_path):
    assert "built, inspected and gated" in on_the_stand_in("export", "--int8", "-o", tmp_path / "model").stderr
    options = (data / "karlsruhe.mp4", "--model", tmp_path / "model", "--search", "full", "--jsonl", "-")
    on_gpu, on_cpu = (
        on_the_stand_in("run", *options).stdout,
        edgecaps("run", *options, "--backend", "onnxruntime").stdout,
    )
    assert records(on_gpu, "run")[0]["models"]["classifier"]["backend"] == "tensorrt int8 on Stand-in"
    labels = [[sign["label"] for sign in records(log, "sign")] for log in (on_gpu, on_cpu)]
    assert labels[0] == labels[1] and "no entry" in labels[0]
    bench = ("--backend", "tensorrt", "--precision", "int8", "--seconds", 0.01, "--batch", 1, "--json")
    assert json.loads(on_the_stand_in("bench", "--model", tmp_path / "model", *bench).stdout)["results"][0]["device_ms"]


def test_a_first_start_recognises_and_feeds_the_watchdog_while_its_engine_builds(tmp_path, engine_cache):
    on_the_stand_in("export", "--frame", "960x540", "--no-engines", "-o", tmp_path / "model")
    shutil.rmtree(engine_cache, ignore_errors=True)
    log, fed_s = tmp_path / "log.jsonl", []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, (tmp_path / "stderr").open("w+") as stderr:
        systemd.bind(f"\0edgecaps-{os.getpid()}")
        systemd.settimeout(90)
        settings = {"NOTIFY_SOCKET": f"@edgecaps-{os.getpid()}", "WATCHDOG_USEC": "10000000", "FRAME_BUILD_S": "12"}
        options = ["--demo", "--loop", "--model", tmp_path / "model", "--precision", "fp32", "--jsonl", log]
        with subprocess.Popen([*COMMAND, "run", *options], env=os.environ | settings, stderr=stderr) as process:
            while "Frame graph for 960x540" not in (tmp_path / "stderr").read_text():
                had_signs = log.exists() and '"type": "sign"' in log.read_text()
                assert b"WATCHDOG=1" in systemd.recv(99)
                fed_s.append(time.monotonic())
            size = log.stat().st_size
            wait_until(lambda: log.stat().st_size > size, "a frame through the graph")
            process.terminate()
    assert had_signs and fed_s[-1] - fed_s[0] > 10 > np.diff(fed_s).max()
    assert (process.returncode, (tmp_path / "stderr").read_text().splitlines()[-1]) == (0, "misuse: []")
    bench = ("--backend", "tensorrt", "--precision", "fp32", "--seconds", 0.01, "--batch", 1, "--json")
    stream = json.loads(on_the_stand_in("bench", "--model", tmp_path / "model", *bench).stdout)["stream"]
    assert stream["size"] == [960, 540] and "detect" not in stream["stages"]


def test_video_of_any_colours_runs_on_the_engine_that_the_export_gated(tmp_path):
    exported = on_the_stand_in("export", "--frame", "320x240", "-o", tmp_path / "model")
    assert "Layers of the frame_320x240_nv12_any_colours_fp32 engine" in exported.stderr
    picture = save(tmp_path / "road.png", scene([(STOP, 100, 60, 70)]))
    for matrix, levels in (("bt709", "tv"), ("bt601", "pc")):
        colours = ("-vf", f"scale=out_color_matrix={matrix}:out_range={levels},format=yuv420p", "-color_range", levels)
        tag = ("-colorspace", "bt709" if matrix == "bt709" else "smpte170m")
        video = ffmpeg("-loop", 1, "-i", picture, "-frames:v", 4, *colours, *tag, tmp_path / f"{matrix}.mp4")
        run = on_the_stand_in("run", video, "--model", tmp_path / "model", "--precision", "fp32", "--search", "graph")
        assert "Frame graph for 320x240_nv12" in run.stderr and "Building" not in run.stderr and "stop" in run.stdout


def test_an_export_writes_what_passed_and_names_the_engines_that_failed(tmp_path):
    failing = os.environ | {"FAILING": "garbage"}
    result = on_the_stand_in("export", "--int8", "-o", tmp_path / "model", status=1, env=failing)
    assert "The int8 engine of edge failed" in result.stderr and "--backend" not in result.stderr
    options = ("--demo", "--max-frames", 1, "--model", tmp_path / "model")
    assert "failed the gate" in on_the_stand_in("run", *options, "--backend", "tensorrt", status=1).stderr
    assert "onnxruntime int8" in on_the_stand_in("run", *options).stderr


def test_a_context_that_cannot_be_popped_does_not_abort_the_process():
    command = [*COMMAND, "run", "--demo", "--crops", "--max-frames", "1", "--backend", "tensorrt"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"FAILING": "pop"})
    assert result.returncode == 0 and "While releasing the GPU" in result.stderr
