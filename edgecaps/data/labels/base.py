"""What the readers share."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.images import is_hidden, natural_order

Split = Literal["train", "test"]
T = TypeVar("T")

_DEEPEST = 3
_PART_WORDS = {"train": r"train(ing)?", "val": r"val(id|idation)?", "test": r"test(ing)?"}
_PARTS_FOR: dict[Split, tuple[str, ...]] = {"train": ("train", ""), "test": ("test", "val", "")}


class Labelled(NamedTuple):
    box_xyxy: Box
    name: str
    is_doubtful: bool = False
    """It is marked as difficult or as a crowd, and so is neither to be found nor a false alarm."""


class Annotated(NamedTuple):
    image: Path
    objects: list[Labelled]


def files_under(folder: Path, suffix: str) -> list[Path]:
    """Return the files of that kind near the top of a folder, in any letter case."""
    pattern = "*." + "".join(f"[{letter}{letter.upper()}]" for letter in suffix)
    found = (path for depth in range(_DEEPEST) for path in folder.glob("*/" * depth + pattern))
    visible = (path for path in found if not any(is_hidden(Path(part)) for part in path.relative_to(folder).parts))
    return sorted(visible, key=natural_order)


def in_split(items: Sequence[T], places: Iterable[Path], split: Split) -> list[T]:
    """Return the items whose place names the wanted part. A set that has only one part is used whole."""
    parts = [
        next(
            (part for part, word in _PART_WORDS.items() if re.search(f"(?i)(?<![a-z]){word}(?![a-z])", str(place))), ""
        )
        for place in places
    ]
    wanted = next((part for part in (*_PARTS_FOR[split], *parts[: len(set(parts)) == 1]) if part in parts), None)
    if wanted is None:
        raise InputError(
            f"The labels have no {split} part, only {' and '.join(sorted(set(parts)))}. Give one part's folder."
        )
    return [item for item, part in zip(items, parts, strict=True) if part == wanted]


class ImageIndex:
    """Finds the image that a label file means. Tools change suffixes and letter case, and keep stale folders."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = {}
        for path in images:
            self._by_stem.setdefault(path.stem.casefold(), []).append(path)

    def find(self, stem: str, near: Path, named_by: object) -> Path:
        """Among images of that name, return the one whose path has most in common with `near`."""
        closeness = {path: len(set(path.parts) & set(near.parts)) for path in self._by_stem.get(stem.casefold(), ())}
        best = [path for path, shared in closeness.items() if shared == max(closeness.values())]
        if len(best) != 1:
            found = f"{len(best)} images" if best else "no image"
            raise InputError(
                f"{named_by} is for an image named {stem}, and there is {found} of that name. Correct the set."
            )
        return best[0]


def checked_box(corners: Iterable[float], place: object) -> Box:
    x1, y1, x2, y2 = corners
    if not -1e6 < x1 < x2 < 1e6 or not -1e6 < y1 < y2 < 1e6:
        raise InputError(f"{place} has a box that is empty or ends before it starts. Correct or remove it.")
    return round(x1), round(y1), max(round(x2), round(x1) + 1), max(round(y2), round(y1) + 1)
