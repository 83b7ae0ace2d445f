"""The inputs on which a model is calibrated and gated."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.folder import Card
from edgecaps.core.images import list_images, read_image
from edgecaps.core.labels import GTSRB_LABELS
from edgecaps.data.crop_sets import NoLabelsError, find_crops
from edgecaps.data.drawn.drive import Drive
from edgecaps.data.drawn.photograph import drawn_crops
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.runtime.tiling import cut_tiles

CALIBRATION_CROPS = 1024
FEWEST_CROPS = 20
_GATE_CROPS = 4000
_DRAWN_PER_CLASS = 12
_SCENES = 24


@dataclass(frozen=True)
class Evidence:
    description: str
    inputs: Pixels
    targets: Ints | None = None


def drawn_evidence(card: Card, per_class: int = _DRAWN_PER_CLASS) -> Evidence:
    input_hw = card.architecture.input_hw
    if card.is_detector:
        drive = Drive()
        numbers = np.linspace(drive.frames // 12, drive.frames - 1, per_class).astype(int)
        tiles = np.vstack([cut_tiles(drive.frame(int(number)), input_hw)[0] for number in numbers])
        return Evidence(f"{len(tiles)} tiles of drawn scenes", tiles)
    crops, class_ids = drawn_crops(per_class, input_hw[0])
    if card.labels == GTSRB_LABELS:
        return Evidence(f"{len(crops)} drawn signs", crops, class_ids)
    return Evidence(f"{len(crops)} drawn signs (not this model's classes, so agreement only)", crops)


def scene_evidence(paths: Sequence[Path], card: Card, what: str) -> Evidence:
    chosen = paths[:: -(-len(paths) // _SCENES)]
    rng, tiles = np.random.default_rng(0), []
    for path in chosen:
        tiles.append(rng.permutation(cut_tiles(read_image(path), card.architecture.input_hw)[0])[:8])
    return Evidence(f"tiles of {len(chosen)} real {what} scenes", np.vstack(tiles))


def real_evidence(data: Path, card: Card) -> tuple[Evidence, Evidence]:
    """Inputs to calibrate on, and others to gate on."""
    if card.is_detector:
        paths = list_images(data) if data.is_dir() else []
        _need(len(paths), 4, data)
        training = [path for at, path in enumerate(paths) if at % 4 != 3]
        return scene_evidence(training, card, "calibration"), scene_evidence(paths[3::4], card, "held-out")
    try:
        crops = find_crops(data, "train")
        paths, targets, labelled = crops.paths, np.array(crops.indices(card.class_ids, card.labels)), True
        held_out = validation_mask(crops)
    except NoLabelsError as error:
        paths, targets, labelled = error.images, np.zeros(len(error.images), int), False
        held_out = np.zeros(len(paths), bool)
    _need(len(paths), FEWEST_CROPS, data)
    if held_out.sum() < min(len(paths) // 4, 200):  # too few for the gate to notice anything
        held_out[2::3] = True

    def part(mask: np.typing.NDArray[np.bool_], most: int, what: str) -> Evidence:
        chosen = np.flatnonzero(mask)[balanced(targets[mask], most)]
        inputs = load_crops([paths[at] for at in chosen], card.architecture.input_hw[0])
        description = f"{len(chosen):,} real {what} crops" + ("" if labelled else " without labels")
        return Evidence(description, inputs, targets[chosen] if labelled else None)

    return part(~held_out, CALIBRATION_CROPS, "training"), part(held_out, _GATE_CROPS, "held-out")


def _need(count: int, fewest: int, data: Path) -> None:
    if count < fewest:
        raise InputError(
            f"{data} has {count} images, and calibrating and checking needs at least {fewest}. "
            "Add more, or leave out --data to use the model's own ranges."
        )
