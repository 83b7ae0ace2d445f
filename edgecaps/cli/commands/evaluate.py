"""edgecaps eval"""

from pathlib import Path
from typing import Annotated

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, note, say, say_json, show_table

_WEAKEST_CLASSES = 5


def evaluate(
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Labelled crops, or scenes in YOLO, COCO, VOC or with a gt.txt.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare with this older model folder, or 'builtin', on --data.")
    ] = None,
    drive: Annotated[
        Path | None, typer.Option(metavar="VIDEO|DIR|BAG|LOG", help="A drive to score against --truth.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="Its table of time_s, sign and limit.")] = None,
    motion: options.Motion = None,
    motion_offset: options.MotionOffset = 0,
    map_limit: options.MapTopic = None,
    topic: options.Topic = None,
    country: options.Country = None,
    vehicle: options.Vehicle = "M1",
    fov: options.Fov = None,
    names: options.Names = None,
    crops: Annotated[bool, typer.Option("--crops", help="On scenes: classify the labelled boxes alone.")] = False,
    threshold: options.Threshold = None,
    as_json: options.Json = False,
    html: options.Html = None,
    scene_range: options.SceneRange = None,
    model: options.Model = None,
    detector: options.DetectorFolder = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Measure accuracy on a test set, or on a whole drive."""
    options.limit_threads(threads)
    from edgecaps.evaluation.drives.score import DriveScore
    from edgecaps.jobs.evaluating import evaluate_model

    result = evaluate_model(
        model,
        data,
        against=against,
        names=names,
        crops=crops,
        scene_range=scene_range,
        drive=drive,
        truth=truth,
        motion=motion,
        motion_offset_s=motion_offset,
        map_limit=map_limit,
        topic=topic,
        country=country,
        vehicle=vehicle,
        fov_deg=fov,
        html=html,
        detector=detector,
        threshold=threshold,
        backend=backend,
        precision=precision,
        threads=threads,
        progress=True,
    )
    figures = result.as_json()
    if as_json:
        say_json(figures)
    else:
        say(*result.in_words(), *(result.mistakes_in_words() if isinstance(result, DriveScore) else ()))
        imperfect = [row for row in figures.get("classes", ()) if row["top1"] < 1]
        if weakest := sorted(imperfect, key=lambda row: row["top1"])[:_WEAKEST_CLASSES]:
            rows = ((row["label"], str(row["images"]), f"{row['top1']:.1%}") for row in weakest)
            show_table(("Weakest classes", "images", "top-1"), rows)
    if html:
        note(f"Wrote {html}")
    for message in result.faults:
        complain(message)
    raise typer.Exit(int(bool(result.faults)))
