"""edgecaps export"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import note, say, show_table
from edgecaps.core.errors import InputError

_DEFAULT_OUTPUT = Path("edgecaps-export")


def export(
    fp16: Annotated[bool, typer.Option("--fp16", help="Write the FP16 graph.")] = False,
    int8: Annotated[bool, typer.Option("--int8", help="Write the INT8 graphs, for the CPU and for TensorRT.")] = False,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your crops or scenes, to calibrate and gate on.")
    ] = None,
    names: options.Names = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Store this score, below which a crop is unknown.")
    ] = None,
    frame: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="Also write the whole recogniser for frames of this size; may be repeated."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", file_okay=False, show_default=f"the --model folder, or ./{_DEFAULT_OUTPUT}"
        ),
    ] = None,
    method: Annotated[
        Literal["minmax", "percentile", "entropy"] | None,
        typer.Option(help="How --data sets the ranges.", show_default="what validates best"),
    ] = None,
    gpu: Annotated[
        str | None, typer.Option(metavar="smNN", help="With TensorRT-RTX: build ahead of time for this GPU.")
    ] = None,
    engines: Annotated[bool, typer.Option(help="Build engines where TensorRT is installed.")] = True,
    model: options.Model = None,
) -> None:
    """Write ONNX graphs, and TensorRT engines where it is installed, each checked against its source."""
    from edgecaps.core.folder import BUILT_IN, Precision, open_folder
    from edgecaps.core.frame_format import FrameSize
    from edgecaps.export.engines import build_engines
    from edgecaps.export.planning import export_model

    if method is not None and not (int8 and data):
        raise InputError("--method is for calibrating anew. Add --int8 and --data, or leave it out.")
    source = open_folder(model)
    output = output or (_DEFAULT_OUTPUT if source.path.resolve().is_relative_to(BUILT_IN) else source.path)
    asked: dict[Precision, bool] = {"fp16": fp16, "int8": int8}
    precisions = [precision for precision, wanted in asked.items() if wanted] or ["fp32"]
    capability, outcomes = gpu and gpu.lower().replace("_", ""), set[str]()
    exports = export_model(
        model,
        output,
        precisions,
        data,
        method,
        before_writing=lambda made: outcomes.add(build_engines(made, precisions, capability)) if engines else None,
        frames=[FrameSize.parse(size) for size in frame or ()],
        names=names,
        threshold=threshold,
    )
    show_table(
        ("Model", "Graph", "Gated on", "size", "agreement", "top-1", "source top-1"),
        (
            (
                made.card.architecture.name,
                check.name,
                check.gated_on,
                f"{check.size_bytes / 1e6:.2f} MB",
                *(
                    "-" if share is None else f"{share:.2%}"
                    for share in (check.verdict.agreement, check.verdict.top1, check.verdict.source_top1)
                ),
            )
            for made in exports
            for check in made.checks
        ),
        words=3,
    )
    for outcome in outcomes:
        note(outcome)
    say(f"The gate passed. Wrote {output}; use it with: {source.card.option} {shlex.quote(str(output))}")
