"""Which part of a set each image is in: by the names of folders and files, or by lists of images."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Literal, TypeVar

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import read_lines
from edgecaps.data.labels.base import ImageIndex

Split = Literal["train", "test"]
T = TypeVar("T")

_PART_OF_WORD = {"train": "train", "training": "train", "trainval": "train", "test": "test", "testing": "test"}
_PART_OF_WORD |= dict.fromkeys(("val", "valid", "validation"), "val")
_FILLERS = {"annotations", "coco", "data", "images", "json", "labels", "part", "set", "split", "txt"}
_PARTS_FOR: dict[Split, tuple[str, ...]] = {"train": ("train", ""), "test": ("test", "val", "")}

log = logging.getLogger(__name__)


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", name.casefold()) if word not in _FILLERS]


def part_named(name: str) -> str:
    """Return the part that a name such as "val2017" or "instances_train.json" ends in, or nothing."""
    words = _words(name)
    return _PART_OF_WORD.get(words[-1], "") if words else ""


def parts_by_place(places: Iterable[Path]) -> list[str]:
    """Return each place's part. "train_signs" is one beside "test_signs", and "train_station" alone is none."""
    places = list(places)
    plain = [next(filter(None, map(part_named, place.parts)), "") for place in places]
    loose = [
        next((_PART_OF_WORD[word] for word in _words(str(place)) if word in _PART_OF_WORD), "") for place in places
    ]
    if len(set(loose) - {""}) < 2:
        return plain
    return [sure or likely for sure, likely in zip(plain, loose, strict=True)]


def parts_by_lists(lists: Sequence[tuple[Path, str]], images: ImageIndex) -> Mapping[Path, str]:
    """Return the part of each image that a list names. One that is listed for training is never anything else."""
    parts: dict[Path, str] = {}
    for path, part in sorted(lists, key=lambda pair: (pair[0].stem.casefold() == "trainval", pair[1] != "train")):
        for line in filter(None, map(str.strip, read_lines(path))):
            named = Path(*PureWindowsPath(line).parts)
            # A line of Pascal VOC has no suffix, though it may have dots.
            for image in images.best_fits(path.parent / named) or images.best_fits(path.parent / f"{named}.jpg"):
                parts.setdefault(image, part)
    return parts


def in_split(items: Sequence[T], parts: Sequence[str], split: Split, folder: Path) -> list[T]:
    """Return the items of the wanted part. A set that has only one part is used whole, with a warning."""
    wanted = next((part for part in _PARTS_FOR[split] if part in parts), None)
    if wanted is None and len(set(parts)) == 1:
        wanted = parts[0]
        consequence = "scores on them will be too good" if split == "test" else "it can no longer test this model"
        log.warning("%s has only a %s part, so its images are used, and %s.", folder, wanted, consequence)
    if wanted is None:
        raise InputError(
            f"The labels have no {split} part, only {' and '.join(sorted(set(parts)))}. Give one part's folder."
        )
    return [item for item, part in zip(items, parts, strict=True) if part == wanted]
