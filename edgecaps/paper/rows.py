"""The rows of the table, and their training."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from edgecaps.core.cards import ClassifierCard
from edgecaps.core.errors import TrainingError
from edgecaps.core.folder import CARD, ModelFolder, open_classifier
from edgecaps.data.scenes import Scene
from edgecaps.models.variants import PAPER
from edgecaps.training.job import Job
from edgecaps.training.loop import CHECKPOINT
from edgecaps.training.recipe import Recipe, default_rate
from edgecaps.training.run import train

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
class Study:
    data: Path
    output: Path
    width: float = 1.0
    """It scales the paper's networks. Ours are small enough as they are."""
    epochs: int = 50
    batch_size: int = 128
    scenes: tuple[Scene, ...] = ()
    networks: str = "all"
    """Or `paper` or `ours` alone."""

    @property
    def rows(self) -> list[Row]:
        return [row for row in ROWS if self.networks in ("all", "paper" if row.arch in PAPER else "ours")]

    def recipe(self, row: Row) -> Recipe:
        width = self.width if row.arch in PAPER else 1.0
        return Recipe(
            arch=row.arch,
            routing=row.rounds or 3,
            width=width,
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=default_rate(row.arch, width),
        )


def trained_rows(
    study: Study, progress: Progress, deadline: float
) -> Iterator[tuple[Row, ModelFolder[ClassifierCard]]]:
    """Yield each row's model, trained now or found finished. Raises OutOfTimeError at the deadline."""
    for row in study.rows:
        path, recipe = study.output / row.key, study.recipe(row)
        if not (path / CARD).exists() or (path / CHECKPOINT).exists():
            scenes = () if row.arch in PAPER else study.scenes
            job = Job(study.data, path, recipe, scenes, reports_per_epoch=-(-_CURVE_POINTS // study.epochs))
            train(job, progress, deadline)
        folder = open_classifier(path)
        if folder.card.training.get("recipe") != recipe.model_dump():
            raise TrainingError(f"{path} was trained with other settings. Repeat those, or choose another -o folder.")
        yield row, folder
