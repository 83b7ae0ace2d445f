"""`export_model`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecaps.calib.ranges import Method
from edgecaps.core.arguments import Count, checks_arguments
from edgecaps.core.cores import default_threads
from edgecaps.core.errors import InputError
from edgecaps.core.image.frame_format import FrameFormat, Packing
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import BUILT_IN, Precision, open_folder
from edgecaps.export.engines import Engines, build_engines
from edgecaps.export.exporter import Check, Export
from edgecaps.export.planning import export_folder
from edgecaps.jobs.shared import ProgressChoice, as_path, progress_for

DEFAULT_OUTPUT = Path("edgecaps-export")


@dataclass(frozen=True)
class ExportResult:
    """What `export_model` wrote, all of which has passed the gate."""

    path: Path
    """The model folder."""
    checks: dict[str, list[Check]]
    """The gate's figures for each graph and engine, by the name of the network."""
    untested: dict[str, list[str]]
    """The classes of which the gate had too few clear examples, likewise."""
    engines: tuple[str, ...]
    """What was done about TensorRT engines, in words."""
    failed_engines: tuple[str, ...]
    """Why each engine failed, if any did. A run never uses one of those."""
    option: str
    """The option with which commands take this folder."""


@checks_arguments
def export_model(
    model: Path | str | None = None,
    output: Path | str | None = None,
    *,
    fp16: bool = False,
    int8: bool = False,
    data: Path | str | None = None,
    names: Path | str | None = None,
    threshold: float | None = None,
    frames: str | Sequence[str] = (),
    pixels: Packing = "bgr",
    method: Method | None = None,
    engines: bool = True,
    gpu: str | None = None,
    threads: Count | None = None,
    progress: ProgressChoice = False,
) -> ExportResult:
    """Write ONNX graphs, and TensorRT engines where it is installed, each checked against its source.

    Args:
        model: A model folder. Without it, the model inside the package.
        output: The folder to write. Without it, the model's own, or ./edgecaps-export for the built-in one.
        fp16, int8: The precisions to make besides FP32. Those that the model already has stay.
        data: Your crops or scenes, to calibrate and gate on.
        names: A table of name and label, for your own class names.
        threshold: A score to store, below which a crop is unknown.
        frames: Sizes such as "1920x1080", for each of which the whole recogniser is written as one graph.
        pixels: The format that those graphs take: "bgr", "bgrx", "nv12" or "yuyv".
        method: How `data` sets the ranges: "minmax", "percentile" or "entropy". Without it, what validates best,
            or "minmax" for a detector.
        engines: Whether to build engines where TensorRT is installed.
        gpu: With TensorRT-RTX, a GPU such as "sm86" to build for ahead of time.
        threads: For the CPU.
        progress: True for bars on stderr, or a function that takes a step's name, its count and its total.

    Raises:
        GateError: If a graph is not faithful to its source. Nothing is written.
        ModelError: If the model is damaged, or `output` holds another.
        InputError: If the data or an option cannot be used.

    Examples:
        >>> result = edgecaps.export_model(output="fast", int8=True, engines=False)
        >>> result.checks["edge"][-1].verdict.agreement > 0.97
        True
    """
    if method is not None and not (int8 and data):
        raise InputError("--method is for calibrating anew. Add --int8 and --data, or leave it out.")
    if pixels != "bgr" and not frames:
        raise InputError("--pixels is the format of a frame graph. Add --frame, or leave it out.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a score from 0 to 1.")
    source = open_folder(model)
    path = Path(output or (DEFAULT_OUTPUT if source.path.resolve().is_relative_to(BUILT_IN) else source.path))
    asked: dict[Precision, bool] = {"fp16": fp16, "int8": int8}
    precisions = [precision for precision, wanted in asked.items() if wanted] or ["fp32"]
    built: list[Engines] = []
    with default_threads(threads), progress_for(progress) as bars:
        bar = bars.add_task("Networks", total=None)

        def finish(export: Export[Card]) -> None:
            if engines:
                built.append(build_engines(export, precisions, gpu and gpu.lower().replace("_", "")))
            bars.advance(bar)

        bars.update(bar)
        bars.stop()  # an engine's build shows bars of its own
        sizes = [FrameFormat.parse(size, pixels) for size in ([frames] if isinstance(frames, str) else frames)]
        exports = export_folder(
            as_path(model), path, precisions, as_path(data), method, finish, sizes, as_path(names), threshold
        )
    return ExportResult(
        path,
        checks={made.card.architecture.name: made.checks for made in exports},
        untested={made.card.architecture.name: labels for made in exports if (labels := made.untested_labels())},
        engines=tuple(dict.fromkeys(one.outcome for one in built)),
        failed_engines=tuple(failure for one in built for failure in one.failures),
        option=source.card.option,
    )
