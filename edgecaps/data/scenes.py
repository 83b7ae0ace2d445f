"""Road scenes as GTSDB has them: images beside a `gt.txt` with rows of file;x1;y1;x2;y2;class."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images
from edgecaps.core.tables import BOX_COLUMNS, parse_rows, read_lines

_COLUMNS = {"file": ("file", "filename", "image", "path"), **BOX_COLUMNS, "class": ("class", "ClassId", "label")}


@dataclass(frozen=True)
class Scene:
    path: Path
    signs: dict[Box, int] = field(default_factory=dict)
    """The class id of each labelled box."""


def ground_truth_file(folder: Path) -> Path | None:
    return (
        next((path for path in folder.iterdir() if path.name.casefold() == "gt.txt"), None) if folder.is_dir() else None
    )


def find_scenes(folder: Path, span: str | None = None, more_labels: Path | None = None) -> list[Scene]:
    """The scenes in name order, or those whose names are numbers within a `span` such as "500-599".

    Rows for images that are not in the folder are left out, so a subset can keep the whole set's table.
    `more_labels` is a second table of the same form, for signs that the first one leaves out.
    """
    table = ground_truth_file(folder)
    if table is None:
        raise InputError(f"{folder} has no gt.txt. Give a folder of scenes with rows of file;x1;y1;x2;y2;class in one.")
    scenes = {path.stem.casefold(): Scene(path) for path in list_images(folder, recursive=False)}
    tables = [table, more_labels] if more_labels else [table]
    rows = [row for path in tables for row in parse_rows(read_lines(path), str(path), _COLUMNS, headerless=True)]
    for row in rows:
        x1, y1, x2, y2 = (round(row.number(column)) for column in BOX_COLUMNS)
        if x2 < x1 or y2 < y1:
            raise InputError(f"{row.place}: the box ends before it starts. The columns are file;x1;y1;x2;y2;class.")
        if scene := scenes.get(Path(row.text("file").replace("\\", "/")).stem.casefold()):
            scene.signs[x1, y1, x2 + 1, y2 + 1] = row.whole_number("class")  # GTSDB's corners are both inside
    if rows and not any(scene.signs for scene in scenes.values()):
        raise InputError(f"No row of {table} names an image in {folder}. Put the table beside its own images.")
    if span is not None:
        bounds = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", span)
        if bounds is None:
            raise InputError(f"{span!r} is not a range of scenes. Write it as FIRST-LAST, such as 500-599.")
        scenes = {
            stem: scene
            for stem, scene in scenes.items()
            if stem.isdecimal() and int(bounds[1]) <= int(stem) <= int(bounds[2])
        }
    if not scenes:
        raise InputError(f"{folder} has no scene images{f' numbered {span}' if span else ''}. Check the folder.")
    return list(scenes.values())


def hold_out(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Training scenes, and every tenth for validation."""
    if len(scenes) < 10:
        raise InputError(f"Training needs at least 10 scenes, to hold some out, and there are {len(scenes)}. Add more.")
    return [scene for at, scene in enumerate(scenes) if at % 10 != 9], scenes[9::10]
