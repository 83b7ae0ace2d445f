"""Imported capsule networks in INT8, beside their stock export and beside the same layers as an architecture file.

    python -m benchmarks.accuracy.imports [--classes 43] [--maps 32]

The networks are the six spellings of tests/importing/networks.py. Weights do not affect the time, so none is trained.
Each row resizes one crop, runs the network on one thread of ONNX Runtime, and picks the best class.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch

import edgecaps
from edgecaps.bench.timer import interleave
from edgecaps.bench.workloads import sample_crops
from edgecaps.core.model.architecture import Architecture
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.model.folder import WEIGHTS
from edgecaps.core.onnx.sessions import stock_session
from edgecaps.export.exporter import Export
from edgecaps.export.samples import CropSamples
from edgecaps.importing.static_graph import first_output_alone
from edgecaps.models.network import Network
from edgecaps.models.weights import weights_from_network
from tests.importing import networks

SIDE = networks.SIDE


def stock_call(module: torch.nn.Module, crop: np.ndarray, file: Path):
    torch.onnx.export(module.eval(), (torch.zeros(1, 3, SIDE, SIDE),), file, verbose=False)
    session = stock_session(first_output_alone(onnx.load(file)).SerializeToString(), 1)
    name = session.get_inputs()[0].name

    def call() -> int:
        image = cv2.resize(crop, (SIDE, SIDE))[None, ..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)
        return session.run(None, {name: image})[0].argmax()

    return call


def write_same_layers(output: Path, labels: list[str], maps: int, rounds: int) -> None:
    first = {"kind": "conv", "name": "first", "sources": ["input"], "channels": maps, "kernel": 9}
    primary = {"kind": "conv", "name": "primary", "sources": ["first"], "kernel": 9, "stride": 2, "relu": False}
    primary["channels"] = networks.TYPES * networks.VALUES
    head = {"kind": "capsules", "classes": len(labels), "rounds": rounds}
    head |= {"primary_values": networks.VALUES, "class_values": networks.CLASS_VALUES}
    fields = {"name": "same", "input_hw": (SIDE, SIDE), "normalise": "sqrt", "layers": [first, primary], "head": head}
    architecture = Architecture.model_validate(fields)
    card = ClassifierCard(
        architecture=architecture,
        class_ids=tuple(range(len(labels))),
        labels=tuple(labels),
        meanings=(Meaning(),) * len(labels),
        threshold=0.5,
    )
    drawn = CropSamples(card).drawn()
    export = Export(card, {WEIGHTS: weights_from_network(Network(architecture))}, [drawn])
    export.add_fp32(None)
    export.calibrate(drawn, "minmax")
    export.write(output)


def times_ms(module: torch.nn.Module, labels: list[str], maps: int, scratch: Path) -> dict[str, float]:
    crop = sample_crops()[0]
    edgecaps.import_model(module, scratch / "imported", labels=labels, input_hw=(SIDE, SIDE))
    write_same_layers(scratch / "file", labels, maps, module.rounds)
    calls = {"stock": stock_call(module, crop, scratch / "stock.onnx")}
    for name in ("imported", "file"):
        edgecaps.export_model(scratch / name, int8=True, engines=False)
        classifier = edgecaps.Classifier.load(scratch / name, backend="onnxruntime", precision="int8", threads=1)
        calls[name] = lambda classifier=classifier: classifier.classify([crop])
    return {name: timing.summary()["p50_ms"] for name, timing in interleave(calls, 0.5).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--classes", type=int, default=43)
    parser.add_argument("--maps", type=int, default=networks.MAPS, help="of the first convolution")
    args = parser.parse_args()
    labels = [f"class {number}" for number in range(args.classes)]
    print("| Spelling | Stock ms | Imported ms | Times as fast | Over the architecture file |")
    for style in networks.STYLES:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            ms = times_ms(style(args.classes, args.maps), labels, args.maps, Path(scratch))
        ratios = f"{ms['stock'] / ms['imported']:.1f} | {ms['imported'] / ms['file'] - 1:+.0%}"
        print(f"| {style.__name__} | {ms['stock']:.2f} | {ms['imported']:.3f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
