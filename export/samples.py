"""The inputs on which a model is calibrated, gated and self-checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import list_images, read_image
from edgecaps.core.model.cards import Card, ClassifierCard, DetectorCard
from edgecaps.core.model.catalogue import sign_named
from edgecaps.core.model.cells import CELL_VALUES, LOGIT
from edgecaps.data.class_names import ClassNames
from edgecaps.data.crop_sets import NoLabelsError
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.data.scene_crops import labelled_crops
from edgecaps.export.gate import COLLAPSE_NEEDS
from edgecaps.runtime.backends.base import on_black
from edgecaps.runtime.recognition.pyramid import whole_levels
from edgecaps.synthetic.demo.drive import DrawnDrive
from edgecaps.synthetic.photograph import drawn_crops
from edgecaps.synthetic.surroundings import drawn_surroundings

Runner = Callable[[Pixels], Floats]

CALIBRATION_CROPS = 1024
FEWEST_CROPS = 20
_GATE_CROPS = 4000
_ENOUGH_HELD_OUT = 200
"""With fewer held-out crops than this, or than a quarter of a small set, the gate would notice little."""
_DRAWN_PER_CLASS = 12
_SCENES, _FEWEST_SCENES, _PARTS_PER_SCENE = 24, 4, 8
_SELF_CHECK_CROPS, _SELF_CHECK_PARTS = 8, 3
"""Enough to tell the rows of a batch apart. They are stored with the model, and a part of a scene takes 170 kB."""


@dataclass(frozen=True)
class Samples:
    description: str
    inputs: Pixels
    targets: Ints | None = None
    """Each input's position among the card's classes, where that is known."""


class SampleSource(Protocol):
    def drawn(self) -> Samples:
        """Return samples that need no data."""

    def real(self, data: Path, names: Path | None = None) -> tuple[Samples, list[Samples]]:
        """Return samples of the data to calibrate on, and others to gate on, the best first."""

    def for_self_check(self, run: Runner) -> Pixels:
        """Return the few drawn inputs on which a fault in a backend would show first."""


def samples_for(card: Card) -> SampleSource:
    return CropSamples(card) if isinstance(card, ClassifierCard) else SceneSamples(card)


@dataclass(frozen=True)
class CropSamples:
    card: ClassifierCard

    def drawn(self, per_class: int = _DRAWN_PER_CLASS) -> Samples:
        size = self.card.architecture.input_hw
        if self.card.architecture.name == "mounting":
            views, class_ids = drawn_surroundings(per_class, len(self.card.labels), size)
            return Samples(f"{len(views)} views of drawn poles", views, class_ids)
        signs = [sign_named(label) for label in self.card.labels]
        known = np.flatnonzero([sign is not None for sign in signs])
        if len(known) < len(signs) / 2:
            crops = drawn_crops(per_class, size)[0]
            return Samples(f"{len(crops)} drawn signs (not this model's classes, so agreement only)", crops)
        crops, positions = drawn_crops(per_class, size, signs=[sign for sign in signs if sign is not None])
        return Samples(f"{len(crops)} drawn signs", crops, known[positions])

    def real(self, data: Path, names: Path | None = None) -> tuple[Samples, list[Samples]]:
        card = self.card
        try:
            crops = labelled_crops(data, "train", ClassNames.of(card, names))
            paths, targets, labelled = (
                crops.paths,
                np.array(crops.indices(card.class_ids, card.labels, card.keeps_classes)),
                True,
            )
            held_out = validation_mask(crops)
        except NoLabelsError as error:
            paths, targets, labelled = error.images, np.zeros(len(error.images), int), False
            held_out = np.zeros(len(paths), bool)
        _need(len(paths), FEWEST_CROPS, data)
        if held_out.sum() < min(len(paths) // 4, _ENOUGH_HELD_OUT):
            held_out[2::3] = True

        def part(mask: NDArray[np.bool_], most: int, what: str) -> Samples:
            chosen = np.flatnonzero(mask)[balanced(targets[mask], most)]
            inputs = load_crops([paths[at] for at in chosen], card.architecture.input_hw)
            description = f"{len(chosen):,} real {what} crops" + ("" if labelled else " without labels")
            return Samples(description, inputs, targets[chosen] if labelled else None)

        gating = [part(held_out, _GATE_CROPS, "held-out")]
        if np.bincount(targets[held_out], minlength=len(card.labels)).min() < COLLAPSE_NEEDS:
            gating.append(self.drawn())  # for the classes that the data does not reach
        return part(~held_out, CALIBRATION_CROPS, "training"), gating

    def for_self_check(self, run: Runner) -> Pixels:
        """Half are those that the model is surest of, and half have middling scores, which move most."""
        inputs = self.drawn(per_class=2).inputs
        order, half = np.argsort(-run(inputs).max(1), kind="stable"), _SELF_CHECK_CROPS // 2
        return inputs.take([*order[:half], *order[-half:]], axis=0)


@dataclass(frozen=True)
class SceneSamples:
    card: DetectorCard

    def drawn(self, frames: int = _DRAWN_PER_CLASS) -> Samples:
        drive = DrawnDrive()
        numbers = np.linspace(drive.frames // 12, drive.frames - 1, frames).astype(int)
        parts = np.vstack([self._parts(drive.frame(number)) for number in numbers.tolist()])
        return Samples(f"{len(parts)} parts of drawn scenes", parts)

    def real(self, data: Path, names: Path | None = None) -> tuple[Samples, list[Samples]]:
        paths = list_images(data) if data.is_dir() else []
        _need(len(paths), _FEWEST_SCENES, data)
        held_out = paths[_FEWEST_SCENES - 1 :: _FEWEST_SCENES]
        training = sorted(set(paths) - set(held_out))
        return self.of_scenes(training, "calibration"), [self.of_scenes(held_out, "held-out"), self.drawn()]

    def of_scenes(self, paths: Sequence[Path], what: str) -> Samples:
        chosen, rng = paths[:: -(-len(paths) // _SCENES)], np.random.default_rng(0)
        parts = [rng.permutation(self._parts(read_image(path)))[:_PARTS_PER_SCENE] for path in chosen]
        return Samples(f"parts of {len(chosen)} real {what} scenes", np.vstack(parts))

    def for_self_check(self, run: Runner) -> Pixels:
        """They are the parts with the surest signs, so that no part's result can pass for another's."""
        inputs = self.drawn(frames=4).inputs
        scores = self.card.as_scores(run(inputs)).reshape(len(inputs), -1, CELL_VALUES)[..., LOGIT]
        return inputs.take(np.argsort(-(scores**4).sum(1), kind="stable")[:_SELF_CHECK_PARTS], axis=0)

    def _parts(self, frame_bgr: Pixels) -> Pixels:
        """Return the scene's pyramid in parts of one size."""
        size = self.card.architecture.input_hw
        return np.array([on_black(region.pixels_bgr, *size) for region in whole_levels(frame_bgr, size)])


def _need(count: int, fewest: int, data: Path) -> None:
    if count < fewest:
        raise InputError(
            f"{data} has {count} images, and calibrating and checking needs at least {fewest}. "
            "Add more, or leave out --data to use the model's own ranges."
        )
