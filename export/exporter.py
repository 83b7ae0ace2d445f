"""From weights to gated graphs. Everything is made and checked in memory, so a failure changes no file."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, cast

import onnx
import safetensors.numpy
from pydantic import ValidationError

from edgecaps.calib.lowering import int8_for_cpu, int8_for_tensorrt
from edgecaps.calib.ranges import Calibration, Method, calibrate
from edgecaps.core.arrays import Floats
from edgecaps.core.errors import GateError, ModelError
from edgecaps.core.model.architecture import Outline
from edgecaps.core.model.cards import CardT, ClassifierCard, DetectorCard
from edgecaps.core.model.folder import (
    CALIBRATION,
    GRAPH_PRECISIONS,
    SELF_CHECK,
    WEIGHTS,
    ModelFolder,
    Precision,
    graph_name,
)
from edgecaps.core.model.folder_writing import write_folder
from edgecaps.export.fp16 import fp16_graph
from edgecaps.export.fp32 import fp32_graph
from edgecaps.export.gate import Verdict, is_at_chance, is_barely_trained, judge
from edgecaps.export.rules import check_rules
from edgecaps.export.samples import Runner, Samples, samples_for
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.runtime.backends.self_check import pack_self_check

NOTHING_WRITTEN = "Nothing was written. "
_METHOD_TRIAL_PIXELS = 2**22
"""This many held-out pixels are enough to rank the calibration methods."""
_REMEDIES: dict[Precision, str] = {
    "fp32": "No precision can be trusted then. Report this as a bug, with the output of `edgecaps doctor`.",
    "fp16": "Use FP32.",
    "int8": "Recalibrate with --data on more varied crops, try another --method, or use --fp16.",
}
_BARELY_TRAINED = (
    "The network is barely trained for these crops: even in FP32 it hardly tells the classes apart, so any rounding "
    "changes its answers. Train it longer, or check its mean and std, and give --data with crops of its own classes."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    name: str
    size_bytes: int
    gated_on: str
    verdict: Verdict


@dataclass
class Export(Generic[CardT]):
    """A model folder in the making."""

    card: CardT
    files: dict[str, bytes]
    gating: Sequence[Samples]
    checks: list[Check] = field(default_factory=list)
    frame_outlines: dict[str, Outline] = field(default_factory=dict)
    frame_gates: dict[str, Callable[[str, int, Precision, Runner], object]] = field(default_factory=dict)
    """For each frame graph, by the prefix of its files: what a backend must know of it, and its own `gate`."""
    graphs_of_runs: dict[str, bytes] = field(default_factory=dict)
    """Frame graphs that a run makes for itself, and that so are not written."""
    _fp32_outputs: list[Floats] = field(default_factory=list)
    _outputs: dict[bytes, list[Floats]] = field(default_factory=dict)

    def backend(self, graph: bytes) -> OnnxRuntimeBackend:
        return OnnxRuntimeBackend(self.card.architecture, "fp32", graph)

    def add_fp32(self, source: Runner | bytes | None) -> None:
        """Write the FP32 graph from the weights. It is gated against `source`, if any, and the others against it."""
        try:
            model = fp32_graph(self.card.architecture, safetensors.numpy.load(self.files[WEIGHTS]))
        except KeyError as error:
            raise ModelError(
                f"The model's weights lack {error}, which its architecture needs. Copy it again."
            ) from error
        if callable(source):
            self._fp32_outputs = [source(samples.inputs) for samples in self.gating]
        else:
            self._fp32_outputs = self._outputs_of(source or model.SerializeToString())
        self._fp32_outputs = self._add(graph_name("fp32"), model)
        best = self.gating[0]
        if best.targets is not None and is_at_chance(self._fp32_outputs[0], best.targets):
            log.warning(
                "This model is no better than chance on %s. Check its labels and its input's scaling, or train longer.",
                best.description,
            )

    def untested_labels(self) -> list[str]:
        """Return the classes that the gate could not test, for lack of examples that the model reads."""
        if not isinstance(self.card, ClassifierCard):
            return []
        tested = frozenset[int]().union(*(check.verdict.tested for check in self.checks))
        return [label for at, label in enumerate(self.card.labels) if at not in tested]

    def add_fp16(self) -> None:
        self._add(graph_name("fp16"), fp16_graph(self._fp32()))

    def add_int8(self) -> None:
        try:
            calibration = Calibration.model_validate_json(self.files[CALIBRATION])
        except ValidationError as error:
            raise ModelError(f"The model's {CALIBRATION} is damaged. Make new ranges with --data.") from error
        log.info("INT8 ranges: %s, from %s.", calibration.method, calibration.data)
        self._add(graph_name("int8", "cpu"), int8_for_cpu(self._fp32(), calibration))
        self._add(graph_name("int8", "tensorrt"), int8_for_tensorrt(self._fp32(), calibration))

    def calibrate(self, on: Samples, method: Method | None = None) -> None:
        """Without a method, a classifier keeps the one that moves its scores least on held-out inputs."""
        fp32, held_out = self._fp32(), self.gating[0].inputs
        candidates = calibrate(fp32, on.inputs, on.description)
        if method is None and isinstance(self.card, DetectorCard):
            method = "minmax"  # signs give a scene's few large values, which are just what the other methods cut off
        if method is None:
            step = -(-held_out[..., 0].size // _METHOD_TRIAL_PIXELS)
            errors = {}
            for name, candidate in candidates.items():
                output = self.backend(int8_for_cpu(fp32, candidate).SerializeToString()).run(held_out[::step])
                errors[name] = judge(self._fp32_outputs[0][::step], output, None, self.card, "int8").score_error
            log.info("Mean score error by method: %s.", ", ".join(f"{name} {e:.5f}" for name, e in errors.items()))
            method = min(errors, key=lambda name: errors[name])
        self.files[CALIBRATION] = candidates[method].model_dump_json(indent=1).encode()

    def gate(self, name: str, size_bytes: int, precision: Precision, run: Runner) -> list[Floats]:
        return self._judge(name, size_bytes, precision, [run(samples.inputs) for samples in self.gating])

    def _outputs_of(self, graph: bytes) -> list[Floats]:
        """A new FP32 graph is mostly the stored one again, byte for byte, and then runs only once."""
        if graph not in self._outputs:
            run = self.backend(graph).run
            self._outputs[graph] = [run(samples.inputs) for samples in self.gating]
        return self._outputs[graph]

    def _judge(self, name: str, size_bytes: int, precision: Precision, outputs: list[Floats]) -> list[Floats]:
        for samples, source, output in zip(self.gating, self._fp32_outputs, outputs, strict=True):
            verdict = judge(source, output, samples.targets, self.card, precision)
            self.checks.append(Check(name, size_bytes, samples.description, verdict))
            if verdict.faults:
                is_untrained = precision != "fp32" and is_barely_trained(source, samples.targets, self.card)
                remedy = _BARELY_TRAINED if is_untrained else _REMEDIES[precision]
                raise GateError(
                    f"{name} failed the accuracy gate on {samples.description}: {'; '.join(verdict.faults[:4])}. "
                    f"{NOTHING_WRITTEN}{remedy}"
                )
        return outputs

    def write(self, output: Path) -> ModelFolder[CardT]:
        graphs = {name: self.backend(self.files[name]).run for name in GRAPH_PRECISIONS if name in self.files}
        inputs = samples_for(self.card).for_self_check(graphs[graph_name("fp32")])
        results = {name: run(inputs) for name, run in graphs.items()}
        files = {**self.files, SELF_CHECK: pack_self_check(self.card, inputs, results)}
        accuracy = {name: figures for name, figures in self.card.accuracy.items() if name in graphs}
        for check in reversed(self.checks):  # the first samples are the best
            if check.name in graphs:
                verdict = check.verdict
                accuracy[check.name] = {"on": check.gated_on, "top1": verdict.top1, "agreement": verdict.agreement}
        card = cast(CardT, self.card.model_copy(update={"accuracy": dict(sorted(accuracy.items()))}))
        return write_folder(output, card, files)

    def _fp32(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.files[graph_name("fp32")])

    def _add(self, name: str, model: onnx.ModelProto) -> list[Floats]:
        onnx.checker.check_model(model, full_check=True)
        if name != graph_name("int8", "cpu"):
            check_rules(model, name, self.card.architecture.is_imported)
        self.files[name] = graph = model.SerializeToString()
        return self._judge(name, len(graph), GRAPH_PRECISIONS[name], self._outputs_of(graph))
