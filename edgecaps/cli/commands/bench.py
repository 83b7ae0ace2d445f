"""edgecaps bench"""

from pathlib import Path
from typing import Annotated

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, note, say, say_json, show_table

OVER_BUDGET = 3


def bench(
    as_json: options.Json = False,
    html: options.Html = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add layers, the machine's limit and start-up, as --html does.")
    ] = False,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, max=1024, help="May be repeated.", show_default="1, 8, 32")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.001, max=600, help="How long to time each row.")] = 0.5,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also time the stock export of the paper's network.")
    ] = False,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A test set, for accuracy beside each time.")] = None,
    names: options.Names = None,
    scenes: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Real frames to time.")
    ] = None,
    pace: Annotated[
        float | None, typer.Option(min=0.1, max=1000, metavar="FPS", help="Count missed deadlines at this rate.")
    ] = None,
    max_p99_ms: Annotated[float | None, typer.Option(min=0, help="A budget for the first row.")] = None,
    max_frame_p99_ms: Annotated[
        float | None, typer.Option(min=0, help="A budget for a frame, searched as `run` would.")
    ] = None,
    max_missed: Annotated[int | None, typer.Option(min=0, help="A budget for --pace.")] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail if slower than this earlier --json report.")
    ] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="The slowdown that --compare allows, as a fraction.")] = 0.15,
    model: options.Model = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Time every available backend and precision. Exits with 3 if a budget is broken."""
    options.limit_threads(threads, uses_torch=True)
    from edgecaps.bench.suite import Plan
    from edgecaps.bench.table import frame_cells, frame_lines, result_cells
    from edgecaps.jobs.benchmarking import bench_model
    from edgecaps.machine.info import in_words

    report = bench_model(
        model,
        batches=batch or Plan.batches,
        seconds=seconds,
        data=data,
        names=names,
        scenes=scenes,
        pace_fps=pace,
        explain=explain,
        baseline=baseline,
        max_p99_ms=max_p99_ms,
        max_frame_p99_ms=max_frame_p99_ms,
        max_missed=max_missed,
        compare=compare,
        tolerance=tolerance,
        html=html,
        backend=backend,
        precision=precision,
        threads=threads,
    )
    if as_json:
        say_json(report)
    else:
        say(f"{in_words(report['machine'])}; threads: {threads or 'default'}", "", report["advice"], "")
        show_table(*frame_cells(report), words=2)
        say("", "Classifier.classify with the resize:")
        show_table(*result_cells(report), words=2)
        layers = report["layers"]["ms"] if "layers" in report else {}
        by_layer = [f"By layer, ms: {', '.join(f'{name} {ms:.3f}' for name, ms in layers.items())}."] if layers else []
        say("", *frame_lines(report), *by_layer, *report["notes"])
    if html:
        note(f"Wrote {html}")
    for failure in report["failures"]:
        complain(failure)
    raise typer.Exit(OVER_BUDGET if report["failures"] else 0)
