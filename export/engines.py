"""The last step of an export, where TensorRT is installed: build the engines and, given a GPU, gate them too."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from edgecaps.core.errors import BackendError, GateError, InputError
from edgecaps.core.model.architecture import Outline
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import Precision, graph_name
from edgecaps.export.exporter import NOTHING_WRITTEN, Export
from edgecaps.runtime.backends.choice import tensorrt_obstacle
from edgecaps.runtime.backends.tensorrt.backend import TensorRtBackend
from edgecaps.runtime.backends.tensorrt.cache import engine_for, forget_refusal, refuse
from edgecaps.runtime.backends.tensorrt.gpu import Gpu, find_gpu
from edgecaps.runtime.backends.tensorrt.library import ANY_RTX_GPU, TensorRT, check_rtx_target, load_tensorrt

_FINISH = "To finish, copy the model folder to the target and export it there, or just run it there."

log = logging.getLogger(__name__)


class Engines(NamedTuple):
    outcome: str
    """A sentence on what was done."""
    failures: tuple[str, ...] = ()
    """One for each engine that failed. The graphs and the other engines are sound."""


def build_engines(export: Export[Card], precisions: Sequence[Precision], capability: str | None) -> Engines:
    """`capability`, such as sm86, names a GPU that need not be here."""
    outlines: dict[str, Outline] = {"": export.card.architecture, **export.frame_outlines}
    files = export.files | export.graphs_of_runs
    graphs = {
        (prefix, precision): graph
        for prefix in outlines
        for precision in precisions
        if (graph := files.get(prefix + graph_name(precision, "tensorrt")))
    }
    try:
        trt = load_tensorrt()
    except BackendError as error:
        if capability is not None:
            raise BackendError("--gpu needs TensorRT-RTX. Run: pip install tensorrt-rtx") from error
        return Engines(f"No engine was built. {error} {_FINISH}")
    if capability is not None:
        if not trt.is_rtx:
            raise InputError(
                f"{trt.version} builds only for the GPU that it runs on. Leave out --gpu, and export on the target."
            )
        check_rtx_target(trt, capability)
    elif obstacle := tensorrt_obstacle():
        if not trt.is_rtx:
            return Engines(f"No engine was built. {obstacle} {_FINISH}")
        capability = ANY_RTX_GPU
    failures = []
    for (prefix, precision), graph in graphs.items():
        try:
            if capability is None:
                _build_and_gate(export, trt, prefix, outlines[prefix], precision, graph)
            else:
                _build_ahead(trt, prefix + precision, outlines[prefix], graph, capability)
        except (BackendError, GateError) as error:
            reason = str(error).replace(NOTHING_WRITTEN, "")
            failures.append(f"The {prefix}{precision} engine of {export.card.architecture.name} failed. {reason}")
    which = "other " if failures else ""
    if capability is None:
        return Engines(f"The {which}{trt.version} engines are built, inspected and gated.", tuple(failures))
    outcome = (
        f"The {which}{trt.version} engines for {capability} GPUs were built ahead of time, so they were neither gated "
        "nor inspected. Export on the target to gate them; they are inspected and self-checked whenever they load."
    )
    return Engines(outcome, tuple(failures))


def _build_ahead(trt: TensorRT, name: str, outline: Outline, graph: bytes, capability: str) -> None:
    engine = engine_for(trt, graph, outline.batch_sizes(on_gpu=True)[-1], Gpu("", capability))
    if not engine.path.exists():
        raise BackendError(f"The engine could not be stored as {engine.path}. Check the free space there.")
    log.info("%s %s engine: %s", "Built the" if engine.built_now else "Reused the cached", name, engine.path)


def _build_and_gate(
    export: Export[Card], trt: TensorRT, prefix: str, outline: Outline, precision: Precision, graph: bytes
) -> None:
    key = (trt, graph, outline.batch_sizes(on_gpu=True)[-1], find_gpu())
    forget_refusal(*key)
    with TensorRtBackend(outline, precision, graph) as backend:
        layers = ", ".join(f"{name} {its_precision}" for name, its_precision in backend.layer_precisions.items())
        log.info("Layers of the %s engine: %s", prefix + precision, layers)
        try:
            gate = export.frame_gates.get(prefix, export.gate)
            gate(f"{prefix}{precision} engine", len(backend.engine.plan), precision, backend.run)
        except GateError:
            backend.engine.path.unlink(missing_ok=True)
            refuse(*key)
            raise
