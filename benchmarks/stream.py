"""What a 30 fps video costs on one thread: a frame against the stock baseline, and a whole run against its decoding.

    python benchmarks/stream.py --data DIR [--yolo NAME=FILE.onnx]...

DIR holds GTSRB, GTSDB and TT100K, from which a drive is composed. ffmpeg must be on the PATH. Each --yolo file is
timed in the same run at its own input size, with its resize and without any later step. Make one with another
environment's `yolo export model=yolo26n.pt format=onnx imgsz=640`; that package is under the AGPL, and is not ours.
"""

import argparse
import itertools
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
from composed_drives import ComposedDrive, find_materials

from edgecaps.bench.timer import interleave
from edgecaps.bench.workloads import FRAME_SIZE, baseline_call
from edgecaps.core.arrays import Pixels
from edgecaps.core.sessions import stock_session
from edgecaps.machine.info import describe_machine, in_words
from edgecaps.runtime import Drive

FPS, FULL_HD = 30, (1920, 1080)


def yolo_call(file: Path, frame: Pixels) -> Callable[[], object]:
    session = stock_session(file.read_bytes(), threads=1)
    [pixels] = session.get_inputs()
    size = tuple(pixels.shape[:1:-1])
    return lambda: session.run(None, {pixels.name: cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True)})


def frame_times(drive: ComposedDrive, model: Path | None, peers: dict[str, Path]) -> dict[str, float]:
    """Return mean times in ms. The others take their turn after each second of the video."""
    first = next(drive.frames(FPS))
    others = {
        "stock baseline, one crop": baseline_call(),
        **{name: yolo_call(file, first) for name, file in peers.items()},
    }
    times = {name: [] for name in ("in turns", "full search", *others)}
    options = {"model": model, "backend": "onnxruntime", "precision": "int8", "threads": 1}
    with Drive(**options) as turns, Drive(search="full", **options) as full:
        frames = enumerate(drive.frames(FPS))
        while second := list(itertools.islice(frames, FPS)):
            for name, journey in (("in turns", turns), ("full search", full)):
                for number, image in second:
                    started = time.perf_counter()
                    journey.push(image, number / FPS)
                    times[name].append((time.perf_counter() - started) * 1000)
            if second[0][0] % (10 * FPS) == 0:
                for name, timing in interleave(others, 0.01).items():
                    times[name] += timing.samples_ms
    return {name: round(statistics.mean(samples), 2) for name, samples in times.items()}


def cpu_seconds(*command: object) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return round(used() - before, 2)


def run_times(drive: ComposedDrive, model: Path | None, video: Path) -> dict[str, float]:
    """Noise stands in for a sensor's, without which an encoder would not need the bit rate."""
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "{}x{}".format(*FULL_HD), "-r", str(FPS), "-i", "-"]
    h264 = ["-vf", "format=yuv420p,noise=alls=4:allf=t", "-c:v", "libx264", "-preset", "veryfast", "-b:v", "15M"]
    with subprocess.Popen(["ffmpeg", "-v", "error", *raw, *h264, video], stdin=subprocess.PIPE) as encoder:
        for frame in drive.frames(FPS):
            encoder.stdin.write(frame.tobytes())
    run = [sys.executable, "-m", "edgecaps", "run", video, "--threads", 1, "--precision", "int8"]
    return {
        "ffmpeg": cpu_seconds("ffmpeg", "-nostdin", "-threads", 1, "-i", video, "-f", "null", "-"),
        "edgecaps run": cpu_seconds(*run, "--backend", "onnxruntime", *(["--model", model] if model else [])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--yolo", action="append", default=[], metavar="NAME=FILE")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    materials, peers = find_materials(args.data, False), dict(text.split("=", 1) for text in args.yolo)
    small, large = (ComposedDrive(materials, 0, args.seconds, size) for size in (FRAME_SIZE, FULL_HD))
    frame_ms = frame_times(small, args.model, {name: Path(file) for name, file in peers.items()})
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch, "drive.mp4")
        cpu_s, megabits = run_times(large, args.model, video), video.stat().st_size * 8 / args.seconds / 1e6
    report = {
        "machine": in_words(describe_machine()),
        "mean ms at 1360x800": frame_ms,
        "share of the baseline": round(frame_ms["in turns"] / frame_ms["stock baseline, one crop"], 3),
        f"CPU seconds for 1080p H.264 at {megabits:.1f} Mbit/s": cpu_s,
        "times the decoding": round(cpu_s["edgecaps run"] / cpu_s["ffmpeg"], 2),
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
