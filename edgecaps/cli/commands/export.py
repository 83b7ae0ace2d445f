"""edgecaps export"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, note, say, show_table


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
    pixels: Annotated[
        Literal["bgr", "bgrx", "nv12", "yuyv"],
        typer.Option(case_sensitive=False, help="The format of the frames that --frame is for."),
    ] = "bgr",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="The model folder to write.",
            show_default="the --model folder, or ./edgecaps-export",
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
    threads: options.Threads = None,
) -> None:
    """Write ONNX graphs, and TensorRT engines where it is installed, each checked against its source."""
    options.limit_threads(threads)
    from edgecaps.jobs.exporting import export_model

    result = export_model(
        model,
        output,
        fp16=fp16,
        int8=int8,
        data=data,
        names=names,
        threshold=threshold,
        frames=frame or (),
        pixels=pixels,
        method=method,
        engines=engines,
        gpu=gpu,
        threads=threads,
    )
    rows = []
    for network, checks in result.checks.items():
        for check in checks:
            shares = (check.verdict.agreement, check.verdict.top1, check.verdict.source_top1)
            cells = ("-" if share is None else f"{share:.2%}" for share in shares)
            rows.append((network, check.name, check.gated_on, f"{check.size_bytes / 1e6:.2f} MB", *cells))
    show_table(("Model", "Graph", "Gated on", "size", "agreement", "top-1", "source top-1"), rows, words=3)
    for outcome in result.engines:
        note(outcome)
    for network, labels in result.untested.items():
        named = ", ".join(labels)
        remedy = "" if network == "mounting" else " Add --data with crops of them."
        say(f"{network}: not tested, for lack of examples that it reads clearly: {named}.{remedy}")
    for failure in result.failed_engines:
        complain(failure)
    passed = "The graphs passed the gate" if result.failed_engines else "The gate passed"
    scope = " on the other classes" if result.untested else ""
    say(f"{passed}{scope}. Wrote {result.path}; use it with: {result.option} {shlex.quote(str(result.path))}")
    raise typer.Exit(int(bool(result.failed_engines)))
