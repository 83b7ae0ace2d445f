"""Inputs that the tests draw for themselves, and the command line as users call it."""

import json
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

from edgecaps.core.model.catalogue import CATALOGUE
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.synthetic.photograph import backdrop, photograph
from edgecaps.synthetic.subjects.signs import draw_sign

LIMIT_50, PRIORITY, GIVE_WAY, STOP, NO_ENTRY, KEEP_RIGHT = 2, 12, 13, 14, 17, 38
DEMO_LIMITS = [
    *((None, None, "start"), (50, None, "sign"), (130, None, "sign"), (50, None, "town"), (30, None, "zone")),
    *((50, None, "zone_end"), (100, None, "town_end"), (100, 70, "plate"), (80, None, "sign"), (100, None, "end")),
]
"""The demo's limit, conditional limit and cause at each change, under Germany's rules."""
COMMAND = [sys.executable, "-m", "edgecaps"]


def art(class_id, side, seed=0):
    canvas = Canvas(256)
    draw_sign(canvas, CATALOGUE[class_id], np.random.default_rng(seed))
    return cv2.resize(canvas.image, (side, side), interpolation=cv2.INTER_AREA)


def scene(signs, size=(320, 240)):
    """`signs` are (class, x, y, side)."""
    picture = cv2.resize(backdrop(32, np.random.default_rng(5)), size) // 2 + 60
    for class_id, x, y, side in signs:
        paste(picture, art(class_id, side), x, y)
    return picture


def crop(class_id, side=64):
    return scene([(class_id, side // 12, side // 12, side - side // 12 * 2)], (side, side))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on PATH")
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-nostdin", *map(str, arguments)], check=True)
    return arguments[-1]


def save_video(path, frames, fps=10):
    codec = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def count_frames(path):
    capture, count = cv2.VideoCapture(str(path)), 0
    while capture.grab():
        count += 1
    return count


def class_folders(root, classes, tracks=4, frames=4, seed=0):
    """`classes` maps a folder's name to the sign drawn in it."""
    rng = np.random.default_rng(seed)
    for name, class_id in classes.items():
        for track in range(tracks):
            for frame in range(frames):
                picture = photograph(art(class_id, 96, seed + track), backdrop(32, rng), rng, (36, 60))
                save(root / str(name) / f"{track:05d}_{frame:05d}.png", picture)
    return root


def edgecaps(*arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


class Process(subprocess.Popen):
    """A test that fails does not wait for ever for a run that nobody stops."""

    def __exit__(self, error_type, *details):
        if error_type is not None:
            self.kill()
        super().__exit__(error_type, *details)


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return Process([*COMMAND, *map(str, arguments)], **options)


def records(text, kind=None):
    return [line for line in map(json.loads, text.splitlines()) if kind is None or line["type"] == kind]


def wait_until(condition, what, patience_s=90):
    """The patience only keeps a broken test from hanging. No test asserts a speed."""
    give_up = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def lively_network(architecture, seed=0):
    """Random weights that give scores all over the range. A new network's are near zero, where anything agrees."""
    torch = pytest.importorskip("torch")
    from edgecaps.models.network import Network

    torch.manual_seed(seed)
    network = Network(architecture)
    pixels = torch.from_numpy(np.stack([scene([(n, 2, 2, 24)], architecture.input_hw[::-1]) for n in range(8)]))
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.5, 1.5)
                module.bias.normal_(0, 0.3)
        network(pixels)
        network.eval()
        while hasattr(architecture.head, "rounds") and network(pixels).max() < 0.8:
            network.head.weight *= 1.2
    return network
