"""edgecaps train"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import progress_bars, say
from edgecaps.core.errors import InputError, require

_ARCHITECTURES = ("edge", "multiscale", "baseline", "mscnn", "linear", "detector", "mounting")
_BUILT_IN = ("builtin", "built-in", "edge", "default")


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
        typer.Option(metavar="NAME|FILE", help=f"{', '.join(_ARCHITECTURES)}, or a JSON file.", show_default="edge"),
    ] = None,
    routing: Annotated[int | None, typer.Option(min=1, max=32, help="Routing rounds.", show_default="3")] = None,
    width: Annotated[
        float | None, typer.Option(min=0.01, max=8, help="Scales every layer's maps.", show_default="1")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 30,
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this model folder, or 'builtin'.")
    ] = None,
    scenes: options.Scenes = None,
    scene_range: options.SceneRange = None,
    more_labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows like those of gt.txt, for signs that it leaves out.")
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
            "For a detector, the classifier with which its threshold is chosen.",
            show_default="the built-in one",
        ),
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=2, max=4096, help="Over all processes.", show_default="64; 32 for the detector")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(min=1e-9, help="The peak of the cycle.", show_default="by architecture")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: options.Threads = None,
) -> None:
    """Train a model. The same command resumes a run that was stopped, and works under torchrun."""
    torch = require("torch", "train", "Training")
    from edgecaps.core.folder import open_classifier, open_detector, open_folder
    from edgecaps.data.class_names import ClassNames
    from edgecaps.data.scene_crops import with_new_classes
    from edgecaps.data.scenes import find_scenes, holds_scenes
    from edgecaps.models.architecture_file import read_architecture
    from edgecaps.training import run
    from edgecaps.training.job import Job
    from edgecaps.training.materials import Materials
    from edgecaps.training.recipe import Recipe

    options.limit_threads(threads, uses_torch=True)
    if threads is not None:
        torch.set_num_threads(threads)
    source, own, name, rounds = None, None, arch or "edge", routing or 3
    if name not in _ARCHITECTURES:
        if not Path(name).is_file() or width is not None or start is not None:
            raise InputError(
                f"--arch is {name!r}. Give one of {', '.join(_ARCHITECTURES)}, or a JSON file without --width "
                "and --from."
            )
        own = read_architecture(Path(name))
        name, rounds = own.name, routing or getattr(own.head, "rounds", 3)
    if start is not None:
        path = None if start in _BUILT_IN and not Path(start).exists() else start
        source = open_detector(path) if arch == "detector" else open_folder(path)
        name, rounds = source.card.architecture.name, routing or getattr(source.card.architecture.head, "rounds", 3)
        if width is not None or arch not in (None, name):
            raise InputError(f"--from keeps its model's architecture ({name}). Leave out --arch and --width.")
    if name == "detector" and scenes is None and data is not None and holds_scenes(data):
        data, scenes = None, data
    if (scene_range or more_labels) and scenes is None:
        raise InputError("--scene-range and --more-labels need --scenes. Add the folder, or leave them out.")
    scene_names = ClassNames.of(open_classifier(partner).card if name == "detector" and partner else None, names)
    scene_names = with_new_classes(scene_names, scenes, all_of_them=name != "detector") if scenes else scene_names
    recipe = Recipe(
        arch=name,
        routing=rounds,
        width=width or 1.0,
        epochs=epochs,
        batch_size=batch_size or (32 if name == "detector" else 64),
        learning_rate=learning_rate,
        seed=seed,
    )
    job = Job(
        data,
        output,
        recipe,
        scenes=tuple(find_scenes(scenes, scene_range, more_labels, "train", scene_names)) if scenes else (),
        start_from=source,
        all_signs=all_signs,
        materials=Materials(artwork, tuple(fonts or ()), photographs, mountings),
        partner=partner,
        names=names,
        classes=classes,
        architecture=own,
    )
    with progress_bars() as bars:
        folder = run.train(job, bars)
    if folder is not None:
        say(
            f"Wrote {output}, with the threshold {folder.card.threshold:.2f}. "
            f"Next: edgecaps export --model {shlex.quote(str(output))} --int8"
        )
