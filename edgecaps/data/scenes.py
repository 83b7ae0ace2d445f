"""Road scenes with their signs, from a `gt.txt` as GTSDB has it, or from YOLO, COCO or Pascal VOC labels."""

import collections
import itertools
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import BOX_COLUMNS, Row, parse_rows, read_lines
from edgecaps.core.image.reading import image_size, list_images
from edgecaps.data.class_names import ClassNames, plain
from edgecaps.data.labels.base import Annotated, checked_box
from edgecaps.data.labels.formats import reader_for
from edgecaps.data.labels.splits import Split
from edgecaps.data.neighbours import NEARLY_THE_SAME, differences

_COLUMNS = {"file": ("file", "filename", "image", "path"), **BOX_COLUMNS, "class": ("class", "ClassId", "label")}
UNCLEAR = "unclear"
"""As a table's class, it marks a box that counts neither way."""
_NOT_OURS = ("crosswalk", "pedestrian crossing", "no stopping", "no parking", "trafficlight", "traffic light")
_NAMED_IN_A_NOTE = 6
_SAME_SHAPE = 0.02
"""Resizing rounds each side, which changes a picture's shape by up to this much."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scene:
    path: Path
    signs: dict[Box, int] = field(default_factory=dict)
    """The class id of each labelled box."""
    ignored: list[Box] = field(default_factory=list)
    """Boxes of classes that the model lacks, or that are marked as doubtful. They count neither way."""
    faults: list[str] = field(default_factory=list)
    ignored_names: list[str] = field(default_factory=list)
    """The class of each ignored box that the model lacks."""
    not_ours: list[Box] = field(default_factory=list)
    """The ignored boxes whose names say that they are no sign of the catalogue, such as "crosswalk"."""


def _ground_truth_file(folder: Path) -> Path | None:
    return (
        next((path for path in folder.iterdir() if path.name.casefold() == "gt.txt"), None) if folder.is_dir() else None
    )


def holds_scenes(folder: Path) -> bool:
    return _ground_truth_file(folder) is not None or reader_for(folder) is not None


def find_scenes(
    folder: Path,
    span: str | None = None,
    split: Split = "test",
    names: ClassNames | None = None,
    faults: list[str] | None = None,
) -> list[Scene]:
    """Return the scenes of that part, or those whose names are numbers within a `span` such as "500-599".

    Classes are the catalogue's by default.
    A scene with a bad image or box is an InputError or, given a list of `faults`, is named there and left out.
    """
    names, table = names or ClassNames(), _ground_truth_file(folder)
    if table is not None:
        scenes = [Scene(path) for path in list_images(folder, recursive=False)]
    elif reader := reader_for(folder):
        scenes = _matched(reader(folder, split), names, folder)
    else:
        raise InputError(
            f"{folder} has no gt.txt, and no YOLO, COCO or Pascal VOC labels. Give a folder with one of those."
        )
    if table is not None:
        add_labels(scenes, table, names)
    if span is not None:
        if (bounds := re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", span)) is None:
            raise InputError(f"{span!r} is not a range of scenes. Write it as FIRST-LAST, such as 500-599.")
        scenes = [s for s in scenes if s.path.stem.isdecimal() and int(bounds[1]) <= int(s.path.stem) <= int(bounds[2])]
    if not scenes:
        raise InputError(f"{folder} has no scene images{f' numbered {span}' if span else ''}. Check the folder.")
    for scene in scenes:
        _check_boxes(scene)
    found = [scene.faults[0] for scene in scenes if scene.faults]
    if found and (faults is None or len(found) == len(scenes)):
        raise InputError(found[0])
    if faults is not None:
        faults += found
    return [scene for scene in scenes if not scene.faults]


def _check_boxes(scene: Scene) -> None:
    if scene.faults or not scene.signs:
        return
    try:
        width, height = image_size(scene.path)
    except InputError as error:
        scene.faults.append(str(error))
        return
    for x1, y1, x2, y2 in scene.signs:
        if x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0:
            scene.faults.append(
                f"{scene.path} is {width}x{height}, and its box {x1},{y1},{x2},{y2} lies outside it. Correct it."
            )


def _fitted(one: Annotated) -> Annotated:
    """Scale the boxes of a picture that was resized after it was labelled. One of another shape is a fault."""
    if one.fault or one.stated_size is None or not one.objects:
        return one
    try:
        width, height = image_size(one.image)
    except InputError as error:
        return one._replace(fault=str(error))
    stated_width, stated_height = one.stated_size
    if (width, height) == one.stated_size:
        return one
    across, down = width / stated_width, height / stated_height
    if not math.isclose(across, down, rel_tol=_SAME_SHAPE):
        return one._replace(
            fault=f"{one.image} has the size {width}x{height}, and its labels are for {stated_width}x{stated_height}. "
            "It was cut, stretched or turned by its EXIF data. Label it as it is now."
        )
    objects = []
    for item in one.objects:
        x1, y1, x2, y2 = item.box_xyxy
        objects.append(item._replace(box_xyxy=checked_box((x1 * across, y1 * down, x2 * across, y2 * down), one.image)))
    return one._replace(objects=objects, stated_size=(width, height))


def add_labels(scenes: Sequence[Scene], table: Path, names: ClassNames) -> None:
    """Add the boxes of a table like `gt.txt` to their scenes. A class is an id, a label or `UNCLEAR`.

    Rows for images that are not among the scenes are left out, so that a subset can keep the whole set's table.
    """
    by_stem = {scene.path.stem.casefold(): scene for scene in scenes}
    rows = list(parse_rows(read_lines(table), str(table), _COLUMNS, headerless=True))
    is_used = False
    for row in rows:
        x1, y1, x2, y2 = (round(row.number(column)) for column in BOX_COLUMNS)
        scene = by_stem.get(Path(row.text("file").replace("\\", "/")).stem.casefold())
        if scene is None:
            continue
        is_used = True
        box = (x1, y1, x2 + 1, y2 + 1)  # the table's corners are both inside the sign
        if x2 < x1 or y2 < y1:
            scene.faults.append(f"{row.place}: the box ends before it starts. The columns are file;x1;y1;x2;y2;class.")
        elif plain(row.text("class")) == UNCLEAR:
            scene.ignored.append(box)
        elif (class_id := _class_in(row, names)) is None:
            scene.ignored.append(box)
            scene.ignored_names.append(row.text("class"))
        else:
            scene.signs[box] = class_id
    if rows and not is_used and not any(scene.signs for scene in scenes):
        raise InputError(f"No row of {table} names an image of the scenes. Put the table beside its own images.")


def _class_in(row: Row, names: ClassNames) -> int | None:
    """Return a row's class id, or None for a class that the model lacks or that --names leaves out."""
    text = row.text("class")
    if plain(text) in _NOT_OURS:
        return names.class_id(text)
    if not text.isdecimal() and (class_id := names.class_id(text)) is not None:
        return class_id
    number = row.whole_number("class")
    return names.class_id(str(number)) if str(number) in names.renamed else number


def _matched(annotated: Sequence[Annotated], names: ClassNames, folder: Path) -> list[Scene]:
    fitted = [_fitted(one) for one in annotated]
    if resized := [new.image for old, new in zip(annotated, fitted, strict=True) if new.stated_size != old.stated_size]:
        log.warning(
            "Fitted the boxes of %d images, such as %s, that were labelled at another size.", len(resized), resized[0]
        )
    counts = collections.Counter(item.name for one in fitted for item in one.objects)
    class_ids, scenes = {name: names.class_id(name) for name in counts}, []
    for name in (name for name, class_id in class_ids.items() if class_id is None and names.renamed.get(plain(name))):
        raise InputError(f"--names makes {name!r} {names.renamed[plain(name)]!r}, which the model lacks. Correct it.")
    if lacking := [(name, count) for name, count in counts.most_common() if class_ids[name] is None]:
        listed = ", ".join(f"{name} ({count})" for name, count in lacking[:_NAMED_IN_A_NOTE])
        listed += ", ..." * (len(lacking) > _NAMED_IN_A_NOTE)
        remedy = "To match them to the model's labels, give --names with a table of name,label."
        if len(lacking) == len(counts):
            raise InputError(f"No class of {folder} is named like one of the model's: {listed}. {remedy}")
        boxes = sum(count for _, count in lacking)
        log.warning("Ignoring %d boxes of %d classes that the model lacks: %s. %s", boxes, len(lacking), listed, remedy)
    for one in fitted:
        scene = Scene(one.image, faults=[one.fault] if one.fault else [])
        scenes.append(scene)
        for box, name, is_doubtful in one.objects:
            if (class_id := class_ids[name]) is None:
                scene.ignored.append(box)
                scene.ignored_names.append(name)
                if plain(name) in _NOT_OURS:
                    scene.not_ours.append(box)
            elif is_doubtful:
                scene.ignored.append(box)
            else:
                scene.signs[box] = class_id
    return scenes


def hold_out(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Return the training scenes, and a tenth for validation. Neighbours that are nearly the same stay together."""
    if len(scenes) < 10:
        raise InputError(f"Training needs at least 10 scenes, to hold some out, and there are {len(scenes)}. Add more.")
    runs = np.cumsum([False, *(differences([scene.path for scene in scenes]) >= NEARLY_THE_SAME)])
    is_held = runs % 10 == 9
    if not len(scenes) // 20 < is_held.sum() <= len(scenes) // 3:  # the runs are too few, or too uneven
        is_held = np.arange(len(scenes)) >= len(scenes) - len(scenes) // 10
    return list(itertools.compress(scenes, ~is_held)), list(itertools.compress(scenes, is_held))


def training_scenes(
    folder: Path | None, span: str | None, backgrounds: Sequence[Path], more_labels: Sequence[Path], names: ClassNames
) -> list[Scene]:
    """Return the training part of labelled scenes, and then photographs whose only signs are in `more_labels`."""
    scenes = find_scenes(folder, span, "train", names) if folder else []
    for photographs in backgrounds:
        paths = list_images(photographs) if photographs.is_dir() else []
        if not paths:
            raise InputError(f"{photographs} holds no images. Give --backgrounds a folder of photographs.")
        scenes += map(Scene, paths)
    for table in more_labels:
        add_labels(scenes, table, names)
    for scene in scenes:
        _check_boxes(scene)
        if scene.faults:
            raise InputError(scene.faults[0])
    return scenes
