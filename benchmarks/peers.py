"""The same weights through what a user would otherwise run, timed in turns with edgecaps on the same threads.

    pip install -r benchmarks/requirements.txt
    python benchmarks/peers.py --data DIR [--model DIR] [--json FILE] [--plot FILE]

Every row resizes one crop, runs the network and picks the best class.
"""

import argparse
import itertools
import json
import os
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from onnxruntime import quantization

from edgecaps.bench.stock import StockNetwork, stock_graph
from edgecaps.bench.timer import interleave
from edgecaps.bench.workloads import baseline_call, sample_crops
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.folder import ModelFolder, open_classifier
from edgecaps.core.onnx.sessions import stock_session
from edgecaps.data.crop_sets import find_crops
from edgecaps.export.samples import CropSamples
from edgecaps.machine.info import describe_machine, in_words
from edgecaps.models.weights import network_from_folder
from edgecaps.reports.charts import chart_style, png
from edgecaps.runtime import Classifier

Answer = Callable[[Pixels], int]
BASELINE = "Stock baseline (the paper's network)"


def contenders(folder: ModelFolder, calibration: Pixels, threads: int) -> dict[str, Answer]:
    os.environ |= {"CI": "true", "NNCF_CI": "1"}  # these turn off the telemetry that both packages send on import
    import nncf
    import openvino

    network, size = network_from_folder(folder), folder.card.architecture.input_hw[0]
    stock, eager, core = stock_graph(network), StockNetwork(network).eval(), openvino.Core()
    samples = [crop[None].astype(np.float32) for crop in calibration]

    def answering(run: Callable[[Any], Floats], dtype: type = np.float32) -> Answer:
        return lambda crop: int(run(resize_crop(crop, size)[None].astype(dtype, copy=False)).argmax())

    def ours(precision: Any) -> Answer:
        classifier = Classifier.load(folder.path, backend="onnxruntime", precision=precision, threads=threads)
        return lambda crop: int(classifier.classify([crop])[0].scores.argmax())

    def on_onnx_runtime(graph: bytes) -> Answer:
        session = stock_session(graph, threads)
        return answering(lambda pixels: session.run(None, {"pixels": pixels})[0])

    def on_openvino(model: Any, dtype: type = np.float32) -> Answer:
        settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return answering(lambda pixels: request.infer([pixels], share_inputs=True, share_outputs=True)[0], dtype)

    def our_graph(name: str) -> Answer:
        model = core.read_model(folder.read(name))
        model.reshape([1, size, size, 3])
        return on_openvino(model, np.uint8)

    class Reader(quantization.CalibrationDataReader):
        feeds = iter({"pixels": sample} for sample in samples)

        def get_next(self) -> dict[str, Floats] | None:
            return next(self.feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "stock.onnx").write_bytes(stock)
        quantization.quantize_static(f"{scratch}/stock.onnx", f"{scratch}/int8.onnx", Reader())
        quantised = Path(scratch, "int8.onnx").read_bytes()
    return {
        "edgecaps INT8": ours("int8"),
        "edgecaps FP32": ours("fp32"),
        "PyTorch eager": answering(torch.inference_mode()(lambda pixels: eager(torch.from_numpy(pixels)).numpy())),
        "ONNX Runtime FP32": on_onnx_runtime(stock),
        "ONNX Runtime default INT8": on_onnx_runtime(quantised),
        "OpenVINO FP32": on_openvino(core.read_model(stock)),
        "OpenVINO NNCF INT8": on_openvino(
            nncf.quantize(core.read_model(stock), nncf.Dataset(samples), subset_size=len(samples))
        ),
        "Our FP32 graph on OpenVINO": our_graph("fp32.onnx"),
        # OpenVINO does not read the per-channel QLinearConv of our CPU graph.
        "Our TensorRT INT8 graph on OpenVINO": our_graph("int8_tensorrt.onnx"),
    }


def plot(report: dict[str, Any], path: Path) -> None:
    rows = sorted(
        (row for row in report["rows"] if not row["name"].startswith(("Our", BASELINE))), key=lambda row: -row["p50_ms"]
    )
    with chart_style():
        figure = Figure((7, 2.7))
        axes = figure.subplots()
        colours = ["tab:blue" if row["name"].startswith("edgecaps") else "darkgrey" for row in rows]
        bars = axes.barh([row["name"] for row in rows], [row["p50_ms"] for row in rows], color=colours)
        axes.bar_label(bars, [f" {row['p50_ms']:.2f} ms, {row['top1']:.2%}" for row in rows])
        axes.set(
            xmargin=0.3,
            xlabel=f"ms a crop, and top-1; same weights, {report['threads']} thread of {report['machine']['cpu']}",
        )
        path.write_bytes(png(figure))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="with a training set to calibrate on and a test set")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2.0, help="for each row")
    parser.add_argument("--every", type=int, default=1, help="measure accuracy on every nth test image")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(args.threads)
    folder, test_set = open_classifier(args.model), find_crops(args.data, "test")
    answers = contenders(folder, CropSamples(folder.card).real(args.data)[0].inputs[:300], args.threads)
    crops = itertools.cycle(sample_crops())
    calls = {name: lambda answer=answer: answer(next(crops)) for name, answer in answers.items()}
    timings = {
        name: timing.summary() for name, timing in interleave(calls | {BASELINE: baseline_call()}, args.seconds).items()
    }
    images = [read_image(path) for path in test_set.paths[:: args.every]]
    truths = test_set.indices(folder.card.class_ids, folder.card.labels)[:: args.every]
    machine = describe_machine()
    machine["versions"] |= {name: metadata.version(name) for name in ("openvino", "nncf")}
    report = {"machine": machine, "threads": args.threads, "images": len(images), "rows": []}
    print(f"{in_words(machine)}\n\n| Run by | p50 ms | p99 ms | Times ours | Top-1 |\n| --- | --- | --- | --- | --- |")
    for name, timing in timings.items():
        top1 = (
            float(np.mean(np.array([answers[name](image) for image in images]) == truths)) if name in answers else None
        )
        report["rows"].append(
            {"name": name, "top1": top1, **{key: timing[key] for key in ("p50_ms", "p99_ms", "noise")}}
        )
        ratio = timing["p50_ms"] / timings["edgecaps INT8"]["p50_ms"]
        print(
            f"| {name} | {timing['p50_ms']:.3f} | {timing['p99_ms']:.3f} | {ratio:.2f} | "
            f"{'-' if top1 is None else f'{top1:.2%}'} |"
        )
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    if args.plot:
        plot(report, args.plot)


if __name__ == "__main__":
    main()
