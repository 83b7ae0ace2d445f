"""Which tool's format a folder is in."""

from collections.abc import Callable
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.data.labels.base import Annotated
from edgecaps.data.labels.coco import coco_files, read_coco
from edgecaps.data.labels.splits import Split
from edgecaps.data.labels.voc import read_voc, voc_files
from edgecaps.data.labels.yolo import is_yolo, read_yolo

Reader = Callable[[Path, Split], list[Annotated]]

FORMATS: dict[str, tuple[Callable[[Path], object], Reader]] = {
    "COCO": (coco_files, read_coco),
    "Pascal VOC": (voc_files, read_voc),
    "YOLO": (is_yolo, read_yolo),
}
"""For each format, a test of whether a folder is in it, and its reader."""


def reader_for(folder: Path) -> Reader | None:
    """Return None if the folder has no such labels. Raises InputError if it has two kinds."""
    found = [name for name, (is_in_it, _) in FORMATS.items() if folder.is_dir() and is_in_it(folder)]
    if len(found) > 1:
        raise InputError(
            f"{folder} has labels in both {' and '.join(found)}. Give a folder with one set in one format."
        )
    return FORMATS[found[0]][1] if found else None
