"""What the readers share."""

import collections
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import is_hidden, natural_order

_MASK_FOLDERS = ("segmentationclass", "segmentationobject")
"""Pascal VOC keeps masks there, under the names of its images."""


class Labelled(NamedTuple):
    box_xyxy: Box
    name: str
    is_doubtful: bool = False
    """It is marked as difficult or as a crowd, and so is neither to be found nor a false alarm."""


class Annotated(NamedTuple):
    image: Path
    objects: list[Labelled]
    stated_size: tuple[int, int] | None = None
    """The width and height that the labels were made for, if they say."""
    fault: str | None = None
    """Why this one image cannot be used."""


def files_under(folder: Path, suffix: str, depth: int = 3) -> list[Path]:
    """Return the files of that kind in the top levels of a folder, in any letter case."""
    found = []
    level = [folder]
    for _ in range(depth):
        entries = [entry for parent in level for entry in os.scandir(parent) if not is_hidden(Path(entry.name))]
        found += [Path(entry) for entry in entries if entry.name.casefold().endswith(f".{suffix}") and entry.is_file()]
        level = [Path(entry) for entry in entries if entry.is_dir()]
    return sorted(found, key=natural_order)


class ImageIndex:
    """Finds the image that a label file means. Tools change suffixes and letter case, and keep stale folders."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem_and_folder: dict[tuple[str, str], list[Path]] = collections.defaultdict(list)
        for path in images:
            if path.parent.name.casefold() not in _MASK_FOLDERS:
                for folder in {"", *path.parent.parts}:
                    self._by_stem_and_folder[path.stem.casefold(), folder].append(path)

    def best_fits(self, near: Path) -> list[Path]:
        """Among images with that stem, return those whose path has most in common with it."""
        # Videos give many images one name. Only those in the most telling folder are compared, so time stays linear.
        groups = (self._by_stem_and_folder.get((near.stem.casefold(), folder)) for folder in ("", *near.parent.parts))
        candidates = min(filter(None, groups), key=len, default=list[Path]())
        closeness = {path: (len({*path.parts} & {*near.parts}), path.parent == near.parent) for path in candidates}
        closest = max(closeness.values(), default=None)
        return [path for path in candidates if closeness[path] == closest]

    def find(self, near: Path, named_by: object) -> Path:
        best = self.best_fits(near)
        if len(best) != 1:
            found = f"are {len(best)} images" if best else "is no image"
            raise InputError(
                f"{named_by} is for an image named {near.stem}, and there {found} of that name. Correct the set."
            )
        return best[0]


def checked_box(corners: Iterable[float], place: object) -> Box:
    x1, y1, x2, y2 = corners
    if not -1e6 < x1 < x2 < 1e6 or not -1e6 < y1 < y2 < 1e6:
        raise InputError(f"{place} has a box that is empty or ends before it starts. Correct or remove it.")
    return round(x1), round(y1), max(round(x2), round(x1) + 1), max(round(y2), round(y1) + 1)
