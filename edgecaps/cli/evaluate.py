"""edgecaps eval"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, note, progress_bars, say, say_json, show_table
from edgecaps.core.errors import InputError

if TYPE_CHECKING:
    from edgecaps.runtime import Classifier, Recogniser


def evaluate(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Labelled crops, or road scenes with a gt.txt.")],
    as_json: options.Json = False,
    html: options.Html = None,
    scene_range: options.SceneRange = None,
    model: options.Model = None,
    detector: options.DetectorFolder = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Measure accuracy on a test set."""
    options.limit_threads(threads)
    from edgecaps.core.cards import DetectorCard
    from edgecaps.core.folder import open_folder
    from edgecaps.data.scenes import ground_truth_file
    from edgecaps.runtime import Recogniser

    are_scenes = ground_truth_file(data) is not None
    if are_scenes and html:
        raise InputError("--html shows a classifier's mistakes on crops, and this folder holds scenes. Leave it out.")
    if not are_scenes and (scene_range or detector):
        raise InputError(f"--scene-range and --detector are for road scenes, and {data} has no gt.txt. Leave them out.")
    if are_scenes and detector is None and isinstance(open_folder(model).card, DetectorCard):
        model, detector = None, model
    with Recogniser.load(
        model, detector=detector, backend=backend, precision=precision, threads=threads, finds_signs=are_scenes
    ) as recogniser:
        chosen = recogniser.classifier.backend
        ran_on = {"backend": chosen.name, "precision": chosen.precision}
        if are_scenes:
            _scenes(recogniser, data, scene_range, ran_on, as_json)
        else:
            _crops(recogniser.classifier, data, ran_on, as_json, html)


def _scenes(recogniser: "Recogniser", data: Path, span: str | None, ran_on: dict[str, Any], as_json: bool) -> None:
    from edgecaps.data.scenes import find_scenes
    from edgecaps.evaluation.scenes import evaluate_scenes

    scenes = find_scenes(data, span)
    labelled = {class_id for scene in scenes for class_id in scene.signs.values()}
    if foreign := labelled - set(recogniser.classifier.card.class_ids):
        raise InputError(
            f"{data} has classes that this model does not, such as {min(foreign)}. Use a model trained on them."
        )
    with progress_bars() as bars:
        result = evaluate_scenes(recogniser, bars.track(scenes, description="Scenes"))
    if as_json:
        say_json({"images": result.scenes, **dataclasses.asdict(result), **ran_on})
    else:
        say(
            f"{result.scenes} scenes with {result.signs} signs, right class at IoU 0.5: precision "
            f"{result.precision_at_iou50:.1%}, recall {result.recall:.1%}, AP {result.ap50:.1%}, "
            f"{result.false_alarms_per_frame:.3f} false alarms a frame"
        )


def _crops(classifier: "Classifier", data: Path, ran_on: dict[str, Any], as_json: bool, html: Path | None) -> None:
    from edgecaps.core.overwriting import refuse_overwriting
    from edgecaps.data.crop_sets import find_crops
    from edgecaps.evaluation.crops import evaluate_crops

    crops = find_crops(data, "test")
    refuse_overwriting([html], inputs=[data, crops.table, classifier.folder.path])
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
