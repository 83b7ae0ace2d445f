"""Memory and frame age over a long run of `edgecaps run`, on a loopback stream that is faster than the loop.

    python benchmarks/soak.py [--frames N]

The frames are small, to get through many. They pass the whole pipeline: detect, classify, track and log. Linux only.
"""

import argparse
import contextlib
import itertools
import json
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np

from edgecaps.synthetic.demo.drive import DrawnDrive

_FPS = 700


def serve(server: socket.socket) -> None:
    drive = DrawnDrive()
    small = (
        cv2.resize(drive.frame(n)[100:340, 480:800], (160, 120), interpolation=cv2.INTER_AREA)
        for n in range(drive.frames)
    )
    jpegs = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in small]
    with server.accept()[0] as client, contextlib.suppress(OSError):
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=f\r\n\r\n")
        started = time.monotonic()
        for number, jpeg in enumerate(itertools.cycle(jpegs)):
            time.sleep(max(0, started + number / _FPS - time.monotonic()))
            client.sendall(b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=100_000)
    frames = parser.parse_args().frames
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(server,), daemon=True).start()
    url = f"http://127.0.0.1:{server.getsockname()[1]}/"
    command = [
        sys.executable,
        "-m",
        "edgecaps",
        "run",
        url,
        "--threads=1",
        "--jsonl=-",
        f"--max-frames={frames + 1000}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        results = (line for line in map(json.loads, run.stdout) if line["type"] == "frame")
        for part in range(1, 11):
            ages_ms, dropped = np.array(
                [(r["latency_ms"], r["dropped"]) for r in itertools.islice(results, frames // 10)]
            ).T
            memory_kb = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
            print(
                f"{part * frames // 10} frames: {memory_kb / 1000:.1f} MB, {dropped.sum():.0f} dropped, "
                f"age p50 {np.median(ages_ms):.1f} ms, max {ages_ms.max():.1f} ms",
                flush=True,
            )
        run.communicate()


if __name__ == "__main__":
    main()
