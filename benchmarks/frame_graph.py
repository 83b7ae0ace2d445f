"""Frame graphs on plain ONNX Runtime, beside the tiled path of `eval`: precision and recall on GTSDB and Sicily.

    python benchmarks/frame_graph.py --data DIR [--precision int8]

No code of ours runs between a frame and its boxes. A scene that is smaller than the graph is padded with black.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from roads import sicilian_scenes

from edgecaps.core.folder import graph_name
from edgecaps.core.frame_format import FrameFormat
from edgecaps.core.images import read_image
from edgecaps.data.scenes import Scene, find_scenes
from edgecaps.evaluation.matching import hits
from edgecaps.evaluation.scenes import evaluate_scenes
from edgecaps.export.planning import export_folder
from edgecaps.runtime import Recogniser

SIZES = {"GTSDB 500-599": FrameFormat(1360, 800), "Sicily": FrameFormat(640, 640)}


def on_plain_onnx_runtime(graph: Path, scenes: list[Scene]) -> dict[str, float]:
    session, outcomes = onnxruntime.InferenceSession(graph), []
    for scene in scenes:
        image, frame = read_image(scene.path), np.zeros(session.get_inputs()[0].shape, np.uint8)
        frame[0, : image.shape[0], : image.shape[1]] = image
        [boxes], [class_ids] = session.run(["boxes_xyxy", "class_ids"], {"frame_bgr": frame})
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
        export_folder(None, Path(scratch), [args.precision], frames=list(SIZES.values()))
        for (name, size), scenes in zip(SIZES.items(), sets, strict=True):
            tiled = evaluate_scenes(recogniser, scenes)
            report[name] = {
                "frame graph": on_plain_onnx_runtime(Path(scratch, size.prefix + graph_name(args.precision)), scenes),
                "eval": {"precision": tiled.precision_at_iou50, "recall": tiled.recall},
            }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
