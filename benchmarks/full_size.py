"""The paper's full-size network through edgecaps, against its stock export, on one thread.

    python benchmarks/full_size.py

Weights do not affect the time, so they are random and nothing is trained.
"""

from pathlib import Path

import cv2

from edgecaps.bench.probes import arithmetic_rates
from edgecaps.bench.stock import baseline_network
from edgecaps.bench.timer import interleave
from edgecaps.bench.workloads import baseline_call, classify_call
from edgecaps.calib.lowering import int8_for_cpu
from edgecaps.calib.ranges import calibrate
from edgecaps.core.model.folder import ModelFolder, open_classifier
from edgecaps.export.fp32 import fp32_graph
from edgecaps.machine.info import describe_machine, in_words
from edgecaps.runtime import Classifier
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.synthetic.photograph import drawn_crops


def main() -> None:
    cv2.setNumThreads(1)
    network = baseline_network()
    architecture = network.architecture
    fp32 = fp32_graph(architecture, {name: value.numpy() for name, value in network.state_dict().items()})
    ranges = calibrate(fp32, drawn_crops(1, architecture.input_hw[0])[0], "drawn signs")["minmax"]
    folder = ModelFolder(Path(), open_classifier().card.model_copy(update={"architecture": architecture}))
    calls = {"stock": baseline_call()}
    for precision, graph in (("fp32", fp32), ("int8", int8_for_cpu(fp32, ranges))):
        backend = OnnxRuntimeBackend(architecture, precision, graph.SerializeToString(), threads=1)
        calls[precision] = classify_call(Classifier(folder, backend), batch=1)
    times_ms = {name: timing.summary()["p50_ms"] for name, timing in interleave(calls, 2).items()}
    times_ms["int8 limit"] = architecture.macs() / arithmetic_rates(1, 0.5)["int8"] / 1e6
    print(in_words(describe_machine()))
    for name, ms in times_ms.items():
        print(f"{name}: {ms:.2f} ms, {times_ms['stock'] / ms:.2f} times the stock speed")


if __name__ == "__main__":
    main()
