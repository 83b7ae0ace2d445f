"""edgecaps train"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import progress_bars, say
from edgecaps.core.errors import InputError, require

_BUILT_IN = ("builtin", "built-in", "edge", "default")


def train(
    data: Annotated[Path, typer.Option(metavar="DIR", help="GTSRB in any usual layout, or one folder a class.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="The model folder to make.")
    ],
    arch: Annotated[
        Literal["edge", "multiscale", "baseline", "mscnn", "linear", "detector"] | None,
        typer.Option(show_default="edge"),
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
    from edgecaps.core.folder import ModelFolder
    from edgecaps.data.scenes import find_scenes
    from edgecaps.training import run
    from edgecaps.training.recipe import Recipe, default_rate

    options.limit_opencv(threads)
    if threads is not None:
        torch.set_num_threads(threads)
    if scene_range and scenes is None:
        raise InputError("--scene-range needs --scenes. Add the folder, or leave the range out.")
    source, name, rounds = None, str(arch or "edge"), routing or 3
    if start is not None:
        source = ModelFolder.open(None if start in _BUILT_IN and not Path(start).exists() else start)
        if arch == "detector" and not source.card.is_detector:
            source = source.detector()
        name, rounds = source.card.architecture.name, routing or getattr(source.card.architecture.head, "rounds", 3)
        if width is not None or arch not in (None, name):
            raise InputError(f"--from keeps its model's architecture ({name}). Leave out --arch and --width.")
    recipe = Recipe(
        arch=name,
        routing=rounds,
        width=width or 1.0,
        epochs=epochs,
        batch_size=batch_size or (32 if name == "detector" else 64),
        learning_rate=learning_rate or default_rate(name, width or 1.0),
        seed=seed,
    )
    job = run.Job(data, output, recipe, tuple(find_scenes(scenes, scene_range)) if scenes else (), source)
    with progress_bars() as bars:
        folder = run.train(job, bars)
    if folder is not None:
        say(
            f"Wrote {output}, with the threshold {folder.card.threshold:.2f}. "
            f"Next: edgecaps export --model {output} --int8"
        )
