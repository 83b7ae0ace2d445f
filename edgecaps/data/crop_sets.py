"""Labelled crops in the layouts that users have: GTSRB's zips, Kaggle's, torchvision's and plain class folders."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.image.reading import is_hidden, list_images, natural_order
from edgecaps.core.model.catalogue import ALL_CLASSES, CATALOGUE, GTSRB_CLASSES, UNKNOWN
from edgecaps.data.class_names import FIRST_OWN_ID, ClassNames
from edgecaps.data.labels.splits import Split

MAX_CLASSES = 1000
MAX_IMAGES = 2_000_000

_SPLIT_FOLDERS: dict[Split, tuple[str, ...]] = {
    "train": ("final_training", "training", "train"),
    "test": ("final_test", "testing", "test", "validation", "valid", "val"),
}
_ANY_SPLIT = (*_SPLIT_FOLDERS["train"], *_SPLIT_FOLDERS["test"])
_LABEL_COLUMNS = {"file": ("Filename", "Path", "File", "Image"), "class": ("ClassId", "Class", "Label")}
_GTSRB_SETS = {
    39209: "GTSRB final training set (39,209 images)",
    26640: "GTSRB's smaller first training set (26,640 images, not the final 39,209)",
    12630: "GTSRB final test set (12,630 images)",
}
# GTSRB and BelgiumTSC name files TRACK_FRAME; Kaggle puts the class in front.
_TRACKED_NAME = re.compile(r"(?:\d{5}_)?(\d{5})_\d{5}")
_GTSRB_TEST_LABELS = "gt-final_test.csv"
_GTSRB_NAME = re.compile(r"(?:\d{5}_){0,2}\d{5}")


class NoLabelsError(InputError):
    """There are images, but nothing says what they show."""

    def __init__(self, folder: Path, images: list[Path]) -> None:
        super().__init__(
            f"The images in {folder} have no labels. Sort them into one folder a class or, for GTSRB's test set, "
            "unpack GTSRB_Final_Test_GT.zip beside them to get GT-final_test.csv."
        )
        self.images = images


@dataclass(frozen=True)
class CropSet:
    folder: Path
    paths: list[Path]
    classes: Sequence[int | str]
    """For each image, its class: a number, or a name if any class folder is not one."""
    is_gtsrb: bool
    table: Path | None = None
    """The file that the labels came from, if they did not come from folder names."""
    scratch: object = None
    """What keeps the images in being, if they were cut out of scenes."""
    origins: Mapping[Path, str] = field(default_factory=dict)
    """For such an image, its scene and its place there."""
    non_signs: Sequence[Path] = ()
    """The images of a folder named `unknown`. They are not among the `paths`, and only training uses them."""

    @property
    def description(self) -> str:
        count = len(self.paths)
        known = _GTSRB_SETS.get(count) if self.is_gtsrb else None
        non_signs = f", and {len(self.non_signs):,} non-signs that only training uses" if self.non_signs else ""
        return known or f"{count:,} images in {len(set(self.classes))} classes{non_signs}"

    @property
    def is_whole_gtsrb(self) -> bool:
        """Whether it is GTSRB with all of its classes."""
        return self.is_gtsrb and len(set(self.classes)) == GTSRB_CLASSES

    def tracks(self) -> list[str]:
        """Return for each image a name shared by all pictures of the same physical sign."""
        matches = (_TRACKED_NAME.fullmatch(path.stem) for path in self.paths)
        return [match[1] if match else str(path) for match, path in zip(matches, self.paths, strict=True)]

    def class_table(self) -> tuple[tuple[int, ...], tuple[str, ...]]:
        """Return the class ids and labels for a model trained on this set."""
        numbers = sorted({name for name in self.classes if isinstance(name, int)})
        if numbers:
            return tuple(numbers), tuple(CATALOGUE[n].label if self.is_gtsrb else str(n) for n in numbers)
        names = sorted(set(map(str, self.classes)), key=lambda name: natural_order(Path(name)))
        return tuple(range(len(names))), tuple(names)

    def indices(self, class_ids: Sequence[int], labels: Sequence[str], has_our_ids: bool = False) -> list[int]:
        """Return the position of each image's class among a model's. Raises InputError if the model lacks one.

        Other sets, such as BelgiumTSC, number their own classes beyond 42. So where all folders are numbers, such a
        number is taken for the catalogue's id only with `has_our_ids`.
        """
        names, positions = (
            ClassNames(dict(zip(class_ids, labels, strict=True))),
            {n: at for at, n in enumerate(class_ids)},
        )
        in_catalogue = {sign.class_id for sign in ALL_CLASSES if names.labels.get(sign.class_id) == sign.label}
        numbered_as_gtsrb = all(
            n in in_catalogue or n >= FIRST_OWN_ID or (n < GTSRB_CLASSES and label == str(n))
            for n, label in names.labels.items()
        )

        def position(name: int | str) -> int | None:
            is_unclear = isinstance(name, int) and name >= GTSRB_CLASSES and name in in_catalogue and not has_our_ids
            class_id = names.class_id(str(name), may_be_id=not is_unclear)
            return None if class_id is None or (self.is_gtsrb and not numbered_as_gtsrb) else positions[class_id]

        found = {name: position(name) for name in set(self.classes)}
        foreign = sorted(str(name) for name, at in found.items() if at is None)
        if foreign:
            raise InputError(
                f"{self.folder} ({self.description}) has {len(foreign)} classes that this model does not: "
                f"{', '.join(foreign[:6])}{', ...' if len(foreign) > 6 else ''}. "
                "Match them to its labels with --names, or teach them with `edgecaps train --from`."
            )
        return [found[name] or 0 for name in self.classes]


def find_crops(root: Path, split: Split) -> CropSet:
    """Return the training or test part of the data under `root`, or `root` itself where it is not split."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that holds the data set.")
    folder = root.absolute()
    while inner := _child(folder, "gtsrb"):
        folder = inner
    if table := _child(folder, f"{split}.csv"):
        part = _child(folder, split) or folder
        return _make(part, _from_table(table, part, list_images(part)), table)
    if parts := _parts(folder):
        if not (wanted := _child(folder, *_SPLIT_FOLDERS[split])):
            raise InputError(
                f"{folder} has {parts[0].name} but no {split} set. Add one, or give the very folder to use."
            )
        folder = wanted
    folder = _child(folder, "images") or folder
    by_class = {child.name: images for child in _subfolders(folder) if (images := list_images(child))}
    loose = list_images(folder, recursive=False)
    if loose and (table := _nearby_table(folder)):
        return _make(folder, _from_table(table, folder, loose), table)
    non_signs = [path for name in list(by_class) if name.casefold() == UNKNOWN for path in by_class.pop(name)]
    if by_class:
        labelled = [(path, name) for name, images in by_class.items() for path in images]
        return replace(_make(folder, labelled), non_signs=non_signs)
    if non_signs and split == "train":
        return CropSet(folder, [], [], is_gtsrb=False, non_signs=non_signs)
    if loose:
        raise NoLabelsError(folder, loose)
    raise InputError(f"{folder} holds no images. Give a GTSRB folder, or one with a subfolder for each class.")


def _child(folder: Path, *names: str) -> Path | None:
    children = {child.name.casefold(): child for child in sorted(folder.iterdir(), reverse=True)}
    return next((children[name] for name in names if name in children), None)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not is_hidden(child) and child.is_dir())


def _parts(folder: Path) -> list[Path]:
    """Return its training and test folders. One of images alone, among others, is a class: "train" is a sign too."""
    children = _subfolders(folder)
    parts = [child for child in children if child.name.casefold() in _ANY_SPLIT]
    return parts if parts == children or any(map(_subfolders, parts)) else []


def _nearby_table(folder: Path) -> Path | None:
    """GTSRB's test labels lie in Images, in Final_Test, in GTSRB or beside it; Kaggle's lie beside their folder."""
    is_official = "final_test" in (folder.name.casefold(), folder.parent.name.casefold())
    for place in (folder, *folder.parents)[: 4 if is_official else 2]:
        if table := _child(place, f"{folder.name.casefold()}.csv", _GTSRB_TEST_LABELS):
            return table
    return None


def _from_table(table: Path, folder: Path, images: list[Path]) -> list[tuple[Path, str]]:
    # Mirrors convert the images and keep the table, so the suffix does not count. Nor does letter case.
    by_stem: dict[str, list[Path]] = {}
    for path in images:
        by_stem.setdefault(path.stem.casefold(), []).append(path)
    labelled: dict[Path, str] = {}
    for row in parse_rows(read_lines(table), str(table), _LABEL_COLUMNS):
        named = Path(row.text("file").replace("\\", "/").casefold())
        matches = by_stem.get(named.stem, [])
        if len(matches) > 1:
            matches = [path for path in matches if path.as_posix().casefold().endswith(f"/{named.as_posix()}")]
        if len(matches) != 1:
            raise InputError(f"{row.place} names {row.text('file')}, which is not in {folder}. Unpack the data again.")
        name = str(row.whole_number("class"))
        if labelled.setdefault(matches[0], name) != name:
            raise InputError(f"{row.place} gives {row.text('file')} a second, different class. Remove one of them.")
    if unlisted := [path for path in images if path not in labelled and folder != table.parent]:
        raise InputError(
            f"{table} has no label for {len(unlisted):,} of the images in {folder}, such as {unlisted[0].name}. "
            "Restore the whole table, or move those images away."
        )
    return [(path, labelled[path]) for path in images if path in labelled]


def _make(folder: Path, labelled: list[tuple[Path, str]], table: Path | None = None) -> CropSet:
    names = {name for _, name in labelled}
    if not labelled or len(names) > MAX_CLASSES or len(labelled) > MAX_IMAGES:
        raise InputError(
            f"{folder} has {len(labelled):,} labelled images in {len(names):,} classes. "
            f"Use a set with 1 to {MAX_IMAGES:,} images in at most {MAX_CLASSES:,} classes."
        )
    if not all(name.isdecimal() for name in names):
        return CropSet(folder, [path for path, _ in labelled], [name for _, name in labelled], False, table)
    labelled.sort(key=lambda item: int(item[1]))
    numbers = [int(name) for _, name in labelled]
    has_its_names = all(_GTSRB_NAME.fullmatch(path.stem) for path, _ in labelled)
    is_gtsrb = set(numbers) == set(range(GTSRB_CLASSES)) and (has_its_names or len(numbers) in _GTSRB_SETS)
    is_gtsrb |= table is not None and table.name.casefold() == _GTSRB_TEST_LABELS and max(numbers) < GTSRB_CLASSES
    return CropSet(folder, [path for path, _ in labelled], numbers, is_gtsrb, table)
