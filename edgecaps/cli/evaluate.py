"""edgecaps eval"""

import dataclasses
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, note, progress_bars, say, say_json, show_table
from edgecaps.core.errors import InputError

if TYPE_CHECKING:
    from edgecaps.data.crop_sets import CropSet
    from edgecaps.data.scenes import Scene
    from edgecaps.runtime import Classifier, Recogniser


def evaluate(
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Labelled crops, or scenes in YOLO, COCO, VOC or with a gt.txt.")
    ] = None,
    drive: Annotated[Path | None, typer.Option(metavar="VIDEO", help="A drive to score against --truth.")] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="Its table of time_s, sign and limit.")] = None,
    country: options.Country = None,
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
    from edgecaps.core.cards import DetectorCard
    from edgecaps.core.folder import open_folder
    from edgecaps.core.overwriting import refuse_overwriting
    from edgecaps.data.class_names import ClassNames
    from edgecaps.data.scene_crops import labelled_crops
    from edgecaps.data.scenes import find_scenes, holds_scenes
    from edgecaps.runtime import Recogniser

    load = partial(Recogniser.load, backend=backend, precision=precision, threads=threads, threshold=threshold)
    if drive is not None and truth is not None and not (data or html or scene_range or names or crops):
        with load(model, detector=detector) as loaded:
            _drive(loaded, drive, truth, country, threads, as_json)
        return
    if data is None or drive or truth or country:
        raise InputError("Give either --data, or --drive with --truth and perhaps --country.")
    has_scenes = holds_scenes(data)
    finds_signs = has_scenes and not crops
    if (scene_range and not has_scenes) or (detector and not finds_signs):
        raise InputError(
            f"--scene-range and --detector are for road scenes, and {data} is read as crops. Leave them out."
        )
    if finds_signs and detector is None and isinstance(open_folder(model).card, DetectorCard):
        model, detector = None, model
    refuse_overwriting([html], inputs=[data, names, model, detector])
    with load(model, detector=detector, finds_signs=finds_signs) as recogniser:
        classifier, class_names = recogniser.classifier, ClassNames.of(recogniser.classifier.card, names)
        ran_on = {"backend": classifier.backend.name, "precision": classifier.backend.precision}
        if finds_signs:
            _scenes(recogniser, find_scenes(data, scene_range, names=class_names), ran_on, as_json, html)
        else:
            _crops(classifier, labelled_crops(data, "test", class_names, scene_range), ran_on, as_json, html)


def _drive(
    recogniser: "Recogniser", video: Path, table: Path, country: str | None, threads: int | None, as_json: bool
) -> None:
    from edgecaps.evaluation.drives import GRACE_S, read_truth, score_drive
    from edgecaps.runtime import Event, Pipeline, Problem
    from edgecaps.runtime.sources.choice import SourceSettings, open_source

    truth, problems = read_truth(table, recogniser.classifier.card), []

    def noting_problems(event: Event) -> Event:
        if isinstance(event, Problem):
            problems.append(event.message)
        return event

    with open_source(video, SourceSettings(threads=threads)) as source, progress_bars() as bars:
        if source.is_live or source.stills:
            raise InputError("--drive takes a video file. Record the camera first, or use --data for images.")
        events = bars.track(Pipeline(source, recogniser, country=country), description="Events")
        score = score_drive(map(noting_problems, events), truth)
    if as_json:
        say_json(dataclasses.asdict(score))
    else:
        say(
            f"{score.signs} signs in {score.seconds:.0f} s: {score.right} right, {score.missed} missed, {score.wrong} "
            f"wrong; {score.doubled} doubled and {score.false} false events ({score.false_per_hour:.1f} an hour)",
            f"Of the {score.limit_seconds:.0f} s with a true limit: {score.limit_right:.1%} right, "
            f"{score.limit_wrong:.1%} wrong, {score.limit_unknown:.1%} unknown",
            f"{score.changes_in_time} of its {score.changes} changes were followed within {GRACE_S:g} s",
        )
    for message in problems:
        complain(message)
    raise typer.Exit(int(bool(problems)))


def _scenes(
    recogniser: "Recogniser", scenes: list["Scene"], ran_on: dict[str, Any], as_json: bool, html: Path | None
) -> None:
    from edgecaps.evaluation.scenes import evaluate_scenes

    labelled = {class_id for scene in scenes for class_id in scene.signs.values()}
    if foreign := labelled - set(recogniser.classifier.card.class_ids):
        raise InputError(
            f"The scenes have classes that this model does not, such as {min(foreign)}. Match them with --names."
        )
    with progress_bars() as bars:
        result = evaluate_scenes(recogniser, bars.track(scenes, description="Scenes"))
    if as_json:
        say_json({"images": result.scenes, **result.summary(), **ran_on})
    else:
        say(
            f"{result.scenes} scenes with {result.signs} signs, right class at IoU 0.5: precision "
            f"{result.precision_at_iou50:.1%}, recall {result.recall:.1%}, AP {result.ap50:.1%}, "
            f"{result.false_alarms_per_frame:.3f} false alarms a frame"
        )
    if html:
        from edgecaps.reports.scenes_page import write_scenes_page

        write_scenes_page(html, result, recogniser.classifier.card, str(recogniser.classifier.backend))
        note(f"Wrote {html}")


def _crops(
    classifier: "Classifier", crops: "CropSet", ran_on: dict[str, Any], as_json: bool, html: Path | None
) -> None:
    from edgecaps.core.overwriting import refuse_overwriting
    from edgecaps.evaluation.crops import evaluate_crops

    refuse_overwriting([html], inputs=[crops.table])
    with progress_bars() as bars:
        bar = bars.add_task("Images", total=len(crops.paths))
        results = evaluate_crops(classifier, crops, lambda: bars.advance(bar))
    summary = results.summary() | ran_on
    if as_json:
        say_json(summary)
    else:
        low, high = summary["top1_ci95"]
        say(
            summary["data"],
            f"top-1 {summary['top1']:.2%} (95% interval {low:.2%} to {high:.2%}), {summary['errors']} errors",
        )
        say(
            f"{summary['accepted']:.2%} accepted at the threshold {summary['threshold']:.2f}, "
            f"{summary['wrong_and_accepted']} of them wrong"
        )
        if weakest := sorted((row for row in summary["classes"] if row["top1"] < 1), key=lambda row: row["top1"])[:5]:
            show_table(
                ("Weakest classes", "images", "top-1"),
                ((row["label"], str(row["images"]), f"{row['top1']:.1%}") for row in weakest),
            )
    if html:
        from edgecaps.reports.errors_page import write_errors_page

        write_errors_page(html, results, str(classifier.backend))
        note(f"Wrote {html}")
    for message in results.unreadable:
        complain(message)
    raise typer.Exit(int(bool(results.unreadable)))
