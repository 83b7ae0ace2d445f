"""Labelled crops from any data: class folders as they are, and scenes with their boxes cut out."""

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.errors import InputError, TrainingError
from edgecaps.core.image.crops import CROP_MARGIN, cut_box
from edgecaps.core.image.reading import read_image
from edgecaps.data.class_names import FIRST_OWN_ID, ClassNames, plain
from edgecaps.data.crop_sets import CropSet, find_crops
from edgecaps.data.labels.formats import reader_for
from edgecaps.data.labels.splits import Split
from edgecaps.data.scenes import Scene, find_scenes, holds_scenes

_SMALLEST_PX = 16
"""A smaller sign cannot be read, and would only teach guessing."""


def crops_of(scenes: Iterable[Scene], faults: list[str] | None = None) -> Iterator[tuple[int, Box, Pixels, int]]:
    """Yield the number of the scene, the box, the crop and the class id of each sign that is large enough.

    An image that cannot be read is an InputError or, given a list of `faults`, is named there.
    """
    for number, scene in enumerate(scenes):
        boxes = [box for box in scene.signs if min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_PX]
        try:
            frame = read_image(scene.path) if boxes else None
        except InputError as error:
            if faults is None:
                raise
            faults.append(str(error))
            continue
        if frame is not None:
            yield from ((number, box, cut_box(frame, box, CROP_MARGIN).copy(), scene.signs[box]) for box in boxes)


def labelled_crops(
    root: Path, split: Split, names: ClassNames, span: str | None = None, faults: list[str] | None = None
) -> CropSet:
    """Return that part of the data with its classes renamed. Crops of scenes lie in a folder that goes with the set."""
    if not holds_scenes(root):
        return _renamed(find_crops(root, split), names)
    scenes = find_scenes(root, span, split=split, names=names, faults=faults)
    scratch = tempfile.TemporaryDirectory(prefix="edgecaps-")
    origins: dict[Path, str] = {}
    classes = []
    for number, box, crop, class_id in crops_of(scenes, faults):
        path = Path(scratch.name, f"{number:05d}_{len(origins) % 10**5:05d}.png")  # a scene's signs are one track
        path.write_bytes(cv2.imencode(".png", crop)[1].tobytes())
        origins[path] = f"{scenes[number].path.relative_to(root)} at {box[0]},{box[1]}"
        classes.append(names.labels.get(class_id, str(class_id)))
    if not origins:
        raise InputError(f"{root} has no labelled sign of {_SMALLEST_PX} px or more. Give other scenes.")
    return CropSet(root, list(origins), classes, is_gtsrb=False, scratch=scratch, origins=origins)


def training_crops(root: Path, names: ClassNames, takes_new_classes: bool) -> CropSet:
    """Return the training part of the data. Raises TrainingError if all that `root` holds is a test set."""
    crops = labelled_crops(root, "train", with_new_classes(names, root, takes_new_classes))
    if crops.folder.name.casefold() == "test" or crops.folder.parent.name.casefold() == "final_test":
        raise TrainingError(f"{crops.folder} is a test set. Give --data the folder above it, or the training set.")
    return crops


def with_new_classes(names: ClassNames, root: Path, all_of_them: bool) -> ClassNames:
    """Add the classes of labelled scenes that training is to learn: those that --names gives a new label, or all."""
    reader = reader_for(root) if all_of_them else None
    theirs = {item.name for one in (reader(root, "train") if reader else ()) for item in one.objects}
    wanted = {name for name in theirs if plain(name) not in names.renamed} | set(filter(None, names.renamed.values()))
    new = sorted(name for name in wanted if ClassNames(names.labels).class_id(name, name not in theirs) is None)
    first = max(FIRST_OWN_ID, max(names.labels) + 1)
    return ClassNames({**names.labels, **dict(enumerate(new, first))}, names.renamed)


def _renamed(crops: CropSet, names: ClassNames) -> CropSet:
    if not any(plain(str(name)) in names.renamed for name in set(crops.classes)):
        return crops
    pairs = [
        (path, names.renamed.get(plain(str(n)), str(n))) for path, n in zip(crops.paths, crops.classes, strict=True)
    ]
    if not (kept := [pair for pair in pairs if pair[1]]):
        raise InputError(f"--names leaves out every class of {crops.folder}. Give some of them a label.")
    return dataclasses.replace(crops, paths=[p for p, _ in kept], classes=[n for _, n in kept], is_gtsrb=False)
