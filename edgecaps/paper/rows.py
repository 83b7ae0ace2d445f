"""The rows of the table, and their training."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from edgecaps.core.errors import InputError, TrainingError
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import CARD, ModelFolder, open_classifier
from edgecaps.data.class_names import ClassNames
from edgecaps.data.scene_crops import training_crops
from edgecaps.data.scenes import Scene
from edgecaps.models.variants import PAPER
from edgecaps.training.classifier.job import ClassifierJob, ClassifierRecipe
from edgecaps.training.classifier.train import train_classifier
from edgecaps.training.loop.fit import CHECKPOINT
from edgecaps.training.loop.recipe import Recipe, default_rate

_CURVE_POINTS = 18
"""Each point scores a thousand crops, so more would slow a short run."""


@dataclass(frozen=True)
class Row:
    title: str
    arch: str
    rounds: int | None
    published_top1: float | None = None

    @property
    def key(self) -> str:
        return self.arch if self.rounds is None else f"{self.arch}-r{self.rounds}"


ROWS = (
    Row("MS-CNN", "mscnn", None, 0.9733),
    Row("Baseline CapsNet", "baseline", 1, 0.9739),
    Row("Baseline CapsNet", "baseline", 3, 0.9863),
    Row("Multi-Scale CapsNet", "multiscale", 1, 0.9876),
    Row("Multi-Scale CapsNet", "multiscale", 3, 0.9940),
    Row("edge", "edge", 1),
    Row("edge", "edge", 3),
    Row("edge trunk, linear head", "linear", None),
)


@dataclass(frozen=True)
class Run:
    """One training of one row."""

    row: Row
    epochs: int
    seed: int = 0

    @property
    def folder_name(self) -> str:
        return self.row.key if self.seed == 0 else f"{self.row.key}-seed{self.seed}"


def choose_runs(networks: str, named_rows: Sequence[str], epochs: int, seeds: int) -> tuple[Run, ...]:
    """Return the runs in the order of their training, each row once before any is repeated with another seed.

    `networks` is "all", "paper" or "ours". `named_rows` take its place, each written as KEY or KEY=EPOCHS.
    """
    schedule = dict(_parse_row(text, epochs) for text in named_rows)
    if not schedule:
        schedule = {row: epochs for row in ROWS if networks in ("all", "paper" if row.arch in PAPER else "ours")}
    return tuple(Run(row, its_epochs, seed) for seed in range(seeds) for row, its_epochs in schedule.items())


def _parse_row(text: str, default_epochs: int) -> tuple[Row, int]:
    by_key = {row.key: row for row in ROWS}
    parts = re.fullmatch(r"([\w-]+)(?:=([1-9]\d{0,3}))?", text.casefold())
    if parts is None or parts[1] not in by_key:
        raise InputError(f"--row is {text!r}. Write KEY or KEY=EPOCHS, with one of: {', '.join(by_key)}.")
    return by_key[parts[1]], int(parts[2] or default_epochs)


@dataclass(frozen=True)
class Study:
    data: Path
    output: Path
    runs: tuple[Run, ...]
    width: float = 1.0
    """It scales the paper's networks. Ours are small enough as they are."""
    batch_size: int = 128
    scenes: tuple[Scene, ...] = ()

    def recipe(self, run: Run) -> Recipe:
        row = run.row
        width = self.width if row.arch in PAPER else 1.0
        return Recipe(
            arch=row.arch,
            routing=row.rounds or 3,
            width=width,
            epochs=run.epochs,
            batch_size=self.batch_size,
            learning_rate=default_rate(row.arch, width),
            seed=run.seed,
        )


def trained_runs(
    study: Study, progress: Progress, deadline: float
) -> Iterator[tuple[Run, ModelFolder[ClassifierCard]]]:
    """Yield each run's model, trained now or found finished. Raises OutOfTimeError at the deadline."""
    crops = training_crops(study.data, ClassNames(), takes_new_classes=True)
    for run in study.runs:
        path = study.output / run.folder_name
        recipe = ClassifierRecipe.suited_to(crops, study.recipe(run))
        if not (path / CARD).exists() or (path / CHECKPOINT).exists():
            scenes = () if run.row.arch in PAPER else study.scenes
            reports = -(-_CURVE_POINTS // run.epochs)
            job = ClassifierJob(output=path, recipe=recipe, crops=crops, scenes=scenes, reports_per_epoch=reports)
            train_classifier(job, progress, deadline)
        folder = open_classifier(path)
        if folder.card.training.get("recipe") != recipe.model_dump():
            raise TrainingError(f"{path} was trained with other settings. Repeat those, or choose another -o folder.")
        yield run, folder
