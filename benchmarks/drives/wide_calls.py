"""The rows of `wide.py` that are called from Python. It uses only what every release since 0.3.0 has.

python benchmarks/drives/wide_calls.py INPUTS DATA
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from edgecaps.runtime import Frames, Pipeline, Recogniser

STILL_SIZES = ((320, 240), (1920, 1080), (6000, 4000))
STREAMS = {
    "1360x800 at 30 fps": ("frames.npy", 30),
    "a crowded drawn drive at 30 fps": ("crowded.npy", 30),
    "a real drive at 10 fps": ("real.npy", 10),
}


def mean_ms(call: Callable[[object], object], inputs: Sequence[object]) -> float:
    """The first input is also used to warm up."""
    call(inputs[0])
    started = time.process_time()
    for one in inputs:
        call(one)
    return (time.process_time() - started) * 1000 / len(inputs)


def main() -> None:
    inputs, data = map(Path, sys.argv[1:])
    cv2.setNumThreads(1)
    crops = [cv2.imread(str(path)) for path in sorted((inputs / "crops").rglob("*.ppm"))]
    scenes = [cv2.imread(str(path)) for path in sorted((data / "GTSDB").glob("005??.*"))]
    streets = [cv2.imread(str(path)) for path in sorted((data / "France").glob("*.webp"))[:12]]
    with Recogniser.load(backend="onnxruntime", precision="int8", threads=1) as recogniser:
        classify = recogniser.classifier.classify
        rows = {
            "classify, one crop": mean_ms(classify, [[crop] for crop in crops] * 3),
            "classify, 1,000 crops": mean_ms(classify, [crops] * 3),
            "recognise, a GTSDB scene": mean_ms(recogniser.recognise, scenes),
        }
        for size in STILL_SIZES:
            stills = [cv2.resize(street, size, interpolation=cv2.INTER_AREA) for street in streets]
            rows["recognise, {}x{}".format(*size)] = mean_ms(recogniser.recognise, stills)
        for name, (file, fps) in STREAMS.items():
            video = np.load(inputs / file)
            started = time.process_time()
            for _ in Pipeline(Frames(video, fps), recogniser):
                pass
            rows[f"Pipeline, a frame of {name}"] = (time.process_time() - started) * 1000 / len(video)
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
