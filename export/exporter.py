"""From weights to gated graphs. Everything is made and checked in memory, so a failure changes no file."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

from edgecaps.calib.lowering import int8_for_cpu, int8_for_tensorrt
from edgecaps.calib.ranges import Calibration, Method, calibrate
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import GateError, ModelError
from edgecaps.core.folder import (
    CALIBRATION,
    CARD,
    SELF_CHECK,
    WEIGHTS,
    Card,
    ModelFolder,
    Precision,
    graph_name,
    write_folder,
)
from edgecaps.export.evidence import Evidence, drawn_evidence, real_evidence
from edgecaps.export.fp16 import fp16_graph
from edgecaps.export.fp32 import fp32_graph
from edgecaps.export.gate import Verdict, judge
from edgecaps.export.rules import check_rules
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.runtime.backends.self_check import as_scores, pack_self_check

Runner = Callable[[Pixels], Floats]

_SELF_CHECK_CROPS = 8
_METHOD_TRIAL_PIXELS = 2**22
GRAPH_PRECISIONS: dict[str, Precision] = {
    graph_name("fp32"): "fp32",
    graph_name("fp16"): "fp16",
    graph_name("int8", "cpu"): "int8",
    graph_name("int8", "tensorrt"): "int8",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    name: str
    size_bytes: int
    evidence: str
    verdict: Verdict


@dataclass
class Export:
    """A model folder in the making."""

    card: Card
    files: dict[str, bytes]
    evidence: Sequence[Evidence]
    checks: list[Check] = field(default_factory=list)
    _fp32_outputs: list[Floats] = field(default_factory=list)

    def runner(self, graph: bytes) -> Runner:
        return OnnxRuntimeBackend(self.card.architecture, "fp32", graph).run

    def add_fp32(self, source: Runner) -> None:
        """Write the FP32 graph from the weights. It is gated against `source`, and all the others against it."""
        try:
            model = fp32_graph(self.card.architecture, safetensors.numpy.load(self.files[WEIGHTS]))
        except KeyError as error:
            raise ModelError(
                f"The model's weights lack {error}, which its architecture needs. Copy it again."
            ) from error
        self._fp32_outputs = [source(evidence.inputs) for evidence in self.evidence]
        self._fp32_outputs = self._add(graph_name("fp32"), model)

    def add_fp16(self) -> None:
        self._add(graph_name("fp16"), fp16_graph(self._fp32()))

    def add_int8(self) -> None:
        calibration = Calibration.model_validate_json(self.files[CALIBRATION])
        log.info("INT8 ranges: %s, from %s.", calibration.method, calibration.data)
        self._add(graph_name("int8", "cpu"), int8_for_cpu(self._fp32(), calibration))
        self._add(graph_name("int8", "tensorrt"), int8_for_tensorrt(self._fp32(), calibration))

    def calibrate(self, on: Evidence, method: Method | None = None) -> None:
        """Without a method, keep the one that moves the scores least on held-out inputs."""
        fp32, held_out = self._fp32(), self.evidence[0].inputs
        candidates = calibrate(fp32, on.inputs, on.description)
        if method is None:
            step = -(-held_out[..., 0].size // _METHOD_TRIAL_PIXELS)
            errors = {}
            for name, candidate in candidates.items():
                output = self.runner(int8_for_cpu(fp32, candidate).SerializeToString())(held_out[::step])
                errors[name] = judge(self._fp32_outputs[0][::step], output, None, self.card, "int8").score_error
            log.info("Mean score error by method: %s.", ", ".join(f"{name} {e:.5f}" for name, e in errors.items()))
            method = min(errors, key=lambda name: errors[name])
        self.files[CALIBRATION] = candidates[method].model_dump_json(indent=1).encode()

    def gate(self, name: str, size_bytes: int, precision: Precision, run: Runner) -> list[Floats]:
        outputs = [run(evidence.inputs) for evidence in self.evidence]
        for evidence, source, output in zip(self.evidence, self._fp32_outputs, outputs, strict=True):
            verdict = judge(source, output, evidence.targets, self.card, precision)
            self.checks.append(Check(name, size_bytes, evidence.description, verdict))
            if verdict.faults:
                remedy = "Recalibrate with --data on more varied crops, try another --method, or use --fp16."
                raise GateError(
                    f"{name} failed the accuracy gate on {evidence.description}: {'; '.join(verdict.faults[:4])}. "
                    f"Nothing was written. {remedy if precision == 'int8' else 'Use a higher precision.'}"
                )
        return outputs

    def write(self, output: Path) -> ModelFolder:
        graphs = {name: self.runner(self.files[name]) for name in GRAPH_PRECISIONS if name in self.files}
        inputs = self._self_check_inputs(graphs[graph_name("fp32")])
        files = {**self.files, SELF_CHECK: pack_self_check(inputs, {name: run(inputs) for name, run in graphs.items()})}
        accuracy = {name: figures for name, figures in self.card.accuracy.items() if name in graphs}
        for check in reversed(self.checks):  # the first evidence is the best
            if check.name in graphs:
                verdict = check.verdict
                accuracy[check.name] = {"on": check.evidence, "top1": verdict.top1, "agreement": verdict.agreement}
        return write_folder(output, self.card.model_copy(update={"accuracy": dict(sorted(accuracy.items()))}), files)

    def _fp32(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.files[graph_name("fp32")])

    def _add(self, name: str, model: onnx.ModelProto) -> list[Floats]:
        onnx.checker.check_model(model, full_check=True)
        if name != graph_name("int8", "cpu"):
            check_rules(model, name)
        self.files[name] = graph = model.SerializeToString()
        return self.gate(name, len(graph), GRAPH_PRECISIONS[name], self.runner(graph))

    def _self_check_inputs(self, run: Runner) -> Pixels:
        """Half that the model is surest of, and half with middling scores, where an arithmetic fault shows first."""
        inputs = drawn_evidence(self.card, per_class=2).inputs
        best = as_scores(run(inputs))
        if self.card.is_detector:
            return inputs[[np.argmax(best.reshape(len(inputs), -1, 5)[..., 0].sum(1))]]
        order, half = np.argsort(-best.max(1), kind="stable"), _SELF_CHECK_CROPS // 2
        return inputs.take([*order[:half], *order[-half:]], axis=0)


def prepare_export(
    source: ModelFolder,
    output: Path,
    precisions: Sequence[Precision],
    data: Path | None = None,
    method: Method | None = None,
) -> Export:
    """Gate the FP32 graph and those asked for. Other graphs that `output` already has are kept."""
    card, stored_fp32 = source.card, source.read(graph_name("fp32"))
    files = {name: source.read(name) for name in (WEIGHTS, CALIBRATION) if source.has(name) or name == WEIGHTS}
    if (output / CARD).exists():
        earlier = ModelFolder.open(output)
        if earlier.card.files.get(WEIGHTS) not in (None, card.files[WEIGHTS]):
            raise ModelError(
                f"{output} holds another model, which would be lost. Choose another -o folder, or delete it."
            )
        if earlier.has(WEIGHTS):
            files |= _kept(earlier, precisions)
            card = card.model_copy(update={"accuracy": earlier.card.accuracy})
    if "int8" in precisions and data is None and CALIBRATION not in files:
        raise ModelError(f"The model in {source.path} carries no INT8 ranges. Add --data with crops to calibrate on.")
    calibration_inputs, evidence = None, []
    if data is not None:
        calibration_inputs, held_out = real_evidence(data, card)
        evidence.append(held_out)
    if not evidence or evidence[0].targets is None or len(set(evidence[0].targets)) < len(card.labels):
        evidence.append(drawn_evidence(card))  # for the classes that the data does not reach
    export = Export(card, files, evidence)
    export.add_fp32(export.runner(stored_fp32))
    if "fp16" in precisions:
        export.add_fp16()
    if "int8" in precisions:
        if calibration_inputs is not None:
            export.calibrate(calibration_inputs, method)
        export.add_int8()
    return export


def _kept(earlier: ModelFolder, replaced: Sequence[Precision]) -> Mapping[str, bytes]:
    precisions = {**GRAPH_PRECISIONS, CALIBRATION: "int8"}
    return {
        name: earlier.read(name)
        for name, precision in precisions.items()
        if earlier.has(name) and precision not in ("fp32", *replaced)
    }
