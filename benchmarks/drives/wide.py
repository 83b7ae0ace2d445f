"""The CPU time of everything that users call, from Python and by command, beside another release.

    git worktree add ../earlier f2fb011
    python benchmarks/drives/wide.py --data DIR [--beside ../earlier] [--inputs DIR]

DIR holds GTSRB, GTSDB, TT100K, France and karlsruhe.mp4. ffmpeg must be on the PATH. All rows are in INT8 and on one
thread, unless they say otherwise. The releases take turns, and each row is the least of its rounds. The earlier one is
left out of the rows that it cannot do. A command's time includes its start-up and the processes that read its cameras.
--inputs keeps the videos that are made, for the next run.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
from composed_drives import ComposedDrive, find_materials
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore
from simulated_navigation import ORIGIN, as_gpx

from edgecaps.bench.stock import stock_graph
from edgecaps.bench.workloads import FRAME_SIZE
from edgecaps.data.crop_sets import find_crops
from edgecaps.machine.info import describe_machine, in_words
from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.runtime.drive.motion.earth import moved
from edgecaps.runtime.drive.motion.receiver import Fix
from edgecaps.synthetic.demo.drive import DrawnDrive

HERE = Path(__file__).resolve().parent
FPS = 30
SEED = 77
"""No drive with this seed has guided a choice."""
LONG_S, SHORT_S, CAMERA_S, CROWDED_S = 20, 2, 3, 10
REAL_FPS, FLEET_CLIPS, CLASSES = 10, 4, 43
SIZES = {"720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
CODECS = {"H.264": "libx264 -preset veryfast", "HEVC": "libx265 -preset ultrafast", "MJPEG": "mjpeg -q:v 4"}
BITS_A_PIXEL = 15e6 / (1920 * 1080 * FPS)
LONG = f"run, {LONG_S} s of 1080p H.264"
START_UP = "run, start-up and one frame"
BAG = "run, the real drive as a bag of JPEGs"
FLEET = f"run, {FLEET_CLIPS} such clips with GPS, to GeoJSON"
IMPORT = "import, a stock export with its channels last, on all cores"
DECODING = "ffmpeg -threads 1, decoding that"


def clip(inputs: Path, size: str, codec: str) -> Path:
    return inputs / f"{size}-{codec}.mkv"


def make_inputs(data: Path, inputs: Path) -> None:
    """Noise stands in for a sensor's, without which an encoder would not need the bit rate."""
    materials = find_materials(data, False)
    crops = find_crops(data / "GTSRB", "test")
    for path, class_id in itertools.islice(zip(crops.paths[::12], crops.classes[::12], strict=True), 1000):
        (folder := inputs / "crops" / str(class_id)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "1920x1080", "-r", str(FPS), "-i", "-"]
    h264 = ["-vf", "format=yuv420p,noise=alls=4:allf=t", "-c:v", *CODECS["H.264"].split(), "-b:v", "15M"]
    with subprocess.Popen(
        ["ffmpeg", "-v", "error", "-y", *raw, *h264, inputs / "long.mp4"], stdin=subprocess.PIPE
    ) as encoder:
        for frame in ComposedDrive(materials, SEED, LONG_S, SIZES["1080p"]).frames(FPS):
            encoder.stdin.write(frame.tobytes())
    for (size, (width, height)), (codec, options) in itertools.product(SIZES.items(), CODECS.items()):
        rate = [] if codec == "MJPEG" else ["-b:v", str(round(BITS_A_PIXEL * width * height * FPS))]
        source = ["-ss", str(LONG_S // 2), "-t", str(SHORT_S), "-i", inputs / "long.mp4", "-s", f"{width}x{height}"]
        command = ["ffmpeg", "-y", *source, "-c:v", *options.split(), *rate, clip(inputs, size, codec)]
        subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    with av.open(data / "karlsruhe.mp4") as video:
        real = np.array([frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)])
    np.save(inputs / "real.npy", real)
    drawn = DrawnDrive()
    np.save(inputs / "crowded.npy", np.array([drawn.frame(number) for number in range(CROWDED_S * FPS)]))
    write_bag(real, inputs / "drive.bag")
    write_fleet(data / "karlsruhe.mp4", inputs / "fleet")
    write_network(inputs)
    np.save(inputs / "frames.npy", np.array(list(ComposedDrive(materials, SEED, LONG_S, FRAME_SIZE).frames(FPS))))


def write_bag(frames: np.ndarray, path: Path) -> None:
    store, kind = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/CompressedImage"
    with Writer(path) as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for number, frame in enumerate(frames):
            stamp_ns = (number + 1) * 10**9 // REAL_FPS
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](number, stamp, "camera")
            message = store.types[kind](header, "jpeg", cv2.imencode(".jpg", frame)[1].ravel())
            writer.write(connection, stamp_ns, store.serialize_ros1(message, kind))


def write_fleet(video: Path, folder: Path) -> None:
    """Each clip's track goes north at 10 m/s."""
    folder.mkdir()
    fixes = [Fix(second, moved(ORIGIN, 10j * second)) for second in range(12)]
    for number in range(FLEET_CLIPS):
        shutil.copy(video, folder / f"{number}.mp4")
        (folder / f"{number}.gpx").write_text(as_gpx(fixes))


def write_network(inputs: Path) -> None:
    network = Network(variants.classifier("edge", classes=CLASSES, rounds=3)).eval()
    (inputs / "network.onnx").write_bytes(stock_graph(network))
    (inputs / "labels.txt").write_text("\n".join(map(str, range(CLASSES))))


@contextlib.contextmanager
def cameras(inputs: Path) -> Iterator[str]:
    """Yield the address of a server on loopback that gives each client a 720p MJPEG stream."""
    frames = np.load(inputs / "frames.npy", mmap_mode="r")[: 10 * FPS]
    jpegs = [cv2.imencode(".jpg", cv2.resize(frame, SIZES["720p"]))[1].tobytes() for frame in frames]

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            started = time.monotonic()
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=f\r\n\r\n")
                for number, jpeg in enumerate(itertools.cycle(jpegs)):
                    time.sleep(max(0, started + number / FPS - time.monotonic()))
                    self.wfile.write(
                        b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                    )

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def watch_page(address: str) -> None:
    """Ask for pictures as the live page does, whenever there is a server at that address."""
    while True:
        try:
            urllib.request.urlopen(f"http://{address}/frame.jpg?source=0&width=960&height=540").read()
        except (OSError, http.client.HTTPException):
            time.sleep(0.1)


def commands(data: Path, inputs: Path, camera: str, page: str) -> dict[str, list[object]]:
    model = ["--backend", "onnxruntime", "--precision", "int8", "--threads", 1]
    live = ["--max-frames", CAMERA_S * FPS]
    four = [f"{camera}/{number}" for number in range(4)]
    short = clip(inputs, "1080p", "H.264")
    return {
        START_UP: ["run", inputs / "long.mp4", "--max-frames", 1, *model],
        LONG: ["run", inputs / "long.mp4", *model],
        **{
            f"run, {SHORT_S} s of {size} {codec}": ["run", clip(inputs, size, codec), *model]
            for size, codec in itertools.product(SIZES, CODECS)
        },
        f"run --save, {SHORT_S} s of 1080p H.264": ["run", short, "--save", "saved.mp4", *model],
        f"run, {CAMERA_S} s of one camera": ["run", camera, *live, *model],
        f"run, {CAMERA_S} s of one camera, two threads": ["run", camera, *live, *model, "--threads", 2],
        f"run, {CAMERA_S} s of four cameras": ["run", *four, *live, *model],
        f"run, {CAMERA_S} s of four cameras, two threads": ["run", *four, *live, *model, "--threads", 2],
        f"run --view, {CAMERA_S} s of one camera": ["run", camera, *live, "--view", "--view-address", page, *model],
        "run, a real drive of 9 s": ["run", data / "karlsruhe.mp4", *model],
        BAG: ["run", inputs / "drive.bag", *model],
        FLEET: ["run", inputs / "fleet", "--motion", "gps", "--geojson", "signs.geojson", *model],
        IMPORT: ["import", inputs / "network.onnx", "-o", "mine", "--labels", inputs / "labels.txt"],
        "eval, 1,000 crops": ["eval", "--data", inputs / "crops", *model],
        "eval, 100 scenes": ["eval", "--data", data / "GTSDB", "--scene-range", "500-599", *model],
        "export --int8, on all cores": ["export", "--int8", "--no-engines"],
    }


def run(checkout: Path, *command: object) -> tuple[float, bytes]:
    """Return the CPU time in ms and the output of a command that sees that checkout's edgecaps."""
    with tempfile.TemporaryDirectory() as scratch:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        # An installed package has its bytecode, so a checkout must be allowed to keep its own.
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "PYTHONDONTWRITEBYTECODE": ""}
        done = subprocess.run(list(map(str, command)), cwd=scratch, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stderr.decode()}")
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000, done.stdout


def measure(args: argparse.Namespace, inputs: Path) -> dict[str, dict[str, float]]:
    releases = {"now": HERE.parents[1]} | ({"earlier": args.beside} if args.beside else {})
    rows: dict[str, dict[str, float]] = {}

    def note(row: str, release: str, ms: float) -> None:
        times = rows.setdefault(row, {})
        times[release] = round(min(ms, times.get(release, ms)), 4)

    with socket.create_server(("127.0.0.1", 0)) as free:
        page = f"127.0.0.1:{free.getsockname()[1]}"
    threading.Thread(target=watch_page, args=(page,), daemon=True).start()
    with cameras(inputs) as camera:
        for _ in range(args.rounds):
            for release, checkout in releases.items():
                output = run(checkout, sys.executable, HERE / "wide_calls.py", inputs, args.data)[1]
                for row, ms in json.loads(output).items():
                    note(row, release, ms)
            for (row, words), release in itertools.product(commands(args.data, inputs, camera, page).items(), releases):
                if release == "now" or row not in (BAG, FLEET, IMPORT):
                    note(row, release, run(releases[release], sys.executable, "-m", "edgecaps", *words)[0])
            decoding = ["ffmpeg", "-nostdin", "-threads", 1, "-i", inputs / "long.mp4", "-f", "null", "-"]
            note(DECODING, "now", run(HERE, *decoding)[0])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--inputs", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(args.inputs or scratch).resolve()
        if not (inputs / "frames.npy").exists():
            make_inputs(args.data, inputs)
        rows = measure(args, inputs)
    over_decoding = {
        release: round((ms - rows[START_UP][release]) / rows[DECODING]["now"], 2) for release, ms in rows[LONG].items()
    }
    report = {"machine": in_words(describe_machine()), "CPU ms": rows, "a run over its decoding": over_decoding}
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
