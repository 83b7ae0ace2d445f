"""edgecaps train"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import say


def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="The model folder to make.")
    ],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="GTSRB, one folder a class, or scenes in YOLO, COCO or VOC.")
    ] = None,
    names: options.Names = None,
    classes: Annotated[
        Literal["auto", "keep", "replace"],
        typer.Option(help="With --from: keep the model's classes and add yours, or replace them with yours."),
    ] = "auto",
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="edge, multiscale, baseline, mscnn, linear, detector, mounting, or a JSON file.",
            show_default="edge",
        ),
    ] = None,
    routing: Annotated[int | None, typer.Option(min=1, max=32, help="Routing rounds.", show_default="3")] = None,
    width: Annotated[
        float | None, typer.Option(min=0.01, max=8, help="Scales every layer's maps.", show_default="1")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the training data.")] = 30,
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this model folder, or 'builtin'.")
    ] = None,
    scenes: options.Scenes = None,
    scene_range: options.SceneRange = None,
    more_labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Rows like those of gt.txt, for signs without a label; may be repeated."),
    ] = None,
    backgrounds: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Photographs with no signs but those of --more-labels; may be repeated."),
    ] = None,
    all_signs: Annotated[
        bool, typer.Option("--all-signs", help="With GTSRB: learn the whole catalogue, partly from drawings.")
    ] = False,
    artwork: Annotated[Path | None, typer.Option(metavar="DIR", help="SVG files named by German sign number.")] = None,
    fonts: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A font family to draw digits in; may be repeated.")
    ] = None,
    photographs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="More signs of the catalogue, as labelled scenes.")
    ] = None,
    mountings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --arch mounting: the scenes' zones and plates.")
    ] = None,
    partner: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="For a classifier, the detector whose false alarms it learns to refuse. "
            "For a detector, the classifier with which it is scored.",
            show_default="the model that a detector is stored in, or the built-in one",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The score that a box or a crop needs.", show_default="chosen on held-out data"
        ),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Keep this in the model's card.")] = "",
    batch_size: Annotated[
        int | None, typer.Option(min=2, max=4096, help="Over all processes.", show_default="64; 32 for the detector")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(min=1e-9, help="The peak of the cycle.", show_default="by architecture")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed, machine and threads give the same weights.")] = 0,
    threads: options.Threads = None,
) -> None:
    """Train a model. The same command resumes a run that was stopped, and works under torchrun."""
    options.limit_threads(threads, uses_torch=True)
    from edgecaps.jobs.training import train_model

    result = train_model(
        output,
        data,
        start=start,
        names=names,
        classes=classes,
        arch=arch,
        routing=routing,
        width=width,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        scenes=scenes,
        scene_range=scene_range,
        more_labels=more_labels,
        backgrounds=backgrounds,
        all_signs=all_signs,
        artwork=artwork,
        fonts=fonts or (),
        photographs=photographs,
        mountings=mountings,
        partner=partner,
        threshold=threshold,
        note=note,
        threads=threads,
        progress=True,
    )
    if result is not None:
        say(
            f"Wrote {output}, with the threshold {result.threshold:.2f}. "
            f"Next: edgecaps export --model {shlex.quote(str(output))} --int8"
        )
