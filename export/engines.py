"""The last step of an export, where TensorRT is installed: build the engines and, given a GPU, gate them too."""

import logging
from collections.abc import Sequence

from edgecaps.core.architecture import Outline
from edgecaps.core.cards import Card
from edgecaps.core.errors import BackendError, GateError, InputError
from edgecaps.core.folder import Precision, graph_name
from edgecaps.export.exporter import Export
from edgecaps.runtime.backends.choice import tensorrt_obstacle
from edgecaps.runtime.backends.tensor_rt import TensorRtBackend
from edgecaps.runtime.cuda.gpu import Gpu
from edgecaps.runtime.trt.cache import engine_for
from edgecaps.runtime.trt.library import ANY_RTX_GPU, check_rtx_target, load_tensorrt

_FINISH = "To finish, copy the model folder to the target and export it there, or just run it there."

log = logging.getLogger(__name__)


def build_engines(export: Export[Card], precisions: Sequence[Precision], capability: str | None) -> str:
    """Return a sentence on what was done. `capability`, such as sm86, names a GPU that need not be here."""
    outlines: dict[str, Outline] = {"": export.card.architecture, **export.frame_outlines}
    graphs = {
        (prefix, precision): graph
        for prefix in outlines
        for precision in precisions
        if (graph := export.files.get(prefix + graph_name(precision, "tensorrt")))
    }
    try:
        trt = load_tensorrt()
    except BackendError as error:
        if capability is not None:
            raise BackendError("--gpu needs TensorRT-RTX. Run: pip install tensorrt-rtx") from error
        return f"No engine was built. {error} {_FINISH}"
    if capability is not None:
        if not trt.is_rtx:
            raise InputError(
                f"{trt.version} builds only for the GPU that it runs on. Leave out --gpu, and export on the target."
            )
        check_rtx_target(trt, capability)
    elif obstacle := tensorrt_obstacle():
        if not trt.is_rtx:
            return f"No engine was built. {obstacle} {_FINISH}"
        capability = ANY_RTX_GPU
    if capability is not None:
        for (prefix, precision), graph in graphs.items():
            engine = engine_for(trt, graph, outlines[prefix].batch_sizes(on_gpu=True)[-1], Gpu("", capability))
            if not engine.path.exists():
                raise BackendError(f"The engine could not be stored as {engine.path}. Check the free space there.")
            log.info(
                "%s %s engine: %s",
                "Built the" if engine.built_now else "Reused the cached",
                prefix + precision,
                engine.path,
            )
        return (
            f"The {trt.version} engines for {capability} GPUs were built ahead of time, so they were neither gated nor "
            "inspected. Export on the target to gate them; they are inspected and self-checked whenever they load."
        )
    for (prefix, precision), graph in graphs.items():
        with TensorRtBackend(outlines[prefix], precision, graph) as backend:
            log.info(
                "Layers of the %s engine: %s",
                prefix + precision,
                ", ".join(f"{n} {p}" for n, p in backend.layer_precisions.items()),
            )
            try:
                gate = export.frame_gates.get(prefix, export.gate)
                gate(f"{prefix}{precision} engine", len(backend.engine.plan), precision, backend.run)
            except GateError:
                backend.engine.path.unlink(missing_ok=True)  # or `run` would pick it up
                raise
    return f"The {trt.version} engines are built, inspected and gated."
