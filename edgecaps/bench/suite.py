"""One benchmark run, and its report as plain data."""

import importlib.util
import logging
import statistics
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy

from edgecaps.bench import probes, workloads
from edgecaps.bench.timer import interleave
from edgecaps.bench.verdicts import REPORT_FORMAT, observations
from edgecaps.core.folder import PRECISIONS, WEIGHTS, ModelFolder, graph_name
from edgecaps.core.images import list_images, read_image
from edgecaps.data.crop_sets import find_crops
from edgecaps.evaluation.crops import evaluate_crops
from edgecaps.machine.info import describe_machine
from edgecaps.machine.sensors import find_sensors
from edgecaps.runtime import Classifier, Detector, Pipeline
from edgecaps.runtime.backends.choice import BackendChoice, PrecisionChoice, tensorrt_obstacle
from edgecaps.runtime.regions import DetectedRegions
from edgecaps.runtime.sources.recorded import Frames

_REAL_FRAMES = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    model: Path | None = None
    backend: BackendChoice = "auto"
    precision: PrecisionChoice = "auto"
    threads: int | None = None
    batches: tuple[int, ...] = (1, 8, 32)
    seconds: float = 0.5
    """For each row."""
    baseline: bool = False
    data: Path | None = None
    scenes: Path | None = None
    pace_fps: float | None = None
    explain: bool = False
    """Add the layers, the arithmetic limit and the start-up."""


def run_bench(plan: Plan) -> dict[str, Any]:
    test_set = find_crops(plan.data, "test") if plan.data else None
    images = [read_image(path) for path in list_images(plan.scenes)[:_REAL_FRAMES]] if plan.scenes else []
    with ExitStack() as stack:

        def load(backend: BackendChoice, precision: PrecisionChoice) -> Classifier:
            return stack.enter_context(
                Classifier.load(plan.model, backend=backend, precision=precision, threads=plan.threads)
            )

        chosen = load(plan.backend, plan.precision)
        default = (chosen.backend.name, chosen.backend.precision)
        classifiers = {default: chosen} | {
            pair: load(*pair) for pair in _available(chosen.folder, plan) if pair != default
        }
        detector = stack.enter_context(
            Detector.load(plan.model, backend=plan.backend, precision=plan.precision, threads=plan.threads)
        )
        pipeline = Pipeline(Frames(()), DetectedRegions(detector), chosen)
        calls: dict[Hashable, Callable[[], object]] = {
            (pair, batch): workloads.classify_call(classifier, batch)
            for pair, classifier in classifiers.items()
            for batch in plan.batches
        }
        calls["frame"] = workloads.frame_call(pipeline, frames := images or workloads.drawn_frames())
        if plan.baseline:
            calls["baseline"] = workloads.baseline_call()
        log.info("Timing %d rows.", len(calls))
        timings = {key: timing.summary() for key, timing in interleave(calls, plan.seconds).items()}

        results, sensors = [], find_sensors()
        for pair, classifier in classifiers.items():
            accuracy = {"top1": evaluate_crops(classifier, test_set).summary()["top1"]} if test_set else {}
            for batch in plan.batches:
                timing, call, backend = timings[pair, batch], calls[pair, batch], classifier.backend
                row = {"backend": pair[0], "precision": pair[1], "device": backend.device, "batch": batch}
                row |= {**timing, "crops_per_s": batch * 1000 / timing["mean_ms"], **accuracy}
                if backend.device_ms:
                    spans = [backend.device_ms for _ in range(100) if call()]
                    row["device_ms"] = {span: statistics.median(ms[span] for ms in spans) for span in backend.device_ms}
                if sensors and (sensors.covers == "board" or backend.device != "the CPU"):
                    row |= probes.under_load(call, batch, sensors)
                results.append(row)
        report = {
            "format_version": REPORT_FORMAT,
            "machine": describe_machine(),
            "model": _describe_model(chosen.folder),
            "threads": plan.threads,
            "data": test_set and test_set.description,
            "results": results,
            "frame": {
                **timings["frame"],
                "size": frames[0].shape[1::-1],
                "frames": "real scenes" if images else "the drawn drive",
                "stages": {stage: ms for stage, ms in pipeline.times.summary().items() if stage != "latency"},
            },
        }
        if plan.baseline:
            report["baseline"] = timings["baseline"]
        if plan.pace_fps:
            report["paced"] = workloads.paced(calls["frame"], plan.pace_fps, 6 * plan.seconds)
    if plan.explain:
        report |= _explain(plan, chosen.folder, results)
    return report | {"notes": list(observations(report))}


def _available(folder: ModelFolder, plan: Plan) -> Iterator[tuple[BackendChoice, PrecisionChoice]]:
    """With `auto`, every backend and precision that can run here."""
    backends: list[BackendChoice] = [plan.backend]
    if plan.backend == "auto":
        backends = ["onnxruntime"]
        if obstacle := tensorrt_obstacle():
            log.info("Not timing TensorRT: %s", obstacle)
        else:
            backends.append("tensorrt")
        if importlib.util.find_spec("torch"):
            backends.append("torch")
    for backend in backends:
        for precision in PRECISIONS:
            if backend == "torch":
                import torch

                runs = precision == "fp32" or (precision == "fp16" and torch.cuda.is_available())
            else:
                runs = folder.has(graph_name(precision, "tensorrt" if backend == "tensorrt" else "cpu"))
            if runs and plan.precision in ("auto", precision):
                yield backend, precision


def _describe_model(folder: ModelFolder) -> dict[str, Any]:
    weights = safetensors.numpy.load(folder.read(WEIGHTS))
    return {
        "name": folder.card.architecture.name,
        "parameters": sum(value.size for name, value in weights.items() if name.endswith(("weight", "bias"))),
        "macs": folder.card.architecture.macs(),
        "weights_sha256": folder.card.files[WEIGHTS],
    }


def _explain(plan: Plan, folder: ModelFolder, results: list[dict[str, Any]]) -> dict[str, Any]:
    options = {
        "--model": plan.model,
        "--backend": plan.backend,
        "--precision": plan.precision,
        "--threads": plan.threads,
    }
    found: dict[str, Any] = {
        "start_up": probes.start_up([f"{name}={value}" for name, value in options.items() if value])
    }
    if on_cpu := [row for row in results if row["backend"] == "onnxruntime"]:
        rates, precision = probes.arithmetic_rates(plan.threads, plan.seconds), on_cpu[0]["precision"]
        for row in on_cpu:
            rate = rates["int8" if row["precision"] == "int8" else "fp32"]
            row["share_of_limit"] = folder.card.architecture.macs() * row["batch"] / row["p50_ms"] / 1e6 / rate
        found["limit_gmac_per_s"] = rates
        found["layers"] = {
            "precision": precision,
            "ms": probes.layer_times(folder, precision, plan.threads, plan.seconds),
        }
    return found
