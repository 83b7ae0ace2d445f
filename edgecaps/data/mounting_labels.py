"""A table of the limits in some scenes that are zones or have a plate: file;x;y;mounting, with a point in each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.model.catalogue import ENDS, LIMITS
from edgecaps.core.model.mountings import MOUNTING_LABELS, PLAIN, Mounting
from edgecaps.data.scenes import Scene

_COLUMNS = {"file": ("file", "filename", "image"), "x": ("x",), "y": ("y",), "mounting": ("mounting",)}
_CLASS_IDS = {sign.class_id for sign in (*LIMITS, *ENDS)}


class MountedSign(NamedTuple):
    scene: Scene
    box_xyxy: Box
    mounting: Mounting


def mounted_signs(scenes: Sequence[Scene], table: Path) -> list[MountedSign]:
    """Return every limit and end in the scenes. Those that the table does not list are plain."""
    signs = {
        scene.path.stem.casefold(): [
            MountedSign(scene, box, PLAIN) for box, c in scene.signs.items() if c in _CLASS_IDS
        ]
        for scene in scenes
    }
    for row in parse_rows(read_lines(table), str(table), _COLUMNS):
        if (label := row.text("mounting").casefold()) not in MOUNTING_LABELS:
            raise InputError(f"{row.place}: the mounting is {label!r}. Write one of: {', '.join(MOUNTING_LABELS)}.")
        if (listed := signs.get(Path(row.text("file")).stem.casefold())) is None:
            continue
        x, y = row.number("x"), row.number("y")
        around = [at for at, (_, (x1, y1, x2, y2), _) in enumerate(listed) if x1 <= x < x2 and y1 <= y < y2]
        if not around:
            raise InputError(f"{row.place}: the scene has no limit at {x:g},{y:g}. Give a point inside its box.")
        listed[around[0]] = listed[around[0]]._replace(mounting=Mounting.of_class(MOUNTING_LABELS.index(label)))
    return [sign for listed in signs.values() for sign in listed]
