"""`train_model`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError
from rich.progress import Progress

from edgecaps.core.arguments import Count, Positive, checks_arguments
from edgecaps.core.errors import InputError, TrainingError, require
from edgecaps.core.model.architecture import Architecture, first_problem
from edgecaps.core.model.cards import Card, ClassifierCard
from edgecaps.core.model.catalogue import ALL_CLASSES, CATALOGUE
from edgecaps.core.model.folder import CARD, DETECTOR, ModelFolder, open_classifier, open_detector, open_folder
from edgecaps.data.class_names import ClassNames
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scene_crops import training_crops, with_new_classes
from edgecaps.data.scenes import holds_scenes, training_scenes
from edgecaps.jobs.shared import Paths, ProgressChoice, as_path, as_paths, named_model, progress_for
from edgecaps.training.fine_tuning.class_matching import ClassesChoice, KeptClasses, match_classes

ARCHITECTURES = ("edge", "multiscale", "baseline", "mscnn", "linear", "detector", "mounting")
_ROUNDS = 3
_ALL_LABELS = [tuple(sign.label for sign in signs) for signs in (ALL_CLASSES, CATALOGUE)]
"""Those of a model with the whole catalogue. Before release 0.5.0, it had no class for unreadable limits."""


@dataclass(frozen=True)
class TrainResult:
    """What `train_model` wrote."""

    path: Path
    """The model folder."""
    labels: tuple[str, ...]
    """A detector has none."""
    threshold: float
    history: list[dict[str, float]]
    """The loss and the validation figures, by step."""
    before_and_after: list[dict[str, Any]]
    """After fine-tuning, how the old and the new model did on held-out cases."""


class _Network(NamedTuple):
    name: str
    rounds: int
    start_from: ModelFolder[Card] | None = None
    architecture: Architecture | None = None


@checks_arguments
def train_model(
    output: Path | str,
    data: Path | str | None = None,
    *,
    start: Path | str | None = None,
    names: Path | str | None = None,
    classes: Literal["auto", "keep", "replace"] = "auto",
    arch: Path | str | None = None,
    routing: Count | None = None,
    width: Positive | None = None,
    epochs: Count = 30,
    batch_size: Count | None = None,
    learning_rate: Positive | None = None,
    seed: int = 0,
    scenes: Path | str | None = None,
    scene_range: str | None = None,
    more_labels: Paths = None,
    backgrounds: Paths = None,
    all_signs: bool = False,
    artwork: Path | str | None = None,
    fonts: Paths = (),
    photographs: Path | str | None = None,
    mountings: Path | str | None = None,
    partner: Path | str | None = None,
    threshold: float | None = None,
    note: str = "",
    threads: Count | None = None,
    progress: ProgressChoice = False,
) -> TrainResult | None:
    """Train or fine-tune a model. The same call resumes a run that was stopped. It needs the `train` extra.

    Under torchrun, only the first process gets a result.

    Args:
        output: The model folder to make.
        data: GTSRB, a folder for each class, or scenes in YOLO, COCO or Pascal VOC.
        start: A model folder to fine-tune, or "builtin". It is the command's --from.
        names: A table of name and label, for your own class names.
        classes: With `start`, whether to "keep" its classes and add yours, or "replace" them.
        arch: "edge", "multiscale", "baseline", "mscnn", "linear", "detector", "mounting", or a JSON file.
        routing, width: The number of routing rounds, and a factor on every layer's maps.
        epochs, batch_size, learning_rate, seed: The last three have defaults that suit the architecture.
        scenes, scene_range, more_labels: Road scenes, the numbers of those to use, and tables of further labels.
        backgrounds: Folders of photographs, which are used as further scenes. `more_labels` must list their signs.
        all_signs, artwork, fonts, photographs: For learning the whole catalogue, partly from drawings.
        mountings: For "mounting", the table of the scenes' zones and plates.
        partner: For a classifier, the detector whose false alarms it learns to refuse. For a detector, the
            classifier with which it is scored. Without it, that is the model that it is stored in, or else ours.
        threshold: The score that a box or a crop needs. Without it, training chooses.
        note: Text to keep in the model's card, such as the commit of your own recipe.
        threads: For PyTorch, in this whole process. As many processes make the examples.
        progress: True for bars on stderr, or a function that takes a step's name, its count and its total.

    Raises:
        InputError: If the data or an option cannot be used.
        TrainingError: If the run cannot start or go on, as when `output` already holds a model.
        GateError: If fine-tuning made the model clearly worse. No model is written.

    Examples:
        >>> result = edgecaps.train_model("new", "crops", width=0.25, epochs=1)
        >>> result.labels
        ('give way', 'stop')
    """
    torch = require("torch", "train", "Training")
    from edgecaps.synthetic.materials import Materials
    from edgecaps.training.classifier.job import ClassifierJob, ClassifierRecipe
    from edgecaps.training.classifier.train import train_classifier
    from edgecaps.training.detector.job import DetectorJob, DetectorRecipe
    from edgecaps.training.detector.train import train_detector
    from edgecaps.training.fine_tuning.job import FineTuningJob
    from edgecaps.training.fine_tuning.train import fine_tune
    from edgecaps.training.loop.recipe import Recipe
    from edgecaps.training.mounting.job import MountingJob
    from edgecaps.training.mounting.train import train_mounting

    if threads is not None:
        torch.set_num_threads(threads)
    network = _choose_network(None if arch is None else str(arch), start, routing, width)
    is_detector = network.name == "detector"
    data, scenes = as_path(data), as_path(scenes)
    beside = Path(output).absolute().parent
    if is_detector and partner is None and Path(output).name == DETECTOR and (beside / CARD).exists():
        partner = beside  # the classifier that it will run with
    if is_detector and scenes is None and data is not None and holds_scenes(data):
        data, scenes = None, data
    if (scene_range or (more_labels and not backgrounds)) and scenes is None:
        raise InputError("--scene-range and --more-labels need --scenes. Add the folder, or leave them out.")
    scene_names = ClassNames.of(open_classifier(partner).card if is_detector and partner else None, as_path(names))
    if scenes is not None:
        scene_names = with_new_classes(scene_names, scenes, all_of_them=not is_detector)
    try:
        recipe = Recipe(
            arch=network.name,
            routing=network.rounds,
            width=width or 1.0,
            epochs=epochs,
            batch_size=batch_size or (32 if is_detector else 64),
            learning_rate=learning_rate,
            seed=seed,
        )
    except ValidationError as error:
        raise InputError(f"A setting cannot be used ({first_problem(error)}). Correct it.") from error
    found = training_scenes(scenes, scene_range, as_paths(backgrounds), as_paths(more_labels), scene_names)
    source = network.start_from
    shared: dict[str, Any] = {
        "output": Path(output),
        "scenes": tuple(found),
        "materials": Materials(as_path(artwork), as_paths(fonts), as_path(photographs)),
        "start_from": source,
        "note": note,
    }
    if network.name in ("detector", "mounting") and scenes is None:
        raise TrainingError(f"The {network.name} network trains on road scenes. Add --scenes with a folder of them.")
    if threshold is not None and (network.name == "mounting" or not 0 <= threshold <= 1):
        raise InputError("--threshold is a detector's or a new classifier's score, from 0 to 1.")
    with progress_for(progress) as bars:
        if network.name == "mounting":
            if mountings is None:
                raise TrainingError("The mounting network needs the scenes' zones and plates. Add --mountings.")
            recipe = recipe.model_copy(update={"optimiser": "muon"})
            folder = train_mounting(MountingJob(recipe=recipe, table=Path(mountings), **shared), bars)
        elif is_detector:
            crops = None if data is None and source else _crops(data, source, as_path(names), classes)
            recipe = DetectorRecipe.suited_to(crops, recipe)
            folder = train_detector(
                DetectorJob(recipe=recipe, crops=crops, classifier=as_path(partner), threshold=threshold, **shared),
                bars,
            )
        else:
            crops = _crops(data, source, as_path(names), classes)
            if (kept := _kept_classes(crops, source, classes, bars)) is not None:
                if threshold is not None:
                    raise InputError("Fine-tuning keeps the model's threshold. Give --threshold to `edgecaps export`.")
                folder = fine_tune(FineTuningJob(recipe=recipe, crops=crops, classes=kept, **shared), bars)
            else:
                had_all_signs = source is not None and getattr(source.card, "labels", None) in _ALL_LABELS
                all_signs |= had_all_signs and crops.is_whole_gtsrb and classes != "replace"
                job = ClassifierJob(
                    crops=crops,
                    recipe=ClassifierRecipe.suited_to(crops, recipe, all_signs),
                    detector=as_path(partner),
                    threshold=threshold,
                    architecture=network.architecture,
                    **shared,
                )
                folder = train_classifier(job, bars)
    if folder is None:
        return None
    card = folder.card
    labels = getattr(card, "labels", ())
    return TrainResult(
        folder.path, labels, card.threshold, card.training["history"], card.training.get("before_and_after", [])
    )


def _crops(data: Path | None, source: ModelFolder[Card] | None, names: Path | None, classes: ClassesChoice) -> CropSet:
    if data is None:
        raise TrainingError("Give --data. Only fine-tuning the detector, with --from, needs --scenes alone.")
    card = source.card if source and isinstance(source.card, ClassifierCard) else None
    return training_crops(data, ClassNames.of(card, names), takes_new_classes=card is None or classes == "replace")


def _kept_classes(
    crops: CropSet, source: ModelFolder[Card] | None, classes: ClassesChoice, progress: Progress
) -> KeptClasses | None:
    """Return what to keep, if a small set is to fine-tune a classifier and leave its classes as they are."""
    if source is None or not isinstance(source.card, ClassifierCard) or crops.is_whole_gtsrb:
        return None
    kept = match_classes(crops, ModelFolder(source.path, source.card), classes)
    if kept is None:
        count = len(set(crops.classes))
        progress.console.print(f"The data has its own numbering, so its {count} classes replace the model's.")
    return kept


def _choose_network(arch: str | None, start: Path | str | None, routing: int | None, width: float | None) -> _Network:
    if arch is not None and arch not in ARCHITECTURES:
        from edgecaps.models.architecture_file import read_architecture

        if not Path(arch).is_file() or width is not None or start is not None:
            raise InputError(
                f"--arch is {arch!r}. Give one of {', '.join(ARCHITECTURES)}, or a JSON file without --width "
                "and --from."
            )
        own = read_architecture(Path(arch))
        return _Network(own.name, routing or getattr(own.head, "rounds", _ROUNDS), architecture=own)
    if start is None:
        return _Network(arch or "edge", routing or _ROUNDS)
    path = named_model(start)
    source = open_detector(path) if arch == "detector" else open_folder(path)
    architecture = source.card.architecture
    if architecture.is_imported:
        raise InputError(f"{start} was imported. Train it in your own code, and import it again.")
    if width is not None or arch not in (None, architecture.name):
        raise InputError(f"--from keeps its model's architecture ({architecture.name}). Leave out --arch and --width.")
    return _Network(architecture.name, routing or getattr(architecture.head, "rounds", _ROUNDS), start_from=source)
