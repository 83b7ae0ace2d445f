"""Frame graphs on plain ONNX Runtime, in BGR and NV12, beside `eval`: precision and recall on GTSDB and Sicily.

    python benchmarks/accuracy/frame_graph.py --data DIR [--precision int8]

No code of ours runs between a frame and its boxes. A scene that is smaller than the graph is padded with black.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from validation_sets import sicilian_scenes

from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.folder import graph_name
from edgecaps.data.scenes import Scene, find_scenes
from edgecaps.evaluation.matching import hits
from edgecaps.evaluation.scenes import evaluate_scenes
from edgecaps.export.planning import export_folder
from edgecaps.runtime import Recogniser
from edgecaps.runtime.backends.base import on_black

SIZES = {"GTSDB 500-599": FrameFormat(1360, 800), "Sicily": FrameFormat(640, 640)}


def on_plain_onnx_runtime(folder: Path, format: FrameFormat, precision: str, scenes: list[Scene]) -> dict[str, float]:
    session, outcomes = onnxruntime.InferenceSession(folder / (format.prefix + graph_name(precision))), []
    for scene in scenes:
        frame = on_black(read_image(scene.path), format.height, format.width)
        feed = {f"frame_{format.pixels}": format.pack(format.image_of(frame))}
        [boxes], [class_ids] = session.run(["boxes_xyxy", "class_ids"], feed)
        reports = [(tuple(box), class_id) for box, class_id in zip(boxes, class_ids, strict=True) if class_id >= 0]
        outcomes += hits(reports, scene)
    return {"precision": np.mean(outcomes), "recall": sum(outcomes) / sum(len(scene.signs) for scene in scenes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--precision", default="int8")
    args = parser.parse_args()
    sets, report = (find_scenes(args.data / "GTSDB", "500-599"), sicilian_scenes(args.data / "Sicily")), {}
    with tempfile.TemporaryDirectory() as scratch, Recogniser.load(precision=args.precision) as recogniser:
        formats = {name: [size, size._replace(pixels="nv12")] for name, size in SIZES.items()}
        export_folder(None, Path(scratch), [args.precision], frames=[one for both in formats.values() for one in both])
        for (name, both), scenes in zip(formats.items(), sets, strict=True):
            plain = evaluate_scenes(recogniser, scenes)
            report[name] = {
                **{one.pixels: on_plain_onnx_runtime(Path(scratch), one, args.precision, scenes) for one in both},
                "eval": {"precision": plain.precision_at_iou50, "recall": plain.recall},
            }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
