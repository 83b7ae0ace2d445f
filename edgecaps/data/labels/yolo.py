"""YOLO: a text file for each image, and the class names in `data.yaml` or `classes.txt`."""

import re
from pathlib import Path
from typing import Any

import yaml

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import read_lines
from edgecaps.core.image.reading import image_size, list_images
from edgecaps.data.labels.base import Annotated, ImageIndex, Labelled, checked_box, files_under
from edgecaps.data.labels.splits import Split, in_split, part_named, parts_by_lists, parts_by_place

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_OVERHANG = 0.5
"""A box whose centre is in the image reaches at most this far beyond it."""


def _yaml_fields(path: Path) -> dict[str, Any]:
    try:
        fields = yaml.load("\n".join(read_lines(path)), yaml.BaseLoader)  # all text, so that a class "no" stays a name
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not a YOLO data file: {' '.join(str(error).split())}. Correct it.") from error
    return fields if isinstance(fields, dict) else {}


def _yaml_names(path: Path) -> dict[int, str] | None:
    names = _yaml_fields(path).get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else None
    try:
        return None if pairs is None else {int(number): str(name) for number, name in pairs}
    except ValueError as error:
        raise InputError(f"{path} is not a YOLO data file: {error}. Correct it.") from error


def _class_names(folder: Path) -> dict[int, str]:
    """Look in the folder, and then in the one above, since users often give one part of a set."""
    for files in (
        [path for suffix in ("yaml", "yml", "txt", "names") for path in files_under(folder, suffix)],
        [path for path in folder.absolute().parent.iterdir() if path.name.casefold() in ("data.yaml", *_NAME_LISTS)],
    ):
        found = [names for path in files if path.suffix.lower() in (".yaml", ".yml") if (names := _yaml_names(path))]
        for path in (path for path in files if path.name.casefold() in _NAME_LISTS):
            found.append(dict(enumerate(line.strip() for line in read_lines(path) if line.strip())))
        if any(names != found[0] for names in found):
            raise InputError(f"{folder} has lists of YOLO class names that differ. Keep the right one.")
        if found:
            return found[0]
    raise InputError(f"{folder} has YOLO labels, but no data.yaml or classes.txt that names their classes. Add one.")


def _place(path: Path, folder: Path) -> tuple[str, ...]:
    """An image and its labels share this. They lie side by side, or in parallel folders `images` and `labels`."""
    parts = (part.casefold() for part in path.relative_to(folder).with_suffix("").parts)
    return tuple(part for part in parts if part not in ("images", "labels"))


def _text_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*.[tT][xX][tT]") if path.name.casefold() not in _NAME_LISTS]


def is_yolo(folder: Path) -> bool:
    if not (places := {_place(path, folder) for path in _text_files(folder)}):
        return False
    return any(_place(path, folder) in places for path in list_images(folder))


def read_yolo(folder: Path, split: Split) -> list[Annotated]:
    """An image without a text file shows nothing, as YOLO has it."""
    names, images = _class_names(folder), list_images(folder)
    labels, places = {_place(path, folder): path for path in _text_files(folder)}, {_place(p, folder) for p in images}
    for place, path in labels.items():
        if place not in places and "labels" in map(str.casefold, path.relative_to(folder).parent.parts):
            raise InputError(f"{path} has no image of the same name. Add the image, or remove its labels.")
    others = [path for place, path in labels.items() if place not in places]
    chosen = in_split(images, _parts(folder, images, others), split, folder)
    if not any(_place(image, folder) in labels for image in chosen):
        raise InputError(f"The images in {chosen[0].parent} have no YOLO label files. Add them, or give another part.")
    return [_annotated(labels.get(_place(image, folder)), image, names) for image in chosen]


def _parts(folder: Path, images: list[Path], other_texts: list[Path]) -> list[str]:
    """Return each image's part, from the lists and folders that data.yaml names, or else by their own names."""
    named: dict[Path, str] = {}
    for path in (path for suffix in ("yaml", "yml") for path in files_under(folder, suffix)):
        fields = _yaml_fields(path)
        for part in ("test", "val", "train"):  # what is named for training too counts as that
            entries = fields.get(part) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                named[path.parent / str(entry).removeprefix("../")] = part
    lists = {path: part for path, part in named.items() if path.is_file()}
    lists = lists or {path: part_named(path.name) for path in other_texts if part_named(path.name)}
    listed = parts_by_lists(list(lists.items()), ImageIndex(images))
    by_place = parts_by_place(image.parent.relative_to(folder) for image in images)
    return [
        listed.get(image) or part or next((named[parent] for parent in image.parents if parent in named), "")
        for image, part in zip(images, by_place, strict=True)
    ]


def _annotated(file: Path | None, image: Path, names: dict[int, str]) -> Annotated:
    try:
        return Annotated(image, _objects(file, image, names))
    except InputError as error:
        return Annotated(image, [], fault=str(error))


def _objects(file: Path | None, image: Path, names: dict[int, str]) -> list[Labelled]:
    """A line is a class and a box, perhaps with a score, or a class and the corners of a polygon."""
    lines = [(number, line.strip()) for number, line in enumerate(read_lines(file) if file else (), 1) if line.strip()]
    width, height = image_size(image) if lines else (0, 0)
    objects = []
    for number, line in lines:
        place = f"{file}, line {number},"
        try:
            cells = re.split(r"[\s;]+", line) if re.search(r"[^,;\s]\s|;", line) else line.split(",")
            index, *values = (float(cell.replace(",", ".")) for cell in cells)
            if len(values) in (4, 5):
                x, y, wide, tall = values[:4]
                values = [x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2]
            elif len(values) < 6 or len(values) % 2:
                raise ValueError
        except ValueError:
            raise InputError(f"{place} is not CLASS X Y WIDTH HEIGHT. Correct that line.") from None
        if index not in names:
            raise InputError(
                f"{place} has the class {index:g}, and there are {len(names)} names. Use the set's own list."
            )
        if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
            raise InputError(f"{place} has a box outside the image. YOLO's numbers are shares from 0 to 1, not pixels.")
        xs, ys = [x * width for x in values[::2]], [y * height for y in values[1::2]]
        objects.append(Labelled(checked_box((min(xs), min(ys), max(xs), max(ys)), place), names[int(index)]))
    return objects
