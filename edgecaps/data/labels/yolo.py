"""YOLO: a text file for each image, and the class names in `data.yaml` or `classes.txt`."""

import re
from pathlib import Path

import yaml

from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images, read_image
from edgecaps.core.tables import read_lines
from edgecaps.data.labels.base import Annotated, Labelled, Split, checked_box, files_under, in_split

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_OVERHANG = 0.5
"""A box whose centre is in the image reaches at most this far beyond it."""


def _yaml_names(path: Path) -> dict[int, str] | None:
    try:
        fields = yaml.load("\n".join(read_lines(path)), yaml.BaseLoader)  # all text, so that a class "no" stays a name
        names = fields.get("names") if isinstance(fields, dict) else None
        pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else None
        return None if pairs is None else {int(number): str(name) for number, name in pairs}
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not a YOLO data file: {' '.join(str(error).split())}. Correct it.") from error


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
    chosen = in_split(images, (path.parent.relative_to(folder) for path in images), split)
    if not any(_place(image, folder) in labels for image in chosen):
        raise InputError(f"The images in {chosen[0].parent} have no YOLO label files. Add them, or give another part.")
    return [Annotated(image, _objects(labels.get(_place(image, folder)), image, names)) for image in chosen]


def _objects(file: Path | None, image: Path, names: dict[int, str]) -> list[Labelled]:
    """A line is a class and a box, perhaps with a score, or a class and the corners of a polygon."""
    lines = [(number, line.strip()) for number, line in enumerate(read_lines(file) if file else (), 1) if line.strip()]
    height, width = read_image(image).shape[:2] if lines else (0, 0)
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
