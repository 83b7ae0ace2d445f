"""The calls that are timed, and their inputs."""

import itertools
import time
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edgecaps.bench.report import Paced
from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import require
from edgecaps.core.onnx.sessions import stock_session
from edgecaps.runtime import Classifier, Drive
from edgecaps.synthetic.demo.drive import DrawnDrive
from edgecaps.synthetic.photograph import drawn_crops

FRAME_SIZE = (1360, 800)
_CROP_SIDES_PX = (30, 35, 39, 43, 48, 56, 68, 96)
"""These are spread as the sides of GTSRB's crops are."""


def sample_crops() -> list[Pixels]:
    crops = drawn_crops(per_class=1, size=max(_CROP_SIDES_PX))[0]
    return [cv2.resize(crop, (side, side)) for crop, side in zip(crops, itertools.cycle(_CROP_SIDES_PX))]


def classify_call(classifier: Classifier, batch: int) -> Callable[[], object]:
    """Return a call of `Classifier.classify`, with the resize, on other crops each time."""
    crops = sample_crops()
    batches = itertools.cycle(
        [[crops[(start + at) % len(crops)] for at in range(batch)] for start in range(len(crops))]
    )
    return lambda: classifier.classify(next(batches))


def drawn_frames(size: tuple[int, int] = FRAME_SIZE) -> list[Pixels]:
    drive = DrawnDrive()
    return [cv2.resize(drive.frame(number), size) for number in range(30, 62, 2)]


def drawn_video(size: tuple[int, int] = FRAME_SIZE) -> list[Pixels]:
    """Return consecutive frames with three signs in view, forwards and then backwards, so that they can loop."""
    drive = DrawnDrive()
    frames = [cv2.resize(drive.frame(number), size) for number in range(30, 46)]
    return frames + frames[-2:0:-1]


def frame_call(drive: Drive, images: Sequence[Pixels], fps: float = 30) -> Callable[[], object]:
    """Return a call that takes one frame from its pixels to the limit."""
    numbers = itertools.count()

    def call() -> object:
        number = next(numbers)
        return drive.push(images[number % len(images)], number / fps)

    return call


def baseline_call() -> Callable[[], object]:
    """The stock baseline: FP32 on ONNX Runtime, one crop, one thread, without the resize."""
    require("torch", "train", "--baseline")
    require("onnxscript", "train", "--baseline")
    from edgecaps.bench.stock import baseline_network, stock_graph

    network = baseline_network()
    session = stock_session(stock_graph(network), threads=1)
    feed = {"pixels": drawn_crops(1, network.architecture.input_hw[0])[0][:1].astype(np.float32)}
    return lambda: session.run(None, feed)


def paced(call: Callable[[], object], fps: float, seconds: float) -> Paced:
    """Frames fall due as a camera's do. One is missed if it is skipped, or not done when the next is due."""
    frames, period, started = max(1, round(fps * seconds)), 1 / fps, time.monotonic()
    number = on_time = 0
    while number < frames:
        time.sleep(max(0, started + number * period - time.monotonic()))
        call()
        newest = int((time.monotonic() - started) / period)
        on_time += newest <= number
        number = max(number + 1, newest)
    return {"fps": fps, "frames": frames, "missed": frames - on_time}
