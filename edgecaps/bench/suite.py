"""One benchmark run."""

import logging
import statistics
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from edgecaps.bench import probes, workloads
from edgecaps.bench.report import REAL_SCENES, REPORT_FORMAT, FrameLatency, Latency, ModelSummary, Report, Row
from edgecaps.bench.timer import interleave
from edgecaps.bench.verdicts import advice, observations
from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import BackendError, GateError
from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.image.reading import list_images, read_image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import PRECISIONS, WEIGHTS, ModelFolder, open_classifier
from edgecaps.data.class_names import ClassNames
from edgecaps.data.scene_crops import labelled_crops
from edgecaps.evaluation.crops import evaluate_crops
from edgecaps.machine.info import describe_machine
from edgecaps.machine.sensors import Sensors, find_sensors
from edgecaps.runtime import Classifier, Drive, Recogniser
from edgecaps.runtime.backends.base import CPU
from edgecaps.runtime.backends.choice import BACKENDS, PrecisionChoice
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend

_REAL_FRAMES = 32
_DEVICE_TIMINGS = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    model: Path | None = None
    backend: str = "auto"
    precision: PrecisionChoice = "auto"
    threads: int | None = None
    batches: tuple[int, ...] = (1, 8, 32)
    seconds: float = 0.5
    """Each row is timed for this long."""
    baseline: bool = False
    data: Path | None = None
    scenes: Path | None = None
    pace_fps: float | None = None
    explain: bool = False
    """Whether to add the layers, the arithmetic limit and the start-up."""
    names: Path | None = None


def run_bench(plan: Plan) -> Report:
    card = open_classifier(plan.model).card
    size = max(map(FrameFormat.parse, card.frames), default=workloads.FRAME_SIZE)[:2]
    names = ClassNames.of(card, plan.names)
    test_set = labelled_crops(plan.data, "test", names) if plan.data else None
    images = [read_image(path) for path in list_images(plan.scenes)[:_REAL_FRAMES]] if plan.scenes else []
    with ExitStack() as stack:
        chosen = stack.enter_context(
            Recogniser.load(plan.model, backend=plan.backend, precision=plan.precision, threads=plan.threads)
        )
        recognisers = [chosen, *(stack.enter_context(other) for other in _others(chosen.classifier, plan))]
        classifiers = [recogniser.classifier for recogniser in recognisers]
        drives = [stack.enter_context(Drive(recogniser=one, search="full")) for one in recognisers]
        stream = stack.enter_context(Drive(recogniser=chosen))
        calls: dict[Hashable, Callable[[], object]] = {
            (classifier, batch): workloads.classify_call(classifier, batch)
            for classifier in classifiers
            for batch in plan.batches
        }
        frames = images or workloads.drawn_frames(size)
        video = workloads.drawn_video(size)
        calls |= {drive: workloads.frame_call(drive, frames) for drive in drives}
        calls[stream] = workloads.frame_call(stream, video, plan.pace_fps or 30)
        stream.prepare(video[0])
        if plan.baseline:
            calls["baseline"] = workloads.baseline_call()
        log.info("Timing %d rows.", len(calls))
        timings = {key: timing.summary() for key, timing in interleave(calls, plan.seconds).items()}

        results, sensors = [], find_sensors()
        for classifier in classifiers:
            top1 = evaluate_crops(classifier, test_set).top1 if test_set else None
            for batch in plan.batches:
                results.append(_row(classifier, batch, timings[classifier, batch], calls[classifier, batch], sensors))
                if top1 is not None:
                    results[-1]["top1"] = top1
        report: Report = {
            "format_version": REPORT_FORMAT,
            "machine": describe_machine(),
            "model": _describe_model(chosen.classifier.folder),
            "threads": plan.threads,
            "data": test_set.description if test_set else None,
            "results": results,
            "frame": _frame(drives[0], timings[drives[0]], frames, REAL_SCENES if images else "the drawn drive"),
            "frames": [
                {"backend": classifier.backend.name, "precision": classifier.backend.precision, **timings[drive]}
                for classifier, drive in zip(classifiers, drives, strict=True)
            ],
            "stream": _frame(stream, timings[stream], video, "the drawn drive"),
            "notes": [],
            "failures": [],
        }
        if plan.baseline:
            report["baseline"] = timings["baseline"]
        if plan.pace_fps:
            report["paced"] = workloads.paced(calls[drives[0] if images else stream], plan.pace_fps, 6 * plan.seconds)
    if plan.explain:
        _explain(plan, classifiers, report)
    report["advice"] = advice(report)
    report["notes"] = list(observations(report))
    return report


def _frame(drive: Drive, latency: Latency, frames: list[Pixels], what: str) -> FrameLatency:
    # The stages were also timed while warming up, so their means are scaled to the frames that counted.
    scale = latency["mean_ms"] / drive.times.mean_ms("latency")
    stages = {
        stage: {**ms, "mean_ms": drive.times.mean_ms(stage) * min(scale, 1)}
        for stage, ms in drive.times.summary().items()
        if stage != "latency"
    }
    return {**latency, "size": list(frames[0].shape[1::-1]), "frames": what, "stages": stages}


def _others(chosen: Classifier, plan: Plan) -> Iterator[Recogniser]:
    """Load the models with each other backend and precision that the plan allows and this machine can run."""
    for kind in BACKENDS.values():
        if plan.backend not in ("auto", kind.name):
            continue
        if obstacle := kind.obstacle():
            log.info("Not timing %s: %s", kind.name, obstacle)
            continue
        for precision in sorted(kind.precisions(chosen.folder), key=PRECISIONS.index):
            is_chosen = (kind.name, precision) == (chosen.backend.name, chosen.backend.precision)
            if plan.precision in ("auto", precision) and not is_chosen:
                try:
                    yield Recogniser.load(plan.model, backend=kind.name, precision=precision, threads=plan.threads)
                except (BackendError, GateError) as error:
                    if plan.backend != "auto":
                        raise
                    log.warning("Not timing %s %s: %s", kind.name, precision, error)


def _row(
    classifier: Classifier, batch: int, latency: Latency, call: Callable[[], object], sensors: Sensors | None
) -> Row:
    backend = classifier.backend
    row: Row = {
        "backend": backend.name,
        "precision": backend.precision,
        "device": backend.device,
        "batch": batch,
        **latency,  # type: ignore[typeddict-item]  # mypy wants the optional fields here
        "crops_per_s": batch * 1000 / latency["mean_ms"],
    }
    if backend.device_ms:
        spans = [backend.device_ms for _ in range(_DEVICE_TIMINGS) if call()]
        row["device_ms"] = {span: statistics.median(ms[span] for ms in spans) for span in backend.device_ms}
    if sensors and (sensors.covers == "board" or backend.device != CPU):
        row.update(probes.under_load(call, batch, sensors))  # type: ignore[typeddict-item]  # a Row is also a Power
    return row


def _describe_model(folder: ModelFolder[ClassifierCard]) -> ModelSummary:
    weights = safetensors.numpy.load(folder.read(WEIGHTS))
    return {
        "name": folder.card.architecture.name,
        "parameters": sum(value.size for name, value in weights.items() if name.endswith(("weight", "bias"))),
        "macs": folder.card.architecture.macs(),
        "weights_sha256": folder.card.files[WEIGHTS],
    }


def _explain(plan: Plan, classifiers: list[Classifier], report: Report) -> None:
    """Add the start-up and, for ONNX Runtime, the CPU's peak rate and the time by layer."""
    options = {"model": plan.model, "backend": plan.backend, "precision": plan.precision, "threads": plan.threads}
    report["start_up"] = probes.start_up([f"--{name}={value}" for name, value in options.items() if value])
    on_cpu = next(
        (classifier for classifier in classifiers if isinstance(classifier.backend, OnnxRuntimeBackend)), None
    )
    if on_cpu is None:
        return
    folder, precision = on_cpu.folder, on_cpu.backend.precision
    report["limit_gmac_per_s"] = rates = probes.arithmetic_rates(plan.threads, plan.seconds)
    for row in report["results"]:
        if row["backend"] == on_cpu.backend.name:
            rate = rates["int8" if row["precision"] == "int8" else "fp32"]
            row["share_of_limit"] = folder.card.architecture.macs() * row["batch"] / row["p50_ms"] / 1e6 / rate
    report["layers"] = {"precision": precision, "ms": probes.layer_times(folder, precision, plan.threads, plan.seconds)}
