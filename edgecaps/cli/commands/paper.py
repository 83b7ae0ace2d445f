"""edgecaps paper"""

import math
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import note, say
from edgecaps.core.errors import require

UNFINISHED = 75
"""The conventional status for 'try again'."""


def paper(
    data: Annotated[Path, typer.Option(metavar="DIR", help="GTSRB, with its training and test sets.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="For the models and the table.")
    ],
    networks: Annotated[
        Literal["all", "paper", "ours"], typer.Option(help="The paper's five rows, our three, or all.")
    ] = "all",
    row: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY[=EPOCHS]",
            help="Only this row, such as multiscale-r3, baseline-r1 or mscnn, perhaps with epochs of its own. "
            "May be repeated, and rows train in that order.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=20, help="Train each row this many times, to show the spread.")] = 1,
    width: Annotated[float, typer.Option(min=0.01, max=8, help="Scales the paper's networks.")] = 1.0,
    epochs: Annotated[int, typer.Option(min=1, help="For each row that has none of its own.")] = 50,
    batch_size: Annotated[int, typer.Option(min=2, max=4096, help="Crops in each step.")] = 128,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop after about this long, with the status 75.")
    ] = None,
    scenes: options.Scenes = None,
    scene_range: options.SceneRange = None,
    threads: options.Threads = None,
) -> None:
    """Train and evaluate the paper's Table 1. The same command goes on where it stopped."""
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
    torch = require("torch", "train", "Training")
    from edgecaps.core.model.cards import ClassifierCard
    from edgecaps.core.model.folder import ModelFolder
    from edgecaps.data.crop_sets import find_crops
    from edgecaps.data.scenes import find_scenes
    from edgecaps.jobs.shared import progress_for
    from edgecaps.machine.info import describe_machine
    from edgecaps.paper.measure import latencies_ms, measure_run
    from edgecaps.paper.report import markdown, write_report
    from edgecaps.paper.rows import Study, choose_runs, trained_runs
    from edgecaps.training.loop.fit import OutOfTimeError

    options.limit_threads(threads, uses_torch=True)
    if threads is not None:
        torch.set_num_threads(threads)
    test_set = find_crops(data, "test")
    study = Study(
        data,
        output,
        choose_runs(networks, row or (), epochs, seeds),
        width,
        batch_size,
        tuple(find_scenes(scenes, scene_range, split="train")) if scenes else (),
    )
    rows = []
    folders: dict[str, ModelFolder[ClassifierCard]] = {}
    results: dict[str, Any] = {
        "format_version": 1,
        "width": width,
        "test_set": test_set.description,
        "machine": describe_machine() | ({"gpu": torch.cuda.get_device_name()} if torch.cuda.is_available() else {}),
    }
    try:
        with progress_for(True) as bars:
            for run, folder in trained_runs(study, bars, deadline):
                rows.append(measure_run(study, run, folder, test_set))
                folders.setdefault(run.row.key, folder)
                write_report(output, results | {"rows": rows})
    except OutOfTimeError:
        note(f"Time is up, with {len(rows)} of {len(study.runs)} rows done. Run the same command to go on.")
        raise typer.Exit(UNFINISHED) from None
    latencies = latencies_ms(folders)
    results["rows"] = [result | {"latency_ms": latencies[result["key"]]} for result in rows]
    write_report(output, results)
    say(*markdown(results).splitlines())
    note(f"Wrote table.md, curves.png and results.json in {output}")
